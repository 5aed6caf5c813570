/* Finds the neighbours of a whole block at once. Slots that follow each other in the grid's order have nearly
 * the same cells around them, so every lane is tested against each slot of a few short windows.
 *
 * A lane finds what search.h would find for it, in the same order, less some that it can never touch. So it
 * cannot matter which way it takes, nor which lanes share its block. */
#pragma once
#include "daemon/engine/physics/kernels/search.h"

enum {
    WINDOW_SLOTS = 32, /* a bit for each */
    MOST_WINDOWS = 16,
    MOST_WINDOW_ROWS = 12,                   /* of cells, in one tier */
    WINDOW_CANDIDATES = 4 * CELL_CANDIDATES, /* among no more, no search is cut short */
};

enum { MOST_RUNS = 2 * MOST_WINDOWS };

/* Of slots. */
struct run {
    uint32_t first, end;
};

/* All that a block must look at. They are found before any is scanned, which a failure would waste. */
struct runs {
    uint32_t count, candidate_count;
    struct run all[MOST_RUNS + MOST_WINDOW_ROWS];
};

struct windows {
    words x, y;
    lanes reach;
    words joined; /* the lanes that take part */
    uint32_t slot, count, candidate_count;
    uint32_t firsts[MOST_WINDOWS];
    words hits[MOST_WINDOWS]; /* bit n: the lane's footprint overlaps that of the window's slot n */
};

/* A tier of another size is often one of flyers, so its heights are tested too. */
INLINE words scan_window(const struct crowd *crowd, const struct windows *windows, uint32_t first,
                         uint32_t end, bool tests_heights) {
    const struct footprints footprints = crowd->footprints;
    lanes extent[2];
    rows_load2(rows_at(&crowd->extents[windows->slot], NULL, sizeof(struct extent)), extent);
    words hits = words_splat(0);
    for (size_t other = end; other-- > first;) {
        const lanes dx = words_to_lanes(windows->x - (uint32_t)footprints.x[other]);
        const lanes dy = words_to_lanes(windows->y - (uint32_t)footprints.y[other]);
        const lanes apart = windows->reach + footprints.reach[other];
        words near = lanes_less(dx * dx + dy * dy, apart * apart);
        if (tests_heights)
            near &= ~(words_less(lanes_bits(extent[1]), words_splat((uint32_t)crowd->extents[other].bottom)) |
                      words_less(words_splat((uint32_t)crowd->extents[other].top), lanes_bits(extent[0])));
        hits = hits + hits - near;
    }
    return hits & windows->joined;
}

/* False if there is no room for them. */
INLINE bool add_windows(const struct crowd *crowd, struct windows *windows, struct run run,
                        bool is_own_tier) {
    for (uint32_t first = run.first; first < run.end; first += WINDOW_SLOTS) {
        const uint32_t stop = run.end - first < WINDOW_SLOTS ? run.end : first + WINDOW_SLOTS;
        words hits = scan_window(crowd, windows, first, stop, !is_own_tier);
        if (is_own_tier) hits &= ~bit_at(words_counting() + (windows->slot - first));
        if (windows->count == MOST_WINDOWS) return false;
        windows->firsts[windows->count] = first;
        windows->hits[windows->count] = hits;
        windows->count += is_own_tier || mask_any(words_have(hits, UINT32_MAX));
    }
    return true;
}

INLINE void add_run(struct runs *runs, uint32_t first, uint32_t end) {
    runs->all[runs->count] = (struct run){first, end};
    runs->count += first < end;
    runs->candidate_count += end - first;
}

/* The cells around any cell of a tile lie at the same distances from its bucket. So the three windows serve
 * even a block that runs over the end of a row. */
INLINE void find_own_runs(const struct crowd *crowd, const struct tier *tier, uint32_t slot,
                          uint32_t last_slot, struct runs *runs) {
    const int64_t aside = tier_cell(tier, 0, (uint32_t)(2.0f * tier->widest) + 1) + 1;
    const int64_t low = crowd->members[slot].key - aside, high = crowd->members[last_slot].key + aside + 1;
    const int64_t last_bucket = tier->first_bucket + tier->bucket_count - 1;
    int64_t done = tier->first_bucket;
    for (int64_t row = -1; row <= 1; row++) {
        const int64_t from = low + row * tier->tile_columns, to = high + row * tier->tile_columns;
        const int64_t first = from > done ? from : done, end = to < last_bucket ? to : last_bucket;
        if (first >= end) continue;
        add_run(runs, crowd->bucket_starts[first], crowd->bucket_starts[end]);
        done = end;
    }
}

/* Around the centres of a block's footprints. */
struct spread {
    int32_t low[2], high[2];
};

INLINE struct spread spread_of(const struct footprints *footprints, size_t slot, uint32_t live) {
    struct spread spread = {{INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN}};
    const int32_t *const places[2] = {&footprints->x[slot], &footprints->y[slot]};
    for (uint32_t axis = 0; axis < 2; axis++) {
        int32_t held[LANE_COUNT];
        words_store(held, words_select(words_less(words_counting(), words_splat(live)),
                                       words_load(places[axis]), words_splat((uint32_t)places[axis][0])));
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            spread.low[axis] = held[lane] < spread.low[axis] ? held[lane] : spread.low[axis];
            spread.high[axis] = held[lane] > spread.high[axis] ? held[lane] : spread.high[axis];
        }
    }
    return spread;
}

