/* Which teams are hostile to which: a hash table that is built from the frame's hostilities.
 *
 * Threads: one task builds it, and then any number may read it. */
#pragma once
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/solver_types.h"
#include "shm/base/integer_hash.h"

/* Bit n of a cell stands for the teams that are n modulo 32. A team has a cell for each group of 32 teams in
 * which it has enemies, and one for ALL_TEAM_GROUPS with the union of those. */
struct hostility_cell {
    uint32_t key, bits; /* `bits` is 0 if the cell is empty */
};

enum { ALL_TEAM_GROUPS = (1 << 16) / 32 };

struct hostilities {
    struct hostility_cell *cells;
    uint32_t cell_count; /* 0 in a frame without hostilities */
    uint64_t seed;
};

void hostilities_allocate(struct hostilities *table, struct bump_allocator *allocator,
                          const struct solver_setup *setup);

/* Copies and checks the frame's records. The error names the first bad one. */
bool hostilities_build(struct hostilities *table, const struct frame *frame, struct error *error);

static inline uint32_t hostility_key(uint32_t team, uint32_t group) { return team << 16 | group; }

/* Returns the key's cell, or the empty one where it belongs. */
static inline struct hostility_cell *hostility_cell(const struct hostilities *table, uint32_t key) {
    uint32_t cell = hash_to_range(mix64(key ^ table->seed), table->cell_count);
    while (table->cells[cell].bits && table->cells[cell].key != key)
        cell = cell + 1 < table->cell_count ? cell + 1 : 0;
    return &table->cells[cell];
}

static inline uint32_t hostile_bits(const struct hostilities *table, uint32_t team, uint32_t group) {
    return table->cell_count > 0 ? hostility_cell(table, hostility_key(team, group))->bits : 0;
}

static inline bool is_hostile(const struct hostilities *table, uint32_t team, uint32_t other_team) {
    return hostile_bits(table, team, other_team / 32) >> other_team % 32 & 1U;
}
