/* One convex part of the scenery, as one agent sees it: in floats, from where its feet began the frame. */
#pragma once
#include "daemon/physics/scenery.h"

/* A piece of the scenery, and for a heightfield, which of its triangles. */
struct part_ref {
    uint32_t piece, triangle;
};

/* In place of a triangle: the field as a floor, on which feet stand exactly. */
#define WHOLE_FIELD UINT32_MAX

enum part_kind { PART_SOLID, PART_PLANE, PART_TRIANGLE, PART_FIELD };

struct part {
    enum part_kind kind;
    uint32_t id;
    union {
        struct {
            const struct solid *solid;
            vec3 start, centre, axes[3];
        };
        struct {
            vec3 normal;
            float offset; /* a point's height over the plane is its dot product with the normal, plus this */
        };
        struct triangle triangle;
        const struct field *field;
    };
};

/* The line through a capsule, between the centres of its spheres. */
struct spine {
    vec3 base;
    float length;
};

/* From the nearest point of a part to a spine. Inside a solid, or through a triangle, the distance is 0 and
 * the rest means nothing. Behind a plane it is negative. */
struct gap {
    float distance;
    vec3 normal, point;
};

/* A plane that an agent's feet must cross before it can touch a part. Parts are convex, so one always
 * exists. It is clear while the dot product with the normal, plus the offset, is not negative. */
struct fence {
    vec3 normal;
    float offset;
};

/* As it stands at the start of the frame. */
void part_from_ref(struct part *part, const struct scenery *scenery, struct part_ref ref,
                   const double origin[3]);

static inline bool part_moves(const struct part *part) {
    return part->kind == PART_SOLID && part->solid->moving;
}

/* For a part that moves. */
void part_pose_at(struct part *part, float time);

/* The mean velocity of a point on the part over the coming time, which follows a turn without spiralling out.
 */
vec3 part_velocity(const struct part *part, vec3 point, float time);

/* No point of it within the distance of the place moves faster. */
float part_speed_near(const struct part *part, vec3 place, float distance);

static inline float solid_top_speed(const struct solid *solid) {
    return solid->moving ? vec_length(solid->velocity) + vec_length(solid->spin) * vec_length(solid->half)
                         : 0.0f;
}

static inline float part_top_speed(const struct part *part) {
    return part->kind == PART_SOLID ? solid_top_speed(part->solid) : 0.0f;
}

/* These are not for a whole field. */
struct gap part_gap(const struct part *part, struct spine spine);
struct gap part_gap_to_point(const struct part *part, vec3 point);

/* A quick test, which is often false when it could be true. The spine may be lifted or lowered so far. */
static inline bool part_is_beyond(const struct part *part, struct spine spine, float distance, float lift) {
    if (part->kind != PART_TRIANGLE) return false;
    const struct triangle *triangle = &part->triangle;
    const float low = vec_dot(vec_sub(spine.base, triangle->corners[0]), triangle->normal);
    const float high = low + triangle->normal.z * spine.length;
    const float limit = distance + fabsf(triangle->normal.z) * lift;
    return least(low, high) > limit || most(low, high) < -limit;
}

/* The normal of the flattest face that holds a point of the part's surface, or straight down if none faces
 * up. */
vec3 part_face_at(const struct part *part, const struct gap *gap);

/* How far a solid reaches from its centre along a direction of length 1. */
float part_reach(const struct part *part, vec3 direction);
