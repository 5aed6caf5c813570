/* The agents as queries see them: where they ended, with their true radii, in the grid's order.
 *
 * The grid knows where they started. Each tier therefore has a margin, within which its members' bodies lie
 * of their cells. The few that were thrown further are loose: they widen no margin, and are found through a
 * tree of boxes instead.
 *
 * Threads: one thread plans, a kernel maps each batch, one thread finishes, then anyone may read. */
#pragma once
#include "daemon/engine/physics/carve.h"
#include "daemon/engine/physics/filter.h"
#include "daemon/engine/physics/map.h"
#include "daemon/engine/physics/upright.h"

enum { TAG_TEAM = 0xffff, TAG_LOOSE = 1 << 17 };
enum { LOOSE_TREE_DEPTH = 32 };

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
    struct target_batch *batches;

    float margins[MAX_TIERS];
    uint32_t main_tier;      /* the one with the most members */
    uint32_t loose_count;    /* of batches with loose members */
    uint32_t *loose_batches; /* leaf i of the tree is node loose_count + i; node n holds 2n and 2n + 1 */
    struct map_box *loose_tree;
};

void targets_carve(struct targets *targets, struct carver *carver, uint32_t batch_count);
void targets_plan(struct targets *targets, const struct crowd *crowd);
void targets_finish(struct targets *targets, const struct crowd *crowd);

/* Whether any loose member may lie in a box. There must be some. */
bool targets_may_be_loose(const struct targets *targets, struct map_box box);

/* The same sums as its result's position, which cannot be read back. */
INLINE struct upright final_body(const struct crowd *crowd, uint32_t slot) {
    struct upright body = {.radius = *START(crowd, slot, radius), .spine = crowd->slots.natures[slot].spine};
    for (uint32_t axis = 0; axis < 3; axis++)
        body.feet[axis] = *START(crowd, slot, feet[axis]) + (double)(*OWN(crowd, slot, moved[axis]) + 0.0f);
    const float fallen = *OWN(crowd, slot, moved[2]);
    if (RARELY(fallen != 0.0f && fallen == *OWN(crowd, slot, floor)))
        body.feet[2] = floor_of(&crowd->rules, &crowd->staged[crowd->members[slot].index]);
    return body;
}

static inline bool is_like_previous(const struct targets *targets, uint32_t slot) {
    return (((targets->tags[slot] ^ targets->tags[slot - 1]) & TAG_TEAM) |
            (targets->layers[slot] ^ targets->layers[slot - 1])) == 0;
}

/* Whether a filter refuses a slot, and with it all of so many from there on. */
static inline bool targets_are_unwanted(const struct targets *targets, const struct filter *filter,
                                        uint32_t slot, uint32_t count) {
    const bool admitted = filter_admits(filter, targets->layers[slot], targets->tags[slot] & TAG_TEAM);
    const bool all_alike = targets->alike[slot] >= count;
    return !admitted & all_alike;
}
