/* Searches the grid for the agents whose footprints (bounding circles for the frame) overlap one agent's. A
 * search that meets too many candidates stops at once and is marked as truncated, and overcrowding_simd.c
 * then samples the neighbours instead. crowd.h and hash_grid.h define the terms. */
#pragma once
#include "daemon/engine/physics/kernels_simd.h"

enum {
    CELL_CANDIDATES = 48,    /* a search is truncated if it meets more than this per cell */
    TIER_CANDIDATES = 32768, /* or more than this in one tier */
    MAX_FOUND = MAX_NEIGHBOURS,
    FOUND_WORDS = MAX_FOUND + 2 * GROUP_SLOTS, /* padded for vector stores, and against cache aliasing */
    SMALL_TIER = 16,                           /* a tier this small is scanned without its cells */
};

struct neighbour_search {
    uint32_t slot;
    int32_t x, y;
    float reach;
    uint32_t *found;
    uint32_t count, capacity;
    uint32_t candidate_count;
    bool truncated;
};

struct slot_range {
    uint32_t first, end;
};

struct cell_range {
    uint32_t first, last;
};

INLINE struct neighbour_search search_from(const struct crowd *crowd, uint32_t slot, uint32_t *found,
                                           uint32_t capacity) {
    const struct footprints *footprints = &crowd->broad.footprints;
    return (struct neighbour_search){.slot = slot,
                                     .x = footprints->x[slot],
                                     .y = footprints->y[slot],
                                     .reach = footprints->reach[slot],
                                     .found = found,
                                     .capacity = capacity};
}

/* Appends the overlapping slots of a range to search->found. */
INLINE void scan_slots(const struct footprints *footprints, struct neighbour_search *search, uint32_t first,
                       uint32_t end) {
    search->candidate_count += end - first;
    do {
        const lanes dx = words_int_to_float(words_load(&footprints->x[first]) - (uint32_t)search->x);
        const lanes dy = words_int_to_float(words_load(&footprints->y[first]) - (uint32_t)search->y);
        const lanes reach_sum = lanes_load(&footprints->reach[first]) + search->reach;
        const uint32_t others = first_lanes(end - first) & ~(1U << min_u32(search->slot - first, LANE_COUNT));
        search->count += append_indices(search->found + search->count, first,
                                        less_bits(dx * dx + dy * dy, reach_sum * reach_sum) & others);
        first += LANE_COUNT;
    } while (first < end);
}

static inline bool pass_through_as_allies(const struct crowd *crowd, uint32_t traits, uint32_t other_traits) {
    const uint32_t team = traits >> TRAIT_TEAM_SHIFT;
    return team != 0 && team == other_traits >> TRAIT_TEAM_SHIFT &&
           crowd->profiles[traits & TRAIT_PROFILE].surface.ally_softness == 1.0f &&
           crowd->profiles[other_traits & TRAIT_PROFILE].surface.ally_softness == 1.0f;
}

/* False if the two agents' heights, layers or teams rule out any contact in this frame. */
INLINE bool may_touch(const struct crowd *crowd, uint32_t slot, uint32_t other) {
    const struct pair_filter *pair_filters = crowd->broad.pair_filters;
    const struct height_extent *extents = crowd->broad.extents;
    return extents[other].bottom <= extents[slot].top && extents[slot].bottom <= extents[other].top &&
           (pair_filters[slot].layer & pair_filters[other].mask) &&
           (pair_filters[slot].mask & pair_filters[other].layer) &&
           !pass_through_as_allies(crowd, crowd->slots.spine_traits[slot].traits,
                                   crowd->slots.spine_traits[other].traits);
}

/* Removes the slots that fail may_touch from `found`, and returns the new count. */
static inline uint32_t keep_touchable(const struct crowd *crowd, uint32_t slot, uint32_t *restrict found,
                                      uint32_t count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        found[kept] = found[i];
        kept += may_touch(crowd, slot, found[i]);
    }
    return kept;
}

