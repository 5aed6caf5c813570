/* Chooses the grid's tiers, cell sizes and bucket ranges from the statistics of the frame's agents. */
#include "daemon/engine/physics/broadphase/hash_grid.h"

#include "daemon/engine/physics/math/partition.h"

enum {
    TIER_BINS = 12,    /* which span TIER_RATIO at most */
    SMALL_TABLE = 256, /* buckets that any tier may use */
    MIN_BAND_SHIFT = 10,
    BAND_AGENTS = 1024,
    FULL_BANDS = MAX_BANDS - 2 * MAX_TIERS,
};

void grid_stats_clear(struct grid_stats *grid_stats) {
    *grid_stats = (struct grid_stats){.low = {INT32_MAX, INT32_MAX}, .high = {INT32_MIN, INT32_MIN}};
}

void grid_stats_include(struct grid_stats *grid_stats, const int32_t low[2], const int32_t high[2],
                        float max_reach) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        if (low[axis] < grid_stats->low[axis]) grid_stats->low[axis] = low[axis];
        if (high[axis] > grid_stats->high[axis]) grid_stats->high[axis] = high[axis];
    }
    if (max_reach > grid_stats->max_reach) grid_stats->max_reach = max_reach;
}

void grid_stats_merge(struct grid_stats *restrict total, const struct grid_stats *restrict part) {
    grid_stats_include(total, part->low, part->high, part->max_reach);
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) total->bin_counts[bin] += part->bin_counts[bin];
}

static float bin_top(uint32_t bin) { return (float)(1U << (bin / 8)) * (float)(9 + bin % 8) / 4.0f; }

static uint32_t median_bin(const struct grid_stats *grid_stats, uint32_t agent_count) {
    uint32_t bin = 0;
    for (uint32_t below = grid_stats->bin_counts[0]; 2 * below < agent_count;)
        below += grid_stats->bin_counts[++bin];
    return bin;
}

/* Centres a tier on the median reach, so that an ordinary crowd is not cut in two. */
static void assign_tiers(struct grid *grid, const struct grid_stats *grid_stats, uint32_t agent_count) {
    const uint32_t offset = TIER_BINS + TIER_BINS / 2 - median_bin(grid_stats, agent_count) % TIER_BINS;
    uint32_t last_class = UINT32_MAX;
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) {
        if (grid_stats->bin_counts[bin] == 0) continue;
        const uint32_t size_class = (bin + offset) / TIER_BINS;
        if (size_class != last_class) grid->tier_count++;
        last_class = size_class;

        struct tier *tier = &grid->tiers[grid->tier_count - 1];
        tier->count += grid_stats->bin_counts[bin];
        tier->max_reach = bin_top(bin) < grid_stats->max_reach ? bin_top(bin) : grid_stats->max_reach;
        grid->tier_of_bin[bin] = (uint8_t)(grid->tier_count - 1);
    }
}

static uint32_t per_cell(uint32_t cell_length) { return (uint32_t)(UINT64_C(0xffffffff) / cell_length); }

static bool fit_one_tile(struct tier *tier, const struct grid *grid, uint32_t cell_width, uint32_t buckets) {
    tier->per_cell[0] = per_cell(cell_width);
    const uint64_t columns = (uint64_t)tier_cell(tier, 0, grid->span[0]) + 1;
    const uint64_t rows = (uint64_t)tier_cell(tier, 1, grid->span[1]) + 1;
    if (columns * rows >= buckets) return false;
    tier->tile_shift = 31;
    tier->tile_columns = (uint32_t)columns;
    tier->bucket_count = (uint32_t)(columns * rows) + 1;
    return true;
}

/* Rows are as tall as two reaches, so a member searches three. Narrow cells trim the ends of each row's run,
 * where the table has room for them. The last bucket stays empty, to mark the end of the one before. */
static void shape_cells(struct tier *tier, const struct grid *grid) {
    const uint32_t buckets = BUCKETS_PER_AGENT * tier->count + SMALL_TABLE;
    const uint32_t cell_height = 2 * ((uint32_t)tier->max_reach + 2);
    tier->per_cell[1] = per_cell(cell_height);
    for (uint32_t width = cell_height / 2; width <= 2 * cell_height; width *= 2)
        if (fit_one_tile(tier, grid, width, buckets)) return;

    tier->per_cell[0] = per_cell(cell_height);
    tier->tile_shift = 3;
    while (tier->tile_shift < 6 && 16U << (2 * tier->tile_shift) < buckets) tier->tile_shift++;
    tier->tile_columns = 1U << tier->tile_shift;
    tier->tile_offset_range = buckets - tier->tile_columns * tier->tile_columns;
    tier->bucket_count = buckets;
}

static uint32_t neighbour_limit(const struct grid *grid, uint32_t tier, uint32_t agent_count) {
    if (tier == 0) return BASE_NEIGHBOURS;
    const uint32_t spare =
        (SPARE_NEIGHBOURS + SPARE_NEIGHBOURS_PER_AGENT * agent_count) / (grid->tier_count - 1);
    return min_u32(BASE_NEIGHBOURS + spare / round_up(grid->tiers[tier].count, GROUP_SLOTS), MAX_NEIGHBOURS);
}

/* Each tier starts a new band, so that a band's slots are contiguous. */
static void place_bands(struct grid *grid, uint32_t agent_count) {
    uint32_t buckets = 0;
    for (uint32_t i = 0; i < grid->tier_count; i++) buckets += grid->tiers[i].bucket_count;
    const uint32_t wanted = min_u32(agent_count / BAND_AGENTS + 1, FULL_BANDS);
    grid->band_shift = MIN_BAND_SHIFT;
    while (buckets >> grid->band_shift > wanted) grid->band_shift++;

    for (uint32_t i = 0; i < grid->tier_count; i++) {
        grid->tiers[i].first_bucket = grid->band_count << grid->band_shift;
        grid->band_count += ((grid->tiers[i].bucket_count - 1) >> grid->band_shift) + 1;
    }
}

void grid_plan(struct grid *grid, const struct grid_stats *grid_stats) {
    *grid = (struct grid){.low = {grid_stats->low[0], grid_stats->low[1]}};
    uint32_t agent_count = 0;
    for (uint32_t bin = 0; bin < REACH_BINS; bin++) agent_count += grid_stats->bin_counts[bin];
    if (agent_count == 0) return;

    for (uint32_t axis = 0; axis < 2; axis++)
        grid->span[axis] = (uint32_t)grid_stats->high[axis] - (uint32_t)grid_stats->low[axis];
    assign_tiers(grid, grid_stats, agent_count);
    for (uint32_t i = 0; i < grid->tier_count; i++) {
        struct tier *tier = &grid->tiers[i];
        shape_cells(tier, grid);
        tier->neighbour_limit = neighbour_limit(grid, i, agent_count);
        tier->first_slot = grid->slot_count;
        grid->slot_count += round_up(tier->count, TASK_SLOTS);
    }
    place_bands(grid, agent_count);
}

uint32_t grid_max_buckets(uint32_t agent_count) {
    const uint32_t used = BUCKETS_PER_AGENT * agent_count + MAX_TIERS * SMALL_TABLE;
    const uint32_t bands = min_u32(agent_count / BAND_AGENTS + 1, FULL_BANDS);
    const uint32_t widest_band = 2 * (used / bands) + (1U << MIN_BAND_SHIFT);
    return used + MAX_TIERS * widest_band;
}
