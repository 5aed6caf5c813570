/* Cuts arrays out of one block. The same code measures the block, when it is given none. */
#pragma once
#include <stddef.h>

#ifdef JOSTLE_FUZZING
#include <sanitizer/asan_interface.h>
#endif

struct carver {
    char *base; /* NULL while only measuring */
    size_t used_bytes;
};

/* Aligned to 64 bytes, with a line to spare so that a vector load may start at any element. */
static inline void *carve(struct carver *carver, size_t count, size_t element_bytes) {
    void *array = carver->base ? carver->base + carver->used_bytes : NULL;
    carver->used_bytes += (count * element_bytes + 63) / 64 * 64 + 64;
#ifdef JOSTLE_FUZZING
    /* ASan sees an overrun inside the block only where there is poison. Some blocks are cut anew each frame.
     */
    enum { POISON_BYTES = 256 };
    if (array) {
        char *end = carver->base + carver->used_bytes;
        ASAN_UNPOISON_MEMORY_REGION(array, (size_t)(end - (char *)array));
        ASAN_POISON_MEMORY_REGION(end, POISON_BYTES);
    }
    carver->used_bytes += POISON_BYTES;
#endif
    return array;
}
