/* The broad phase between agents. gather_batch lists, for each slot, the neighbours that it may touch while
 * both stay within their footprints (bounding circles for the frame). invalidate_batch marks lists as stale
 * once an agent has left its footprint. crowd.h and hash_grid.h define the other terms. */
#include "daemon/engine/physics/broadphase/neighbour_search_simd.h"
#include "daemon/engine/physics/broadphase/pair_list_simd.h"

/* ---- Searching for a whole block ----
 *
 * Consecutive slots have nearly the same cells around them. A block therefore collects a few runs of
 * candidate slots, cuts them into windows of up to 32, and tests all its lanes against each candidate at
 * once.
 *
 * Each lane finds the same neighbours as search_grid would, in the same order, except for some that it cannot
 * touch. Results therefore depend neither on which search is used nor on which agents share a block. */

enum {
    WINDOW_SLOTS = 32, /* one bit of a word for each */
    MAX_WINDOWS = 16,
    MAX_WINDOW_ROWS = 12,                    /* rows of cells, in one tier */
    WINDOW_CANDIDATES = 4 * CELL_CANDIDATES, /* few enough that search_grid would not truncate */
};

enum { MAX_RUNS = 2 * MAX_WINDOWS };

/* A block's candidate slots. All runs are collected before any is scanned, in case there are too many. */
struct runs {
    uint32_t count, candidate_count;
    struct slot_range all[MAX_RUNS + MAX_WINDOW_ROWS];
};

struct windows {
    words x, y;
    lanes reach;
    words active; /* the lanes that take part */
    uint32_t slot, count, candidate_count;
    uint32_t firsts[MAX_WINDOWS];
    words hits[MAX_WINDOWS]; /* bit n is set if the lane's footprint overlaps that of the window's slot n */
};

/* Returns a window's hits. Other tiers often hold flying agents, so for them heights are tested too. */
INLINE words scan_window(const struct crowd *crowd, const struct windows *windows, uint32_t first,
                         uint32_t end, bool tests_heights) {
    const struct footprints footprints = crowd->broad.footprints;
    lanes extent[2];
    LOAD_ROWS2(&crowd->broad.extents[windows->slot], NULL, extent);
    words hits = words_splat(0);
    for (size_t other = end; other-- > first;) {
        const lanes dx = words_int_to_float(windows->x - (uint32_t)footprints.x[other]);
        const lanes dy = words_int_to_float(windows->y - (uint32_t)footprints.y[other]);
        const lanes reach_sum = windows->reach + footprints.reach[other];
        words near = lanes_less(dx * dx + dy * dy, reach_sum * reach_sum);
        if (tests_heights)
            near &= ~(
                words_less(lanes_bits(extent[1]), words_splat((uint32_t)crowd->broad.extents[other].bottom)) |
                words_less(words_splat((uint32_t)crowd->broad.extents[other].top), lanes_bits(extent[0])));
        hits = hits + hits - near; /* shifts left and appends a bit, since a true mask is -1 */
    }
    return hits & windows->active;
}

/* Scans a run as one or more windows. Returns false if MAX_WINDOWS would be exceeded. */
INLINE bool add_windows(const struct crowd *crowd, struct windows *windows, struct slot_range run,
                        bool is_own_tier) {
    for (uint32_t first = run.first; first < run.end; first += WINDOW_SLOTS) {
        const uint32_t stop = run.end - first < WINDOW_SLOTS ? run.end : first + WINDOW_SLOTS;
        words hits = scan_window(crowd, windows, first, stop, !is_own_tier);
        if (is_own_tier) hits &= ~bit_at(words_counting() + (windows->slot - first));
        if (windows->count == MAX_WINDOWS) return false;
        windows->firsts[windows->count] = first;
        windows->hits[windows->count] = hits;
        windows->count += is_own_tier || mask_any(words_have(hits, UINT32_MAX));
    }
    return true;
}

INLINE void add_run(struct runs *runs, uint32_t first, uint32_t end) {
    runs->all[runs->count] = (struct slot_range){first, end};
    runs->count += first < end;
    runs->candidate_count += end - first;
}