INLINE struct cell_range cells_around(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                      const struct spread *spread, uint32_t distance) {
    return (struct cell_range){cells_within(grid, tier, axis, spread->low[axis], distance).first,
                               cells_within(grid, tier, axis, spread->high[axis], distance).last};
}

/* False if they are too many, or cross tiles. */
INLINE bool find_other_runs(const struct crowd *crowd, const struct tier *tier, const struct spread *spread,
                            float widest, struct runs *runs) {
    if (tier->count <= FEW_MEMBERS) {
        add_run(runs, tier->first_slot, tier->first_slot + tier->count);
        return true;
    }
    const uint32_t distance = (uint32_t)(widest + tier->widest) + 1;
    const struct cell_range columns = cells_around(&crowd->grid, tier, 0, spread, distance);
    const struct cell_range rows = cells_around(&crowd->grid, tier, 1, spread, distance);
    const uint32_t crossed = ((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift;
    if (crossed != 0 || rows.last - rows.first >= MOST_WINDOW_ROWS) return false;
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        const uint32_t *starts = &crowd->bucket_starts[tier_bucket(tier, columns.first, row)];
        add_run(runs, starts[0], starts[columns.last - columns.first + 1]);
    }
    return true;
}

/* False if the block has too many slots around it. */
INLINE bool scan_tiers(const struct crowd *crowd, const struct tier *own, uint32_t live,
                       struct windows *windows) {
    const struct grid *grid = &crowd->grid;
    struct runs runs;
    runs.count = runs.candidate_count = 0;
    struct spread spread = {{0}, {0}};
    if (grid->tier_count > 1) spread = spread_of(&crowd->footprints, windows->slot, live);
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (tier == own)
            find_own_runs(crowd, own, windows->slot, windows->slot + live - 1, &runs);
        else if (!find_other_runs(crowd, tier, &spread, own->widest, &runs))
            return false;
        if (runs.count > MOST_RUNS || runs.candidate_count > WINDOW_CANDIDATES) return false;
    }
    windows->candidate_count = runs.candidate_count;
    for (const struct run *run = runs.all; run < runs.all + runs.count; run++)
        if (!(run->first - own->first_slot < own->count ? add_windows(crowd, windows, *run, true)
                                                        : add_windows(crowd, windows, *run, false)))
            return false;
    return true;
}

/* The lanes whose cells around are all in their own tile. */
INLINE words inside_tiles(const struct crowd *crowd, const struct tier *tier, uint32_t slot) {
    const uint32_t within = tier->tile_columns - 1;
    uint32_t inside[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const uint32_t x = (uint32_t)crowd->footprints.x[(size_t)slot + lane] - (uint32_t)crowd->grid.low[0];
        const uint32_t y = (uint32_t)crowd->footprints.y[(size_t)slot + lane] - (uint32_t)crowd->grid.low[1];
        const uint32_t column = (tier_cell(tier, 0, x) + 1) & within,
                       row = (tier_cell(tier, 1, y) + 1) & within;
        inside[lane] = (column > 1) & (row > 1);
    }
    return words_have(words_load(inside), 1);
}

/* Returns a bit for each live lane that must search for itself: all of them, if the windows are of no use. */
INLINE uint32_t scan_windows(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                             struct windows *windows) {
    const uint32_t live = batch->end_slot - slot < LANE_COUNT ? batch->end_slot - slot : LANE_COUNT;
    const uint32_t live_bits = ALL_LANES >> (LANE_COUNT - live);
    const struct tier *own = &crowd->grid.tiers[batch->tier];
    windows->x = words_load(&crowd->footprints.x[slot]);
    windows->y = words_load(&crowd->footprints.y[slot]);
    windows->reach = lanes_load(&crowd->footprints.reach[slot]);
    windows->joined = words_less(words_counting(), words_splat(live));
    windows->slot = slot;
    windows->count = windows->candidate_count = 0;
    if (own->tile_places != 0) windows->joined &= inside_tiles(crowd, own, slot);
    if (crowd->substep > 0) {
        if (atomic_load_explicit(&batch->lookout, memory_order_relaxed) != 0) return live_bits;
        windows->joined &= words_lack(words_load((const void *)&crowd->lookouts[slot]), UINT32_MAX);
    }
    if (scan_tiers(crowd, own, live, windows)) return live_bits & ~mask_bits(windows->joined);
    windows->count = 0;
    return live_bits;
}

/* Takes each lane's next neighbour out of the windows. Returns which lanes had one. */
INLINE words take_neighbours(struct windows *windows, uint32_t nobody, words *neighbours) {
    words waiting = words_splat(UINT32_MAX), bit = words_splat(0), first = words_splat(0);
    for (uint32_t i = 0; i < windows->count; i++) {
        const words hits = windows->hits[i], lowest = hits & (0U - hits) & waiting;
        windows->hits[i] = hits ^ lowest;
        bit |= lowest;
        first = words_select(waiting, words_splat(windows->firsts[i]), first);
        waiting = words_lack(bit, UINT32_MAX);
    }
    const words exponent = lanes_bits(words_to_lanes(bit)) >> 23 & 0xffU;
    *neighbours = words_select(waiting, words_splat(nobody), first + exponent - 127U);
    return ~waiting;
}
