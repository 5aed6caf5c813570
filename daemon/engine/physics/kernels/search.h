/* Finds the slots whose footprints overlap one slot's. Among too many it gives up at once, and says that it
 * was cut short; overcrowding.h then takes over. */
#pragma once
#include "daemon/engine/physics/kernels/names.h"

enum {
    CELL_CANDIDATES = 48,
    TIER_CANDIDATES = 32768,
    MOST_FOUND = MOST_NEIGHBOURS,
    FOUND_WORDS = MOST_FOUND + 2 * GROUP_SLOTS, /* room for whole vectors, and no multiple of a page */
    FEW_MEMBERS = 16,                           /* a tier so small is scanned whole */
};

struct search {
    uint32_t slot;
    int32_t x, y;
    float reach;
    uint32_t *found;
    uint32_t count, room;
    uint32_t candidate_count;
    bool cut_short;
};

struct cell_range {
    uint32_t first, last;
};

INLINE struct search search_from(const struct crowd *crowd, uint32_t slot, uint32_t *found, uint32_t room) {
    const struct footprints *footprints = &crowd->footprints;
    return (struct search){.slot = slot,
                           .x = footprints->x[slot],
                           .y = footprints->y[slot],
                           .reach = footprints->reach[slot],
                           .found = found,
                           .room = room};
}

INLINE void scan_slots(const struct footprints *footprints, struct search *search, uint32_t first,
                       uint32_t end) {
    search->candidate_count += end - first;
    do {
        const lanes dx = words_to_lanes(words_load(&footprints->x[first]) - (uint32_t)search->x);
        const lanes dy = words_to_lanes(words_load(&footprints->y[first]) - (uint32_t)search->y);
        const lanes apart = lanes_load(&footprints->reach[first]) + search->reach;
        const words slots = words_counting() + first;
        const words near = lanes_less(dx * dx + dy * dy, apart * apart) &
                           words_less(slots, words_splat(end)) &
                           ~words_equal(slots, words_splat(search->slot));
        search->count += append_indices(search->found + search->count, first, mask_bits(near));
        first += LANE_COUNT;
    } while (first < end);
}

static inline bool pass_through_as_allies(const struct crowd *crowd, uint32_t traits, uint32_t other_traits) {
    const uint32_t team = traits >> TRAIT_TEAM_SHIFT;
    return team != 0 && team == other_traits >> TRAIT_TEAM_SHIFT &&
           crowd->profiles[traits & TRAIT_PROFILE].surface.ally_softness == 1.0f &&
           crowd->profiles[other_traits & TRAIT_PROFILE].surface.ally_softness == 1.0f;
}

/* False if height, layers or team keep two slots from ever touching. */
INLINE bool may_touch(const struct crowd *crowd, uint32_t slot, uint32_t other) {
    const struct stance *stances = crowd->stances;
    const struct extent *extents = crowd->extents;
    return extents[other].bottom <= extents[slot].top && extents[slot].bottom <= extents[other].top &&
           (stances[slot].layer & stances[other].mask) && (stances[slot].mask & stances[other].layer) &&
           !pass_through_as_allies(crowd, crowd->slots.natures[slot].traits,
                                   crowd->slots.natures[other].traits);
}

/* Returns how many are left. */
static inline uint32_t keep_touchable(const struct crowd *crowd, uint32_t slot, uint32_t *restrict found,
                                      uint32_t count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        found[kept] = found[i];
        kept += may_touch(crowd, slot, found[i]);
    }
    return kept;
}

INLINE void scan_run(const struct crowd *crowd, struct search *search, uint32_t first, uint32_t end,
                     uint32_t most) {
    const uint32_t room = search->room - search->count;
    if (RARELY(end - first > (room < most ? room : most))) {
        search->cut_short = true;
        search->room = search->count; /* so that later runs are not scanned either */
    } else {
        scan_slots(&crowd->footprints, search, first, end);
    }
}

INLINE struct cell_range cells_within(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                      int32_t centre, uint32_t distance) {
    const uint32_t offset = (uint32_t)centre - (uint32_t)grid->low[axis];
    const uint32_t low = offset > distance ? offset - distance : 0;
    const uint32_t high = offset + distance < grid->span[axis] ? offset + distance : grid->span[axis];
    return (struct cell_range){tier_cell(tier, axis, low), tier_cell(tier, axis, high)};
}

