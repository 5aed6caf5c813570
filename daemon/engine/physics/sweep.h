/* Rays and sphere sweeps against a frame's geometry, where it stands at the end of the frame. */
#pragma once
#include "daemon/engine/physics/scenery.h"

/* In the solver's axes. */
struct sweep {
    double from[3];
    vec3 direction; /* of length 1 */
    float distance, radius;
    uint32_t mask;
    uint64_t *steps_taken; /* NULL, or gets a measure of the work done */
};

struct sweep_hit {
    double point[3];
    vec3 normal;
    float distance; /* 0 if it starts in touch or inside */
    uint32_t id;
};

/* Gives the first hit on each id, for the `room` nearest ids, ordered by distance and then id. The endless
 * floor, where the rules have one, counts with id 0 and layer 1. Returns how many it gave. Its work is
 * bounded, and it sets `cut_short` to whether the bound may have cost it a hit. */
uint32_t sweep_scenery(const struct scenery *scenery, const struct rules *rules, const struct sweep *sweep,
                       struct sweep_hit *hits, uint32_t room, bool *cut_short);
