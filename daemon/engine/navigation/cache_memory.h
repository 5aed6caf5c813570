/* The memory of a world's route cache, which is one fixed block, and a hash table that lives in it.
 *
 * Threads: any may allocate and free. A table may be read by many threads, or changed by one. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/integer_hash.h"

/* ---- A segregated-fit allocator. Free blocks are never merged; the cache is emptied instead when it is
 * full. */

enum { SIZE_CLASSES = 128 };

struct cache_memory {
    pthread_mutex_t lock;
    char *base;
    size_t capacity_bytes, used_bytes;
    void *free_lists[SIZE_CLASSES];
    atomic_bool is_full; /* an allocation has failed since the owner last cleared this */
};

/* Also frees everything that was allocated from the same block before. `base` must be aligned to 16. */
void cache_memory_init(struct cache_memory *memory, void *base, size_t capacity_bytes);

/* Returns uninitialised memory that is aligned to 8, or NULL after setting is_full. */
void *cache_alloc(struct cache_memory *memory, size_t size_bytes);

/* Accepts NULL. */
void cache_free(struct cache_memory *memory, void *allocation);

/* The first use of a huge page can take milliseconds. This uses the next one early, so that the frame in
 * which the cache grows, which is already a long one, need not wait. A small cache is left as it is. */
void cache_touch_ahead(struct cache_memory *memory);

static inline bool cache_is_full(const struct cache_memory *memory) {
    return atomic_load_explicit(&memory->is_full, memory_order_relaxed);
}

/* ---- A hash table from 64-bit keys to pointers, with linear probing. All zero is an empty table. */

struct table_slot {
    uint64_t key;
    void *value; /* NULL in an unused slot */
};

struct table {
    struct table_slot *slots;
    uint32_t capacity, count;
};

static inline uint32_t table_home(const struct table *table, uint64_t key) {
    return (uint32_t)((key ^ key >> 29) * GOLDEN_GAMMA >> 32) & (table->capacity - 1);
}

static inline void *table_find(const struct table *table, uint64_t key) {
    if (table->count == 0) return NULL;
    uint32_t at = table_home(table, key);
    while (table->slots[at].value && table->slots[at].key != key) at = (at + 1) & (table->capacity - 1);
    return table->slots[at].value;
}

/* Returns the capacity for a table that is given its slots, and never grows. */
static inline uint32_t table_slots_for(uint32_t count) {
    uint32_t capacity = 2;
    while (capacity < 2 * count) capacity *= 2;
    return capacity;
}

/* The key must be absent, and the table must have an unused slot left afterwards. */
void table_put(struct table *table, struct table_slot slot);

/* As table_put, but grows the table first if need be. Returns false if the cache is full. */
bool table_add(struct table *table, struct cache_memory *memory, uint64_t key, void *value);

/* The key must be present. Later entries may move into its slot, so a loop that removes must revisit the
 * slot. */
void table_remove(struct table *table, uint64_t key);

/* Frees the slots but not the values, and leaves the table empty. */
void table_free(struct table *table, struct cache_memory *memory);

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type, and `name` is declared here. */
#define FOR_EACH_VALUE(type, name, table)                                          \
    for (uint32_t name##_slot = 0; name##_slot < (table)->capacity; name##_slot++) \
        for (type *name = (table)->slots[name##_slot].value; name; name = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */
