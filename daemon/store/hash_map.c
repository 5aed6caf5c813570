/* The store's hash table. The slot count is a power of two, and the load factor stays under 2/3. */
#include "daemon/store/hash_map.h"

#include <stdlib.h>

#include "shm/base/clock.h"
#include "shm/base/integer_hash.h"

enum { MIN_SLOTS = 16 };

static size_t ideal_slot(const struct map *map, uint64_t key) {
    return (size_t)mix64(key ^ map->seed) & (map->slot_count - 1);
}

/* Returns the key's slot, or the empty slot where the key would go. */
static struct map_slot *probe(const struct map *map, uint64_t key) {
    size_t at = ideal_slot(map, key);
    while (map->slots[at].key && map->slots[at].key != key) at = (at + 1) & (map->slot_count - 1);
    return &map->slots[at];
}

bool map_reserve(struct map *map, size_t more) {
    const size_t needed = (map->count + more) * 3 / 2 + 1;
    if (needed <= map->slot_count) return true;
    struct map grown = {.slot_count = MIN_SLOTS, .count = map->count, .seed = mix64(monotonic_ns())};
    while (grown.slot_count < needed) grown.slot_count *= 2;
    grown.slots = calloc(grown.slot_count, sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < map->slot_count; i++)
        if (map->slots[i].key) *probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

struct map_slot *map_find(const struct map *map, uint64_t key) {
    struct map_slot *slot = map->count ? probe(map, key) : NULL;
    return slot && slot->key ? slot : NULL;
}

struct map_slot *map_put(struct map *map, uint64_t key) {
    struct map_slot *slot = probe(map, key);
    if (!slot->key) {
        *slot = (struct map_slot){.key = key};
        map->count++;
    }
    return slot;
}

bool map_put_all(struct map *map, const struct map *from) {
    if (!map_reserve(map, from->count)) return false;
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(from, &cursor));) *map_put(map, slot->key) = *slot;
    return true;
}

/* Backward-shift deletion: later keys of the same probe sequence move into the gap. This leaves no
 * tombstones, which would accumulate as entities come and go. */
void map_remove(struct map *map, struct map_slot *slot) {
    const size_t mask = map->slot_count - 1;
    size_t gap = (size_t)(slot - map->slots);
    for (size_t at = (gap + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - ideal_slot(map, map->slots[at].key)) & mask) < ((at - gap) & mask)) continue;
        map->slots[gap] = map->slots[at];
        gap = at;
    }
    map->slots[gap].key = 0;
    map->count--;
}

void map_free(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}

static int compare_keys(const void *left, const void *right) {
    return ORDER_OF(*(const uint64_t *)left, *(const uint64_t *)right);
}

bool map_sorted_keys(const struct map *map, struct array *keys) {
    if (!array_reserve(keys, map->count, sizeof(uint64_t))) return false;
    uint64_t *items = keys->items;
    size_t cursor = 0;
    keys->count = 0;
    for (const struct map_slot *slot; (slot = map_next(map, &cursor));) items[keys->count++] = slot->key;
    array_sort(keys, sizeof *items, compare_keys);
    return true;
}

const struct map_slot *map_next(const struct map *map, size_t *cursor) {
    while (*cursor < map->slot_count) {
        const struct map_slot *slot = &map->slots[(*cursor)++];
        if (slot->key) return slot;
    }
    return NULL;
}
