#include "daemon/store/slabs.h"

#include <sys/mman.h>

#include "daemon/store/budget.h"

enum { SLAB_BYTES = 4 << 20, CHARGE_STEP_BYTES = 128 << 10 };

void slabs_init(struct slabs *slabs, size_t item_bytes) {
    *slabs = (struct slabs){.lock = PTHREAD_MUTEX_INITIALIZER, .item_bytes = item_bytes};
}

void slabs_destroy(struct slabs *slabs) {
    void **mappings = slabs->mappings.items;
    for (size_t i = 0; i < slabs->mappings.count; i++) munmap(mappings[i], SLAB_BYTES);
    array_free(&slabs->mappings);
    budget_give(slabs->charged_bytes);
    pthread_mutex_destroy(&slabs->lock);
}

size_t slabs_size(const struct slabs *slabs) {
    return slabs->mappings.count * SLAB_BYTES - slabs->fresh_bytes;
}

static void add_slab(struct slabs *slabs) {
    void **mapping = array_add(&slabs->mappings, sizeof *mapping);
    if (!mapping) return;
    *mapping = mmap(NULL, SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*mapping == MAP_FAILED) {
        slabs->mappings.count--;
        return;
    }
    /* Only advice. A small store should not cost a huge page for each size of item. */
    (void)madvise(*mapping, SLAB_BYTES, slabs->mappings.count > 1 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    slabs->fresh = *mapping;
    slabs->fresh_bytes = SLAB_BYTES;
}

static void *take_fresh(struct slabs *slabs) {
    if (slabs_size(slabs) + slabs->item_bytes > slabs->charged_bytes) {
        if (!budget_take(CHARGE_STEP_BYTES)) return NULL;
        slabs->charged_bytes += CHARGE_STEP_BYTES;
    }
    if (slabs->fresh_bytes < slabs->item_bytes) add_slab(slabs);
    if (slabs->fresh_bytes < slabs->item_bytes) return NULL;
    void *item = slabs->fresh;
    slabs->fresh += slabs->item_bytes;
    slabs->fresh_bytes -= slabs->item_bytes;
    return item;
}

void *slabs_take(struct slabs *slabs) {
    pthread_mutex_lock(&slabs->lock);
    struct slab_link *item = slabs->free_items;
    if (item)
        slabs->free_items = item->next;
    else
        item = take_fresh(slabs);
    slab_prefetch(slabs->free_items, slabs->item_bytes);
    pthread_mutex_unlock(&slabs->lock);
    return item;
}

void slabs_give(struct slabs *slabs, void *first, void *last) {
    pthread_mutex_lock(&slabs->lock);
    ((struct slab_link *)last)->next = slabs->free_items;
    slabs->free_items = first;
    pthread_mutex_unlock(&slabs->lock);
}
