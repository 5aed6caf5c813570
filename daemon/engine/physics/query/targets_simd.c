/* Builds one batch's query targets from its agents' final positions. agent_search.h defines the terms. */
#include "daemon/engine/physics/kernels_simd.h"
#include "daemon/engine/physics/query/agent_search.h"

/* An agent is an outlier if it would need a margin of more than this times its tier's max_reach. */
#define MARGIN_GROWTH 1.5f

/* Returns LANE_COUNT agents' final positions in grid space. `drift` gets max(|dx|, |dy|) from their start. */
INLINE lanes3 final_grid_positions(const struct crowd *crowd, uint32_t slot, lanes *drift) {
    double feet[3][LANE_COUNT];
    float positions[3][GROUP_SLOTS], drifts[LANE_COUNT];
    find_final_feet(crowd, slot, feet);
    const double coarse_per_unit = crowd->params.coarse_per_unit;
    const int32_t *x = crowd->broad.footprints.x + slot, *y = crowd->broad.footprints.y + slot;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        positions[0][lane] = to_grid_space(crowd, 0, feet[0][lane]);
        positions[1][lane] = to_grid_space(crowd, 1, feet[1][lane]);
        positions[2][lane] = to_grid_height(crowd, feet[2][lane]);
        drifts[lane] = maxf(fabsf((float)(feet[0][lane] * coarse_per_unit - x[lane])),
                            fabsf((float)(feet[1][lane] * coarse_per_unit - y[lane])));
    }
    *drift = lanes_load(drifts);
    return load3(positions[0]);
}

/* Stores the targets of LANE_COUNT slots, and returns the margin that each needs. */
INLINE lanes fill_block(const struct targets *targets, const struct crowd *crowd, uint32_t slot) {
    const struct bodies bodies = load_block(&crowd->slots, slot, 0);
    lanes drift;
    const lanes3 feet = final_grid_positions(crowd, slot, &drift);
    const lanes radius = lanes_load(START(crowd, slot, radius)) * crowd->params.coarse_per_unit;
    const lanes low = feet.z + radius, spine = bodies.spine * crowd->params.coarse_per_unit;
    const lanes size = lanes_abs(feet.x) + lanes_abs(feet.y) + lanes_abs(low) + spine + radius;
    lanes_store(&targets->x[slot], feet.x);
    lanes_store(&targets->y[slot], feet.y);
    lanes_store(&targets->low[slot], low);
    lanes_store(&targets->high[slot], low + spine);
    lanes_store(&targets->radius[slot], radius + ROUNDING_PADDING(size));
    words_store(&targets->tags[slot], bodies.traits >> TRAIT_TEAM_SHIFT);
    words_store(&targets->layers[slot], load_body_params(crowd, bodies.traits).layer);
    return drift + radius;
}

static void mark_outlier(const struct targets *targets, struct target_batch *summary, uint32_t slot) {
    const float x = targets->x[slot], y = targets->y[slot], radius = targets->radius[slot];
    targets->tags[slot] |= TAG_OUTLIER;
    if (summary->end_outlier == 0) summary->first_outlier = slot;
    summary->end_outlier = slot + 1;
    summary->outlier_box =
        box2_union(summary->outlier_box, (struct box2){{x - radius, y - radius}, {x + radius, y + radius}});
}

static void count_runs(const struct targets *targets, const struct batch *batch) {
    uint32_t run = 1;
    targets->run_lengths[batch->end_slot - 1] = 1;
    for (uint32_t slot = batch->end_slot - 1; slot > batch->first_slot; slot--) {
        run = run * continues_run(targets, slot) + 1;
        targets->run_lengths[slot - 1] = (uint16_t)run;
    }
}

void LANES_NAME(build_targets)(const struct crowd *crowd, const struct targets *targets, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    const float widest_margin = MARGIN_GROWTH * crowd->broad.grid.tiers[batch->tier].max_reach;
    struct target_batch summary = {.outlier_box = EMPTY_BOX2};
    lanes margin = lanes_zero();
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const words live = words_less(words_counting() + slot, words_splat(batch->end_slot));
        const lanes extent = lanes_where(live, fill_block(targets, crowd, slot));
        const words outlier = lanes_over(extent, widest_margin);
        margin = lanes_max(margin, lanes_where(~outlier, extent));
        for (uint32_t left = mask_bits(outlier); RARELY(left); left &= left - 1)
            mark_outlier(targets, &summary, slot + lowest_bit(left));
    }
    float margins[LANE_COUNT];
    lanes_store(margins, margin);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) summary.margin = maxf(summary.margin, margins[lane]);
    count_runs(targets, batch);
    targets->batches[task] = summary;
}
