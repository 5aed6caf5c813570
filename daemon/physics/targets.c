#include "daemon/physics/targets.h"

#include "daemon/physics/compiler.h"
#include "daemon/physics/vec.h"

enum { JOINED_SLOTS = 48 };

/* The most that a tier's margin exceeds its widest first reach by. */
#define MARGIN_GROWTH 1.5f

static const struct map_box no_box = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};

void targets_carve(struct targets *targets, struct carver *carver, uint32_t batch_count) {
    const size_t slots = (size_t)batch_count * TASK_SLOTS + 1;
    targets->batches = carve(carver, batch_count, sizeof *targets->batches);
    targets->loose_batches = carve(carver, batch_count, sizeof *targets->loose_batches);
    targets->loose_tree = carve(carver, 2 * (size_t)batch_count, sizeof *targets->loose_tree);
    targets->x = carve(carver, slots, sizeof *targets->x);
    targets->y = carve(carver, slots, sizeof *targets->y);
    targets->low = carve(carver, slots, sizeof *targets->low);
    targets->high = carve(carver, slots, sizeof *targets->high);
    targets->radius = carve(carver, slots, sizeof *targets->radius);
    targets->tags = carve(carver, slots, sizeof *targets->tags);
    targets->layers = carve(carver, slots, sizeof *targets->layers);
    targets->alike = carve(carver, slots, sizeof *targets->alike);
    targets->exact = carve(carver, slots, sizeof *targets->exact);
}

void targets_plan(struct targets *targets, const struct crowd *crowd) {
    const struct grid *grid = &crowd->grid;
    targets->main_tier = targets->loose_count = 0;
    for (uint32_t tier = 0; tier < grid->tier_count; tier++) {
        targets->margins[tier] = 0.0f;
        if (grid->tiers[tier].count > grid->tiers[targets->main_tier].count) targets->main_tier = tier;
    }
}

static struct map_box box_around(struct map_box a, struct map_box b) {
    return (struct map_box){{least(a.low[0], b.low[0]), least(a.low[1], b.low[1])},
                            {most(a.high[0], b.high[0]), most(a.high[1], b.high[1])}};
}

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

/* Returns how far its circle reaches, along either axis, from where the grid has it. */
static float fill_target(const struct targets *targets, const struct crowd *crowd, uint32_t slot) {
    const struct entry member = crowd->members[slot];
    const uint32_t traits = crowd->slots.natures[slot].traits;
    const struct upright body = final_body(crowd, slot);
    const float x = to_map(crowd, 0, body.feet[0]), y = to_map(crowd, 1, body.feet[1]);
    const float radius = body.radius * crowd->rules.per_coarse_tick;
    const float low = to_map_height(crowd, body.feet[2]) + radius,
                spine = body.spine * crowd->rules.per_coarse_tick;
    targets->exact[slot] = (struct target){body, member.id, member.index};
    targets->x[slot] = x;
    targets->y[slot] = y;
    targets->low[slot] = low;
    targets->high[slot] = low + spine;
    targets->radius[slot] = radius + map_padding(fabsf(x) + fabsf(y) + fabsf(low) + spine + radius);
    targets->tags[slot] = traits >> TRAIT_TEAM_SHIFT;
    targets->layers[slot] = crowd->profiles[traits & TRAIT_PROFILE].body.layer;

    const double per_coarse_tick = crowd->rules.per_coarse_tick;
    const float dx = (float)(body.feet[0] * per_coarse_tick - crowd->footprints.x[slot]);
    const float dy = (float)(body.feet[1] * per_coarse_tick - crowd->footprints.y[slot]);
    return most(fabsf(dx), fabsf(dy)) + radius;
}

static void set_loose(const struct targets *targets, struct target_batch *summary, uint32_t slot) {
    const float x = targets->x[slot], y = targets->y[slot], radius = targets->radius[slot];
    targets->tags[slot] |= TAG_LOOSE;
    if (summary->end_loose == 0) summary->first_loose = slot;
    summary->end_loose = slot + 1;
    summary->loose_box =
        box_around(summary->loose_box, (struct map_box){{x - radius, y - radius}, {x + radius, y + radius}});
}

static bool is_like_previous(const struct targets *targets, uint32_t slot) {
    return (((targets->tags[slot] ^ targets->tags[slot - 1]) & TAG_TEAM) |
            (targets->layers[slot] ^ targets->layers[slot - 1])) == 0;
}

static void count_alike(const struct targets *targets, const struct batch *batch) {
    uint32_t run = 1;
    targets->alike[batch->end_slot - 1] = 1;
    for (uint32_t slot = batch->end_slot - 1; slot > batch->first_slot; slot--) {
        run = run * is_like_previous(targets, slot) + 1;
        targets->alike[slot - 1] = (uint16_t)run;
    }
}

static uint32_t tier_of(const struct grid *grid, uint32_t slot) {
    uint32_t tier = grid->tier_count - 1;
    while (grid->tiers[tier].first_slot > slot) tier--;
    return tier;
}

void targets_fill_batch(const struct targets *targets, const struct crowd *crowd, uint32_t batch) {
    const uint32_t first = crowd->batches[batch].first_slot, end = crowd->batches[batch].end_slot;
    const float widest_margin = MARGIN_GROWTH * crowd->grid.tiers[tier_of(&crowd->grid, first)].widest;
    struct target_batch summary = {.loose_box = no_box};
    for (uint32_t slot = first; slot < end; slot++) {
        const float extent = fill_target(targets, crowd, slot);
        if (RARELY(extent > widest_margin))
            set_loose(targets, &summary, slot);
        else
            summary.margin = most(summary.margin, extent);
    }
    count_alike(targets, &crowd->batches[batch]);
    targets->batches[batch] = summary;
}

/* Lets the last slots of a full batch count on into the next, so that a row which spans both is still
 * skipped. */
static void join_alike(const struct targets *targets, uint32_t next_first) {
    for (uint32_t slot = next_first; slot > next_first - JOINED_SLOTS && is_like_previous(targets, slot);
         slot--)
        targets->alike[slot - 1] = (uint16_t)(targets->alike[slot] + 1);
}

void targets_finish(struct targets *targets, const struct crowd *crowd) {
    const struct grid *grid = &crowd->grid;
    /* An empty run may start just past a tier's last slot. Unless that is another tier's first, it is blank.
     */
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const uint32_t end = tier->first_slot + tier->count;
        if (end % TASK_SLOTS == 0 && end < grid->slot_count) continue;
        targets->tags[end] = targets->layers[end] = targets->alike[end] = 0;
    }
    for (uint32_t batch = 0; batch < crowd->batch_count; batch++) {
        float *margin = &targets->margins[tier_of(grid, crowd->batches[batch].first_slot)];
        *margin = most(*margin, targets->batches[batch].margin);
        const uint32_t first = crowd->batches[batch].first_slot;
        if (batch > 0 && crowd->batches[batch - 1].end_slot == first) join_alike(targets, first);
        if (targets->batches[batch].end_loose > 0) targets->loose_batches[targets->loose_count++] = batch;
    }
    struct map_box *tree = targets->loose_tree;
    for (uint32_t i = 0; i < targets->loose_count; i++)
        tree[targets->loose_count + i] = targets->batches[targets->loose_batches[i]].loose_box;
    for (uint32_t node = targets->loose_count; node-- > 1;)
        tree[node] = box_around(tree[2 * node], tree[2 * node + 1]);
}
