/* Implements the route cache's allocator and hash table. */
#include "daemon/engine/navigation/cache_memory.h"

#include <string.h>

/* ---- The allocator. Each block starts with its size class, and there are four classes for each doubling. */

enum { HEADER_BYTES = sizeof(uint64_t), CLASS_UNIT_BYTES = 16 };

static size_t class_bytes(uint32_t size_class) {
    return (size_t)(4 + size_class % 4) * CLASS_UNIT_BYTES << size_class / 4;
}

static uint32_t class_for(size_t block_bytes) {
    uint32_t size_class = 0;
    while (class_bytes(size_class + 4) < block_bytes) size_class += 4;
    while (class_bytes(size_class) < block_bytes) size_class++;
    return size_class;
}

void cache_memory_init(struct cache_memory *memory, void *base, size_t capacity_bytes) {
    *memory = (struct cache_memory){
        .lock = PTHREAD_MUTEX_INITIALIZER, .base = base, .capacity_bytes = capacity_bytes};
}

/* The caller holds the lock. A free block holds the address of the next in its list. */
static void *take_block(struct cache_memory *memory, uint32_t size_class) {
    void *allocation = memory->free_lists[size_class];
    if (allocation) {
        memcpy(&memory->free_lists[size_class], allocation, sizeof(void *));
        return allocation;
    }
    if (class_bytes(size_class) > memory->capacity_bytes - memory->used_bytes) return NULL;
    char *block = memory->base + memory->used_bytes;
    memory->used_bytes += class_bytes(size_class);
    memcpy(block, &size_class, sizeof size_class);
    return block + HEADER_BYTES;
}

void *cache_alloc(struct cache_memory *memory, size_t size_bytes) {
    void *allocation = NULL;
    if (size_bytes < memory->capacity_bytes) {
        const uint32_t size_class = class_for(size_bytes + HEADER_BYTES);
        pthread_mutex_lock(&memory->lock);
        allocation = take_block(memory, size_class);
        pthread_mutex_unlock(&memory->lock);
    }
    if (!allocation) atomic_store_explicit(&memory->is_full, true, memory_order_relaxed);
    return allocation;
}

void cache_touch_ahead(struct cache_memory *memory) {
    enum { AHEAD_BYTES = 2 << 20, SMALL_BYTES = 8 * AHEAD_BYTES };
    pthread_mutex_lock(&memory->lock);
    if (memory->used_bytes > SMALL_BYTES && memory->used_bytes + AHEAD_BYTES < memory->capacity_bytes)
        memory->base[memory->used_bytes + AHEAD_BYTES] = 0;
    pthread_mutex_unlock(&memory->lock);
}

void cache_free(struct cache_memory *memory, void *allocation) {
    if (!allocation) return;
    uint32_t size_class;
    memcpy(&size_class, (char *)allocation - HEADER_BYTES, sizeof size_class);
    pthread_mutex_lock(&memory->lock);
    memcpy(allocation, &memory->free_lists[size_class], sizeof(void *));
    memory->free_lists[size_class] = allocation;
    pthread_mutex_unlock(&memory->lock);
}

/* ---- The hash table */

enum { MIN_TABLE_SLOTS = 8 };

void table_put(struct table *table, struct table_slot slot) {
    uint32_t at = table_home(table, slot.key);
    while (table->slots[at].value) at = (at + 1) & (table->capacity - 1);
    table->slots[at] = slot;
    table->count++;
}

static bool grow(struct table *table, struct cache_memory *memory) {
    struct table larger = {.capacity = table->capacity ? 2 * table->capacity : MIN_TABLE_SLOTS};
    larger.slots = cache_alloc(memory, larger.capacity * sizeof *larger.slots);
    if (!larger.slots) return false;
    memset(larger.slots, 0, larger.capacity * sizeof *larger.slots);
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->slots[i].value) table_put(&larger, table->slots[i]);
    cache_free(memory, table->slots);
    *table = larger;
    return true;
}

bool table_add(struct table *table, struct cache_memory *memory, uint64_t key, void *value) {
    if (8 * (uint64_t)table->count >= 5 * (uint64_t)table->capacity && !grow(table, memory)) return false;
    table_put(table, (struct table_slot){key, value});
    return true;
}

/* Backward-shift deletion: each later entry of the run moves into the hole, unless that is before
 * its home. */
void table_remove(struct table *table, uint64_t key) {
    const uint32_t mask = table->capacity - 1;
    uint32_t hole = table_home(table, key);
    while (table->slots[hole].key != key) hole = (hole + 1) & mask;
    for (uint32_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask) {
        if (((at - table_home(table, table->slots[at].key)) & mask) < ((at - hole) & mask)) continue;
        table->slots[hole] = table->slots[at];
        hole = at;
    }
    table->slots[hole] = (struct table_slot){0};
    table->count--;
}

void table_free(struct table *table, struct cache_memory *memory) {
    cache_free(memory, table->slots);
    *table = (struct table){0};
}
