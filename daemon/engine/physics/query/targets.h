/* The agents as queries see them: at their final positions, with their uncompressed radii, in grid order.
 *
 * The grid holds the positions at the start of the frame. Each tier therefore has a margin, which bounds
 * how far its agents' bodies extend from their cells. The few agents that moved farther are outliers: they
 * widen no margin, and are found through a tree of boxes instead.
 *
 * Threads: one thread plans, one task builds each batch, one thread finishes, and then any number may
 *          read. */
#pragma once
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/crowd.h"
#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/query/query_kinds.h"

/* ---- Grid space ----
 *
 * Grid space, on which queries cull agents: the world in coarse units, as floats, from the grid's low corner
 * at height 0. */

static inline float to_grid_space(const struct crowd *crowd, uint32_t axis, double coordinate) {
    return (float)(coordinate * (double)crowd->params.per_coarse - (double)crowd->broad.grid.low[axis]);
}

static inline float to_grid_height(const struct crowd *crowd, double height) {
    return (float)(height * (double)crowd->params.per_coarse);
}

/* Covers the grid's rounding to whole coarse units, and that of a few operations on map figures up to this
 * size. */
#define GRID_PADDING 2.0f
#define ROUNDING_PADDING(size) (GRID_PADDING + (size)*0x1p-21f)

/* The cell of a place in grid space, or the nearest one. */
static inline uint32_t cell_at(const struct grid *grid, const struct tier *tier, uint32_t axis, float place) {
    const float low = place > 0.0f ? place : 0.0f, high = 0x1.fffffep31f;
    const uint32_t offset = (uint32_t)(low < high ? low : high);
    return tier_cell(tier, axis, offset < grid->span[axis] ? offset : grid->span[axis]);
}

struct box2 {
    float low[2], high[2];
};

#define EMPTY_BOX2 ((struct box2){{INFINITY, INFINITY}, {-INFINITY, -INFINITY}})

static inline struct box2 box2_union(struct box2 a, struct box2 b) {
    return (struct box2){{minf(a.low[0], b.low[0]), minf(a.low[1], b.low[1])},
                         {maxf(a.high[0], b.high[0]), maxf(a.high[1], b.high[1])}};
}

static inline struct box2 box2_expand(struct box2 box, float margin) {
    return (struct box2){{box.low[0] - margin, box.low[1] - margin},
                         {box.high[0] + margin, box.high[1] + margin}};
}

static inline bool box2_overlap(struct box2 a, struct box2 b) {
    return a.low[0] <= b.high[0] && a.high[0] >= b.low[0] && a.low[1] <= b.high[1] && a.high[1] >= b.low[1];
}

struct cell_box {
    uint32_t low[2], high[2];
};

static inline struct cell_box cells_of(const struct grid *grid, const struct tier *tier, struct box2 box) {
    return (struct cell_box){{cell_at(grid, tier, 0, box.low[0]), cell_at(grid, tier, 1, box.low[1])},
                             {cell_at(grid, tier, 0, box.high[0]), cell_at(grid, tier, 1, box.high[1])}};
}

/* ---- Targets ---- */

enum { TAG_TEAM = 0xffff, TAG_OUTLIER = 1 << 17 };
enum { OUTLIER_TREE_DEPTH = 32 };

struct target_batch {
    float margin;
    uint32_t first_outlier, end_outlier; /* slots between which its loose ones lie */
    struct box2 outlier_box;
};

struct targets {
    float *x, *y, *low, *high; /* their spines in grid space */
    float *radius;             /* with enough to spare for what those lost in rounding */
    uint32_t *tags, *layers;
    uint16_t *run_lengths; /* so many slots at least, from each on, share its team and layer */
    struct target_batch *batches;

    float margins[MAX_TIERS];
    uint32_t main_tier;        /* the one with the most members */
    uint32_t outlier_count;    /* of batches with loose members */
    uint32_t *outlier_batches; /* leaf i of the tree is node outlier_count + i; node n holds 2n and 2n + 1 */
    struct box2 *outlier_tree;
};

void targets_allocate(struct targets *targets, struct bump_allocator *allocator, uint32_t batch_count);
void targets_plan(struct targets *targets, const struct crowd *crowd);
void targets_finish(struct targets *targets, const struct crowd *crowd);

/* Whether any loose member may lie in a box. There must be some. */
bool may_have_outliers(const struct targets *targets, struct box2 box);

/* The same sums as its result's position, which cannot be read back. */
INLINE struct capsule final_capsule(const struct crowd *crowd, uint32_t slot) {
    struct capsule body = {.radius = *START(crowd, slot, radius),
                           .spine = crowd->slots.spine_traits[slot].spine};
    for (uint32_t axis = 0; axis < 3; axis++)
        body.feet[axis] = *START(crowd, slot, feet[axis]) + (double)(*STATE(crowd, slot, moved[axis]) + 0.0f);
    const float fallen = *STATE(crowd, slot, moved[2]);
    if (RARELY(fallen != 0.0f && fallen == *STATE(crowd, slot, floor)))
        body.feet[2] =
            floor_height_of(&crowd->params, &crowd->input.staged[crowd->slots.entries[slot].index]);
    return body;
}

static inline bool continues_run(const struct targets *targets, uint32_t slot) {
    return (((targets->tags[slot] ^ targets->tags[slot - 1]) & TAG_TEAM) |
            (targets->layers[slot] ^ targets->layers[slot - 1])) == 0;
}

/* Whether a filter refuses a slot, and with it all of so many from there on. */
static inline bool filter_rejects_run(const struct targets *targets, const struct filter *filter,
                                      uint32_t slot, uint32_t count) {
    const bool accepted = filter_accepts(filter, targets->layers[slot], targets->tags[slot] & TAG_TEAM);
    const bool is_one_run = targets->run_lengths[slot] >= count;
    return !accepted & is_one_run;
}
