/* Brute-force distances from an agent's capsule to the parts of a level, as a reference that shares no code
 * with the solver. A part is one primitive, plane or triangle. An agent's feet are its position, the lowest
 * point of its capsule. Lengths are in world units, and obstacles are taken at their current poses. */
#pragma once
#include "tests/support/physics/random_geometry.h"

bool part_moves(const struct oracle_part *part);

/* Gives the unit normal of a triangle or a plane. A triangle's normal never points downward. */
void face_normal(const struct oracle_part *part, double normal[3]);

/* The vertical distance from a triangle's plane up to the point. */
double height_above_face(const struct oracle_part *part, const double point[3]);

/* A conservative horizontal test: false means that the part is certainly farther than `distance`. */
bool may_be_near(const struct oracle_part *part, const double feet[3], double distance);

/* The signed distance to the part from the point that is `height` above the agent's feet. */
double axis_point_distance(const struct oracle_part *part, const jostle_agent *agent, double height);

/* The signed distance from the capsule's surface to the part, negative when they overlap. A distance greater
 * than `reach` may be returned as infinity. */
double body_gap(const struct oracle_part *part, const jostle_agent *agent, double reach);

/* Whether the part has a walkable surface that is not horizontal. The feet stand on such a slope, so the
 * capsule's lower sphere is expected to penetrate it. */
bool has_walkable_slope(const struct oracle_part *part, double max_slope);

/* The agent's greatest penetration into any stationary part, given each part's body_gap. Steep faces and
 * ceilings are tested against the whole capsule. Walkable faces, and anything beneath a slope that the agent
 * stands on, are tested against the capsule clipped to a cone. The cone has its apex at the feet, and its
 * sides rise at max_slope. */
double body_depth(const struct oracle_part *const *parts, const double *gaps, uint32_t count,
                  const jostle_agent *agent, double max_slope);