/* Adds a run for each of three rows of cells in the block's own tier. Within a tile, adjacent cells are at
 * fixed bucket offsets, so three runs are enough even for a block that wraps around the end of a row. */
INLINE void find_own_runs(const struct crowd *crowd, const struct tier *tier, uint32_t slot,
                          uint32_t last_slot, struct runs *runs) {
    const int64_t margin = tier_cell(tier, 0, (uint32_t)(2.0f * tier->max_reach) + 1) + 1;
    const int64_t low = crowd->slots.entries[slot].key - margin,
                  high = crowd->slots.entries[last_slot].key + margin + 1;
    const int64_t last_bucket = tier->first_bucket + tier->bucket_count - 1;
    int64_t done = tier->first_bucket;
    for (int64_t row = -1; row <= 1; row++) {
        const int64_t from = low + row * tier->tile_columns, to = high + row * tier->tile_columns;
        const int64_t first = from > done ? from : done, end = to < last_bucket ? to : last_bucket;
        if (first >= end) continue;
        add_run(runs, crowd->broad.bucket_starts[first], crowd->broad.bucket_starts[end]);
        done = end;
    }
}

/* The bounding box of the centres of a block's footprints. */
struct block_bounds {
    int32_t low[2], high[2];
};

INLINE struct block_bounds block_bounds_of(const struct footprints *footprints, size_t slot, uint32_t live) {
    struct block_bounds bounds = {{INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN}};
    const int32_t *const centres[2] = {&footprints->x[slot], &footprints->y[slot]};
    for (uint32_t axis = 0; axis < 2; axis++) {
        int32_t values[LANE_COUNT];
        words_store(values, words_select(words_less(words_counting(), words_splat(live)),
                                         words_load(centres[axis]), words_splat((uint32_t)centres[axis][0])));
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
            bounds.low[axis] = values[lane] < bounds.low[axis] ? values[lane] : bounds.low[axis];
            bounds.high[axis] = values[lane] > bounds.high[axis] ? values[lane] : bounds.high[axis];
        }
    }
    return bounds;
}

INLINE struct cell_range cells_around(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                      const struct block_bounds *bounds, uint32_t distance) {
    return (struct cell_range){cells_within(grid, tier, axis, bounds->low[axis], distance).first,
                               cells_within(grid, tier, axis, bounds->high[axis], distance).last};
}

/* Adds the runs of another tier. Returns false if they cover too many rows or cross tiles. */
INLINE bool find_other_runs(const struct crowd *crowd, const struct tier *tier,
                            const struct block_bounds *bounds, float max_reach, struct runs *runs) {
    if (tier->count <= SMALL_TIER) {
        add_run(runs, tier->first_slot, tier->first_slot + tier->count);
        return true;
    }
    const uint32_t distance = (uint32_t)(max_reach + tier->max_reach) + 1;
    const struct cell_range columns = cells_around(&crowd->broad.grid, tier, 0, bounds, distance);
    const struct cell_range rows = cells_around(&crowd->broad.grid, tier, 1, bounds, distance);
    const uint32_t crossed = ((columns.first ^ columns.last) | (rows.first ^ rows.last)) >> tier->tile_shift;
    if (crossed != 0 || rows.last - rows.first >= MAX_WINDOW_ROWS) return false;
    for (uint32_t row = rows.first; row <= rows.last; row++) {
        const uint32_t *starts = cell_starts(crowd, tier, columns.first, row);
        add_run(runs, starts[0], starts[columns.last - columns.first + 1]);
    }
    return true;
}

