/* Searches a part_grid with vertical cylinders. part_grid.h defines entries, keys, tiers and entry units.
 *
 * The first half tests one cylinder against a cell, with an entry in each SIMD lane. The second half searches
 * for a block of LANE_COUNT agents, with an agent in each lane. A `chosen` mask selects the active lanes. */
#pragma once
#include "daemon/engine/physics/geometry/part_grid.h"
#include "daemon/engine/physics/kernels_simd.h"

enum { CULLED_ENTRIES = 128 };

/* A cylinder relative to one cell's centre, in the units of that cell's entries. */
struct cell_search {
    float x, y, radius;
    uint32_t bottom, span;
    uint32_t key; /* an entry can match only if its key shares an x bit, a y bit and a height bit with this */
    int32_t coarse[3]; /* its x, y and radius in the world */
};

/* Converts a radius from coarse units to entry units. The 1% allows for quantised normals longer than 1. */
INLINE float radius_scale(const struct part_tier *tier) {
    return 1.01f / (float)(INT64_C(1) << (tier->shift - PART_UNIT_SHIFT));
}

INLINE struct cell_search search_in_cell(const struct part_search *search, const struct part_tier *tier,
                                         int32_t column, int32_t row) {
    const int64_t cell = INT64_C(1) << tier->shift;
    const int64_t centre_x = column * cell + cell / 2, centre_y = row * cell + cell / 2;
    const float per_unit = 1.0f / (float)(cell >> PART_UNIT_SHIFT);
    const int32_t bottom = search->bottom >> PART_HEIGHT_SHIFT;
    return (struct cell_search){.x = (float)(search->x - centre_x) * per_unit,
                                .y = (float)(search->y - centre_y) * per_unit,
                                .radius = (float)search->radius * radius_scale(tier),
                                .bottom = (uint32_t)bottom,
                                .span = (uint32_t)((search->top >> PART_HEIGHT_SHIFT) - bottom),
                                .coarse = {search->x, search->y, search->radius}};
}

INLINE lanes unpack_byte(words packed, uint32_t byte) {
    return words_int_to_float(packed >> (8 * byte) & 0xffU);
}

/* Returns the signed distance from a value to the range packed in bytes `byte` and `byte + 1`. */
INLINE lanes distance_to_range(lanes value, words packed, uint32_t byte) {
    return lanes_max(unpack_byte(packed, byte) - value, value - unpack_byte(packed, byte + 1));
}

/* A struct cell_search in each lane. */
struct cell_searches {
    lanes x, y, radius;
    words bottom, span;
};

/* Returns the lanes in which the entry (the four words of a struct part_entry) cannot overlap the cylinder.
 * It tests the height range, the box and the slab in turn. */
INLINE words miss_entries(const struct cell_searches *search, const lanes entries[4]) {
    const words heights = lanes_bits(entries[1]), box = lanes_bits(entries[2]), slab = lanes_bits(entries[3]);
    const words above = (search->bottom + search->span - heights) & 0xffffU;
    const lanes dx = lanes_max_zero(distance_to_range(search->x + PART_BYTE_ZERO, box, 0)),
                dy = lanes_max_zero(distance_to_range(search->y + PART_BYTE_ZERO, box, 2));
    const lanes x = search->x * (1.0f / PART_NORMAL_SCALE), y = search->y * (1.0f / PART_NORMAL_SCALE);
    const lanes slab_distance =
        unpack_byte(slab, 0) * x + unpack_byte(slab, 1) * y + PART_BYTE_ZERO * (1.0f - x - y);
    return words_less((heights >> 16) + search->span, above) |
           lanes_less(search->radius * search->radius, dx * dx + dy * dy) |
           lanes_less(search->radius, distance_to_range(slab_distance, slab, 2));
}

/* See part_grid.part_bounds. */
INLINE bool is_distant(const struct part_grid *grid, uint32_t ref, int64_t x, int64_t y, int64_t radius) {
    if (!grid->part_bounds) return false;
    const struct bounds *bounds = &grid->part_bounds[ref & PART_INDEX_MASK];
    return (x + radius < bounds->low[0]) | (x - radius > bounds->high[0]) | (y + radius < bounds->low[1]) |
           (y - radius > bounds->high[1]);
}