/* Scans consecutive slots, or truncates the search if there are more than `max` or they might not fit. */
INLINE void scan_run(const struct crowd *crowd, struct neighbour_search *search, uint32_t first, uint32_t end,
                     uint32_t max) {
    const uint32_t capacity = search->capacity - search->count;
    if (RARELY(end - first > min_u32(capacity, max))) {
        search->truncated = true;
        search->capacity = search->count; /* so that later runs are not scanned either */
    } else {
        scan_slots(&crowd->broad.footprints, search, first, end);
    }
}

INLINE struct cell_range cells_within(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                      int32_t centre, uint32_t distance) {
    const uint32_t offset = (uint32_t)centre - (uint32_t)grid->low[axis];
    const uint32_t low = offset > distance ? offset - distance : 0;
    const uint32_t high = min_u32(offset + distance, grid->span[axis]);
    return (struct cell_range){tier_cell(tier, axis, low), tier_cell(tier, axis, high)};
}

/* True if the slot's centre is in these cells. Hashed tiles share buckets, so a run of buckets can also hold
 * "foreign" slots from other cells. A search must drop those, or it could find one slot twice. */
INLINE bool is_in_cells(const struct crowd *crowd, const struct tier *tier, uint32_t slot,
                        struct cell_range columns, uint32_t row) {
    const struct grid *grid = &crowd->broad.grid;
    const uint32_t column =
        tier_cell(tier, 0, (uint32_t)crowd->broad.footprints.x[slot] - (uint32_t)grid->low[0]);
    return column >= columns.first && column <= columns.last &&
           tier_cell(tier, 1, (uint32_t)crowd->broad.footprints.y[slot] - (uint32_t)grid->low[1]) == row;
}

static inline void drop_foreign_slots(const struct crowd *crowd, const struct tier *tier,
                                      struct neighbour_search *search, uint32_t from,
                                      struct cell_range columns, uint32_t row) {
    uint32_t kept = from;
    for (uint32_t i = from; i < search->count; i++) {
        search->found[kept] = search->found[i];
        kept += is_in_cells(crowd, tier, search->found[i], columns, row);
    }
    search->count = kept;
}

/* The columns must all be in one tile. */
INLINE void scan_cells(const struct crowd *crowd, const struct tier *tier, struct neighbour_search *search,
                       struct cell_range columns, struct cell_range rows, bool crosses_tiles) {
    const uint32_t cells = columns.last - columns.first + 1;
    const uint32_t max = CELL_CANDIDATES * (cells < 4 ? 4 : cells);
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        const uint32_t *starts = cell_starts(crowd, tier, columns.first, row);
        const uint32_t before = search->count;
        scan_run(crowd, search, starts[0], starts[cells], max);
        if (crosses_tiles) drop_foreign_slots(crowd, tier, search, before, columns, row);
    }
}

/* Handles a search that covers many rows or crosses tiles. Scans the whole tier if that is less work. */
static inline void search_large_area(const struct crowd *crowd, const struct tier *tier,
                                     struct neighbour_search *search, struct cell_range columns,
                                     struct cell_range rows) {
    const uint32_t shift = tier->tile_shift;
    const uint64_t runs =
        (uint64_t)((columns.last >> shift) - (columns.first >> shift) + 1) * (rows.last - rows.first + 1);
    const uint32_t last_candidate = search->candidate_count + TIER_CANDIDATES;
    if (runs > tier->count && tier->count <= TIER_CANDIDATES) {
        const uint32_t end = tier->first_slot + tier->count, step = BASE_NEIGHBOURS;
        for (uint32_t first = tier->first_slot; first < end && !search->truncated; first += step)
            scan_run(crowd, search, first, min_u32(first + step, end), step);
        return;
    }
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        for (uint32_t column = columns.first; column <= columns.last;) {
            if (++search->candidate_count > last_candidate || search->count == search->capacity) {
                search->truncated = true;
                return;
            }
            const struct cell_range run = {column, last_in_tile(tier, column, columns.last)};
            scan_cells(crowd, tier, search, run, (struct cell_range){row, row}, tier->tile_offset_range != 0);
            column = run.last + 1;
        }
    }
}

/* `extra_reach` is the largest reach of a nearby agent that has overflowed its margin, and so may exceed its
 * tier's max_reach. */
