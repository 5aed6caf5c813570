/* The serial steps of building the query targets: their memory, the tiers' margins and the tree of
 * outliers. */
#include "daemon/engine/physics/query/targets.h"

#include "daemon/engine/physics/simd/compiler.h"

enum { JOINED_SLOTS = 48 };

void targets_allocate(struct targets *targets, struct bump_allocator *allocator, uint32_t batch_count) {
    const size_t slots = (size_t)batch_count * TASK_SLOTS + 1;
    BUMP_ARRAY(allocator, targets->batches, batch_count);
    BUMP_ARRAY(allocator, targets->outlier_batches, batch_count);
    BUMP_ARRAY(allocator, targets->outlier_tree, 2 * (size_t)batch_count);
    BUMP_ARRAY(allocator, targets->x, slots);
    BUMP_ARRAY(allocator, targets->y, slots);
    BUMP_ARRAY(allocator, targets->low, slots);
    BUMP_ARRAY(allocator, targets->high, slots);
    BUMP_ARRAY(allocator, targets->radius, slots);
    BUMP_ARRAY(allocator, targets->tags, slots);
    BUMP_ARRAY(allocator, targets->layers, slots);
    BUMP_ARRAY(allocator, targets->run_lengths, slots);
}

void targets_plan(struct targets *targets, const struct crowd *crowd) {
    const struct grid *grid = &crowd->broad.grid;
    targets->main_tier = targets->outlier_count = 0;
    for (uint32_t tier = 0; tier < grid->tier_count; tier++) {
        targets->margins[tier] = 0.0f;
        if (grid->tiers[tier].count > grid->tiers[targets->main_tier].count) targets->main_tier = tier;
    }
}

/* Lets the last slots of a full batch count on into the next, so that a row which spans both is still
 * skipped. */
static void join_runs(const struct targets *targets, uint32_t next_first) {
    for (uint32_t slot = next_first; slot > next_first - JOINED_SLOTS && continues_run(targets, slot); slot--)
        targets->run_lengths[slot - 1] = (uint16_t)(targets->run_lengths[slot] + 1);
}

void targets_finish(struct targets *targets, const struct crowd *crowd) {
    const struct grid *grid = &crowd->broad.grid;
    /* An empty run may start just past a tier's last slot. Unless that is another tier's first, it is blank.
     */
    for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        const uint32_t end = tier->first_slot + tier->count;
        if (end % TASK_SLOTS == 0 && end < grid->slot_count) continue;
        targets->tags[end] = targets->layers[end] = targets->run_lengths[end] = 0;
    }
    for (uint32_t batch = 0; batch < crowd->batch_count; batch++) {
        float *margin = &targets->margins[crowd->batches[batch].tier];
        *margin = maxf(*margin, targets->batches[batch].margin);
        const uint32_t first = crowd->batches[batch].first_slot;
        if (batch > 0 && crowd->batches[batch - 1].end_slot == first) join_runs(targets, first);
        if (targets->batches[batch].end_outlier > 0)
            targets->outlier_batches[targets->outlier_count++] = batch;
    }
    struct box2 *tree = targets->outlier_tree;
    for (uint32_t i = 0; i < targets->outlier_count; i++)
        tree[targets->outlier_count + i] = targets->batches[targets->outlier_batches[i]].outlier_box;
    for (uint32_t node = targets->outlier_count; node-- > 1;)
        tree[node] = box2_union(tree[2 * node], tree[2 * node + 1]);
}

bool may_have_outliers(const struct targets *targets, struct box2 box) {
    uint32_t waiting[OUTLIER_TREE_DEPTH];
    waiting[0] = 1;
    /* A tree that takes so long to clear is as good as a hit. */
    for (uint32_t count = 1, visits = 0; count > 0; visits++) {
        const uint32_t node = waiting[--count];
        if (!box2_overlap(box, targets->outlier_tree[node])) continue;
        if (node >= targets->outlier_count || visits > 4 * OUTLIER_TREE_DEPTH) return true;
        waiting[count++] = 2 * node;
        waiting[count++] = 2 * node + 1;
    }
    return false;
}
