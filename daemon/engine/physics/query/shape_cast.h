/* Ray casts and sphere casts against a frame's geometry, in its pose at the end of the frame. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"

/* In the solver's axes. */
struct shape_cast {
    double from[3];
    vec3 direction; /* of length 1 */
    float distance, radius;
    uint32_t mask;
    uint64_t *steps_taken; /* NULL, or gets a measure of the work done */
};

struct shape_cast_hit {
    double point[3];
    vec3 normal;
    float distance; /* 0 if it starts in touch or inside */
    uint32_t id;
};

/* Gives the first hit on each id, for the `room` nearest ids, ordered by distance and then id. The endless
 * floor, where the rules have one, counts with id 0 and layer 1. Returns how many it gave. Its work is
 * bounded, and it sets `truncated` to whether the bound may have cost it a hit. */
uint32_t cast_against_geometry(const struct static_geometry *geometry, const struct step_params *params,
                               const struct shape_cast *input, struct shape_cast_hit *hits, uint32_t capacity,
                               bool *truncated);
