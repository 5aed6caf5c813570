/* An array that grows. A zeroed one is empty. */
#pragma once
#include <stdlib.h>

struct list {
    void *items;
    size_t count, room;
};

/* Gives the place of one more item, or NULL without memory. */
static inline void *list_add(struct list *list, size_t item_bytes) {
    if (list->count == list->room) {
        const size_t room = list->room + list->room / 2 + 16;
        void *items = reallocarray(list->items, room, item_bytes);
        if (!items) return NULL;
        list->items = items;
        list->room = room;
    }
    return (unsigned char *)list->items + list->count++ * item_bytes;
}

static inline void list_sort(struct list *list, size_t item_bytes, int (*compare)(const void *, const void *)) {
    if (list->count > 1) qsort(list->items, list->count, item_bytes, compare);
}

static inline void list_free(struct list *list) {
    free(list->items);
    *list = (struct list){0};
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))