/* Fills the windows from every tier. Returns false if the block has too many candidates. */
INLINE bool scan_tiers(const struct crowd *crowd, const struct tier *own, uint32_t live,
                       struct windows *windows) {
    const struct grid *grid = &crowd->broad.grid;
    struct runs runs;
    runs.count = runs.candidate_count = 0;
    struct block_bounds bounds = {{0}, {0}};
    if (grid->tier_count > 1) bounds = block_bounds_of(&crowd->broad.footprints, windows->slot, live);
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (tier == own)
            find_own_runs(crowd, own, windows->slot, windows->slot + live - 1, &runs);
        else if (!find_other_runs(crowd, tier, &bounds, own->max_reach, &runs))
            return false;
        if (runs.count > MAX_RUNS || runs.candidate_count > WINDOW_CANDIDATES) return false;
    }
    windows->candidate_count = runs.candidate_count;
    for (const struct slot_range *run = runs.all; run < runs.all + runs.count; run++)
        if (!(run->first - own->first_slot < own->count ? add_windows(crowd, windows, *run, true)
                                                        : add_windows(crowd, windows, *run, false)))
            return false;
    return true;
}

/* Returns a mask of the lanes whose eight adjacent cells are all in the lane's own tile. */
INLINE words inside_tiles(const struct crowd *crowd, const struct tier *tier, uint32_t slot) {
    const uint32_t mask = tier->tile_columns - 1;
    uint32_t inside[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        const uint32_t x =
            (uint32_t)crowd->broad.footprints.x[(size_t)slot + lane] - (uint32_t)crowd->broad.grid.low[0];
        const uint32_t y =
            (uint32_t)crowd->broad.footprints.y[(size_t)slot + lane] - (uint32_t)crowd->broad.grid.low[1];
        const uint32_t column = (tier_cell(tier, 0, x) + 1) & mask, row = (tier_cell(tier, 1, y) + 1) & mask;
        inside[lane] = (column > 1) & (row > 1);
    }
    return words_have(words_load(inside), 1);
}

/* Returns a bit for each lane that needs a search of its own, which is every lane if the windows failed. */
INLINE uint32_t scan_windows(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                             struct windows *windows) {
    const uint32_t live = batch->end_slot - slot < LANE_COUNT ? batch->end_slot - slot : LANE_COUNT;
    const uint32_t live_bits = ALL_LANES >> (LANE_COUNT - live);
    const struct tier *own = &crowd->broad.grid.tiers[batch->tier];
    windows->x = words_load(&crowd->broad.footprints.x[slot]);
    windows->y = words_load(&crowd->broad.footprints.y[slot]);
    windows->reach = lanes_load(&crowd->broad.footprints.reach[slot]);
    windows->active = words_less(words_counting(), words_splat(live));
    windows->slot = slot;
    windows->count = windows->candidate_count = 0;
    if (own->tile_offset_range != 0) windows->active &= inside_tiles(crowd, own, slot);
    if (crowd->substep > 0) {
        if (atomic_load_explicit(&batch->extra_reach, memory_order_relaxed) != 0) return live_bits;
        windows->active &=
            words_lack(words_load((const void *)&crowd->broad.extra_reaches[slot]), UINT32_MAX);
    }
    if (scan_tiers(crowd, own, live, windows)) return live_bits & ~mask_bits(windows->active);
    windows->count = 0;
    return live_bits;
}

/* Removes each lane's lowest hit from the windows, and outputs its slot. Returns the lanes that had a hit. */
INLINE words take_neighbours(struct windows *windows, uint32_t null_slot, words *neighbours) {
    words waiting = words_splat(UINT32_MAX), bit = words_splat(0), first = words_splat(0);
    for (uint32_t i = 0; i < windows->count; i++) {
        const words hits = windows->hits[i], lowest = hits & (0U - hits) & waiting;
        windows->hits[i] = hits ^ lowest;
        bit |= lowest;
        first = words_select(waiting, words_splat(windows->firsts[i]), first);
        waiting = words_lack(bit, UINT32_MAX);
    }
    const words exponent = lanes_bits(words_int_to_float(bit)) >> 23 & 0xffU; /* the bit's index + 127 */
    *neighbours = words_select(waiting, words_splat(null_slot), first + exponent - 127U);
    return ~waiting;
}

/* ---- Classifying pairs ----
 *
 * Moves each lane's pairs that need the full 3D test to the first rows, so that one giant or flying agent
 * does not slow every row of its block. Pairs that cannot touch are dropped. The resulting order depends on
 * the other lanes, so no result may depend on the order of a lane's pairs. */

