/* The convex pieces that all geometry comes down to. Everything is in the solver's axes and the world's
 * units, and no layer is 0. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/vec.h"
#include "jostle/records.h"

/* In coarse ticks, rounded outward. */
struct bounds {
    int32_t low[3], high[3];
};

static inline bool bounds_overlap(const struct bounds *a, const struct bounds *b) {
    return (a->low[0] <= b->high[0]) & (b->low[0] <= a->high[0]) & (a->low[1] <= b->high[1]) &
           (b->low[1] <= a->high[1]) & (a->low[2] <= b->high[2]) & (b->low[2] <= a->high[2]);
}

static inline void bounds_include(struct bounds *bounds, const struct bounds *other) {
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        bounds->low[i] = other->low[i] < bounds->low[i] ? other->low[i] : bounds->low[i];
        bounds->high[i] = other->high[i] > bounds->high[i] ? other->high[i] : bounds->high[i];
    }
}

/* A sphere, box or cylinder, as it stands at the start of the frame. */
struct solid {
    double centre[3];
    vec3 axes[3]; /* its own x, y and z, of length 1; a cylinder lies along z */
    vec3 half;    /* along each; a radius is repeated */
    vec3 velocity;
    vec3 spin;      /* a point at an offset from the centre moves by vec_cross(spin, offset) */
    uint32_t shape; /* JOSTLE_SHAPE_* */
    uint32_t id, layer;
    bool moving;  /* it has velocity or spin */
    bool upright; /* a sphere, or its z is exactly up and stays so */
};

struct plane {
    double point[3];
    vec3 normal; /* of length 1 */
    uint32_t id, layer;
};

/* Holds the points x with normal . x >= offset. The normal has length 1, or is zero. */
struct half_space {
    vec3 normal;
    float offset;
};

/* Of a place over the plane, along its normal. */
static inline float plane_height(const struct plane *plane, const double place[3]) {
    return (float)((place[0] - plane->point[0]) * (double)plane->normal.x +
                   (place[1] - plane->point[1]) * (double)plane->normal.y +
                   (place[2] - plane->point[2]) * (double)plane->normal.z);
}

/* Solid from both sides. */
struct triangle {
    vec3 corners[3]; /* from an origin that goes with it */
    vec3
        normal; /* of length 1, along (corners[1] - corners[0]) x (corners[2] - corners[0]); never downward */
};

/* Turns the solid's axes by its spin over the time, and returns how far its centre has moved. */
vec3 solid_pose_after(const struct solid *solid, float time, vec3 axes[3]);

/* No point of it moves faster. */
static inline float solid_top_speed(const struct solid *solid) {
    return solid->moving ? vec_length(solid->velocity) + vec_length(solid->spin) * vec_length(solid->half)
                         : 0.0f;
}

/* Whether it stands still, with upright sides up to a flat top. */
static inline bool is_column(const struct solid *solid) {
    return solid->upright && solid->shape != JOSTLE_SHAPE_SPHERE && !solid->moving;
}

/* How far it reaches from its centre along a direction of length 1, when its axes are these. */
static inline float solid_reach(const struct solid *solid, const vec3 axes[3], vec3 direction) {
    const vec3 half = solid->half;
    if (solid->shape == JOSTLE_SHAPE_SPHERE) return half.x;
    const float x = vec_dot(direction, axes[0]), y = vec_dot(direction, axes[1]);
    const float across = solid->shape == JOSTLE_SHAPE_BOX ? fabsf(x) * half.x + fabsf(y) * half.y
                                                          : sqrtf(x * x + y * y) * half.x;
    return across + fabsf(vec_dot(direction, axes[2])) * half.z;
}

/* The point of a solid, in its own axes, that is nearest to another; inside, that point itself. */
static inline vec3 solid_nearest(const struct solid *solid, vec3 point) {
    const vec3 half = solid->half;
    if (solid->shape == JOSTLE_SHAPE_BOX)
        return (vec3){clamp(point.x, -half.x, half.x), clamp(point.y, -half.y, half.y),
                      clamp(point.z, -half.z, half.z)};
    const bool round = solid->shape == JOSTLE_SHAPE_SPHERE;
    const float distance = vec_length((vec3){point.x, point.y, round ? point.z : 0.0f});
    const float scale = distance > half.x ? half.x / distance : 1.0f;
    return (vec3){point.x * scale, point.y * scale,
                  round ? point.z * scale : clamp(point.z, -half.z, half.z)};
}
