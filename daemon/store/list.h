/* An array that grows. A zeroed one is empty. */
#pragma once
#include <stdbool.h>
#include <stdlib.h>

struct list {
    void *items;
    size_t count, room;
};

/* Makes room for so many items in all. False without memory. */
static inline bool list_reserve(struct list *list, size_t count, size_t item_bytes) {
    if (list->items && count <= list->room) return true;
    const size_t grown = list->room + list->room / 2 + 16, room = count > grown ? count : grown;
    void *items = reallocarray(list->items, room, item_bytes);
    if (!items) return false;
    list->items = items;
    list->room = room;
    return true;
}

/* Gives the place of one more item, or NULL without memory. */
static inline void *list_add(struct list *list, size_t item_bytes) {
    if (!list_reserve(list, list->count + 1, item_bytes)) return NULL;
    return (unsigned char *)list->items + list->count++ * item_bytes;
}

/* For a list of bytes: gives the place of so many more, or NULL without memory. */
static inline unsigned char *list_add_bytes(struct list *list, size_t size_bytes) {
    if (!list_reserve(list, list->count + size_bytes, 1)) return NULL;
    list->count += size_bytes;
    return (unsigned char *)list->items + list->count - size_bytes;
}

static inline void list_sort(struct list *list, size_t item_bytes,
                             int (*compare)(const void *, const void *)) {
    if (list->count > 1) qsort(list->items, list->count, item_bytes, compare);
}

static inline void list_free(struct list *list) {
    free(list->items);
    *list = (struct list){0};
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
