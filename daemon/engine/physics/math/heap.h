/* The sift-down step of a binary max-heap, for the sorts and the priority queue that cannot use qsort: qsort
 * may allocate, and cannot pause. */
#pragma once
#include <stdint.h>

/* Stores `item` in the subtree whose root is heap[root], overwriting that root. The heap has `count` items,
 * and precedes(&a, &b) says whether a sorts before b. `item` must be a variable outside the heap. This is a
 * macro so that the comparisons and copies are inlined for each item type. */
#define HEAP_SIFT_DOWN(heap, count, root, item, precedes)                                     \
    do {                                                                                      \
        uint32_t node_ = (root);                                                              \
        for (uint32_t child_ = 2 * node_ + 1; child_ < (count); child_ = 2 * node_ + 1) {     \
            child_ += child_ + 1 < (count) && precedes(&(heap)[child_], &(heap)[child_ + 1]); \
            if (!precedes(&(item), &(heap)[child_])) break;                                   \
            (heap)[node_] = (heap)[child_];                                                   \
            node_ = child_;                                                                   \
        }                                                                                     \
        (heap)[node_] = (item);                                                               \
    } while (0)
