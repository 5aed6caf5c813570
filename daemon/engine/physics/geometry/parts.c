/* Converts the game's obstacles to primitives, poses them within a frame, and computes bounding boxes. */
#include "daemon/engine/physics/geometry/parts.h"

#include "daemon/engine/physics/math/state_hash.h"
#include "daemon/engine/physics/simd/compiler.h"

/* ---- Motion ---- */

enum { SERIES_TERMS = 11 };

/* Computes sin(a) / a and (1 - cos(a)) / a^2 by Taylor series, because libm's results differ between systems.
 * The error is under 1e-10 for a <= pi. */
static void rotation_factors(double angle_squared, float *sine, float *versine) {
    double odd = 1.0, even = 1.0;
#pragma GCC unroll 16
    for (int n = 2 * SERIES_TERMS; n > 0; n -= 2) {
        odd = 1.0 - odd * (angle_squared * (1.0 / (n * (n + 1))));
        even = 1.0 - even * (angle_squared * (1.0 / ((n + 1) * (n + 2))));
    }
    *sine = (float)odd;
    *versine = (float)(0.5 * even);
}

/* Rodrigues' formula, with w = spin * time and a = |w|: v' = v + sine (w x v) + versine (w x (w x v)). */
vec3 primitive_pose_after(const struct primitive *primitive, float time, vec3 axes[3]) {
    const vec3 rotation_vector = vec_scale(primitive->spin, time);
    const float angle_squared = vec_dot(rotation_vector, rotation_vector);
    for (int i = 0; i < 3; i++) axes[i] = primitive->axes[i];
    if (angle_squared > 0.0f) {
        float sine, versine;
        rotation_factors((double)angle_squared, &sine, &versine);
        for (int i = 0; i < 3; i++) {
            const vec3 tangent = vec_cross(rotation_vector, axes[i]);
            axes[i] = vec_add_scaled(vec_add_scaled(axes[i], tangent, sine),
                                     vec_cross(rotation_vector, tangent), versine);
        }
    }
    return vec_scale(primitive->velocity, time);
}

/* ---- Conversion and bounds ---- */

/* The error that a float quaternion can leave in an axis component that should be 0. */
#define ROTATION_NOISE 4e-7f
/* Enlarges extents to cover rounding, both in the axes and in the float arithmetic that uses the bounds. */
#define EXTENT_MARGIN 1.000002

static const vec3 world_axes[3] = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}, {0.0f, 0.0f, 1.0f}};

/* The conversion to int32 truncates by less than 1, so widening by 1 first makes it round outward. */
INLINE void round_outward(struct bounds *bounds, int axis, double low, double high,
                          const struct step_params *params) {
    const double coarse_per_unit = params->coarse_per_unit;
    low = low * coarse_per_unit - 1.0;
    high = high * coarse_per_unit + 1.0;
    if (RARELY(!(fabs(low) < INT32_MAX && fabs(high) < INT32_MAX))) {
        low = dclamp(low, INT32_MIN, INT32_MAX);
        high = dclamp(high, INT32_MIN, INT32_MAX);
    }
    bounds->low[axis] = (int32_t)low;
    bounds->high[axis] = (int32_t)high;
}

struct bounds bounds_around(const struct step_params *params, const double low[3], const double high[3]) {
    struct bounds bounds;
    for (int i = 0; i < 3; i++) round_outward(&bounds, i, low[i], high[i], params);
    return bounds;
}

struct bounds triangle_bounds(const struct triangle *triangle, const double origin[3],
                              const struct step_params *params) {
    const vec3 a = triangle->corners[0], b = triangle->corners[1], c = triangle->corners[2];
    const float coords[3][3] = {{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}};
    double low[3], high[3];
    for (int i = 0; i < 3; i++) {
        low[i] = origin[i] + (double)minf(minf(coords[i][0], coords[i][1]), coords[i][2]);
        high[i] = origin[i] + (double)maxf(maxf(coords[i][0], coords[i][1]), coords[i][2]);
    }
    return bounds_around(params, low, high);
}

/* Swapping y and z is a reflection, which negates angular velocities and the vector part of a quaternion. */
INLINE vec3 pseudovector_from_game(const struct step_params *params, const float vector[3]) {
    const vec3 swapped = vec_from_game(params, vector);
    return params->z_axis == 2 ? swapped : vec_sub((vec3){0}, swapped);
}

static void rotate_axes(vec3 axes[3], const float rotation[4], const struct step_params *params) {
    const vec3 vector = pseudovector_from_game(params, rotation);
    const double x = vector.x, y = vector.y, z = vector.z, w = rotation[3];
    const double s = 2.0 / (x * x + y * y + z * z + w * w);
    axes[0] = (vec3){(float)(1.0 - s * (y * y + z * z)), (float)(s * (x * y + z * w)),
                     (float)(s * (x * z - y * w))};
    axes[1] = (vec3){(float)(s * (x * y - z * w)), (float)(1.0 - s * (x * x + z * z)),
                     (float)(s * (y * z + x * w))};
    axes[2] = (vec3){(float)(s * (x * z + y * w)), (float)(s * (y * z - x * w)),
                     (float)(1.0 - s * (x * x + y * y))};
}

static bool is_vertical(vec3 vector) {
    return maxf(fabsf(vector.x), fabsf(vector.y)) <= ROTATION_NOISE * fabsf(vector.z);
}

