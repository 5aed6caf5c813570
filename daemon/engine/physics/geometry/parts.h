/* The parts that all geometry is made of: primitives (spheres, boxes and cylinders), planes and triangles,
 * with their bounding boxes. Everything is in the solver's axes and the world's units, and no layer is 0. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "jostle/records.h"

/* In coarse units, rounded outward. */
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
struct primitive {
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

/* Turns the primitive's axes by its spin over the time, and returns how far its centre has moved. */
vec3 primitive_pose_after(const struct primitive *primitive, float time, vec3 axes[3]);

/* No point of it moves faster. */
static inline float primitive_top_speed(const struct primitive *primitive) {
    return primitive->moving
               ? vec_length(primitive->velocity) + vec_length(primitive->spin) * vec_length(primitive->half)
               : 0.0f;
}

/* Whether it stands still, with upright sides up to a flat top. */
static inline bool is_static_prism(const struct primitive *primitive) {
    return primitive->upright && primitive->shape != JOSTLE_SHAPE_SPHERE && !primitive->moving;
}

/* How far it reaches from its centre along a direction of length 1, when its axes are these. */
static inline float primitive_reach(const struct primitive *primitive, const vec3 axes[3], vec3 direction) {
    const vec3 half = primitive->half;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) return half.x;
    const float x = vec_dot(direction, axes[0]), y = vec_dot(direction, axes[1]);
    const float across = primitive->shape == JOSTLE_SHAPE_BOX ? fabsf(x) * half.x + fabsf(y) * half.y
                                                              : sqrtf(x * x + y * y) * half.x;
    return across + fabsf(vec_dot(direction, axes[2])) * half.z;
}

/* The point of a primitive, in its own axes, that is nearest to another; inside, that point itself. */
static inline vec3 primitive_nearest(const struct primitive *primitive, vec3 point) {
    const vec3 half = primitive->half;
    if (primitive->shape == JOSTLE_SHAPE_BOX)
        return (vec3){clamp(point.x, -half.x, half.x), clamp(point.y, -half.y, half.y),
                      clamp(point.z, -half.z, half.z)};
    const bool round = primitive->shape == JOSTLE_SHAPE_SPHERE;
    const float distance = vec_length((vec3){point.x, point.y, round ? point.z : 0.0f});
    const float scale = distance > half.x ? half.x / distance : 1.0f;
    return (vec3){point.x * scale, point.y * scale,
                  round ? point.z * scale : clamp(point.z, -half.z, half.z)};
}

/* ---- References and proxies ---- */

/* A part is its kind, shifted, plus its index in that kind's array. Boundaries are only in a level's grid of
 * parts; level.h describes them. */
enum part_kind { PART_BOUNDARY, PART_OBSTACLE, PART_PRIMITIVE, PART_PLANE, PART_HEIGHTFIELD, PART_TRIANGLE };
enum { PART_KIND_SHIFT = 29, PART_INDEX_MASK = (1 << PART_KIND_SHIFT) - 1 };

static inline uint32_t part_ref(enum part_kind kind, uint32_t index) {
    return (uint32_t)kind << PART_KIND_SHIFT | index;
}

struct part_proxy {
    struct bounds bounds; /* of a moving obstacle, over the whole frame */
    uint32_t ref, layer;
};

struct proxy_search {
    struct bounds box;
    uint32_t mask;
    struct part_proxy *found;
    uint32_t count, capacity;
    int64_t steps_left;
};

/* These two return false when the search must be given up. */

static inline bool proxy_search_spend(struct proxy_search *search, uint32_t steps) {
    search->steps_left -= steps;
    return search->steps_left >= 0;
}

static inline bool proxy_search_add(struct proxy_search *search, const struct part_proxy *proxy) {
    if (!(bounds_overlap(&search->box, &proxy->bounds) & ((proxy->layer & search->mask) != 0))) return true;
    if (search->count == search->capacity) return false;
    search->found[search->count++] = *proxy;
    return true;
}

/* ---- Conversion from the game ---- */

static inline uint32_t layer_or_first(uint32_t layer) { return layer ? layer : 1; }

static inline vec3 vec_from_game(const struct step_params *params, const float vector[3]) {
    return (vec3){vector[0], vector[params->y_axis], vector[params->z_axis]};
}

static inline void place_from_game(const struct step_params *params, const double position[3],
                                   double place[3]) {
    place[0] = position[0];
    place[1] = position[params->y_axis];
    place[2] = position[params->z_axis];
}

/* Rounds outward. What lies beyond the range of coarse units, where no agent can be, counts as at its end. */
struct bounds bounds_around(const struct step_params *params, const double low[3], const double high[3]);

/* The corners are measured from the origin. */
struct bounds triangle_bounds(const struct triangle *triangle, const double origin[3],
                              const struct step_params *params);

/* The obstacle has passed check_obstacle. */
void primitive_from_obstacle(struct primitive *primitive, const jostle_obstacle *obstacle,
                             const struct step_params *params);

/* Over the whole frame. */
void primitive_bounds(struct bounds *bounds, const struct primitive *primitive,
                      const struct step_params *params);