/* Tests up to LANE_COUNT entries, writes the refs of those that may overlap, and returns their count. */
INLINE uint32_t match_entries(const struct part_grid *grid, const struct cell_search *search,
                              struct rows entries, uint32_t count, uint32_t *refs) {
    const struct cell_searches all = {lanes_splat(search->x), lanes_splat(search->y),
                                      lanes_splat(search->radius), words_splat(search->bottom),
                                      words_splat(search->span)};
    lanes row[4];
    rows_load4(entries, row);
    const uint32_t found =
        append_words(refs, lanes_bits(row[0]), first_lanes(count) & ~mask_bits(miss_entries(&all, row)));
    if (!grid->part_bounds) return found;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < found; i++) {
        refs[kept] = refs[i];
        kept += !is_distant(grid, refs[i], search->coarse[0], search->coarse[1], search->coarse[2]);
    }
    return kept;
}

INLINE uint32_t key_of_search(const struct cell_search *search) {
    const float low = PART_BYTE_ZERO - 1 - search->radius, high = PART_BYTE_ZERO + 1 + search->radius;
    return key_slices((int32_t)(search->x + low), (int32_t)(search->x + high)) |
           key_slices((int32_t)(search->y + low), (int32_t)(search->y + high)) << 8 |
           key_heights(search->bottom, search->span);
}

INLINE words miss_key(words shared) {
    return words_lack(shared, KEY_X) | words_lack(shared, KEY_Y) | words_lack(shared, ~(uint32_t)KEY_PLANAR);
}

/* Lists the indices of the entries whose keys match, advancing *first until `end` or until the list fills. */
INLINE uint32_t cull_entries(const struct part_grid *grid, uint32_t key, uint32_t *first, uint32_t end,
                             uint32_t indices[CULLED_ENTRIES + 2 * LANE_COUNT]) {
    uint32_t count = 0;
    for (; *first < end && count < CULLED_ENTRIES; *first += LANE_COUNT) {
        const uint32_t missed = mask_bits(miss_key(words_load(&grid->keys[*first]) & key));
        count += append_indices(&indices[count], *first, first_lanes(end - *first) & ~missed);
    }
    words_store(&indices[count], words_splat(0));
    return count;
}

/* Appends to `refs`, in order, the parts among entries [first, end) that may overlap the cylinder. Returns
 * the new count. It stops once the count exceeds `capacity`, which it does by at most LANE_COUNT. */
INLINE uint32_t list_matches(const struct part_grid *grid, const struct cell_search *search, uint32_t first,
                             uint32_t end, uint32_t *refs, uint32_t count, uint32_t capacity) {
    if (end - first <= LANE_COUNT) {
        if (count <= capacity)
            count += match_entries(grid, search, rows_at(&grid->entries[first], NULL, sizeof *grid->entries),
                                   end - first, &refs[count]);
        return count;
    }
    while (first < end && count <= capacity) {
        uint32_t indices[CULLED_ENTRIES + 2 * LANE_COUNT];
        const uint32_t culled = cull_entries(grid, search->key, &first, end, indices);
        for (uint32_t i = 0; i < culled && count <= capacity; i += LANE_COUNT)
            count += match_entries(grid, search, rows_at(grid->entries, &indices[i], sizeof *grid->entries),
                                   culled - i, &refs[count]);
    }
    return count;
}

/* ---- A block of agents ---- */

/* An agent with more falls back to the character controller's own search. */
enum { MAX_CANDIDATES = 32 };

/* A vertical cylinder for each agent, in coarse units. */
struct block_search {
    words x, y, radius;
    words bottom, top;
    words chosen;
    words skips_gentle;   /* the agent stands on gentle triangles, so it needs only their boundaries */
    uint32_t first_index; /* of the grid's level in the set; it is added to the refs that are found */
};

/* A deferred search of one bucket for each lane. Deferring it gives the prefetched entries time to arrive. */
struct scan {
    struct cell_searches cylinders;
    words key, first, end, coarse[3];
    const struct part_grid *grid;
    uint32_t chosen; /* a bit for each lane */
    uint32_t first_index;
};

enum { MAX_PENDING_SCANS = 4 };