struct pair_rows {
    uint32_t slot, row_count;
    uint32_t *rows;
    uint32_t counts[LANE_COUNT];
};

INLINE uint32_t longest(const uint32_t counts[LANE_COUNT]) {
    uint32_t max = 0;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) max = counts[lane] > max ? counts[lane] : max;
    return max;
}

/* Returns a bit for each lane whose pair is not simple; see struct pair_filter. */
INLINE uint32_t full_test_lanes(const lanes own[4], const lanes other[4]) {
    return mask_bits(words_have(lanes_bits(own[1]) & lanes_bits(other[1]), FILTER_PASSES_ALLIES) |
                     words_less(lanes_bits(other[1]), lanes_bits(own[0])) |
                     words_less(lanes_bits(own[1]), lanes_bits(other[0])) |
                     words_lack(lanes_bits(own[2]) & lanes_bits(other[3]), UINT32_MAX) |
                     words_lack(lanes_bits(own[3]) & lanes_bits(other[2]), UINT32_MAX));
}

/* Closes the gaps that dropped pairs have left in some lanes. */
static void close_gaps(const struct crowd *crowd, struct pair_rows *pairs, uint32_t gapped) {
    FOR_EACH_BIT (lane, gapped) {
        uint32_t *column = pairs->rows + lane, kept = 0;
        for (size_t row = 0; row < pairs->counts[lane]; row++) {
            const uint32_t other = column[row * LANE_COUNT];
            column[row * LANE_COUNT] = crowd->slots.null_slot;
            column[(size_t)kept * LANE_COUNT] = other;
            kept += other != crowd->slots.null_slot;
        }
        pairs->counts[lane] = kept;
    }
    pairs->row_count = longest(pairs->counts);
}

NEVER_INLINE static uint32_t move_full_pairs_first(const struct crowd *crowd, struct pair_rows *pairs,
                                                   const uint16_t *full_lanes) {
    uint32_t full_counts[LANE_COUNT] = {0}, gapped = 0;
    for (size_t row = 0; row < pairs->row_count; row++) {
        FOR_EACH_BIT (lane, full_lanes[row]) {
            uint32_t *column = pairs->rows + lane;
            const uint32_t other = column[row * LANE_COUNT];
            if (other == crowd->slots.null_slot) continue;
            if (may_touch(crowd, pairs->slot + lane, other)) {
                const size_t front = full_counts[lane]++;
                column[row * LANE_COUNT] = column[front * LANE_COUNT];
                column[front * LANE_COUNT] = other;
            } else {
                column[row * LANE_COUNT] = crowd->slots.null_slot;
                gapped |= 1U << lane;
            }
        }
    }
    if (gapped) close_gaps(crowd, pairs, gapped);
    return longest(full_counts);
}

/* True if any two agents make a simple pair, and either all or none have materials. */
INLINE bool are_all_alike(const struct crowd *crowd) {
    const struct filter_summary *all = &crowd->broad.filters;
    return crowd->substep == 0 && all->lower_at_most <= all->upper_at_least && (all->layer & all->mask) &&
           all->any_flags == (all->flags & FILTER_HAS_MATERIAL);
}

/* Returns the block's header. */
INLINE uint32_t classify_pairs(const struct crowd *crowd, struct pair_rows *pairs) {
    if (are_all_alike(crowd))
        return header_of(pairs->row_count, 0, crowd->broad.filters.any_flags && pairs->row_count > 0);

    uint16_t full_lanes[MAX_NEIGHBOURS];
    uint32_t any = 0;
    lanes own[4];
    LOAD_ROWS4(&crowd->broad.pair_filters[pairs->slot], NULL, own);
    words flags = words_splat(0);
    for (size_t row = 0; row < pairs->row_count; row++) {
        lanes other[4];
        LOAD_ROWS4(crowd->broad.pair_filters, &pairs->rows[row * LANE_COUNT], other);
        full_lanes[row] = (uint16_t)full_test_lanes(own, other);
        any |= full_lanes[row];
        flags |= lanes_bits(other[1]);
    }
    const uint32_t full_count = any ? move_full_pairs_first(crowd, pairs, full_lanes) : 0;
    flags = (flags | lanes_bits(own[1])) & words_have(words_load(pairs->counts), UINT32_MAX);
    return header_of(pairs->row_count, full_count, mask_any(words_have(flags, FILTER_HAS_MATERIAL)));
}

