/* The hierarchical 2D hash grid that holds the agents, which grid_build.c builds in every frame. Its shape
 * depends only on the set of valid agents, never on their order. crowd.h defines slot, chunk and band.
 *
 * An agent's reach is its radius plus the distance that it may travel in the frame. Agents of similar reach
 * share a tier of the grid, whose cell size suits them, and every agent searches the cells that it covers in
 * every tier. A giant or fast agent therefore spans many small cells without widening any other agent's
 * search. All lengths here are in coarse units, of 1 to 2 mm. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/math/vec.h"
#include "shm/base/integer_hash.h"

enum {
    REACH_BINS = 160, /* in the histogram of reaches, which has eight bins per octave */
    MAX_TIERS = 16,
    TASK_SLOTS = 512,
    GROUP_SLOTS = 16, /* a multiple of every lane count */
    BUCKETS_PER_AGENT = 3,

    CROWDED_BUCKET = 32, /* a bucket with this many agents is sorted by sample key instead of by id */

    /* Every agent can list BASE_NEIGHBOURS. The tiers above the first may be surrounded by much smaller
     * agents, so they also divide a pool of spare entries, up to MAX_NEIGHBOURS for each agent. */
    BASE_NEIGHBOURS = 64,
    MAX_NEIGHBOURS = 4096,
    SPARE_NEIGHBOURS = 262144,
    SPARE_NEIGHBOURS_PER_AGENT = 32,
};

/* The initial reaches of the agents in one tier differ by less than this factor. */
#define TIER_RATIO 3.0f

/* A multiplicative hash of an id's two halves, by which neighbours are sampled in a pile-up. The macro works
 * on both scalars and SIMD vectors. */
#define SAMPLE_KEY(low, high) ((low)*0x9e3779b1U + (high)*0x85ebca6bU)
static inline uint32_t sample_key(uint64_t id) { return SAMPLE_KEY((uint32_t)id, (uint32_t)(id >> 32)); }

/* The bounds of some agents' centres, and a histogram of their reaches. */
struct grid_stats {
    int32_t low[2], high[2];
    float max_reach;
    uint32_t bin_counts[REACH_BINS];
};

/* One resolution of the grid. Its cells are grouped into tiles, each stored as row-major buckets. A compact
 * crowd fits in a single tile. A scattered crowd uses small tiles, each hashed to an offset in the bucket
 * table, so that empty space costs no memory. Hashed tiles may overlap, and so share buckets. */
struct tier {
    uint32_t count, first_slot;
    uint32_t neighbour_limit;
    float max_reach;      /* an upper bound on its agents' initial reaches */
    uint32_t per_cell[2]; /* cells per coarse unit, times 2^32 */
    uint32_t tile_shift, tile_columns;
    uint32_t tile_offset_range; /* the number of offsets that a tile can hash to, or 0 for a single tile */
    uint32_t first_bucket, bucket_count;
};

struct grid {
    int32_t low[2];
    uint32_t span[2];
    uint32_t tier_count;
    uint32_t slot_count; /* includes gaps, since each tier starts at a multiple of TASK_SLOTS */
    uint32_t band_shift, band_count;
    struct tier tiers[MAX_TIERS];
    uint8_t tier_of_bin[REACH_BINS];
};

void grid_stats_clear(struct grid_stats *stats);
void grid_stats_merge(struct grid_stats *restrict total, const struct grid_stats *restrict part);

static inline void grid_stats_include(struct grid_stats *stats, const int32_t low[2], const int32_t high[2],
                                      float max_reach) {
    for (uint32_t axis = 0; axis < 2; axis++) {
        stats->low[axis] = low[axis] < stats->low[axis] ? low[axis] : stats->low[axis];
        stats->high[axis] = high[axis] > stats->high[axis] ? high[axis] : stats->high[axis];
    }
    stats->max_reach = maxf(stats->max_reach, max_reach);
}

uint32_t grid_stats_count(const struct grid_stats *stats);

/* Shapes a grid for the agents of `stats`. `all_bins` is a histogram that also counts the agents that the
 * frame skips. It decides who shares a tier, and the tiers' neighbour limits, so that skipping changes
 * neither. */
