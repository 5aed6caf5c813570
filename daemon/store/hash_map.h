/* A hash table from non-zero 64-bit keys to numbers or pointers, with open addressing and linear probing.
 * A zeroed map is empty. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/array.h"

struct map_slot {
    uint64_t key; /* 0 marks an empty slot */
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_slot *slots;
    size_t slot_count, count;
    uint64_t seed; /* hidden from clients, so that they cannot choose keys that collide */
};

/* Makes sure that `more` new keys can be added. Returns false if out of memory. */
bool map_reserve(struct map *map, size_t more);

/* Returns NULL if the key is absent. A slot pointer is valid until the map next changes. */
struct map_slot *map_find(const struct map *map, uint64_t key);

/* Returns the key's slot, and adds one with the value 0 if the key is new. Call map_reserve first. */
struct map_slot *map_put(struct map *map, uint64_t key);

/* Copies every entry of `from` into the map, replacing equal keys. Returns false if out of memory. */
bool map_put_all(struct map *map, const struct map *from);

void map_remove(struct map *map, struct map_slot *slot);
void map_free(struct map *map);

/* Fills an array of uint64_t with the keys in ascending order. Returns false if out of memory. */
bool map_sorted_keys(const struct map *map, struct array *keys);

/* Iterates over the entries. Start with a cursor of 0; NULL marks the end. */
const struct map_slot *map_next(const struct map *map, size_t *cursor);
