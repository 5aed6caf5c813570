/* The Windows build includes this before every file. Windows has no aligned_alloc, and free cannot release
 * what _aligned_malloc returns, so every allocation uses the aligned heap. A game never frees the library's
 * memory. */
#pragma once
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define HEAP_ALIGNMENT 16

#define aligned_alloc(alignment, size_bytes) _aligned_malloc(size_bytes, alignment)
#define malloc(size_bytes) _aligned_malloc(size_bytes, HEAP_ALIGNMENT)
#define calloc(count, size_bytes) heap_calloc(count, size_bytes)
#define realloc(block, size_bytes) _aligned_realloc(block, size_bytes, HEAP_ALIGNMENT)
#define strdup(text) heap_strdup(text)
#define free(block) _aligned_free(block)

static inline void *heap_calloc(size_t count, size_t size_bytes) {
    size_t total_bytes;
    if (__builtin_mul_overflow(count, size_bytes, &total_bytes)) return NULL;
    void *block = malloc(total_bytes);
    return block ? memset(block, 0, total_bytes) : NULL;
}

static inline char *heap_strdup(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    return copy ? strcpy(copy, text) : NULL;
}
