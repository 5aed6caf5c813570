/* Converts the game's obstacles to primitives, poses them within a frame, and computes bounding boxes. */
#include "daemon/engine/physics/geometry/parts.h"

#include "daemon/engine/physics/simd/compiler.h"

/* ---- Motion ---- */

enum { SERIES_TERMS = 11 };

/* The Taylor series of sin(a) / a and (1 - cos(a)) / a^2, since libm's differ between systems. Good to 1e-10
 * up to half a turn. */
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

vec3 primitive_pose_after(const struct primitive *primitive, float time, vec3 axes[3]) {
    const vec3 turn = vec_scale(primitive->spin, time);
    const float angle_squared = vec_dot(turn, turn);
    for (int i = 0; i < 3; i++) axes[i] = primitive->axes[i];
    if (angle_squared > 0.0f) {
        float sine, versine;
        rotation_factors((double)angle_squared, &sine, &versine);
        for (int i = 0; i < 3; i++) {
            const vec3 aside = vec_cross(turn, axes[i]);
            axes[i] = vec_add_scaled(vec_add_scaled(axes[i], aside, sine), vec_cross(turn, aside), versine);
        }
    }
    return vec_scale(primitive->velocity, time);
}

/* ---- Conversion and bounds ---- */

/* What rounding a quaternion to floats can leave in a part of an axis that was meant to be 0. */
#define ROTATION_NOISE 4e-7f
/* Covers the rounding of axes, and of the float arithmetic of those who use the bounds. */
#define EXTENT_MARGIN 1.000002

static const vec3 world_axes[3] = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}, {0.0f, 0.0f, 1.0f}};

/* The cast moves a value by under 1, so a step outward first makes it round outward. */
INLINE void round_outward(struct bounds *bounds, int axis, double low, double high,
                          const struct step_params *params) {
    const double per_fixed = params->per_coarse;
    low = low * per_fixed - 1.0;
    high = high * per_fixed + 1.0;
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
    const float parts[3][3] = {{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}};
    double low[3], high[3];
    for (int i = 0; i < 3; i++) {
        low[i] = origin[i] + (double)minf(minf(parts[i][0], parts[i][1]), parts[i][2]);
        high[i] = origin[i] + (double)maxf(maxf(parts[i][0], parts[i][1]), parts[i][2]);
    }
    return bounds_around(params, low, high);
}

/* Angular velocities and a quaternion's vector change sign under the reflection that puts y up. */
INLINE vec3 turning_from_game(const struct step_params *params, const float vector[3]) {
    const vec3 turning = vec_from_game(params, vector);
    return params->z_axis == 2 ? turning : vec_sub((vec3){0}, turning);
}

static void rotate_axes(vec3 axes[3], const float rotation[4], const struct step_params *params) {
    const vec3 vector = turning_from_game(params, rotation);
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

/* The axis is level but for noise, which is too small to change its length. */
static vec3 snap_to_planar(vec3 axis) {
    if (fabsf(axis.y) <= ROTATION_NOISE) return (vec3){axis.x < 0.0f ? -1.0f : 1.0f, 0.0f, 0.0f};
    if (fabsf(axis.x) <= ROTATION_NOISE) return (vec3){0.0f, axis.y < 0.0f ? -1.0f : 1.0f, 0.0f};
    return vec_planar(axis);
}

/* If one of its axes is vertical, renames the axes so that this one is z, and makes it exactly so. A box and
 * a cylinder are their own mirror images, so the signs of axes are free. */
static bool stand_up(struct primitive *primitive) {
    const float half[3] = {primitive->half.x, primitive->half.y, primitive->half.z};
    for (int up = 2; up >= (primitive->shape == JOSTLE_SHAPE_BOX ? 0 : 2); up--) {
        if (!is_vertical(primitive->axes[up])) continue;
        const vec3 along = snap_to_planar(primitive->axes[(up + 1) % 3]);
        primitive->axes[0] = along;
        primitive->axes[1] = (vec3){0.0f - along.y, along.x, 0.0f};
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

    const bool is_turned = !is_zero(vec_from_game(params, obstacle->rotation));
    if (is_turned) rotate_axes(primitive->axes, obstacle->rotation, params);
    primitive->upright = (!is_turned || stand_up(primitive)) && is_vertical(primitive->spin);
    if (primitive->upright) primitive->spin.x = primitive->spin.y = 0.0f;
}

void primitive_from_obstacle(struct primitive *primitive, const jostle_obstacle *obstacle,
                             const struct step_params *params) {
    place_from_game(params, obstacle->position, primitive->centre);
    const float *half = obstacle->half_extents;
    primitive->half = (vec3){half[0], half[obstacle->shape == JOSTLE_SHAPE_BOX ? params->y_axis : 0],
                             half[obstacle->shape == JOSTLE_SHAPE_SPHERE ? 0 : params->z_axis]};
    primitive->velocity = vec_from_game(params, obstacle->velocity);
    primitive->spin = turning_from_game(params, obstacle->angular_velocity);
    primitive->shape = obstacle->shape;
    primitive->id = obstacle->id;
    primitive->layer = layer_or_first(obstacle->layer);
    primitive->moving = !is_zero(primitive->velocity) || !is_zero(primitive->spin);
    orient(primitive, obstacle, params);
}

static float hypotenuse(float a, float b) { return sqrtf(a * a + b * b); }

/* Along an axis, a point moves no faster than its distance from the centre times the spin about the other
 * two, and never gets farther out than that distance. */
static vec3 extents_while_turning(const struct primitive *primitive, vec3 still, float time) {
    const vec3 half = primitive->half, turn = vec_scale(primitive->spin, time);
    const float across = primitive->shape == JOSTLE_SHAPE_BOX ? hypotenuse(half.x, half.y) : half.x;
    const float reach = primitive->upright ? across : hypotenuse(across, half.z);
    return (vec3){minf(still.x + reach * hypotenuse(turn.y, turn.z), reach),
                  minf(still.y + reach * hypotenuse(turn.z, turn.x), reach),
                  primitive->upright ? still.z : minf(still.z + reach * hypotenuse(turn.x, turn.y), reach)};
}

INLINE void bound_travel(struct bounds *bounds, int axis, double start, float extent, float shift,
                         const struct step_params *params) {
    const double half_shift = 0.5 * (double)shift,
                 reach = ((double)extent + fabs(half_shift)) * EXTENT_MARGIN;
    round_outward(bounds, axis, start + half_shift - reach, start + half_shift + reach, params);
}

void primitive_bounds(struct bounds *bounds, const struct primitive *primitive,
                      const struct step_params *params) {
    vec3 reach = {primitive_reach(primitive, primitive->axes, world_axes[0]),
                  primitive_reach(primitive, primitive->axes, world_axes[1]),
                  primitive_reach(primitive, primitive->axes, world_axes[2])};
    if (!is_zero(primitive->spin)) reach = extents_while_turning(primitive, reach, params->dt);

    const vec3 shift = vec_scale(primitive->velocity, params->dt);
    bound_travel(bounds, 0, primitive->centre[0], reach.x, shift.x, params);
    bound_travel(bounds, 1, primitive->centre[1], reach.y, shift.y, params);
    bound_travel(bounds, 2, primitive->centre[2], reach.z, shift.z, params);
}