/* ---- Prefetching, for a sparse tier, whose neighbours are scattered and so unlikely to be cached ---- */

enum { MAX_HINTED_ROWS = 12 * LANE_COUNT };

INLINE void prefetch_footprints(const struct footprints *footprints, size_t slot) {
    PREFETCH_FAR(&footprints->x[slot]);
    PREFETCH_FAR(&footprints->y[slot]);
    PREFETCH_FAR(&footprints->reach[slot]);
}

/* Searching a denser tier misses the cache twice for each row of cells: on the bucket starts, and then on the
 * footprints. This overlaps those misses for all the searches of a block. */
static inline void prefetch_searches(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                                     uint32_t searching) {
    const struct grid *grid = &crowd->broad.grid;
    const uint32_t *starts[MAX_HINTED_ROWS];
    uint32_t count = 0;
    FOR_EACH_BIT (lane, searching) {
        const struct neighbour_search search = search_from(crowd, slot + lane, NULL, 0);
        for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
            if (tier->count <= grid->tiers[batch->tier].count) continue;
            const uint32_t distance = (uint32_t)(search.reach + tier->max_reach) + 1;
            const uint32_t column = cells_within(grid, tier, 0, search.x, distance).first;
            const struct cell_range rows = cells_within(grid, tier, 1, search.y, distance);
            for (uint32_t row = rows.first; row <= rows.last && count < MAX_HINTED_ROWS; row++) {
                starts[count] = cell_starts(crowd, tier, column, row);
                PREFETCH(starts[count++]);
            }
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        prefetch_footprints(&crowd->broad.footprints, *starts[i]);
        prefetch_footprints(&crowd->broad.footprints, *starts[i] + LANE_COUNT - 1);
    }
}

INLINE void prefetch_listed(const struct crowd *crowd, const struct pair_rows *pairs) {
    for (size_t i = 0; i < (size_t)pairs->row_count * LANE_COUNT; i++) {
        PREFETCH_FAR(&crowd->broad.pair_filters[pairs->rows[i]]);
        PREFETCH_FAR(&crowd->broad.extents[pairs->rows[i]]);
    }
}

/* ---- A batch ---- */

/* Each lane's neighbours, as a separate array. */
struct lane_neighbours {
    uint32_t counts[LANE_COUNT];
    uint32_t slots[LANE_COUNT][FOUND_WORDS];
};

/* Transposes the neighbours into rows of the pair list. May overwrite ROW_SLACK further rows. */
INLINE void write_rows(const struct crowd *crowd, const struct lane_neighbours *neighbours,
                       uint32_t row_count, uint32_t *rows) {
    const words counts = words_load(neighbours->counts), null_slot = words_splat(crowd->slots.null_slot);
    for (uint32_t row = 0; row < row_count; row += 4) {
        lanes columns[4];
        rows_load4(rows_at(&neighbours->slots[0][row], NULL, sizeof neighbours->slots[0]), columns);
        for (uint32_t i = 0; i < 4; i++)
            words_store(
                &rows[(size_t)(row + i) * LANE_COUNT],
                words_select(words_less(words_splat(row + i), counts), lanes_bits(columns[i]), null_slot));
    }
}

/* The neighbours that the windows found, as rows, with a count for each lane. */
struct window_rows {
    uint32_t row_count;
    words counts;
    uint32_t rows[WINDOW_CANDIDATES + 1 + ROW_SLACK][LANE_COUNT];
};

INLINE void collect_window_rows(const struct crowd *crowd, struct windows *windows,
                                struct window_rows *scanned) {
    words counts = words_splat(0);
    uint32_t row = 0;
    for (;; row++) {
        words neighbours;
        const words found = take_neighbours(windows, crowd->slots.null_slot, &neighbours);
        if (!mask_any(found)) break;
        /* cppcheck-suppress uninitvar ; this writes them */
        words_store(scanned->rows[row], neighbours);
        counts -= found;
    }
    scanned->row_count = row;
    scanned->counts = counts;
}

