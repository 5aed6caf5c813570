/* Chooses the neighbours of an agent that may have more than it has room for. The choice follows from the
 * agents within its reach alone, never from the grid, so distant agents cannot change it.
 *
 * The sample of level n is the neighbours whose sample keys begin with the same n bits as the agent's own. An
 * overcrowded agent takes the finest level that still has SAMPLE_SIZE neighbours that it can touch, and keeps
 * the nearest of these. A crowded bucket is sorted by key, so a sample is one short range of
 * each bucket, and the cost for an agent does not grow with the pile. */
#pragma once
#include "daemon/engine/physics/kernels/search.h"

enum { CACHED_RANGES = 64 };

/* What one agent of a task found out that the next is likely to need. It changes no result. */
struct sample_cache {
    bool was_overcrowded; /* so an ordinary search would likely be wasted */
    bool in_use;          /* the rest need no first value while this is false */
    uint32_t bucket, level;
    struct cached_range {
        uint32_t bucket, low_key, high_key;
        uint32_t first, end;
    } ranges[CACHED_RANGES];
};

/* A neighbour takes one of an agent's LEAST_NEIGHBOURS places. One that is surely in a lower tier takes a
 * part of a place, by its area, so a giant has room for all of a crowd that is not piled up. */
static inline bool has_room_for(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                                const uint32_t *found, uint32_t count) {
    enum { PLACE = 1024 };
    if (count <= LEAST_NEIGHBOURS) return true;
    if (count > batch->neighbour_limit) return false;
    const float *first_reaches = crowd->inputs.reach, own = first_reaches[crowd->members[slot].index];
    uint32_t taken = 0;
    for (uint32_t i = 0; i < count && taken <= LEAST_NEIGHBOURS * PLACE; i++) {
        const float size = TIER_RATIO * first_reaches[crowd->members[found[i]].index] / own;
        taken += size < 1.0f ? (uint32_t)(size * size * (float)PLACE) : PLACE;
    }
    return taken <= LEAST_NEIGHBOURS * PLACE;
}

static inline void widen_lookout(_Atomic uint32_t *lookout, uint32_t reach) {
    uint32_t seen = atomic_load_explicit(lookout, memory_order_relaxed);
    while (seen < reach && !atomic_compare_exchange_weak(lookout, &seen, reach)) {
    }
}

/* Lists all that the slot can touch if it has room for them, and otherwise flags it and lists its choice.
 * They come in the order of an ordinary search. `found` holds FOUND_WORDS. Returns their count. */
uint32_t LANES_NAME(choose_neighbours)(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                                       float lookout, struct sample_cache *cache, uint32_t *found);

/* For a stray with too many neighbours to list: has every batch that may hold one gather again. */
void LANES_NAME(announce_to_batches)(struct crowd *crowd, struct batch *batch, uint32_t slot);
