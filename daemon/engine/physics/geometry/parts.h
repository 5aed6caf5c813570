/* The parts that all geometry is made of, and their bounding boxes. A part is one primitive (a sphere, box or
 * cylinder), plane, heightfield or triangle.
 *
 * Everything is in the solver's axes, where z is up, and in world units. Bounding boxes are in coarse units:
 * integers of 1 to 2 mm (params.h). A layer is a set of collision bits, and is never 0. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "daemon/engine/physics/math/vec.h"
#include "daemon/engine/physics/params.h"
#include "jostle/records.h"

/* An axis-aligned bounding box (AABB) in coarse units, rounded outward. */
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

static inline struct bounds bounds_at_any_height(struct bounds bounds) {
    bounds.low[2] = INT32_MIN;
    bounds.high[2] = INT32_MAX;
    return bounds;
}

/* A sphere, box or cylinder, in its pose at the start of the frame. */
struct primitive {
    double centre[3];
    vec3 axes[3]; /* its local x, y and z, as unit vectors; a cylinder's axis is z */
    vec3 half;    /* half extents along those axes; a radius is repeated for each axis that it spans */
    vec3 velocity;
    vec3 spin;      /* angular velocity: a point at offset r from the centre moves at spin x r */
    uint32_t shape; /* JOSTLE_SHAPE_* */
    uint32_t id, layer;
    bool moving;  /* it has a linear or angular velocity */
    bool upright; /* it is a sphere, or its local z points exactly up throughout the frame */
};

/* Orders primitives by their bytes, as memcmp does. */
static inline int primitive_compare(const struct primitive *a, const struct primitive *b) {
    _Static_assert(offsetof(struct primitive, upright) == 109, "padding would be compared");
    return memcmp((const char *)a, (const char *)b, offsetof(struct primitive, upright) + 1);
}

struct plane {
    double point[3];
    vec3 normal; /* unit length; points out of the solid side */
    uint32_t id, layer;
};

/* The points x with normal . x >= offset. The normal is a unit vector, or zero. */
struct half_space {
    vec3 normal;
    float offset;
};

/* Returns the signed distance of a position from the plane. */
static inline float plane_height(const struct plane *plane, const double position[3]) {
    return (float)((position[0] - plane->point[0]) * (double)plane->normal.x +
                   (position[1] - plane->point[1]) * (double)plane->normal.y +
                   (position[2] - plane->point[2]) * (double)plane->normal.z);
}

/* A triangle, which collides on both of its sides. */
struct triangle {
    vec3 corners[3]; /* relative to the origin of its mesh */
    vec3 normal;     /* unit vector along (c[1] - c[0]) x (c[2] - c[0]) for corners c; z >= 0 */
};

/* Computes the primitive's axes at `time` into the frame, and returns the displacement of its centre. */
vec3 primitive_pose_after(const struct primitive *primitive, float time, vec3 axes[3]);

/* Returns an upper bound on the speed of any point of the primitive: |v| + |spin| |half|. */
static inline float primitive_top_speed(const struct primitive *primitive) {
    return primitive->moving
               ? vec_length(primitive->velocity) + vec_length(primitive->spin) * vec_length(primitive->half)
               : 0.0f;
}

/* Whether the primitive is a motionless box or cylinder with vertical sides and a horizontal top. */
static inline bool is_static_prism(const struct primitive *primitive) {
    return primitive->upright && primitive->shape != JOSTLE_SHAPE_SPHERE && !primitive->moving;
}

/* The support function: the primitive's half extent along a unit direction, when it has the given axes. */
static inline float primitive_extent(const struct primitive *primitive, const vec3 axes[3], vec3 direction) {
    const vec3 half = primitive->half;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) return half.x;
    const float x = vec_dot(direction, axes[0]), y = vec_dot(direction, axes[1]);
    const float planar_extent = primitive->shape == JOSTLE_SHAPE_BOX ? fabsf(x) * half.x + fabsf(y) * half.y
                                                                     : sqrtf(x * x + y * y) * half.x;
    return planar_extent + fabsf(vec_dot(direction, axes[2])) * half.z;
}

