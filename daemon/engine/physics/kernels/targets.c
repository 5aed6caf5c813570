/* Puts a batch's agents on the map, where they ended. */
#include "daemon/engine/physics/targets.h"

#include "daemon/engine/physics/kernels/block.h"

/* The most that a tier's margin exceeds its widest first reach by. */
#define MARGIN_GROWTH 1.5f

/* Where a block's feet are on the map, and how far from where the grid has them. */
INLINE lanes3 locate(const struct crowd *crowd, uint32_t slot, lanes *drift) {
    double feet[3][LANE_COUNT];
    float places[3][GROUP_SLOTS], drifts[LANE_COUNT];
    find_final_feet(crowd, slot, feet);
    const double per_coarse_tick = crowd->rules.per_coarse_tick;
    const int32_t *x = crowd->footprints.x + slot, *y = crowd->footprints.y + slot;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        places[0][lane] = to_map(crowd, 0, feet[0][lane]);
        places[1][lane] = to_map(crowd, 1, feet[1][lane]);
        places[2][lane] = to_map_height(crowd, feet[2][lane]);
        drifts[lane] = most(fabsf((float)(feet[0][lane] * per_coarse_tick - x[lane])),
                            fabsf((float)(feet[1][lane] * per_coarse_tick - y[lane])));
    }
    *drift = lanes_load(drifts);
    return load3(places[0]);
}

/* Returns how far each circle reaches, along either axis, from where the grid has it. */
INLINE lanes fill_block(const struct targets *targets, const struct crowd *crowd, uint32_t slot) {
    const struct bodies bodies = load_block(&crowd->slots, slot, 0);
    lanes drift, body[4];
    const lanes3 feet = locate(crowd, slot, &drift);
    const lanes radius = lanes_load(START(crowd, slot, radius)) * crowd->rules.per_coarse_tick;
    const lanes low = feet.z + radius, spine = bodies.spine * crowd->rules.per_coarse_tick;
    const lanes size = lanes_abs(feet.x) + lanes_abs(feet.y) + lanes_abs(low) + spine + radius;
    lanes_store(&targets->x[slot], feet.x);
    lanes_store(&targets->y[slot], feet.y);
    lanes_store(&targets->low[slot], low);
    lanes_store(&targets->high[slot], low + spine);
    lanes_store(&targets->radius[slot], radius + MAP_PADDING(size));
    words_store(&targets->tags[slot], bodies.traits >> TRAIT_TEAM_SHIFT);
    load_profile_row(crowd, &crowd->profiles->body, bodies.traits & TRAIT_PROFILE, body);
    words_store(&targets->layers[slot], lanes_bits(body[0]));
    return drift + radius;
}

static void set_loose(const struct targets *targets, struct target_batch *summary, uint32_t slot) {
    const float x = targets->x[slot], y = targets->y[slot], radius = targets->radius[slot];
    targets->tags[slot] |= TAG_LOOSE;
    if (summary->end_loose == 0) summary->first_loose = slot;
    summary->end_loose = slot + 1;
    summary->loose_box =
        box_around(summary->loose_box, (struct map_box){{x - radius, y - radius}, {x + radius, y + radius}});
}

static void count_alike(const struct targets *targets, const struct batch *batch) {
    uint32_t run = 1;
    targets->alike[batch->end_slot - 1] = 1;
    for (uint32_t slot = batch->end_slot - 1; slot > batch->first_slot; slot--) {
        run = run * is_like_previous(targets, slot) + 1;
        targets->alike[slot - 1] = (uint16_t)run;
    }
}

void LANES_NAME(map_batch)(const struct crowd *crowd, const struct targets *targets, uint32_t task) {
    const struct batch *batch = &crowd->batches[task];
    const float widest_margin = MARGIN_GROWTH * crowd->grid.tiers[batch->tier].widest;
    struct target_batch summary = {.loose_box = NO_MAP_BOX};
    lanes margin = lanes_zero();
    for (uint32_t slot = batch->first_slot; slot < batch->end_slot; slot += LANE_COUNT) {
        const words live = words_less(words_counting() + slot, words_splat(batch->end_slot));
        const lanes extent = lanes_where(live, fill_block(targets, crowd, slot));
        const words loose = lanes_over(extent, widest_margin);
        margin = lanes_max(margin, lanes_where(~loose, extent));
        for (uint32_t left = mask_bits(loose); RARELY(left); left &= left - 1)
            set_loose(targets, &summary, slot + lowest_bit(left));
    }
    float margins[LANE_COUNT];
    lanes_store(margins, margin);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) summary.margin = most(summary.margin, margins[lane]);
    count_alike(targets, batch);
    targets->batches[task] = summary;
}
