/* Brute-force distances from an agent's body to parts of a level. It shares no code with the solver. Lengths
 * are in the world's units, and parts are in the poses that the game holds now. */
#pragma once
#include "tests/support/physics/random_geometry.h"

bool part_moves(const struct oracle_part *part);

/* Of a triangle or a plane. It has length 1, and a triangle's is not downward. */
void face_normal(const struct oracle_part *part, double normal[3]);

/* Straight up from a triangle's plane. */
double height_over_face(const struct oracle_part *part, const double point[3]);

/* A quick test, seen from above, which is often true when it could be false. */
bool is_beside(const struct oracle_part *part, const double feet[3], double distance);

/* From the point at a height over the feet. */
double distance_over_feet(const struct oracle_part *part, const jostle_agent *agent, double height);

/* From the capsule's skin. It is negative inside, and may be infinite if it is over the reach. */
double body_gap(const struct oracle_part *part, const jostle_agent *agent, double reach);

/* Whether the part has walkable ground that is not level. The capsule dips into that, since the feet stand on
 * it. */
bool has_walkable_slope(const struct oracle_part *part, double max_slope);

/* How deep the agent is in the deepest of the parts, given their capsule gaps. The whole capsule counts
 * against steep faces and ceilings. Against walkable faces, and anything under a slope that it stands on,
 * only the part within the cone of walkable slopes from the feet counts. */
double body_depth(const struct oracle_part *const *parts, const double *gaps, uint32_t count,
                  const jostle_agent *agent, double max_slope);
