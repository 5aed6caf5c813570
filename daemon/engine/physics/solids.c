#include "daemon/engine/physics/solids.h"

#include "daemon/engine/physics/compiler.h"
#include "daemon/engine/physics/dvec.h"

/* What rounding a quaternion to floats can leave in a part of an axis that was meant to be 0. */
#define ROTATION_NOISE 4e-7f
/* Covers the rounding of axes, and of the float arithmetic of those who use the bounds. */
#define EXTENT_MARGIN 1.000002

static const vec3 world_axes[3] = {{1.0f, 0.0f, 0.0f}, {0.0f, 1.0f, 0.0f}, {0.0f, 0.0f, 1.0f}};

/* The cast moves a value by under 1, so a step outward first makes it round outward. */
INLINE void round_outward(struct bounds *bounds, int axis, double low, double high,
                          const struct rules *rules) {
    const double per_tick = rules->per_coarse_tick;
    low = low * per_tick - 1.0;
    high = high * per_tick + 1.0;
    if (RARELY(!(fabs(low) < INT32_MAX && fabs(high) < INT32_MAX))) {
        low = dclamp(low, INT32_MIN, INT32_MAX);
        high = dclamp(high, INT32_MIN, INT32_MAX);
    }
    bounds->low[axis] = (int32_t)low;
    bounds->high[axis] = (int32_t)high;
}

struct bounds bounds_around(const struct rules *rules, const double low[3], const double high[3]) {
    struct bounds bounds;
    for (int i = 0; i < 3; i++) round_outward(&bounds, i, low[i], high[i], rules);
    return bounds;
}

struct bounds triangle_bounds(const struct triangle *triangle, const double origin[3],
                              const struct rules *rules) {
    const vec3 a = triangle->corners[0], b = triangle->corners[1], c = triangle->corners[2];
    const float parts[3][3] = {{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}};
    double low[3], high[3];
    for (int i = 0; i < 3; i++) {
        low[i] = origin[i] + (double)least(least(parts[i][0], parts[i][1]), parts[i][2]);
        high[i] = origin[i] + (double)most(most(parts[i][0], parts[i][1]), parts[i][2]);
    }
    return bounds_around(rules, low, high);
}

/* Angular velocities and a quaternion's vector change sign under the reflection that puts y up. */
INLINE vec3 turning_from_game(const struct rules *rules, const float vector[3]) {
    const vec3 turning = vec_from_game(rules, vector);
    return rules->z_axis == 2 ? turning : vec_sub((vec3){0}, turning);
}

static void rotate_axes(vec3 axes[3], const float rotation[4], const struct rules *rules) {
    const vec3 vector = turning_from_game(rules, rotation);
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
    return most(fabsf(vector.x), fabsf(vector.y)) <= ROTATION_NOISE * fabsf(vector.z);
}

/* The axis is level but for noise, which is too small to change its length. */
static vec3 levelled(vec3 axis) {
    if (fabsf(axis.y) <= ROTATION_NOISE) return (vec3){axis.x < 0.0f ? -1.0f : 1.0f, 0.0f, 0.0f};
    if (fabsf(axis.x) <= ROTATION_NOISE) return (vec3){0.0f, axis.y < 0.0f ? -1.0f : 1.0f, 0.0f};
    return (vec3){axis.x, axis.y, 0.0f};
}

/* If one of its axes is vertical, renames the axes so that this one is z, and makes it exactly so. A box and
 * a cylinder are their own mirror images, so the signs of axes are free. */
static bool stand_up(struct solid *solid) {
    const float half[3] = {solid->half.x, solid->half.y, solid->half.z};
    for (int up = 2; up >= (solid->shape == JOSTLE_SHAPE_BOX ? 0 : 2); up--) {
        if (!is_vertical(solid->axes[up])) continue;
        const vec3 along = levelled(solid->axes[(up + 1) % 3]);
        solid->axes[0] = along;
        solid->axes[1] = (vec3){0.0f - along.y, along.x, 0.0f};
        solid->axes[2] = world_axes[2];
        solid->half = (vec3){half[(up + 1) % 3], half[(up + 2) % 3], half[up]};
        return true;
    }
    return false;
}

