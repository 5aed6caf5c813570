/* From a world's own axes and units to a map's: x, y and up, in metres. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "shm/validate/settings.h"

struct axes {
    int y, up; /* which of the world's they are */
    double metres_per_unit;
};

static inline struct axes axes_of(const struct world_settings *settings) {
    const int up = settings->up_axis == JOSTLE_UP_Y ? 1 : 2;
    return (struct axes){.y = 3 - up, .up = up, .metres_per_unit = 1.0 / settings->units_per_metre};
}

/* Rounds, saturates, and gives 0 for NaN. */
static inline int32_t nearest_int(double value) {
    if (fabs(value) < INT32_MAX - 1) return (int32_t)(value + copysign(0.5, value));
    return value > 0 ? INT32_MAX : value < 0 ? -INT32_MAX : 0;
}

/* 32 bits of them reach every place in a world, so groups that are far apart lose nothing. */
static inline int32_t millimetres(const struct axes *axes, double length) {
    return nearest_int(length * axes->metres_per_unit * 1000.0);
}

static inline int32_t centimetres(const struct axes *axes, double length) {
    return nearest_int(length * axes->metres_per_unit * 100.0);
}

static inline float metres(const struct axes *axes, float length) {
    return (float)(length * axes->metres_per_unit);
}
