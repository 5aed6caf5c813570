/* The broad phase for a block, with an agent in each lane: lists the parts of a part_grid near each. */
#pragma once
#include "daemon/engine/physics/kernels/block.h"
#include "daemon/engine/physics/kernels/part_search.h"

/* An agent with more candidates, or with more entries in a cell, is left to the controller. */
enum { MAX_CANDIDATES = 32, MAX_SCANNED_ENTRIES = 512 };

/* Upright cylinders, in coarse ticks. */
struct block_search {
    words x, y, radius;
    words bottom, top;
    words chosen;
    words skips_gentle; /* it stands on gentle triangles, so only their rims matter to it */
};

/* A struct cell_search and its entries in each lane. */
struct scan {
    struct cell_searches cylinders;
    words key, first, end;
    const struct part_grid *grid;
    uint32_t chosen; /* a bit for each lane */
};

enum { MAX_PENDING_SCANS = 4 };

/* A piece may be listed twice. */
struct candidates {
    uint32_t counts[LANE_COUNT]; /* over MAX_CANDIDATES where the list is not whole */
    uint32_t pieces[LANE_COUNT][MAX_CANDIDATES + GROUP_SLOTS];
    words steepness; /* the most of any bucket that was read */
    uint32_t work, scan_count;
    struct scan scans[MAX_PENDING_SCANS];
};

