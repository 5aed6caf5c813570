/* Building blocks for the solver's sorts. They cannot use qsort, which may allocate and cannot yield.
 *
 * A partition is the first half of a parallel counting sort. The input is cut into chunks, and a band is a
 * range of keys that share their high bits. One task per chunk groups the chunk's entries by band. One task
 * per band can then collect that band's entries from every chunk. Neither half needs a lock. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "daemon/engine/physics/simd/compiler.h"

enum { MIN_CHUNK_AGENTS = 512, MAX_CHUNK_AGENTS = 4096, MAX_BANDS = 288 };

struct sort_entry {
    uint64_t id;
    uint32_t key;
    uint32_t index; /* in the game's arrays */
};

struct partition {
    uint32_t chunk_agents, chunk_count;
    uint32_t band_shift, band_count;
    struct sort_entry *entries;
    uint16_t *starts; /* for each chunk, band_count + 1 offsets into its entries */
};

/* The entries of one band within one chunk. */
struct entry_run {
    const struct sort_entry *begin, *end;
};

/* The range that a band's entries will occupy in the sorted output. */
struct band_extent {
    uint32_t first, count;
};

/* A paused heapsort of `count` slots, of which those from `unsifted` on already have the heap property. */
struct heapsort_progress {
    uint32_t first_slot, count, unsifted;
};

enum band_step { BAND_READING, BAND_PLACING, BAND_SORTING, BAND_SORTING_CROWDED, BAND_DONE };

/* Lets a band's task yield and resume. One band holds every agent if all share a position or an id. */
struct band_progress {
    enum band_step step;
    uint32_t chunk, slot; /* where to resume */
    struct heapsort_progress heap;
};

static inline struct entry_run partition_run(const struct partition *partition, uint32_t chunk,
                                             uint32_t band) {
    const uint16_t *starts = partition->starts + (uint64_t)chunk * (partition->band_count + 1);
    const struct sort_entry *entries = partition->entries + (uint64_t)chunk * partition->chunk_agents;
    return (struct entry_run){entries + starts[band], entries + starts[band + 1]};
}

/* Stores a chunk's entries in the partition, grouped by band. Their order within a band is kept. */
static inline void partition_chunk(const struct partition *partition, uint32_t chunk,
                                   const struct sort_entry *entries, uint32_t count) {
    const uint32_t shift = partition->band_shift, band_count = partition->band_count;
    uint16_t *starts = partition->starts + (size_t)chunk * (band_count + 1);
    struct sort_entry *out = partition->entries + (size_t)chunk * partition->chunk_agents;

    uint32_t next[MAX_BANDS + 1] = {0};
    for (uint32_t i = 0; i < count; i++) next[entries[i].key >> shift]++;
    for (uint32_t band = 0, total = 0; band <= band_count; band++) {
        const uint32_t in_band = next[band];
        next[band] = total;
        starts[band] = (uint16_t)total;
        total += in_band;
    }
    for (uint32_t i = 0; i < count; i++) out[next[entries[i].key >> shift]++] = entries[i];
}

static inline struct band_extent partition_extent(const struct partition *partition, uint32_t band) {
    struct band_extent extent = {0, 0};
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const struct entry_run run = partition_run(partition, chunk, band);
        extent.first += (uint32_t)(run.begin - partition->entries) - chunk * partition->chunk_agents;
        extent.count += (uint32_t)(run.end - run.begin);
        /* The caller reads these runs next, and they are too short for the hardware prefetcher. */
        PREFETCH(run.begin);
        PREFETCH(run.begin + 4);
    }
    return extent;
}

/* Sifts `item` down from heap[root] in a binary max-heap of `count` items, overwriting that root.
 * precedes(&a, &b) says whether a sorts before b, and `item` must be a variable outside the heap. This is a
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

typedef bool precedes_function(const void *a, const void *b, const void *context);

enum { MAX_SORTED_ITEM_BYTES = 128 };

/* Sifts an item down from items[node] in a binary max-heap, as HEAP_SIFT_DOWN does, for items of any size. */
static inline void sift_item_down(char *items, size_t count, size_t item_bytes, size_t node, const void *item,
                                  precedes_function *precedes, const void *context) {
    for (size_t child = 2 * node + 1; child < count; node = child, child = 2 * node + 1) {
        child += child + 1 < count &&
                 precedes(items + child * item_bytes, items + (child + 1) * item_bytes, context);
        if (!precedes(item, items + child * item_bytes, context)) break;
        memcpy(items + node * item_bytes, items + child * item_bytes, item_bytes);
    }
    memcpy(items + node * item_bytes, item, item_bytes);
}

/* A heapsort that runs to its end, for items of up to MAX_SORTED_ITEM_BYTES. */
static inline void heap_sort(void *array, size_t count, size_t item_bytes, precedes_function *precedes,
                             const void *context) {
    char *items = array;
    uint64_t item[MAX_SORTED_ITEM_BYTES / sizeof(uint64_t)];
    for (size_t node = count / 2; node-- > 0;)
        sift_item_down(items, count, item_bytes, node, memcpy(item, items + node * item_bytes, item_bytes),
                       precedes, context);
    while (count-- > 1) {
        memcpy(item, items + count * item_bytes, item_bytes);
        memcpy(items + count * item_bytes, items, item_bytes);
        sift_item_down(items, count, item_bytes, 0, item, precedes, context);
    }
}
