/* From the game's obstacles and coordinates to the solver's solids and bounds. */
#pragma once
#include "daemon/engine/physics/pieces.h"
#include "daemon/engine/physics/rules.h"

static inline uint32_t layer_or_first(uint32_t layer) { return layer ? layer : 1; }

static inline vec3 vec_from_game(const struct rules *rules, const float vector[3]) {
    return (vec3){vector[0], vector[rules->y_axis], vector[rules->z_axis]};
}

static inline void place_from_game(const struct rules *rules, const double position[3], double place[3]) {
    place[0] = position[0];
    place[1] = position[rules->y_axis];
    place[2] = position[rules->z_axis];
}

/* Rounds outward. What lies beyond the range of coarse ticks, where no agent can be, counts as at its end. */
struct bounds bounds_around(const struct rules *rules, const double low[3], const double high[3]);

/* The corners are measured from the origin. */
struct bounds triangle_bounds(const struct triangle *triangle, const double origin[3],
                              const struct rules *rules);

/* The obstacle has passed check_obstacle. */
void solid_from_obstacle(struct solid *solid, const jostle_obstacle *obstacle, const struct rules *rules);

/* Over the whole frame. */
void solid_bounds(struct bounds *bounds, const struct solid *solid, const struct rules *rules);
