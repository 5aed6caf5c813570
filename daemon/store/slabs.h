/* An arena of items of one size, with a free list. Its memory returns to the system when it is destroyed.
 *
 * Threads: any. */
#pragma once
#include <pthread.h>
#include <stddef.h>

#include "shm/base/array.h"

/* What a free item starts with. */
struct slab_link {
    struct slab_link *next;
};

/* Items that are linked lie anywhere, so the processor cannot guess the next. Takes NULL. */
static inline void slab_prefetch(const struct slab_link *item, size_t item_bytes) {
    for (size_t at = 0; item && at < item_bytes; at += 64) __builtin_prefetch((const char *)item + at);
}

struct slabs {
    pthread_mutex_t lock;
    size_t item_bytes;
    struct slab_link *free_items;
    unsigned char *fresh; /* the untouched end of the newest slab */
    size_t fresh_bytes;
    size_t charged_bytes; /* to the budget */
    struct array mappings;
};

void slabs_init(struct slabs *slabs, size_t item_bytes);
void slabs_destroy(struct slabs *slabs);

/* Of all items that have ever been taken. Only for an arena that one thread has to itself. */
size_t slabs_size(const struct slabs *slabs);

/* NULL without memory. */
void *slabs_take(struct slabs *slabs);

/* Frees items that are linked from the first to the last, which may be the same one. */
void slabs_give(struct slabs *slabs, void *first, void *last);
