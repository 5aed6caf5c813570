/* Converts from a world's units and axes to the page's.
 *
 * The page works in map coordinates: x and y along the ground, and up. Positions are whole millimetres, which
 * in 32 bits reach every part of a world. Agents' velocities are whole centimetres per second. */
#pragma once
#include <math.h>

#include "client/ctl/view/page_encoder.h"
#include "shm/validate/ranges.h"
#include "shm/validate/settings.h"

struct map_axes {
    int y, up; /* indices of the world's axes; x is always axis 0 */
    double metres_per_unit;
};

static inline struct map_axes map_axes_of(const struct world_settings *settings) {
    const int up = settings->up_axis == JOSTLE_UP_Y ? 1 : 2;
    return (struct map_axes){.y = 3 - up, .up = up, .metres_per_unit = 1.0 / settings->units_per_metre};
}

/* NaN becomes 0. */
static inline int32_t round_saturating(double value) {
    if (fabs(value) < INT32_MAX - 1) return (int32_t)(value + copysign(0.5, value));
    return value > 0 ? INT32_MAX : value < 0 ? -INT32_MAX : 0;
}

static inline int32_t millimetres(const struct map_axes *axes, double length) {
    return round_saturating(length * axes->metres_per_unit * 1000.0);
}

static inline int32_t centimetres(const struct map_axes *axes, double length) {
    return round_saturating(length * axes->metres_per_unit * 100.0);
}

static inline float metres(const struct map_axes *axes, float length) {
    return (float)(length * axes->metres_per_unit);
}

enum { MAX_FINITE_BFLOAT16 = 0x7f7f };

/* Rounds with a relative error of at most 0.4%. Negative values and NaN become 0. */
static inline uint32_t to_bfloat16(float value) {
    if (!(value > 0.0f)) return 0;
    const uint32_t rounded = (bits_of_float(value) + 0x8000) >> 16;
    return rounded < MAX_FINITE_BFLOAT16 ? rounded : MAX_FINITE_BFLOAT16;
}

/* A rejected agent's position may be out of range or NaN. */
static inline bool is_on_map(const jostle_result *result, const struct map_axes *axes) {
    const double limit = 1.05 * MAX_COORDINATE_M / axes->metres_per_unit;
    return fabs(result->position[0]) <= limit && fabs(result->position[axes->y]) <= limit;
}