/* The parts found for each agent. A list may contain duplicates. */
struct candidates {
    uint32_t counts[LANE_COUNT]; /* over MAX_CANDIDATES if the list is incomplete */
    uint32_t refs[LANE_COUNT][MAX_CANDIDATES + GROUP_SLOTS];
    words steepness; /* the maximum over the buckets that were read */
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

INLINE void mark_overflow(struct candidates *candidates, words chosen) {
    words_store(candidates->counts, words_load(candidates->counts) | (chosen & 2 * MAX_CANDIDATES));
}

/* An arithmetic shift right, by any amount. */
INLINE words shift_right_signed(words value, uint32_t shift) {
    const words negative = words_less(value, words_splat(0));
    return shift < 32 ? ((value ^ negative) >> shift) ^ negative : negative;
}

/* Converts a coarse coordinate to entry units, relative to the cell's centre. */
INLINE lanes position_in_cell(const struct part_tier *tier, words coarse, words cell) {
    const float width = (float)(INT64_C(1) << tier->shift);
    const lanes offset = tier->shift < 31 ? words_int_to_float(coarse - (cell << tier->shift))
                                          : words_int_to_float(coarse) - words_int_to_float(cell) * width;
    return (offset - 0.5f * width) * ((float)(1 << PART_UNIT_SHIFT) / width);
}

/* Returns a mask of bits `first` to `last` inclusive, where last < 31. */
INLINE words bits_between(words first, words last) { return bit_at(last + 1U) - bit_at(first); }

/* The SIMD form of key_slices, for entry units relative to the cell's centre. */
INLINE words slices_between(lanes low, lanes high) {
    const float per_slice = 1.0f / (1 << KEY_SLICE_SHIFT);
    return bits_between(lanes_truncate(lanes_at_most(lanes_max_zero(low * per_slice + 4.0f), 7.0f)),
                        lanes_truncate(lanes_at_most(lanes_max_zero(high * per_slice + 4.0f), 7.0f)));
}

/* The SIMD form of key_heights, for heights in coarse units. */
INLINE words heights_between(words bottom, words top) {
    const words first = shift_right_signed(bottom, PART_HEIGHT_SHIFT + KEY_HEIGHT_SHIFT);
    const words beyond =
        words_min(shift_right_signed(top, PART_HEIGHT_SHIFT + KEY_HEIGHT_SHIFT) - first, words_splat(15));
    const words bits = bits_between(first & 15U, (first & 15U) + beyond);
    return (bits | bits >> 16) << 16;
}

/* A struct grid_bucket in each lane. A bucket whose tag belongs to another cell is loaded as empty. */
struct buckets {
    words first, end, gentle_count, steepness, key;
};

INLINE words bucket_indices(const struct part_tier *tier, const words cell[2]) {
    return (cell[1] * tier->row_pitch + cell[0]) & tier->bucket_mask;
}

INLINE struct buckets load_buckets(const struct part_tier *tier, const words cell[2], words chosen) {
    uint32_t indices[LANE_COUNT];
    store_indices(indices, bucket_indices(tier, cell) & chosen);
    if (tier->row_pitch != HASH_PITCH)
        prefetch_along_rows(&tier->buckets[indices[0]], sizeof *tier->buckets, tier->row_pitch);
    lanes row[4];
    LOAD_ROWS4(tier->buckets, indices, row);
    const words first = lanes_bits(row[0]), counts = lanes_bits(row[1]), tag = counts >> 16 & UINT8_MAX;
    const words is_own = words_lack(tag, UINT8_MAX) | words_equal(tag, CELL_TAG(cell[0], cell[1]));
    return (struct buckets){first, words_select(is_own, lanes_bits(row[3]), first), counts & UINT8_MAX,
                            counts >> 24, lanes_bits(row[2]) & is_own};
}

/* The agents of a sparse crowd each have a bucket of their own, which a prefetch along the rows misses. */
INLINE void prefetch_buckets(const struct part_grid *grid, words x, words y) {
    enum { CACHED_BUCKETS = 4096 };
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (tier->bucket_mask < CACHED_BUCKETS) continue;
        uint32_t indices[LANE_COUNT];
        const words cell[2] = {shift_right_signed(x, tier->shift), shift_right_signed(y, tier->shift)};
        store_indices(indices, bucket_indices(tier, cell));
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) PREFETCH_FAR(&tier->buckets[indices[lane]]);
    }
}