INLINE void search_grid(const struct crowd *crowd, struct neighbour_search *search, float extra_reach) {
    const struct grid *grid = &crowd->broad.grid;
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (tier->count <= SMALL_TIER) {
            scan_run(crowd, search, tier->first_slot, tier->first_slot + tier->count, SMALL_TIER);
            continue;
        }
        const uint32_t distance = (uint32_t)(search->reach + maxf(extra_reach, tier->max_reach)) + 1;
        const struct cell_range columns = cells_within(grid, tier, 0, search->x, distance);
        const struct cell_range rows = cells_within(grid, tier, 1, search->y, distance);
        const uint32_t crossed =
            ((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift;
        if (crossed == 0 && rows.last - rows.first < 4) {
            scan_cells(crowd, tier, search, columns, rows, false);
        } else {
            struct neighbour_search copy = *search; /* lets the usual search stay in registers */
            search_large_area(crowd, tier, &copy, columns, rows);
            *search = copy;
        }
    }
}

/* ---- Overcrowding ----
 *
 * An agent with more neighbours than its pair list can hold uses a sample of them. The sample depends only on
 * the agents within its reach, never on the grid, so distant agents cannot change it.
 *
 * The sample for a prefix of n bits is the neighbours whose sample keys begin with the same n bits as the
 * agent's own, about 1 in 2^n. The agent uses the longest prefix that leaves SAMPLE_SIZE neighbours that it
 * may touch, and keeps the nearest of those. A crowded bucket is sorted by key, so the sample is one short
 * range of each bucket, and an agent's cost does not grow with the pile. */

enum { CACHED_RANGES = 64 };

/* Remembers results of one agent's sampling that the task's next agent can reuse. It changes no result. */
struct sample_cache {
    bool was_overcrowded; /* if so, the next ordinary search is skipped as likely to fail */
    bool in_use;          /* the fields below are uninitialised while this is false */
    uint32_t bucket, prefix_bits;
    struct cached_range {
        uint32_t bucket, low_key, high_key;
        uint32_t first, end;
    } ranges[CACHED_RANGES];
};

/* True if the neighbours' total weight is at most BASE_NEIGHBOURS. Each weighs min(1, (TIER_RATIO * its reach
 * / own reach)^2), so a giant can list all of a crowd of small agents unless they are piled up. */
static inline bool has_capacity_for(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                                    const uint32_t *found, uint32_t count) {
    enum { FULL_WEIGHT = 1024 };
    if (count <= BASE_NEIGHBOURS) return true;
    if (count > batch->neighbour_limit) return false;
    const float *reaches = crowd->input.footprints.reach, own = reaches[crowd->slots.entries[slot].index];
    uint32_t weight = 0;
    for (uint32_t i = 0; i < count && weight <= BASE_NEIGHBOURS * FULL_WEIGHT; i++) {
        const float size = TIER_RATIO * reaches[crowd->slots.entries[found[i]].index] / own;
        weight += size < 1.0f ? (uint32_t)(size * size * (float)FULL_WEIGHT) : FULL_WEIGHT;
    }
    return weight <= BASE_NEIGHBOURS * FULL_WEIGHT;
}

/* An atomic maximum. */
static inline void widen_extra_reach(_Atomic uint32_t *extra_reach, uint32_t reach) {
    uint32_t seen = atomic_load_explicit(extra_reach, memory_order_relaxed);
    while (seen < reach && !atomic_compare_exchange_weak(extra_reach, &seen, reach)) {
    }
}

/* Lists every neighbour that the slot may touch if they fit. Otherwise flags the slot as overcrowded and
 * lists a sample. The order is that of search_grid. `found` must hold FOUND_WORDS. Returns the count. */
uint32_t LANES_NAME(choose_neighbours)(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                                       float extra_reach, struct sample_cache *cache, uint32_t *found);

/* Marks every nearby batch as stale, for an agent that overflowed its margin among too many neighbours to
 * list. */
void LANES_NAME(invalidate_nearby_batches)(struct crowd *crowd, struct batch *batch, uint32_t slot);
