/* A hash table from numbers other than 0 to numbers. A zeroed one is empty. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/array.h"

struct map_slot {
    uint64_t key; /* 0: vacant */
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_slot *slots;
    size_t slot_count, count;
    uint64_t seed; /* unknown to clients, so that they cannot choose keys that collide */
};

/* Makes room for so many more keys. False without memory. */
bool map_reserve(struct map *map, size_t more);

/* NULL if the key is absent. A slot is valid until the map next changes. */
struct map_slot *map_find(const struct map *map, uint64_t key);

/* Gives the key's slot, a new one with a value of 0. Room must have been reserved. */
struct map_slot *map_put(struct map *map, uint64_t key);

/* Puts all of the second map's keys and values into the first. False without memory. */
bool map_put_all(struct map *map, const struct map *from);

void map_remove(struct map *map, struct map_slot *slot);
void map_free(struct map *map);

/* Gives a list of its keys, as uint64_t and in order. False without memory. */
bool map_sorted_keys(const struct map *map, struct array *keys);

/* Gives the slots in turn, from a cursor of 0, and then NULL. */
const struct map_slot *map_next(const struct map *map, size_t *cursor);