/* Hashed tiles share buckets, so two runs of one search can hold the same slot. It counts in its own run
 * only. */
INLINE bool is_in_cells(const struct crowd *crowd, const struct tier *tier, uint32_t slot,
                        struct cell_range columns, uint32_t row) {
    const struct grid *grid = &crowd->grid;
    const uint32_t column = tier_cell(tier, 0, (uint32_t)crowd->footprints.x[slot] - (uint32_t)grid->low[0]);
    return column >= columns.first && column <= columns.last &&
           tier_cell(tier, 1, (uint32_t)crowd->footprints.y[slot] - (uint32_t)grid->low[1]) == row;
}

static inline void drop_visitors(const struct crowd *crowd, const struct tier *tier, struct search *search,
                                 uint32_t from, struct cell_range columns, uint32_t row) {
    uint32_t kept = from;
    for (uint32_t i = from; i < search->count; i++) {
        search->found[kept] = search->found[i];
        kept += is_in_cells(crowd, tier, search->found[i], columns, row);
    }
    search->count = kept;
}

/* The columns must lie in one tile. */
INLINE void scan_cells(const struct crowd *crowd, const struct tier *tier, struct search *search,
                       struct cell_range columns, struct cell_range rows, bool crosses_tiles) {
    const uint32_t cells = columns.last - columns.first + 1;
    const uint32_t most = CELL_CANDIDATES * (cells < 4 ? 4 : cells);
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        const uint32_t *starts = &crowd->bucket_starts[tier_bucket(tier, columns.first, row)];
        const uint32_t before = search->count;
        scan_run(crowd, search, starts[0], starts[cells], most);
        if (crosses_tiles) drop_visitors(crowd, tier, search, before, columns, row);
    }
}

/* A search that is large, or crosses tiles. */
static inline void search_widely(const struct crowd *crowd, const struct tier *tier, struct search *search,
                                 struct cell_range columns, struct cell_range rows) {
    const uint32_t shift = tier->tile_shift;
    const uint64_t runs =
        (uint64_t)((columns.last >> shift) - (columns.first >> shift) + 1) * (rows.last - rows.first + 1);
    const uint32_t last_candidate = search->candidate_count + TIER_CANDIDATES;
    if (runs > tier->count && tier->count <= TIER_CANDIDATES) {
        const uint32_t end = tier->first_slot + tier->count, step = LEAST_NEIGHBOURS;
        for (uint32_t first = tier->first_slot; first < end && !search->cut_short; first += step)
            scan_run(crowd, search, first, first + step < end ? first + step : end, step);
        return;
    }
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        for (uint32_t column = columns.first; column <= columns.last;) {
            if (++search->candidate_count > last_candidate || search->count == search->room) {
                search->cut_short = true;
                return;
            }
            const struct cell_range run = {column, last_in_tile(tier, column, columns.last)};
            scan_cells(crowd, tier, search, run, (struct cell_range){row, row}, tier->tile_places != 0);
            column = run.last + 1;
        }
    }
}

/* `lookout` is the widest reach, beyond those that the tiers know of, that the search must allow for. */
INLINE void search_grid(const struct crowd *crowd, struct search *search, float lookout) {
    const struct grid *grid = &crowd->grid;
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (tier->count <= FEW_MEMBERS) {
            scan_run(crowd, search, tier->first_slot, tier->first_slot + tier->count, FEW_MEMBERS);
            continue;
        }
        const uint32_t distance =
            (uint32_t)(search->reach + (lookout > tier->widest ? lookout : tier->widest)) + 1;
        const struct cell_range columns = cells_within(grid, tier, 0, search->x, distance);
        const struct cell_range rows = cells_within(grid, tier, 1, search->y, distance);
        const uint32_t crossed =
            ((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift;
        if (crossed == 0 && rows.last - rows.first < 4) {
            scan_cells(crowd, tier, search, columns, rows, false);
        } else {
            struct search copy = *search; /* lets the usual search stay in registers */
            search_widely(crowd, tier, &copy, columns, rows);
            *search = copy;
        }
    }
}
