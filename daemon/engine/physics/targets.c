#include "daemon/engine/physics/targets.h"

#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/vec.h"

enum { JOINED_SLOTS = 48 };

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
}

void targets_plan(struct targets *targets, const struct crowd *crowd) {
    const struct grid *grid = &crowd->grid;
    targets->main_tier = targets->loose_count = 0;
    for (uint32_t tier = 0; tier < grid->tier_count; tier++) {
        targets->margins[tier] = 0.0f;
        if (grid->tiers[tier].count > grid->tiers[targets->main_tier].count) targets->main_tier = tier;
    }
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
        float *margin = &targets->margins[crowd->batches[batch].tier];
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

bool targets_may_be_loose(const struct targets *targets, struct map_box box) {
    uint32_t waiting[LOOSE_TREE_DEPTH];
    waiting[0] = 1;
    /* A tree that takes so long to clear is as good as a hit. */
    for (uint32_t count = 1, visits = 0; count > 0; visits++) {
        const uint32_t node = waiting[--count];
        if (!boxes_meet(box, targets->loose_tree[node])) continue;
        if (node >= targets->loose_count || visits > 4 * LOOSE_TREE_DEPTH) return true;
        waiting[count++] = 2 * node;
        waiting[count++] = 2 * node + 1;
    }
    return false;
}
