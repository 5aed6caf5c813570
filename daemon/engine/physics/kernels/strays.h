/* Notices the agents that outgrow the reach with which their pairs were gathered. */
#pragma once
#include "daemon/engine/physics/kernels/motion.h"

/* Gives the strays among a block a reach that should last the frame. No other task reads these in a substep.
 */
static inline void widen_reach(struct crowd *crowd, struct batch *batch, uint32_t slot, uint32_t strays,
                               const float *travels, const float *reaches) {
    for (uint32_t lane = 0; lane < LANE_COUNT && slot + lane < batch->end_slot; lane++) {
        if (!(strays >> lane & 1U)) continue;
        const uint32_t stray = slot + lane;
        float *reach = &crowd->footprints.reach[stray], *travel = OWN(crowd, stray, travel);
        if (travels[lane] > *travel) {
            const int32_t growth =
                (int32_t)((travels[lane] - *travel) * crowd->rules.per_coarse_tick * 1.001f) + 1;
            crowd->extents[stray].bottom -= growth;
            crowd->extents[stray].top += growth;
            *travel = travels[lane];
            if (reaches[lane] > *reach) *reach = reaches[lane];
        }
        crowd->stances[stray].lower_at_most = INT32_MAX;
        *OWN(crowd, stray, status) = (*OWN(crowd, stray, status) & ~(uint32_t)STATUS_CALM) | STATUS_STRAYED;
        batch->has_strays = true;
        atomic_store_explicit(&crowd->has_new_strays, true, memory_order_relaxed);
    }
}

/* The lists hold while every agent's next step stays within its reach, and calm agents stay calm. */
INLINE void check_reach(struct crowd *crowd, struct batch *batch, const struct pair_source *source,
                        const struct motion *motion, words status) {
    const struct rules *rules = source->rules;
    const lanes speed = length3(motion->velocity), gone = length3(motion->moved), radius = source->own.radius;
    const words strays = lanes_less(lanes_load(OWN(crowd, source->slot, travel)), gone + speed * rules->h) |
                         (words_have(status, STATUS_CALM) & ~is_calm(rules, speed, radius));
    if (!RARELY(mask_any(strays))) return;

    const float time_left = rules->h * (float)(rules->substeps - crowd->substep - 1);
    const lanes travel = gone + speed * (1.5f * time_left) + jostling_room(rules, radius);
    float travels[LANE_COUNT], reaches[LANE_COUNT];
    lanes_store(travels, travel);
    lanes_store(reaches, reach_of(rules, radius, travel));
    widen_reach(crowd, batch, source->slot, mask_bits(strays), travels, reaches);
}
