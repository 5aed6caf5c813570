/* Allocates arrays one after another from a single block. With a NULL base the same calls only measure the
 * block, so one function can both size and lay out a set of arrays. */
#pragma once
#include <stddef.h>

#ifdef JOSTLE_FUZZING
#include <sanitizer/asan_interface.h>
#endif

struct bump_allocator {
    char *base; /* NULL while only measuring */
    size_t used_bytes;
};

/* Returns a 64-byte-aligned array. A cache line of padding lets a SIMD load start at any element. */
static inline void *bump_alloc(struct bump_allocator *allocator, size_t count, size_t element_bytes) {
    void *array = allocator->base ? allocator->base + allocator->used_bytes : NULL;
    allocator->used_bytes += (count * element_bytes + 63) / 64 * 64 + 64;
#ifdef JOSTLE_FUZZING
    /* ASan detects an overrun within the block only at poisoned bytes. A reused block has stale poison. */
    enum { POISON_BYTES = 256 };
    if (array) {
        char *end = allocator->base + allocator->used_bytes;
        ASAN_UNPOISON_MEMORY_REGION(array, (size_t)(end - (char *)array));
        ASAN_POISON_MEMORY_REGION(end, POISON_BYTES);
    }
    allocator->used_bytes += POISON_BYTES;
#endif
    return array;
}

/* Returns an allocator for a block that begins with a struct of `header_bytes`, whatever that struct's size.
 */
static inline struct bump_allocator bump_after_header(char *base, size_t header_bytes) {
    struct bump_allocator allocator = {base, 0};
    (void)bump_alloc(&allocator, 1, header_bytes);
    return allocator;
}

/* Points `array` at `count` new elements of its own type. */
#define BUMP_ARRAY(allocator, array, count) ((array) = bump_alloc(allocator, count, sizeof *(array)))

/* The same without padding, for small arrays that SIMD code does not read. They are aligned to 8 bytes. */
struct packed_allocator {
    char *base;
    size_t used_bytes;
};

static inline void *packed_alloc(struct packed_allocator *allocator, size_t size_bytes) {
    void *array = allocator->base ? allocator->base + allocator->used_bytes : NULL;
    allocator->used_bytes += (size_bytes + 7) / 8 * 8;
    return array;
}

#define PACKED_ARRAY(allocator, array, count) ((array) = packed_alloc(allocator, (count) * sizeof *(array)))
