/* A dynamic array, of items whose size the caller gives at each call. A zeroed one is empty. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct array {
    void *items;
    size_t count, capacity;
};

/* Makes the capacity at least `count`, and keeps the items. False without memory. After a success `items` is
 * not NULL. */
static inline bool array_reserve(struct array *array, size_t count, size_t item_bytes) {
    if (array->items && count <= array->capacity) return true;
    const size_t grown = array->capacity + array->capacity / 2 + 16, capacity = count > grown ? count : grown;
    if (capacity > PTRDIFF_MAX / item_bytes) return false;
    void *items = realloc(array->items, capacity * item_bytes);
    if (!items) return false;
    array->items = items;
    array->capacity = capacity;
    return true;
}

/* Appends one item, which the caller fills in. NULL without memory. */
static inline void *array_add(struct array *array, size_t item_bytes) {
    if (!array_reserve(array, array->count + 1, item_bytes)) return NULL;
    return (unsigned char *)array->items + array->count++ * item_bytes;
}

/* Inserts one item before `index`, which the caller fills in. NULL without memory. */
static inline void *array_insert(struct array *array, size_t index, size_t item_bytes) {
    if (!array_add(array, item_bytes)) return NULL;
    unsigned char *item = (unsigned char *)array->items + index * item_bytes;
    memmove(item + item_bytes, item, (array->count - 1 - index) * item_bytes);
    return item;
}

static inline void array_remove(struct array *array, size_t index, size_t item_bytes) {
    unsigned char *item = (unsigned char *)array->items + index * item_bytes;
    memmove(item, item + item_bytes, (--array->count - index) * item_bytes);
}

/* Returns the index of the first item of a sorted array that is not before the key. */
static inline size_t array_lower_bound(const struct array *array, size_t item_bytes, const void *key,
                                       int (*compare)(const void *item, const void *key)) {
    size_t low = 0;
    for (size_t high = array->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare((const unsigned char *)array->items + middle * item_bytes, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Appends to an array of bytes, which the caller fills in. NULL without memory. */
static inline unsigned char *array_add_bytes(struct array *array, size_t size_bytes) {
    if (!array_reserve(array, array->count + size_bytes, 1)) return NULL;
    array->count += size_bytes;
    return (unsigned char *)array->items + array->count - size_bytes;
}

/* Appends a copy to an array of bytes. `bytes` may be NULL if the size is 0. False without memory. */
static inline bool array_append_bytes(struct array *array, const void *bytes, size_t size_bytes) {
    unsigned char *end = array_add_bytes(array, size_bytes);
    if (end && size_bytes > 0) memcpy(end, bytes, size_bytes);
    return end != NULL;
}

static inline void array_sort(struct array *array, size_t item_bytes,
                              int (*compare)(const void *, const void *)) {
    if (array->count > 1) qsort(array->items, array->count, item_bytes, compare);
}

static inline void array_free(struct array *array) {
    free(array->items);
    *array = (struct array){0};
}

/* For comparison functions: -1, 0 or 1. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
