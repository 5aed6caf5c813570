/* Sorts records by distinct 64-bit ids, in pieces that can be separate tasks. */
#pragma once
#include <stdint.h>

struct ranked {
    uint64_t id;
    uint32_t place; /* these three are the caller's */
    uint16_t first, count;
};

/* The spare array is as long. */
void merge_sort(struct ranked *records, struct ranked *spare, uint32_t count);

/* Where `from` is sorted in runs of `width`, writes [first, end) of the same records in runs of twice that.
 * The piece must lie in one such run. */
void merge_piece(const struct ranked *from, struct ranked *to, uint32_t count, uint32_t width, uint32_t first,
                 uint32_t end);