static float extra_reach_of(const struct crowd *crowd, const struct batch *batch, uint32_t slot) {
    const uint32_t own = atomic_load_explicit(&crowd->broad.extra_reaches[slot], memory_order_relaxed),
                   shared = atomic_load_explicit(&batch->extra_reach, memory_order_relaxed);
    return (float)(own > shared ? own : shared);
}

/* Copies each lane's neighbours from the windows, or runs search_grid for the lanes in `solo`. Returns a bit
 * for each lane whose search was truncated. */
static uint32_t complete_neighbours(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                                    const struct window_rows *scanned, uint32_t solo,
                                    struct lane_neighbours *neighbours) {
    words_store(neighbours->counts, scanned->counts);
    for (uint32_t row = 0; row < scanned->row_count; row++)
        for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
            neighbours->slots[lane][row] = scanned->rows[row][lane];

    const uint32_t capacity =
        batch->neighbour_limit < MAX_FOUND / 10 ? 10 * batch->neighbour_limit : MAX_FOUND;
    if (is_minority_tier(crowd, batch)) prefetch_searches(crowd, batch, slot, solo);
    uint32_t truncated = 0;
    FOR_EACH_BIT (lane, solo) {
        struct neighbour_search search = search_from(crowd, slot + lane, neighbours->slots[lane], capacity);
        search_grid(crowd, &search, extra_reach_of(crowd, batch, slot + lane));
        truncated |= (uint32_t)search.truncated << lane;
        neighbours->counts[lane] = search.count;
        batch->candidate_count += search.candidate_count;
    }
    return truncated;
}

/* Replaces the neighbours of any lane that has too many with a sample. */
static void limit_neighbours(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                             uint32_t truncated, struct sample_cache *cache,
                             struct lane_neighbours *neighbours) {
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        uint32_t *found = neighbours->slots[lane], *count = &neighbours->counts[lane];
        if (!(truncated >> lane & 1U) && *count <= batch->neighbour_limit) {
            if (*count <= BASE_NEIGHBOURS) continue;
            *count = keep_touchable(crowd, slot + lane, found, *count);
            if (has_capacity_for(crowd, batch, slot + lane, found, *count)) continue;
        }
        *count = LANES_NAME(choose_neighbours)(crowd, batch, slot + lane,
                                               extra_reach_of(crowd, batch, slot + lane), cache, found);
    }
}

/* Returns the address for a block's header and rows: `next`, or the spill list once the hot list is full. */
INLINE uint32_t *reserve_rows(struct batch *batch, uint32_t slot, uint32_t row_count, uint32_t *next) {
    const uint32_t max_words = HEADER_WORDS + (row_count + ROW_SLACK) * LANE_COUNT;
    if (slot >= batch->spill_slot || (size_t)(next - batch->pairs) + max_words <= HOT_PAIR_WORDS) return next;
    batch->spill_slot = slot;
    return batch->spilled_pairs;
}

/* The slow path, for a block in which a lane needs its own search or a sample. Returns the block's header. */
INLINE uint32_t *list_by_lane(const struct crowd *crowd, struct batch *batch, uint32_t slot,
                              const struct window_rows *scanned, uint32_t solo, struct sample_cache *cache,
                              uint32_t *next, struct pair_rows *pairs) {
    struct lane_neighbours neighbours;
    const uint32_t skipped = cache->was_overcrowded ? solo : 0;
    const uint32_t truncated = complete_neighbours(crowd, batch, slot, scanned, solo & ~skipped, &neighbours);
    limit_neighbours(crowd, batch, slot, truncated | skipped, cache, &neighbours);
    pairs->row_count = longest(neighbours.counts);
    next = reserve_rows(batch, slot, pairs->row_count, next);
    pairs->rows = next + HEADER_WORDS;
    memcpy(pairs->counts, neighbours.counts, sizeof pairs->counts);
    write_rows(crowd, &neighbours, pairs->row_count, pairs->rows);
    return next;
}