/* Marks the lanes whose buckets exceed MAX_SCANNED_ENTRIES as overflowed, and returns the rest. */
INLINE words drop_overfull_buckets(struct candidates *candidates, const struct buckets *buckets,
                                   words chosen) {
    const words overfull =
        chosen & words_less(words_splat(MAX_SCANNED_ENTRIES), buckets->end - buckets->first);
    if (RARELY(mask_any(overfull))) mark_overflow(candidates, overfull);
    return chosen & ~overfull;
}

/* ---- Points ---- */

INLINE void cull_parts(const struct part_grid *grid, uint32_t first_index, const struct buckets *buckets,
                       const words *keys, uint32_t chosen, struct candidates *candidates) {
    FOR_EACH_BIT (lane, chosen) {
        const uint32_t first = word_in(&buckets->first, lane);
        prefetch_lines(&grid->keys[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
        prefetch_lines(&grid->refs[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
    }
    FOR_EACH_BIT (lane, chosen) {
        const uint32_t end = word_in(&buckets->end, lane);
        uint32_t count = candidates->counts[lane];
        for (uint32_t first = word_in(&buckets->first, lane); first < end && count <= MAX_CANDIDATES;
             first += LANE_COUNT) {
            const words shared = words_load(&grid->keys[first]) & word_in(keys, lane);
            const uint32_t missed =
                mask_bits(words_lack(shared, KEY_PLANAR) | words_lack(shared, ~(uint32_t)KEY_PLANAR));
            count +=
                append_words(&candidates->refs[lane][count], words_load(&grid->refs[first]) + first_index,
                             first_lanes(end - first) & ~missed);
        }
        candidates->counts[lane] = count;
    }
}

/* Searches a point grid along the axis of each cylinder, ignoring its radius. */
INLINE void search_at_points(const struct part_grid *grid, const struct block_search *search,
                             struct candidates *candidates) {
    const words heights = heights_between(search->bottom, search->top);
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const words square[2] = {shift_right_signed(search->x, tier->shift - KEY_SQUARE_SHIFT),
                                 shift_right_signed(search->y, tier->shift - KEY_SQUARE_SHIFT)};
        const struct buckets buckets =
            load_buckets(tier,
                         (words[2]){shift_right_signed(square[0], KEY_SQUARE_SHIFT),
                                    shift_right_signed(square[1], KEY_SQUARE_SHIFT)},
                         search->chosen);
        const words keys = heights | bit_at((square[1] & (KEY_SQUARES - 1U)) << KEY_SQUARE_SHIFT |
                                            (square[0] & (KEY_SQUARES - 1U)));
        const words chosen = drop_overfull_buckets(
            candidates, &buckets, search->chosen & ~words_lack(keys & buckets.key, KEY_PLANAR));
        cull_parts(grid, search->first_index, &buckets, &keys, mask_bits(chosen), candidates);
    }
}

/* ---- Cylinders ---- */

INLINE void run_scan(const struct scan *scan, struct candidates *candidates) {
    const struct cell_searches *all = &scan->cylinders;
    candidates->work += count_bits(scan->chosen);
    FOR_EACH_BIT (lane, scan->chosen) {
        const struct cell_search search = {float_in(&all->x, lane),
                                           float_in(&all->y, lane),
                                           float_in(&all->radius, lane),
                                           word_in(&all->bottom, lane),
                                           word_in(&all->span, lane),
                                           word_in(&scan->key, lane),
                                           {(int32_t)word_in(&scan->coarse[0], lane),
                                            (int32_t)word_in(&scan->coarse[1], lane),
                                            (int32_t)word_in(&scan->coarse[2], lane)}};
        const uint32_t earlier = candidates->counts[lane];
        candidates->counts[lane] =
            list_matches(scan->grid, &search, word_in(&scan->first, lane), word_in(&scan->end, lane),
                         candidates->refs[lane], earlier, MAX_CANDIDATES);
        if (earlier <= MAX_CANDIDATES)
            offset_refs(&candidates->refs[lane][earlier], candidates->counts[lane] - earlier,
                        scan->first_index);
    }
}

/* Runs the deferred scans. The candidate lists are incomplete until this has been called. */
NEVER_INLINE static void finish_scans(struct candidates *candidates) {
    for (uint32_t i = 0; i < candidates->scan_count; i++) run_scan(&candidates->scans[i], candidates);
    candidates->scan_count = 0;
}

/* A bucket with at most LANE_COUNT entries is searched without its keys, so those are not prefetched. */
INLINE void prefetch_scan(const struct scan *scan) {
    FOR_EACH_BIT (lane, scan->chosen) {
        const uint32_t first = word_in(&scan->first, lane);
        prefetch_lines(&scan->grid->entries[first], sizeof(struct part_entry[GROUP_SLOTS]));
        if (word_in(&scan->end, lane) - first <= LANE_COUNT) continue;
        prefetch_lines(&scan->grid->keys[first], sizeof(uint32_t[2 * GROUP_SLOTS]));
        prefetch_lines(&scan->grid->entries[first + GROUP_SLOTS], sizeof(struct part_entry[GROUP_SLOTS]));
    }
}

/* The fast path when every chosen lane's bucket has exactly one entry, as is usual among obstacles. */
INLINE void match_single_entries(const struct part_grid *grid, const struct block_search *search,
                                 const struct cell_searches *cylinders, words first, words chosen,
                                 struct candidates *candidates) {
    uint32_t indices[LANE_COUNT];
    store_indices(indices, first & chosen);
    lanes row[4];
    LOAD_ROWS4(grid->entries, indices, row);
    const words refs = lanes_bits(row[0]);
    candidates->work += count_bits(mask_bits(chosen));
    chosen &= ~miss_entries(cylinders, row) & ~has_too_many(candidates);
    FOR_EACH_BIT (lane, mask_bits(chosen)) {
        candidates->refs[lane][candidates->counts[lane]] = word_in(&refs, lane);
        offset_refs(&candidates->refs[lane][candidates->counts[lane]], 1, search->first_index);
        candidates->counts[lane] +=
            !is_distant(grid, word_in(&refs, lane), (int32_t)word_in(&search->x, lane),
                        (int32_t)word_in(&search->y, lane), (int32_t)word_in(&search->radius, lane));
    }
}

/* The fast path must not overtake a deferred scan of another level, or of the other obstacles. Otherwise the
 * order of an agent's candidates would depend on the other agents in its block. */
INLINE bool has_pending_scan(const struct candidates *candidates, const struct part_grid *grid) {
    if (candidates->scan_count == 0) return false;
    const struct part_grid *last = candidates->scans[candidates->scan_count - 1].grid;
    return !last->part_bounds == !grid->part_bounds;
}

INLINE void search_cells(const struct part_grid *grid, const struct part_tier *tier,
                         const struct block_search *search, const words cell[2], words chosen,
                         struct candidates *candidates) {
    const struct buckets buckets = load_buckets(tier, cell, chosen);
    chosen &= words_less(buckets.first, buckets.end);
    if (!mask_any(chosen)) return;
    candidates->steepness = words_max(candidates->steepness, chosen & buckets.steepness);

    const lanes x = position_in_cell(tier, search->x, cell[0]),
                y = position_in_cell(tier, search->y, cell[1]);
    const lanes radius = words_int_to_float(search->radius) * radius_scale(tier), wider = radius + 1.0f;
    const words key = slices_between(x - wider, x + wider) | slices_between(y - wider, y + wider) << 8 |
                      heights_between(search->bottom, search->top);
    chosen &=
        ~miss_key(key & buckets.key) | (~search->skips_gentle & words_have(buckets.gentle_count, UINT32_MAX));
    chosen = drop_overfull_buckets(candidates, &buckets, chosen);
    if (!mask_any(chosen)) return;
    const words bottom = shift_right_signed(search->bottom, PART_HEIGHT_SHIFT);
    const struct cell_searches cylinders = {x, y, radius, bottom,
                                            shift_right_signed(search->top, PART_HEIGHT_SHIFT) - bottom};
    const words end = buckets.end - (search->skips_gentle & buckets.gentle_count);
    if (!mask_any(chosen & ~words_equal(buckets.first + 1U, end)) && !has_pending_scan(candidates, grid)) {
        match_single_entries(grid, search, &cylinders, buckets.first, chosen, candidates);
        return;
    }
    if (candidates->scan_count == MAX_PENDING_SCANS) finish_scans(candidates);
    struct scan *scan = &candidates->scans[candidates->scan_count++];
    *scan = (struct scan){cylinders,
                          key,
                          buckets.first,
                          end,
                          {search->x, search->y, search->radius},
                          grid,
                          mask_bits(chosen),
                          search->first_index};
    prefetch_scan(scan);
}

/* Returns the chosen lanes whose cylinders come within the bounds of all the parts, as seen from above. */
INLINE words may_reach_parts(const struct part_grid *grid, const struct block_search *search) {
    const words centre[2] = {search->x, search->y};
    words near = search->chosen;
    for (uint32_t axis = 0; axis < 2; axis++)
        near &= ~words_less(centre[axis] + search->radius, words_splat((uint32_t)grid->bounds.low[axis])) &
                ~words_less(words_splat((uint32_t)grid->bounds.high[axis]), centre[axis] - search->radius);
    return near;
}

/* Reads one cell per tier, or up to 2 by 2 if the radius exceeds the cell margin. More is an overflow. */
INLINE void search_cylinders(const struct part_grid *grid, const struct block_search *search,
                             struct candidates *candidates) {
    const words beyond = words_max(search->radius - PART_CELL_MARGIN, words_splat(0));
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const words low[2] = {shift_right_signed(search->x - beyond, tier->shift),
                              shift_right_signed(search->y - beyond, tier->shift)};
        const words extra_cells[2] = {shift_right_signed(search->x + beyond, tier->shift) - low[0],
                                      shift_right_signed(search->y + beyond, tier->shift) - low[1]};
        const words spread = search->chosen & (extra_cells[0] | extra_cells[1]);
        const uint32_t cell_count = mask_any(words_have(spread, UINT32_MAX)) ? 4 : 1;
        if (cell_count > 1) mark_overflow(candidates, words_have(spread, ~1U));
        for (uint32_t i = 0; i < cell_count; i++) {
            const words chosen = search->chosen & ~words_less(extra_cells[0], words_splat(i & 1)) &
                                 ~words_less(extra_cells[1], words_splat(i >> 1));
            search_cells(grid, tier, search, (words[2]){low[0] + (i & 1), low[1] + (i >> 1)}, chosen,
                         candidates);
        }
    }
}

/* ---- Levels ---- */

/* Returns a box around the chosen lanes' cylinders, at any height. */
INLINE struct bounds bounds_of_block(const struct block_search *search) {
    struct bounds box = bounds_at_any_height((struct bounds){{INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN}});
    int32_t lows[2][LANE_COUNT], highs[2][LANE_COUNT];
    const words centre[2] = {search->x, search->y};
    for (uint32_t axis = 0; axis < 2; axis++) {
        words_store(lows[axis],
                    words_select(search->chosen, centre[axis] - search->radius, words_splat(INT32_MAX)));
        words_store(highs[axis], words_select(search->chosen, centre[axis] + search->radius,
                                              words_splat((uint32_t)INT32_MIN)));
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            box.low[axis] = lows[axis][lane] < box.low[axis] ? lows[axis][lane] : box.low[axis];
            box.high[axis] = highs[axis][lane] > box.high[axis] ? highs[axis][lane] : box.high[axis];
        }
    }
    return box;
}

/* Searches the levels' ground at points, or else their parts with cylinders. A lane searches only the levels
 * that it is near itself, so its candidates do not depend on the rest of the block. */
INLINE void search_levels(const struct level_set *levels, const struct block_search *search, bool at_points,
                          struct candidates *candidates) {
    if (levels->part_level_count == 0) return;
    const struct bounds box =
        levels->part_level_count > 1 ? bounds_of_block(search) : levels->part_levels->bounds;
    FOR_EACH_PART_LEVEL (owner, levels, &box) {
        struct block_search near = *search;
        near.first_index = owner->first_index;
        near.chosen = may_reach_parts(&owner->level->parts, search);
        candidates->work += levels->part_level_count > 1;
        if (!mask_any(near.chosen)) continue;
        if (at_points)
            search_at_points(&owner->level->ground, &near, candidates);
        else
            search_cylinders(&owner->level->parts, &near, candidates);
    }
}