INLINE void clear_candidates(struct candidates *candidates) {
    words_store(candidates->counts, words_splat(0));
    candidates->steepness = words_splat(0);
    candidates->work = candidates->scan_count = 0;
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

/* The bits from one to another, which is under 31. */
INLINE words bits_between(words first, words last) { return bit_at(last + 1U) - bit_at(first); }

/* As key_slices, for places from a cell's centre. */
INLINE words slices_between(lanes low, lanes high) {
    const float per_slice = 1.0f / (1 << KEY_SLICE_SHIFT);
    return bits_between(lanes_truncate(lanes_at_most(lanes_positive(low * per_slice + 4.0f), 7.0f)),
                        lanes_truncate(lanes_at_most(lanes_positive(high * per_slice + 4.0f), 7.0f)));
}

/* As key_heights, for heights in coarse ticks. */
INLINE words heights_between(words bottom, words top) {
    const words first = shift_down(bottom, PART_HEIGHT_SHIFT + KEY_HEIGHT_SHIFT);
    const words beyond =
        words_min(shift_down(top, PART_HEIGHT_SHIFT + KEY_HEIGHT_SHIFT) - first, words_splat(15));
    const words bits = bits_between(first & 15U, (first & 15U) + beyond);
    return (bits | bits >> 16) << 16;
}

/* A struct grid_bucket in each lane, and where its entries end. That of another cell is empty. */
struct buckets {
    words first, end, gentle_count, steepness, key;
};

INLINE struct buckets load_buckets(const struct part_tier *tier, const words cell[2], words chosen) {
    uint32_t indices[LANE_COUNT];
    store_indices(indices, (cell[1] * tier->row_pitch + cell[0]) & tier->bucket_mask & chosen);
    if (tier->row_pitch != HASH_PITCH)
        prefetch_along_rows(&tier->buckets[indices[0]], sizeof *tier->buckets, tier->row_pitch);
    lanes row[4];
    rows_load4(rows_at(tier->buckets, indices, sizeof(struct grid_bucket)), row);
    const words first = lanes_bits(row[0]), counts = lanes_bits(row[1]), tag = counts >> 16 & UINT8_MAX;
    const words is_own = words_lack(tag, UINT8_MAX) | words_equal(tag, CELL_TAG(cell[0], cell[1]));
    return (struct buckets){first, words_select(is_own, lanes_bits(row[3]), first), counts & UINT8_MAX,
                            counts >> 24, lanes_bits(row[2]) & is_own};
}

/* Gives up on those of the chosen that would read too many entries, and returns the rest. */
INLINE words keep_uncrowded(struct candidates *candidates, const struct buckets *buckets, words chosen) {
    const words crowded =
        chosen & words_less(words_splat(MAX_SCANNED_ENTRIES), buckets->end - buckets->first);
    if (RARELY(mask_any(crowded))) give_up(candidates, crowded);
    return chosen & ~crowded;
}

/* ---- Points ---- */

INLINE void sift_pieces(const struct part_grid *grid, const struct buckets *buckets, const words *keys,
                        uint32_t chosen, struct candidates *candidates) {
    for (uint32_t left = chosen; left; left &= left - 1) {
        const uint32_t first = word_in(&buckets->first, lowest_bit(left));
        prefetch_lines(&grid->keys[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
        prefetch_lines(&grid->pieces[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
    }
    for (; chosen; chosen &= chosen - 1) {
        const uint32_t lane = lowest_bit(chosen), end = word_in(&buckets->end, lane);
        uint32_t count = candidates->counts[lane];
        for (uint32_t first = word_in(&buckets->first, lane); first < end && count <= MAX_CANDIDATES;
             first += LANE_COUNT) {
            const words shared = words_load(&grid->keys[first]) & word_in(keys, lane);
            const uint32_t missed =
                mask_bits(words_lack(shared, KEY_LEVEL) | words_lack(shared, ~(uint32_t)KEY_LEVEL));
            count += append_words(&candidates->pieces[lane][count], words_load(&grid->pieces[first]),
                                  first_lanes(end - first) & ~missed);
        }
        candidates->counts[lane] = count;
    }
}

/* For a grid with no apron. The search is along the cylinders' axes. */
INLINE void search_at_points(const struct part_grid *grid, const struct block_search *search,
                             struct candidates *candidates) {
    const words heights = heights_between(search->bottom, search->top);
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const words square[2] = {shift_down(search->x, tier->shift - KEY_SQUARE_SHIFT),
                                 shift_down(search->y, tier->shift - KEY_SQUARE_SHIFT)};
        const struct buckets buckets = load_buckets(
            tier,
            (words[2]){shift_down(square[0], KEY_SQUARE_SHIFT), shift_down(square[1], KEY_SQUARE_SHIFT)},
            search->chosen);
        const words keys = heights | bit_at((square[1] & (KEY_SQUARES - 1U)) << KEY_SQUARE_SHIFT |
                                            (square[0] & (KEY_SQUARES - 1U)));
        const words chosen =
            keep_uncrowded(candidates, &buckets, search->chosen & ~words_lack(keys & buckets.key, KEY_LEVEL));
        sift_pieces(grid, &buckets, &keys, mask_bits(chosen), candidates);
    }
}

/* ---- Cylinders ---- */

INLINE void run_scan(const struct scan *scan, struct candidates *candidates) {
    const struct cell_searches *all = &scan->cylinders;
    candidates->work += count_bits(scan->chosen);
    for (uint32_t left = scan->chosen; left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        const struct cell_search search = {float_in(&all->x, lane),      float_in(&all->y, lane),
                                           float_in(&all->radius, lane), word_in(&all->bottom, lane),
                                           word_in(&all->span, lane),    word_in(&scan->key, lane)};
        candidates->counts[lane] =
            list_matches(scan->grid, &search, word_in(&scan->first, lane), word_in(&scan->end, lane),
                         candidates->pieces[lane], candidates->counts[lane], MAX_CANDIDATES);
    }
}

/* The lists are whole only after this. */
NEVER_INLINE static void finish_scans(struct candidates *candidates) {
    for (uint32_t i = 0; i < candidates->scan_count; i++) run_scan(&candidates->scans[i], candidates);
    candidates->scan_count = 0;
}

/* A cell of one vector is searched without its keys. */
INLINE void prefetch_scan(const struct scan *scan) {
    for (uint32_t left = scan->chosen; left; left &= left - 1) {
        const uint32_t first = word_in(&scan->first, lowest_bit(left));
        prefetch_lines(&scan->grid->entries[first], sizeof(struct part_entry[GROUP_SLOTS]));
        if (word_in(&scan->end, lowest_bit(left)) - first <= LANE_COUNT) continue;
        prefetch_lines(&scan->grid->keys[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
        prefetch_lines(&scan->grid->entries[first + GROUP_SLOTS], sizeof(struct part_entry[GROUP_SLOTS]));
    }
}

/* Where each chosen lane's cell has one entry, as is usual among obstacles, one test serves them all. */
INLINE void match_lone_entries(const struct part_grid *grid, const struct cell_searches *cylinders,
                               words first, words chosen, struct candidates *candidates) {
    uint32_t indices[LANE_COUNT];
    store_indices(indices, first & chosen);
    lanes row[4];
    rows_load4(rows_at(grid->entries, indices, sizeof *grid->entries), row);
    const words pieces = lanes_bits(row[0]);
    candidates->work += count_bits(mask_bits(chosen));
    chosen &= ~miss_entries(cylinders, row) & ~has_too_many(candidates);
    for (uint32_t left = mask_bits(chosen); left; left &= left - 1) {
        const uint32_t lane = lowest_bit(left);
        candidates->pieces[lane][candidates->counts[lane]++] = word_in(&pieces, lane);
    }
}

/* An agent's parts of one grid must be listed in the order of the cells, whatever the rest of its block
 * finds. */
INLINE bool has_pending_scan(const struct candidates *candidates, const struct part_grid *grid) {
    return candidates->scan_count > 0 && candidates->scans[candidates->scan_count - 1].grid == grid;
}

INLINE void search_cells(const struct part_grid *grid, const struct part_tier *tier,
                         const struct block_search *search, const words cell[2], words chosen,
                         struct candidates *candidates) {
    const struct buckets buckets = load_buckets(tier, cell, chosen);
    chosen &= words_less(buckets.first, buckets.end);
    if (!mask_any(chosen)) return;
    candidates->steepness = words_max(candidates->steepness, chosen & buckets.steepness);

    const lanes x = place_in_cell(tier, search->x, cell[0]), y = place_in_cell(tier, search->y, cell[1]);
    const lanes radius = words_to_lanes(search->radius) * radius_scale(tier), wider = radius + 1.0f;
    const words key = slices_between(x - wider, x + wider) | slices_between(y - wider, y + wider) << 8 |
                      heights_between(search->bottom, search->top);
    chosen &=
        ~miss_key(key & buckets.key) | (~search->skips_gentle & words_have(buckets.gentle_count, UINT32_MAX));
    chosen = keep_uncrowded(candidates, &buckets, chosen);
    if (!mask_any(chosen)) return;
    const words bottom = shift_down(search->bottom, PART_HEIGHT_SHIFT);
    const struct cell_searches cylinders = {x, y, radius, bottom,
                                            shift_down(search->top, PART_HEIGHT_SHIFT) - bottom};
    const words end = buckets.end - (search->skips_gentle & buckets.gentle_count);
    if (!mask_any(chosen & ~words_equal(buckets.first + 1U, end)) && !has_pending_scan(candidates, grid)) {
        match_lone_entries(grid, &cylinders, buckets.first, chosen, candidates);
        return;
    }
    if (candidates->scan_count == MAX_PENDING_SCANS) finish_scans(candidates);
    struct scan *scan = &candidates->scans[candidates->scan_count++];
    *scan = (struct scan){cylinders, key, buckets.first, end, grid, mask_bits(chosen)};
    prefetch_scan(scan);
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