/* Writes one block's pair list at `next`, and returns the end of that list. */
INLINE uint32_t *gather_block(const struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t *next,
                              struct sample_cache *cache, words *listed) {
    struct windows windows;
    struct window_rows scanned;
    struct pair_rows pairs;
    pairs.slot = slot;
    const uint32_t solo = scan_windows(crowd, batch, slot, &windows);
    batch->candidate_count += windows.candidate_count;
    collect_window_rows(crowd, &windows, &scanned);
    if (solo == 0 && scanned.row_count <= BASE_NEIGHBOURS) {
        next = reserve_rows(batch, slot, scanned.row_count, next);
        pairs.rows = next + HEADER_WORDS;
        pairs.row_count = scanned.row_count;
        words_store(pairs.counts, scanned.counts);
        for (uint32_t row = 0; row < scanned.row_count; row++)
            words_store(&pairs.rows[(size_t)row * LANE_COUNT], words_load(scanned.rows[row]));
    } else {
        next = list_by_lane(crowd, batch, slot, &scanned, solo, cache, next, &pairs);
    }
    if (is_minority_tier(crowd, batch)) prefetch_listed(crowd, &pairs);
    *next = classify_pairs(crowd, &pairs);
    *listed += words_load(pairs.counts);
    return pairs.rows + (size_t)pairs.row_count * LANE_COUNT;
}

INLINE uint32_t *list_no_pairs(uint32_t *next) {
    *next = header_of(0, 0, false);
    return next + HEADER_WORDS;
}

static uint32_t slots_to_next_row(const struct crowd *crowd, const struct batch *batch) {
    const struct tier *tier = &crowd->broad.grid.tiers[batch->tier];
    const uint32_t bucket = crowd->slots.entries[batch->first_slot].key + tier->tile_columns;
    return bucket < tier->first_bucket + tier->bucket_count
               ? crowd->broad.bucket_starts[bucket] - batch->first_slot
               : 0;
}

void LANES_NAME(gather_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!atomic_load(&batch->stale)) return;
    atomic_store_explicit(&batch->stale, false, memory_order_relaxed);

    uint32_t *next = batch->pairs;
    words listed = words_splat(0);
    struct sample_cache cache;
    cache.was_overcrowded = cache.in_use = false;
    batch->spill_slot = UINT32_MAX;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT)
        next =
            crowd->has.pairs ? gather_block(crowd, batch, slot, next, &cache, &listed) : list_no_pairs(next);
    batch->listed_count = words_sum(listed);
    batch->pairs_end = batch->spill_slot == UINT32_MAX ? next : batch->pairs + HOT_PAIR_WORDS;
    batch->slots_per_grid_row = slots_to_next_row(crowd, batch);
}

/* Marks the lists around an agent that overflowed its margin as stale. Every such agent repeats this in each
 * PASS_INVALIDATE, because of two such agents only the one with the larger reach is sure to find the
 * other. */
static void invalidate_neighbours(struct crowd *crowd, struct batch *batch, uint32_t slot) {
    uint32_t found[FOUND_WORDS];
    struct neighbour_search search = search_from(crowd, slot, found, MAX_FOUND);
    search_grid(crowd, &search, search.reach);
    batch->candidate_count += search.candidate_count;
    if (search.truncated) {
        LANES_NAME(invalidate_nearby_batches)(crowd, batch, slot);
        return;
    }
    found[search.count++] = slot;
    const uint32_t reach = (uint32_t)search.reach + 1;
    for (uint32_t i = 0; i < search.count; i++) {
        widen_extra_reach(&crowd->broad.extra_reaches[found[i]], reach);
        atomic_store_explicit(&crowd->batches[found[i] / TASK_SLOTS].stale, true, memory_order_relaxed);
    }
}

void LANES_NAME(invalidate_batch)(struct crowd *crowd, uint32_t task) {
    struct batch *batch = &crowd->batches[task];
    if (!batch->has_margin_overflow) return;
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot++)
        if (*STATE(crowd, slot, status) & STATUS_MARGIN_OVERFLOW) invalidate_neighbours(crowd, batch, slot);
}
