/* The agents as queries see them: where they ended, with their true radii, in the grid's order.
 *
 * The grid knows where they started. Each tier therefore has a margin, within which its members' bodies lie
 * of their cells. The few that were thrown further are loose: they widen no margin, and are found through a
 * tree of boxes instead.
 *
 * Threads: one thread plans, one task fills each batch, one thread finishes, then anyone may read. */
#pragma once
#include "daemon/physics/carve.h"
#include "daemon/physics/crowd.h"
#include "daemon/physics/filter.h"
#include "daemon/physics/upright.h"

enum { TAG_TEAM = 0xffff, TAG_LOOSE = 1 << 17 };

struct target {
    struct upright body;
    uint64_t id;
    uint32_t index; /* in the game's arrays */
};

/* The map is the world in coarse ticks, as floats, from the grid's low corner at height 0. */
struct map_box {
    float low[2], high[2];
};

struct target_batch {
    float margin;
    uint32_t first_loose, end_loose; /* slots between which its loose ones lie */
    struct map_box loose_box;
};

struct targets {
    float *x, *y, *low, *high; /* their spines on the map */
    float *radius;             /* with enough to spare for what those lost in rounding */
    uint32_t *tags, *layers;
    uint16_t *alike; /* so many slots at least, from each on, share its team and layer */
    struct target *exact;
    struct target_batch *batches;

    float margins[MAX_TIERS];
    uint32_t main_tier;      /* the one with the most members */
    uint32_t loose_count;    /* of batches with loose members */
    uint32_t *loose_batches; /* leaf i of the tree is node loose_count + i; node n holds 2n and 2n + 1 */
    struct map_box *loose_tree;
};

void targets_carve(struct targets *targets, struct carver *carver, uint32_t batch_count);
void targets_plan(struct targets *targets, const struct crowd *crowd);
void targets_fill_batch(const struct targets *targets, const struct crowd *crowd, uint32_t batch);
void targets_finish(struct targets *targets, const struct crowd *crowd);

static inline float to_map(const struct crowd *crowd, uint32_t axis, double coordinate) {
    return (float)(coordinate * (double)crowd->rules.per_coarse_tick - (double)crowd->grid.low[axis]);
}

static inline float to_map_height(const struct crowd *crowd, double height) {
    return (float)(height * (double)crowd->rules.per_coarse_tick);
}

/* Whether a filter refuses a slot, and with it all of so many from there on. */
static inline bool targets_are_unwanted(const struct targets *targets, const struct filter *filter,
                                        uint32_t slot, uint32_t count) {
    const bool admitted = filter_admits(filter, targets->layers[slot], targets->tags[slot] & TAG_TEAM);
    const bool all_alike = targets->alike[slot] >= count;
    return !admitted & all_alike;
}

/* Covers the rounding of a few operations on map figures up to this size. */
static inline float map_padding(float size) { return 2.0f + size * 0x1p-21f; }

/* The cell of a place on the map, or the nearest one. */
static inline uint32_t map_cell(const struct grid *grid, const struct tier *tier, uint32_t axis,
                                float place) {
    const float low = place > 0.0f ? place : 0.0f, high = 0x1.fffffep31f;
    const uint32_t offset = (uint32_t)(low < high ? low : high);
    return tier_cell(tier, axis, offset < grid->span[axis] ? offset : grid->span[axis]);
}
