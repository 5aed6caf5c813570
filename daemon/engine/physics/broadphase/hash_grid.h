/* The shape of the hierarchical 2D hash grid that holds the agents. The shape depends only on the set of
 * accepted agents, never on their order.
 *
 * An agent's reach is its radius plus the distance that it may travel in the frame. Agents of similar
 * reach share a tier of the grid, whose cell size suits them, and every agent searches the cells that it
 * covers in every tier. A giant or fast agent therefore spans many small cells without widening any other
 * agent's search. All lengths here are in coarse units. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/vec.h"
#include "shm/base/mix.h"

enum {
    REACH_BINS = 160, /* eight to each doubling */
    MAX_TIERS = 16,
    TASK_SLOTS = 512,
    GROUP_SLOTS = 16, /* a multiple of every lane count */
    BUCKETS_PER_AGENT = 3,

    CROWDED_BUCKET = 32, /* a bucket with this many members is in the order of their sample keys, not ids */

    /* Every agent has room for BASE_NEIGHBOURS. Tiers that may have much smaller agents around them share
     * out spare room as well, up to MAX_NEIGHBOURS each. */
    BASE_NEIGHBOURS = 64,
    MAX_NEIGHBOURS = 4096,
    SPARE_NEIGHBOURS = 262144,
    SPARE_NEIGHBOURS_PER_AGENT = 32,
};

/* The first reaches of a tier's members differ by less than this factor. */
#define TIER_RATIO 3.0f

/* A multiplicative hash of an id's halves, by which an overcrowded agent samples its neighbours. The macro
 * takes scalars or lanes. */
#define SAMPLE_KEY(low, high) ((low)*0x9e3779b1U + (high)*0x85ebca6bU)
static inline uint32_t sample_key(uint64_t id) { return SAMPLE_KEY((uint32_t)id, (uint32_t)(id >> 32)); }

/* What some accepted agents need of the grid. */
struct grid_stats {
    int32_t low[2], high[2];
    float max_reach;
    uint32_t bin_counts[REACH_BINS];
};

/* Cells are grouped in tiles, whose rows are contiguous buckets. A compact crowd is one tile. A scattered one
 * has small tiles, each hashed to a place in the table, so that empty ground costs nothing. */
struct tier {
    uint32_t count, first_slot;
    uint32_t neighbour_limit;
    float max_reach;      /* no member's first reach is greater */
    uint32_t per_cell[2]; /* cells per coarse unit, times 2^32 */
    uint32_t tile_shift, tile_columns;
    uint32_t tile_offset_range; /* 0 for a single tile */
    uint32_t first_bucket, bucket_count;
};

struct grid {
    int32_t low[2];
    uint32_t span[2];
    uint32_t tier_count;
    uint32_t slot_count; /* each tier starts a new task, so this counts gaps too */
    uint32_t band_shift, band_count;
    struct tier tiers[MAX_TIERS];
    uint8_t tier_of_bin[REACH_BINS];
};

void grid_stats_clear(struct grid_stats *grid_stats);
void grid_stats_include(struct grid_stats *grid_stats, const int32_t low[2], const int32_t high[2],
                        float max_reach);
void grid_stats_merge(struct grid_stats *restrict total, const struct grid_stats *restrict part);
void grid_plan(struct grid *grid, const struct grid_stats *grid_stats);

/* The most buckets that a plan for so many agents can use. */
uint32_t grid_max_buckets(uint32_t agent_count);

static inline uint32_t grid_bucket_count(const struct grid *grid) {
    if (grid->tier_count == 0) return 0;
    const struct tier *last = &grid->tiers[grid->tier_count - 1];
    return last->first_bucket + last->bucket_count;
}

static inline uint32_t round_up(uint32_t value, uint32_t step) { return (value + step - 1) / step * step; }

/* Reaches run from 2 to under 2^21. */
static inline uint32_t reach_bin(float reach) { return (float_bits(reach) - float_bits(2.0f)) >> 20; }

/* The offset is from the grid's low corner. */
static inline uint32_t tier_cell(const struct tier *tier, uint32_t axis, uint32_t offset) {
    return (uint32_t)((uint64_t)offset * tier->per_cell[axis] >> 32);
}

/* How far a run of columns goes before it leaves its tile. */
static inline uint32_t last_in_tile(const struct tier *tier, uint32_t first, uint32_t last) {
    return min_u32(first | ((1U << tier->tile_shift) - 1), last);
}

static inline uint32_t tier_bucket(const struct tier *tier, uint32_t column, uint32_t row) {
    if (tier->tile_offset_range == 0) return tier->first_bucket + row * tier->tile_columns + column;
    const uint32_t within = tier->tile_columns - 1;
    const uint64_t tile = (uint64_t)(row >> tier->tile_shift) << 32 | column >> tier->tile_shift;
    const uint32_t place = (uint32_t)((mix64(tile + GOLDEN_GAMMA) >> 32) * tier->tile_offset_range >> 32);
    return tier->first_bucket + place + (row & within) * tier->tile_columns + (column & within);
}