/* Returns the primitive's closest point to `point`, in its local axes. An interior point maps to itself. */
static inline vec3 primitive_nearest(const struct primitive *primitive, vec3 point) {
    const vec3 half = primitive->half;
    if (primitive->shape == JOSTLE_SHAPE_BOX)
        return (vec3){clamp(point.x, -half.x, half.x), clamp(point.y, -half.y, half.y),
                      clamp(point.z, -half.z, half.z)};
    const bool is_sphere = primitive->shape == JOSTLE_SHAPE_SPHERE;
    const float distance = vec_length((vec3){point.x, point.y, is_sphere ? point.z : 0.0f});
    const float scale = distance > half.x ? half.x / distance : 1.0f;
    return (vec3){point.x * scale, point.y * scale,
                  is_sphere ? point.z * scale : clamp(point.z, -half.z, half.z)};
}

/* ---- References and proxies ---- */

/* A part's `ref` is its 32-bit handle: kind << PART_KIND_SHIFT | index in that kind's array. PART_OBSTACLE is
 * a primitive of the frame, and PART_PRIMITIVE one of the level. level.h describes PART_BOUNDARY. */
enum part_kind { PART_BOUNDARY, PART_OBSTACLE, PART_PRIMITIVE, PART_PLANE, PART_HEIGHTFIELD, PART_TRIANGLE };
enum { PART_KIND_SHIFT = 29, PART_INDEX_MASK = (1 << PART_KIND_SHIFT) - 1 };

static inline uint32_t part_ref(enum part_kind kind, uint32_t index) {
    return (uint32_t)kind << PART_KIND_SHIFT | index;
}

/* A part as the broad phase stores it. */
struct part_proxy {
    struct bounds bounds; /* for a moving obstacle, swept over the whole frame */
    uint32_t ref, layer;
};

/* Collects the proxies that overlap `box` and have a layer in `mask`, within a budget of steps. */
struct proxy_search {
    struct bounds box;
    uint32_t mask;
    struct part_proxy *found;
    uint32_t count, capacity;
    int64_t steps_left;
    bool skips_moving; /* leaves out the obstacles that move */
};

/* These two return false when the search has run out of steps or of capacity, and must stop. */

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

/* ---- Conversion from and to the game ---- */

static inline uint32_t layer_or_default(uint32_t layer) { return layer ? layer : 1; }

static inline vec3 vec_from_game(const struct step_params *params, const float vector[3]) {
    return (vec3){vector[0], vector[params->y_axis], vector[params->z_axis]};
}

static inline void position_from_game(const struct step_params *params, const double game[3], double out[3]) {
    out[0] = game[0];
    out[1] = game[params->y_axis];
    out[2] = game[params->z_axis];
}

static inline void position_to_game(const struct step_params *params, dvec3 position, double game[3]) {
    game[0] = position.x;
    game[params->y_axis] = position.y;
    game[params->z_axis] = position.z;
}

static inline void normal_to_game(const struct step_params *params, dvec3 normal, float game[3]) {
    game[0] = (float)normal.x;
    game[params->y_axis] = (float)normal.y;
    game[params->z_axis] = (float)normal.z;
}

/* Converts a box to coarse units, rounding outward. It clamps to int32, which holds every agent. */
struct bounds bounds_around(const struct step_params *params, const double low[3], const double high[3]);

/* `origin` is the point that the triangle's corners are relative to. */
struct bounds triangle_bounds(const struct triangle *triangle, const double origin[3],
                              const struct step_params *params);

/* The obstacle must have passed check_obstacle. */
void primitive_from_obstacle(struct primitive *primitive, const jostle_obstacle *obstacle,
                             const struct step_params *params);

/* Computes a box that contains the primitive throughout the frame. */
void primitive_bounds(struct bounds *bounds, const struct primitive *primitive,
                      const struct step_params *params);

/* Hashes the shape, the pose and the layer. */
uint64_t primitive_hash(const struct primitive *primitive);