void grid_plan(struct grid *grid, const struct grid_stats *stats, const uint32_t all_bins[REACH_BINS]);

/* Returns the upper bound of the reaches in the histogram's median bin. */
float median_reach(const uint32_t bins[REACH_BINS]);

/* The second half of the sort by bucket, which fills `bucket_starts` and `entries` from the partition. */
struct grid_sort {
    const struct grid *grid;
    const struct partition *partition;
    struct band_progress *bands; /* zeroed at first */
    uint32_t *bucket_starts;
    struct sort_entry *entries;
};

/* Returns false if it has yielded, and must be called again. */
bool grid_sort_band(const struct grid_sort *sort, uint32_t band);

/* Returns the largest number of buckets that a grid of this many agents can need. */
uint32_t grid_max_buckets(uint32_t agent_count);

/* sort_plan shapes the grid from the chunks' statistics. The other two are the tasks of PASS_PARTITION and
 * PASS_SORT, which sort the agents by bucket. */
struct crowd;
void sort_plan(struct crowd *crowd);
void sort_partition_chunk(struct crowd *crowd, uint32_t chunk);
void sort_band(struct crowd *crowd, uint32_t band);

static inline uint32_t grid_bucket_count(const struct grid *grid) {
    if (grid->tier_count == 0) return 0;
    const struct tier *last = &grid->tiers[grid->tier_count - 1];
    return last->first_bucket + last->bucket_count;
}

static inline uint32_t round_up(uint32_t value, uint32_t step) { return (value + step - 1) / step * step; }

/* Returns about 8 * log2(reach / 2), from the float's bits. A reach is at least 2 and less than 2^21. */
static inline uint32_t reach_bin(float reach) { return (float_bits(reach) - float_bits(2.0f)) >> 20; }

/* Returns the upper bound of the reaches in a bin. */
static inline float reach_bin_top(uint32_t bin) {
    return (float)(1U << (bin / 8)) * (float)(9 + bin % 8) / 4.0f;
}

/* Returns the column (axis 0) or row (axis 1) at an offset from the grid's low corner. */
static inline uint32_t tier_cell(const struct tier *tier, uint32_t axis, uint32_t offset) {
    return (uint32_t)((uint64_t)offset * tier->per_cell[axis] >> 32);
}

/* Clips the columns from `first` to `last` to the tile of `first`, and returns the last that remains. */
static inline uint32_t last_in_tile(const struct tier *tier, uint32_t first, uint32_t last) {
    return min_u32(first | ((1U << tier->tile_shift) - 1), last);
}

static inline uint32_t tier_bucket(const struct tier *tier, uint32_t column, uint32_t row) {
    if (tier->tile_offset_range == 0) return tier->first_bucket + row * tier->tile_columns + column;
    const uint32_t mask = tier->tile_columns - 1;
    const uint64_t tile = (uint64_t)(row >> tier->tile_shift) << 32 | column >> tier->tile_shift;
    const uint32_t tile_offset =
        (uint32_t)((mix64(tile + GOLDEN_GAMMA) >> 32) * tier->tile_offset_range >> 32);
    return tier->first_bucket + tile_offset + (row & mask) * tier->tile_columns + (column & mask);
}

static inline const struct tier *tier_for(const struct grid *grid, float reach) {
    return &grid->tiers[grid->tier_of_bin[reach_bin(reach)]];
}

/* The point must be within the grid. */
static inline uint32_t grid_bucket_at(const struct grid *grid, const struct tier *tier, int32_t x,
                                      int32_t y) {
    return tier_bucket(tier, tier_cell(tier, 0, (uint32_t)x - (uint32_t)grid->low[0]),
                       tier_cell(tier, 1, (uint32_t)y - (uint32_t)grid->low[1]));
}

static inline uint32_t spare_neighbours(uint32_t agent_count) {
    return SPARE_NEIGHBOURS + SPARE_NEIGHBOURS_PER_AGENT * agent_count;
}

/* Each tier starts at a multiple of TASK_SLOTS. */
static inline uint32_t max_slots(uint32_t agent_count) {
    return round_up(agent_count, TASK_SLOTS) + min_u32(agent_count, MAX_TIERS) * TASK_SLOTS;
}