/* Removes rounding noise from a horizontal unit axis. The noise is too small to affect the axis's length. */
static vec3 snap_to_planar(vec3 axis) {
    if (fabsf(axis.y) <= ROTATION_NOISE) return (vec3){axis.x < 0.0f ? -1.0f : 1.0f, 0.0f, 0.0f};
    if (fabsf(axis.x) <= ROTATION_NOISE) return (vec3){0.0f, axis.y < 0.0f ? -1.0f : 1.0f, 0.0f};
    return vec_planar(axis);
}

/* If one of the primitive's axes is vertical, permutes the axes to make that one exactly +z, and returns
 * true. Boxes and cylinders are mirror-symmetric, so the signs of their axes do not matter. */
static bool make_upright(struct primitive *primitive) {
    const float half[3] = {primitive->half.x, primitive->half.y, primitive->half.z};
    for (int up = 2; up >= (primitive->shape == JOSTLE_SHAPE_BOX ? 0 : 2); up--) {
        if (!is_vertical(primitive->axes[up])) continue;
        const vec3 x_axis = snap_to_planar(primitive->axes[(up + 1) % 3]);
        primitive->axes[0] = x_axis;
        primitive->axes[1] = (vec3){0.0f - x_axis.y, x_axis.x, 0.0f};
        primitive->axes[2] = world_axes[2];
        primitive->half = (vec3){half[(up + 1) % 3], half[(up + 2) % 3], half[up]};
        return true;
    }
    return false;
}

static bool is_zero(vec3 vector) { return fabsf(vector.x) + fabsf(vector.y) + fabsf(vector.z) <= 0.0f; }

static void orient(struct primitive *primitive, const jostle_obstacle *obstacle,
                   const struct step_params *params) {
    for (int i = 0; i < 3; i++) primitive->axes[i] = world_axes[i];
    primitive->upright = true;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) return;

    const bool is_rotated = !is_zero(vec_from_game(params, obstacle->rotation));
    if (is_rotated) rotate_axes(primitive->axes, obstacle->rotation, params);
    primitive->upright = (!is_rotated || make_upright(primitive)) && is_vertical(primitive->spin);
    if (primitive->upright) primitive->spin.x = primitive->spin.y = 0.0f;
}

void primitive_from_obstacle(struct primitive *primitive, const jostle_obstacle *obstacle,
                             const struct step_params *params) {
    position_from_game(params, obstacle->position, primitive->centre);
    const float *half = obstacle->half_extents;
    primitive->half = (vec3){half[0], half[obstacle->shape == JOSTLE_SHAPE_BOX ? params->y_axis : 0],
                             half[obstacle->shape == JOSTLE_SHAPE_SPHERE ? 0 : params->z_axis]};
    primitive->velocity = vec_from_game(params, obstacle->velocity);
    primitive->spin = pseudovector_from_game(params, obstacle->angular_velocity);
    primitive->shape = obstacle->shape;
    primitive->id = obstacle->id;
    primitive->layer = layer_or_default(obstacle->layer);
    primitive->moving = !is_zero(primitive->velocity) || !is_zero(primitive->spin);
    orient(primitive, obstacle, params);
}

static float hypotenuse(float a, float b) { return sqrtf(a * a + b * b); }

/* Bounds the half extents of a rotating primitive. A point at distance r from the centre moves along x at no
 * more than r |(spin.y, spin.z)|, likewise along y and z, and never gets farther out than r. */
static vec3 extents_while_rotating(const struct primitive *primitive, vec3 at_start, float time) {
    const vec3 half = primitive->half, angle = vec_scale(primitive->spin, time);
    const float planar_radius = primitive->shape == JOSTLE_SHAPE_BOX ? hypotenuse(half.x, half.y) : half.x;
    const float radius = primitive->upright ? planar_radius : hypotenuse(planar_radius, half.z);
    return (vec3){minf(at_start.x + radius * hypotenuse(angle.y, angle.z), radius),
                  minf(at_start.y + radius * hypotenuse(angle.z, angle.x), radius),
                  primitive->upright ? at_start.z
                                     : minf(at_start.z + radius * hypotenuse(angle.x, angle.y), radius)};
}

INLINE void bound_motion(struct bounds *bounds, int axis, double start, float extent, float shift,
                         const struct step_params *params) {
    const double half_shift = 0.5 * (double)shift,
                 reach = ((double)extent + fabs(half_shift)) * EXTENT_MARGIN;
    round_outward(bounds, axis, start + half_shift - reach, start + half_shift + reach, params);
}

void primitive_bounds(struct bounds *bounds, const struct primitive *primitive,
                      const struct step_params *params) {
    vec3 extents = {primitive_extent(primitive, primitive->axes, world_axes[0]),
                    primitive_extent(primitive, primitive->axes, world_axes[1]),
                    primitive_extent(primitive, primitive->axes, world_axes[2])};
    if (!is_zero(primitive->spin)) extents = extents_while_rotating(primitive, extents, params->dt);

    const vec3 shift = vec_scale(primitive->velocity, params->dt);
    bound_motion(bounds, 0, primitive->centre[0], extents.x, shift.x, params);
    bound_motion(bounds, 1, primitive->centre[1], extents.y, shift.y, params);
    bound_motion(bounds, 2, primitive->centre[2], extents.z, shift.z, params);
}

uint64_t primitive_hash(const struct primitive *primitive) {
    uint64_t hash = hash_bytes((uint64_t)primitive->shape << 32 | primitive->layer, primitive->centre,
                               sizeof primitive->centre);
    hash = hash_bytes(hash, primitive->axes, sizeof primitive->axes);
    return mix64(hash_bytes(hash, &primitive->half, sizeof primitive->half));
}
