#include "daemon/engine/physics/obstacle_grid.h"

#include <string.h>

#include "daemon/engine/physics/solids.h"
#include "shm/base/mix.h"

/* ---- Memory ---- */

static size_t whole_lines(size_t bytes) { return (bytes + 63) / 64 * 64; }

/* A tier has under four buckets an obstacle. Two more serve the counting sort. */
static size_t bucket_bytes(uint32_t count) { return (4 * (size_t)count + 2) * sizeof(uint32_t); }

size_t obstacle_grid_bytes(uint32_t count) {
    return whole_lines(sizeof(struct obstacle_grid)) + 2 * whole_lines(count * sizeof(struct solid)) +
           whole_lines(count * sizeof(struct found_piece)) + whole_lines(bucket_bytes(count)) +
           whole_lines(count * sizeof(struct bounds)) + 2 * whole_lines(count * sizeof(uint32_t));
}

static void *take(char **cursor, size_t bytes) {
    void *array = *cursor;
    *cursor += whole_lines(bytes);
    return array;
}

struct obstacle_grid *obstacle_grid_init(void *memory, uint32_t count) {
    char *cursor = memory;
    struct obstacle_grid *grid = take(&cursor, sizeof *grid);
    grid->count = count;
    grid->tier_count = 0;
    grid->solids = take(&cursor, count * sizeof *grid->solids);
    grid->pieces = take(&cursor, count * sizeof *grid->pieces);
    grid->bucket_starts = take(&cursor, bucket_bytes(count));
    grid->staged = take(&cursor, count * sizeof *grid->staged);
    grid->staged_bounds = take(&cursor, count * sizeof *grid->staged_bounds);
    grid->buckets = take(&cursor, count * sizeof *grid->buckets);
    grid->order = take(&cursor, count * sizeof *grid->order);
    return grid;
}

/* ---- Building ---- */

static uint32_t bucket_in_tier(const struct obstacle_tier *tier, int64_t column, int64_t row) {
    return ((uint32_t)((uint64_t)row * GOLDEN_GAMMA >> 40) + (uint32_t)column) & tier->bucket_mask;
}

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* Returns the tier's index. */
static uint32_t join_tier(struct obstacle_tier tiers[OBSTACLE_TIERS], const struct bounds *bounds) {
    const int64_t width = (int64_t)bounds->high[0] - bounds->low[0];
    const int64_t depth = (int64_t)bounds->high[1] - bounds->low[1];
    const uint64_t beyond_first = (uint64_t)larger(width, depth) >> FIRST_TIER_SHIFT;
    const uint32_t index = (uint32_t)(64 - __builtin_clzll(2 * beyond_first + 1)) / 2;

    struct obstacle_tier *tier = &tiers[index];
    if (tier->count++ == 0) tier->bounds = *bounds;
    bounds_include(&tier->bounds, bounds);
    tier->widest[0] = larger(tier->widest[0], width);
    tier->widest[1] = larger(tier->widest[1], depth);
    return index;
}

/* Returns how many buckets they have in all. */
static uint32_t lay_out_tiers(struct obstacle_grid *grid, struct obstacle_tier tiers[OBSTACLE_TIERS]) {
    uint32_t first = 0, first_bucket = 0;
    for (uint32_t i = 0; i < OBSTACLE_TIERS; i++) {
        struct obstacle_tier *tier = &tiers[i];
        if (tier->count == 0) continue;
        uint32_t bucket_count = 2;
        while (bucket_count < 2 * tier->count) bucket_count *= 2;
        tier->shift = FIRST_TIER_SHIFT + 2 * i;
        tier->first = first;
        tier->first_bucket = first_bucket;
        tier->bucket_mask = bucket_count - 1;
        first += tier->count;
        first_bucket += bucket_count;
        grid->tiers[grid->tier_count++] = *tier;
    }
    return first_bucket;
}

/* Returns how many buckets there are. */
static uint32_t choose_buckets(struct obstacle_grid *grid, const struct rules *rules) {
    struct obstacle_tier tiers[OBSTACLE_TIERS] = {0};
    for (uint32_t i = 0; i < grid->count; i++) solid_bounds(&grid->staged_bounds[i], &grid->staged[i], rules);
    for (uint32_t i = 0; i < grid->count; i++) grid->buckets[i] = join_tier(tiers, &grid->staged_bounds[i]);
    const uint32_t bucket_count = lay_out_tiers(grid, tiers);
    for (uint32_t i = 0; i < grid->count; i++) {
        const struct obstacle_tier *tier = &tiers[grid->buckets[i]];
        const int32_t *low = grid->staged_bounds[i].low;
        grid->buckets[i] = tier->first_bucket +
                           bucket_in_tier(tier, obstacle_cell(tier, low[0]), obstacle_cell(tier, low[1]));
    }
    return bucket_count;
}