static bool is_zero(vec3 vector) { return fabsf(vector.x) + fabsf(vector.y) + fabsf(vector.z) <= 0.0f; }

static void orient(struct solid *solid, const jostle_obstacle *obstacle, const struct rules *rules) {
    for (int i = 0; i < 3; i++) solid->axes[i] = world_axes[i];
    solid->upright = true;
    if (solid->shape == JOSTLE_SHAPE_SPHERE) return;

    const bool is_turned = !is_zero(vec_from_game(rules, obstacle->rotation));
    if (is_turned) rotate_axes(solid->axes, obstacle->rotation, rules);
    solid->upright = (!is_turned || stand_up(solid)) && is_vertical(solid->spin);
    if (solid->upright) solid->spin.x = solid->spin.y = 0.0f;
}

void solid_from_obstacle(struct solid *solid, const jostle_obstacle *obstacle, const struct rules *rules) {
    place_from_game(rules, obstacle->position, solid->centre);
    const float *half = obstacle->half_extents;
    solid->half = (vec3){half[0], half[obstacle->shape == JOSTLE_SHAPE_BOX ? rules->y_axis : 0],
                         half[obstacle->shape == JOSTLE_SHAPE_SPHERE ? 0 : rules->z_axis]};
    solid->velocity = vec_from_game(rules, obstacle->velocity);
    solid->spin = turning_from_game(rules, obstacle->angular_velocity);
    solid->shape = obstacle->shape;
    solid->id = obstacle->id;
    solid->layer = layer_or_first(obstacle->layer);
    solid->moving = !is_zero(solid->velocity) || !is_zero(solid->spin);
    orient(solid, obstacle, rules);
}

static float hypotenuse(float a, float b) { return sqrtf(a * a + b * b); }

/* Along an axis, a point moves no faster than its distance from the centre times the spin about the other
 * two, and never gets farther out than that distance. */
static vec3 extents_while_turning(const struct solid *solid, vec3 still, float time) {
    const vec3 half = solid->half, turn = vec_scale(solid->spin, time);
    const float across = solid->shape == JOSTLE_SHAPE_BOX ? hypotenuse(half.x, half.y) : half.x;
    const float reach = solid->upright ? across : hypotenuse(across, half.z);
    return (vec3){least(still.x + reach * hypotenuse(turn.y, turn.z), reach),
                  least(still.y + reach * hypotenuse(turn.z, turn.x), reach),
                  solid->upright ? still.z : least(still.z + reach * hypotenuse(turn.x, turn.y), reach)};
}

INLINE void bound_travel(struct bounds *bounds, int axis, double start, float extent, float shift,
                         const struct rules *rules) {
    const double half_shift = 0.5 * (double)shift,
                 reach = ((double)extent + fabs(half_shift)) * EXTENT_MARGIN;
    round_outward(bounds, axis, start + half_shift - reach, start + half_shift + reach, rules);
}

void solid_bounds(struct bounds *bounds, const struct solid *solid, const struct rules *rules) {
    vec3 reach = {solid_reach(solid, solid->axes, world_axes[0]),
                  solid_reach(solid, solid->axes, world_axes[1]),
                  solid_reach(solid, solid->axes, world_axes[2])};
    if (!is_zero(solid->spin)) reach = extents_while_turning(solid, reach, rules->dt);

    const vec3 shift = vec_scale(solid->velocity, rules->dt);
    bound_travel(bounds, 0, solid->centre[0], reach.x, shift.x, rules);
    bound_travel(bounds, 1, solid->centre[1], reach.y, shift.y, rules);
    bound_travel(bounds, 2, solid->centre[2], reach.z, shift.z, rules);
}
