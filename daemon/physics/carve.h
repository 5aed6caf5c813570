/* Cuts arrays out of one block. The same code measures the block, when it is given none. */
#pragma once
#include <stddef.h>

struct carver {
    char *base; /* NULL while only measuring */
    size_t used_bytes;
};

/* Aligned to 64 bytes, with a line to spare so that a vector load may start at any element. */
static inline void *carve(struct carver *carver, size_t count, size_t element_bytes) {
    void *array = carver->base ? carver->base + carver->used_bytes : NULL;
    carver->used_bytes += (count * element_bytes + 63) / 64 * 64 + 64;
    return array;
}
