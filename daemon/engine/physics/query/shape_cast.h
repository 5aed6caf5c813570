/* Ray casts and sphere casts against a frame's geometry, in its pose at the end of the frame. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"

/* A sphere cast, or a ray cast if the radius is 0. It is in the solver's axes, where z is up. */
struct shape_cast {
    double from[3];
    vec3 direction; /* unit length */
    float distance, radius;
    uint32_t mask;
    uint64_t *steps_taken; /* if not NULL, receives the work done */
};

struct shape_cast_hit {
    double point[3];
    vec3 normal;
    float distance; /* 0 if the cast starts touching or inside the part */
    uint32_t id;
};

/* Finds the first hit on each id, keeps the nearest `capacity` of them sorted by distance and then id, and
 * returns their count. The world's infinite floor, if it has one, has id 0 and layer 1. `truncated` is set if
 * the cast ran out of its work budget, and so may have missed a hit. */
uint32_t cast_against_geometry(const struct static_geometry *geometry, const struct step_params *params,
                               const struct shape_cast *input, struct shape_cast_hit *hits, uint32_t capacity,
                               bool *truncated);
