/* The broad phase for a block, with an agent in each lane: lists the parts of a part_grid near each. */
#pragma once
#include "daemon/physics/kernels/part_search.h"

/* An agent with more candidates, or with more entries in a cell, is left to the controller. */
enum { MAX_CANDIDATES = 32, MAX_SCANNED_ENTRIES = 512 };

/* Upright cylinders, in coarse ticks. */
struct block_search {
    words x, y, radius;
    words bottom, top;
    words chosen;
    words skips_gentle; /* it stands on gentle triangles, so only their rims matter to it */
};

/* A piece may be listed twice. */
struct candidates {
    uint32_t counts[LANE_COUNT]; /* over MAX_CANDIDATES where the list is not whole */
    uint32_t pieces[LANE_COUNT][MAX_CANDIDATES + GROUP_SLOTS];
    words steepness; /* the most of any bucket that was read */
    uint32_t work;
};

INLINE void clear_candidates(struct candidates *candidates) {
    words_store(candidates->counts, words_splat(0));
    candidates->steepness = words_splat(0);
    candidates->work = 0;
}

INLINE words has_too_many(const struct candidates *candidates) {
    return words_less(words_splat(MAX_CANDIDATES), words_load(candidates->counts));
}

INLINE void give_up(struct candidates *candidates, words chosen) {
    words_store(candidates->counts, words_load(candidates->counts) | (chosen & 2 * MAX_CANDIDATES));
}

/* Shifts as for signed numbers. */
INLINE words shift_down(words value, uint32_t shift) {
    const words negative = words_less(value, words_splat(0));
    return shift < 32 ? ((value ^ negative) >> shift) ^ negative : negative;
}

/* From the cell's centre, in the units of its entries. */
INLINE lanes place_in_cell(const struct part_tier *tier, words coarse, words cell) {
    const float width = (float)(INT64_C(1) << tier->shift);
    const lanes offset = tier->shift < 31 ? words_to_lanes(coarse - (cell << tier->shift))
                                          : words_to_lanes(coarse) - words_to_lanes(cell) * width;
    return (offset - 0.5f * width) * ((float)(1 << PART_UNIT_SHIFT) / width);
}

/* A struct cell_search and its entries for each lane. */
struct cell_searches {
    float x[LANE_COUNT], y[LANE_COUNT], radius[LANE_COUNT];
    uint32_t bottom[LANE_COUNT], span[LANE_COUNT], first[LANE_COUNT], end[LANE_COUNT];
};

INLINE void scan_entries(const struct part_grid *grid, const struct cell_searches *searches, uint32_t chosen,
                         struct candidates *candidates) {
    for (; chosen; chosen &= chosen - 1) {
        const uint32_t lane = lowest_bit(chosen);
        const struct cell_search search = {searches->x[lane], searches->y[lane], searches->radius[lane],
                                           searches->bottom[lane], searches->span[lane]};
        candidates->counts[lane] =
            list_matches(grid, &search, searches->first[lane], searches->end[lane], candidates->pieces[lane],
                         candidates->counts[lane], MAX_CANDIDATES);
    }
}

INLINE void search_cells(const struct part_grid *grid, const struct part_tier *tier,
                         const struct block_search *search, const words cell[2], words chosen,
                         struct candidates *candidates) {
    uint32_t buckets[LANE_COUNT];
    words_store(buckets, (cell[1] * tier->row_pitch + cell[0]) & tier->bucket_mask & chosen);
    lanes row[4];
    rows_load4(rows_at(tier->buckets, buckets, sizeof(struct grid_bucket)), row);
    const words first = lanes_bits(row[0]), gentle = lanes_bits(row[1]),
                end = lanes_bits(row[2]) - (search->skips_gentle & gentle & UINT16_MAX);
    candidates->steepness = words_max(candidates->steepness, chosen & gentle >> 24);
    if (!mask_any(chosen & words_less(first, lanes_bits(row[2])))) return;
    const words crowded = chosen & words_less(words_splat(MAX_SCANNED_ENTRIES), lanes_bits(row[2]) - first);
    if (RARELY(mask_any(crowded))) give_up(candidates, crowded);
    chosen &= ~crowded & words_less(first, end);

    struct cell_searches searches;
    const words bottom = shift_down(search->bottom, PART_HEIGHT_SHIFT);
    lanes_store(searches.x, place_in_cell(tier, search->x, cell[0]));
    lanes_store(searches.y, place_in_cell(tier, search->y, cell[1]));
    lanes_store(searches.radius, words_to_lanes(search->radius) * radius_scale(tier));
    words_store(searches.bottom, bottom);
    words_store(searches.span, shift_down(search->top, PART_HEIGHT_SHIFT) - bottom);
    words_store(searches.first, first);
    words_store(searches.end, end);
    scan_entries(grid, &searches, mask_bits(chosen), candidates);
    candidates->work += count_bits(mask_bits(chosen));
}

/* For a grid with no apron. The search is of the cell that holds the cylinder's axis. */
INLINE void search_at_points(const struct part_grid *grid, const struct block_search *search,
                             struct candidates *candidates) {
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++)
        search_cells(grid, tier, search,
                     (words[2]){shift_down(search->x, tier->shift), shift_down(search->y, tier->shift)},
                     search->chosen, candidates);
}

/* A cylinder that is wider than the apron reads up to four cells of a tier. */
INLINE void search_cylinders(const struct part_grid *grid, const struct block_search *search,
                             struct candidates *candidates) {
    const words beyond = words_max(search->radius - PART_APRON, words_splat(0));
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const words low[2] = {shift_down(search->x - beyond, tier->shift),
                              shift_down(search->y - beyond, tier->shift)};
        const words more[2] = {shift_down(search->x + beyond, tier->shift) - low[0],
                               shift_down(search->y + beyond, tier->shift) - low[1]};
        const words spread = search->chosen & (more[0] | more[1]);
        const uint32_t cell_count = mask_any(words_have(spread, UINT32_MAX)) ? 4 : 1;
        if (cell_count > 1) give_up(candidates, words_have(spread, ~1U));
        for (uint32_t i = 0; i < cell_count; i++) {
            const words chosen = search->chosen & ~words_less(more[0], words_splat(i & 1)) &
                                 ~words_less(more[1], words_splat(i >> 1));
            search_cells(grid, tier, search, (words[2]){low[0] + (i & 1), low[1] + (i >> 1)}, chosen,
                         candidates);
        }
    }
}