/* Counts are kept two places on, so that using up each bucket's cursor leaves the next bucket's start. */
static void order_by_bucket(struct obstacle_grid *grid, uint32_t bucket_count) {
    uint32_t *starts = grid->bucket_starts;
    memset(starts, 0, (bucket_count + 2) * sizeof *starts);
    for (uint32_t i = 0; i < grid->count; i++) starts[grid->buckets[i] + 2]++;
    uint32_t sum = 0;
    for (uint32_t i = 2; i < bucket_count + 2; i++) starts[i] = sum += starts[i];
    for (uint32_t i = 0; i < grid->count; i++) grid->order[starts[grid->buckets[i] + 1]++] = i;
}

/* Solids that tie are the same in every bit, so their order cannot matter. */
static bool precedes(const struct solid *a, const struct solid *b) {
    _Static_assert(offsetof(struct solid, upright) == 109, "padding would be compared");
    return a->id != b->id ? a->id < b->id : memcmp(a, b, offsetof(struct solid, upright) + 1) < 0;
}

static void sift_down(const struct solid *solids, uint32_t *heap, uint32_t count, uint32_t at) {
    const uint32_t sinking = heap[at];
    for (uint32_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && precedes(&solids[heap[child]], &solids[heap[child + 1]])) child++;
        if (!precedes(&solids[sinking], &solids[heap[child]])) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* A heap sort, because every obstacle may be in one bucket. */
static void order_by_content(const struct solid *solids, uint32_t *order, uint32_t count) {
    for (uint32_t i = count / 2; i-- > 0;) sift_down(solids, order, count, i);
    for (uint32_t end = count - 1; end > 0; end--) {
        const uint32_t last = order[0];
        order[0] = order[end];
        order[end] = last;
        sift_down(solids, order, end, 0);
    }
}

void obstacle_grid_build(struct obstacle_grid *grid, const struct rules *rules) {
    order_by_bucket(grid, choose_buckets(grid, rules));
    for (uint32_t first = 0, end; first < grid->count; first = end) {
        end = grid->bucket_starts[grid->buckets[grid->order[first]] + 1];
        if (end - first > 1) order_by_content(grid->staged, grid->order + first, end - first);
    }
    for (uint32_t i = 0; i < grid->count; i++) {
        const uint32_t from = grid->order[i];
        grid->solids[i] = grid->staged[from];
        grid->pieces[i] = (struct found_piece){grid->staged_bounds[from], piece_of(PIECE_OBSTACLE, i),
                                               grid->staged[from].layer};
    }
}

/* ---- Searching ---- */

void obstacle_runs(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                   struct cell_span columns, struct obstacle_run runs[2]) {
    const uint32_t *starts = grid->bucket_starts + tier->first_bucket, bucket_count = tier->bucket_mask + 1;
    const int64_t wanted = larger(columns.last - columns.first + 1, 0);
    const uint32_t first = bucket_in_tier(tier, columns.first, row);
    const uint32_t end = first + (wanted < bucket_count ? (uint32_t)wanted : bucket_count);
    const uint32_t wrapped = end > bucket_count ? end - bucket_count : 0;
    runs[0] = (struct obstacle_run){starts[first], starts[end - wrapped]};
    runs[1] = (struct obstacle_run){starts[0], starts[wrapped]};
}

static bool find_in_row(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                        struct cell_span columns, struct piece_search *search) {
    struct obstacle_run runs[2];
    obstacle_runs(grid, tier, row, columns, runs);
    for (const struct obstacle_run *run = runs; run < runs + 2; run++) {
        if (!piece_search_spend(search, 1 + run->end - run->first)) return false;
        for (uint32_t i = run->first; i < run->end; i++) {
            const struct found_piece *piece = &grid->pieces[i];
            if (obstacle_cell(tier, piece->bounds.low[1]) == row && !piece_search_offer(search, piece))
                return false;
        }
    }
    return true;
}

static bool find_among_all(const struct obstacle_grid *grid, const struct obstacle_tier *tier,
                           struct piece_search *search) {
    if (!piece_search_spend(search, tier->count)) return false;
    for (uint32_t i = tier->first; i < tier->first + tier->count; i++)
        if (!piece_search_offer(search, &grid->pieces[i])) return false;
    return true;
}

static bool find_in_tier(const struct obstacle_grid *grid, const struct obstacle_tier *tier,
                         struct piece_search *search) {
    const struct bounds *box = &search->box;
    const struct cell_span columns = obstacle_cells(tier, 0, box->low[0], box->high[0]);
    const struct cell_span rows = obstacle_cells(tier, 1, box->low[1], box->high[1]);
    const int64_t cell_count = (columns.last - columns.first + 1) * (rows.last - rows.first + 1);
    if (cell_count > tier->bucket_mask) return find_among_all(grid, tier, search);
    for (int64_t row = rows.first; row <= rows.last; row++)
        if (!find_in_row(grid, tier, row, columns, search)) return false;
    return true;
}

bool obstacle_grid_find(const struct obstacle_grid *grid, struct piece_search *search) {
    for (const struct obstacle_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++)
        if (bounds_overlap(&search->box, &tier->bounds) && !find_in_tier(grid, tier, search)) return false;
    return true;
}
