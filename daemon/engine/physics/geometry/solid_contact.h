/* The contact of a character's shape with one sphere, box or cylinder. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"

/* A solid at some time in the frame, from a view's origin. */
struct posed_solid {
    const struct solid *solid;
    vec3 centre, axes[3];
};

void pose_solid(struct posed_solid *posed, const struct solid *solid, const double origin[3], float time);

/* The mean velocity of a point on it over the coming time, which follows a turn without spiralling out. */
vec3 solid_point_velocity(const struct posed_solid *posed, vec3 point, float time);

struct part_contact {
    float gap;
    vec3 normal, point;
    enum contact_kind kind;
    float inset; /* see struct nearby_part */
};

struct part_contact solid_contact(const struct posed_solid *posed, const struct character_shape *shape,
                                  vec3 feet);

/* The contact of the feet with the plane of the solid's walkable face that lies under them, or is nearest to
 * doing so. The point is on that face. Its gap is -FAR_GAP if the solid has no such face. */
struct part_contact solid_walkable_face(const struct posed_solid *posed, const struct character_shape *shape,
                                        vec3 feet);

/* Seen from above. It may be a little too large. */
float solid_level_distance(const struct posed_solid *posed, vec3 point);

/* From the solid's nearest point to another, or zero inside. */
vec3 offset_from_solid(const struct posed_solid *posed, vec3 point);
