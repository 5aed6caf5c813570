/* The agents as queries see them, which are called targets: at their final positions, with their uncompressed
 * radii, in a hash grid of their own (broadphase/hash_grid.h) in which a target's reach is its radius. Unless
 * a frame has many queries, only the agents near some query become targets.
 *
 * The grid depends on the results and the queries alone, and not on which agents were resting. A search that
 * exceeds its budget therefore always stops at the same place.
 *
 * Threads: the tasks of each step build it, and then any number may search. */
#pragma once
#include "daemon/engine/physics/broadphase/cell_map.h"
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/query/query_kinds.h"

struct target {
    struct capsule body;
    uint64_t id;
    int32_t x, y;   /* in coarse units */
    uint32_t index; /* in the game's arrays */
    uint16_t profile, team;
};

enum targets_step {
    TARGETS_SELECTING,
    TARGETS_PARTITIONING,
    TARGETS_SORTING,
    TARGETS_FILLING,
    TARGETS_BUILT
};

struct targets {
    enum targets_step step;
    float coarse_per_unit;
    uint32_t count;

    /* The places that queries cover. It is unused if `covers_all`. */
    map_tile *coverage;
    atomic_bool covers_all;

    /* Each chunk of the partition has a range of `selected`: first those for the slots, then those for the
     * agents that the frame skipped. */
    struct target *selected;
    struct grid_stats *chunk_stats;
    uint32_t *chunk_counts;
    struct partition partition;
    struct band_progress bands[MAX_BANDS];

    struct grid grid;
    uint32_t main_tier; /* the tier with the most targets */
    uint32_t *bucket_starts;

    /* The rest are in the grid's order, and an index into them is a slot. */
    struct sort_entry *entries; /* `index` is into `selected` */
    float *x, *y, *low, *high;  /* each capsule's axis in grid space: (x, y), from z = low to z = high */
    float *radius;              /* padded to cover the rounding of the axis */
    uint32_t *teams, *layers;
    uint16_t *run_lengths; /* from each slot, at least this many consecutive slots have one team and layer */
};

void targets_allocate(struct targets *targets, struct bump_allocator *allocator, uint32_t agent_count);

/* Starts anew. Unless `covers_all`, call targets_cover for every query before the first step. */
void targets_begin(struct targets *targets, const struct crowd *crowd, bool covers_all);
void targets_cover(struct targets *targets, const struct step_params *params, const jostle_query *query);

/* These return the task count of the step that they start, or 0 once the targets are built. */
uint32_t targets_plan_first_step(struct targets *targets, const struct crowd *crowd);
uint32_t targets_plan_next_step(struct targets *targets, struct crowd *crowd);
void targets_run_task(struct targets *targets, struct crowd *crowd, uint32_t task);

static inline const struct target *target_in(const struct targets *targets, uint32_t slot) {
    return &targets->selected[targets->entries[slot].index];
}

/* Returns a cell's element of bucket_starts. The next elements continue its row to the end of the tile. */
static inline const uint32_t *target_starts(const struct targets *targets, const struct tier *tier,
                                            uint32_t column, uint32_t row) {
    return targets->bucket_starts + tier_bucket(tier, column, row);
}

/* Whether the filter rejects all `count` slots from `slot` on, as far as the run lengths can show. */
static inline bool filter_rejects_run(const struct targets *targets, const struct filter *filter,
                                      uint32_t slot, uint32_t count) {
    const bool accepted = filter_accepts(filter, targets->layers[slot], targets->teams[slot]);
    const bool is_one_run = targets->run_lengths[slot] >= count;
    return !accepted & is_one_run;
}

/* ---- Grid space ----
 * Targets are culled in grid space: floats, in coarse units (1 to 2 mm), from the grid's minimum corner. */

static inline float to_grid_space(const struct targets *targets, uint32_t axis, double coordinate) {
    return (float)(coordinate * (double)targets->coarse_per_unit - (double)targets->grid.low[axis]);
}

static inline float to_grid_height(const struct targets *targets, double height) {
    return (float)(height * (double)targets->coarse_per_unit);
}

/* Covers float error in values of up to `size`. A tier's max_reach covers the rounding to whole units. */
#define ROUNDING_PADDING(size) ((size)*0x1p-21f)

/* Returns the column (axis 0) or row (axis 1) of a coordinate in grid space, clamped to the grid. */
static inline uint32_t cell_at(const struct grid *grid, const struct tier *tier, uint32_t axis,
                               float coordinate) {
    const float low = coordinate > 0.0f ? coordinate : 0.0f, high = 0x1.fffffep31f;
    const uint32_t offset = (uint32_t)(low < high ? low : high);
    return tier_cell(tier, axis, offset < grid->span[axis] ? offset : grid->span[axis]);
}
