#include "shm/validate/obstacle_check.h"

#include <float.h>
#include <math.h>

#include "shm/validate/level_ranges.h"
#include "shm/validate/ranges.h"

#define HALF_TURN 3.1416 /* a hair over, so that any rounding of 180 degrees passes */

/* Tests throughout are written so that NaN fails them. */

static bool check_codes(const jostle_obstacle *obstacle, uint32_t index, struct error *error) {
    if (obstacle->shape < JOSTLE_SHAPE_SPHERE || obstacle->shape > JOSTLE_SHAPE_CYLINDER)
        return error_set(error, "obstacles[%u].shape is %u; it must be one of JOSTLE_SHAPE_*", index,
                         obstacle->shape);
    if (obstacle->flags)
        return error_set(error, "obstacles[%u].flags has the unknown bits 0x%x", index, obstacle->flags);
    if (obstacle->reserved)
        return error_set(error, "obstacles[%u].reserved is %u; it must be 0", index, obstacle->reserved);
    return true;
}

static bool check_pose(const jostle_obstacle *obstacle, uint32_t index, float metre, struct error *error) {
    const double limit = MAX_COORDINATE_M * (double)metre;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++)
        if (!(fabs(obstacle->position[i]) <= limit))
            return error_set(error, "obstacles[%u].position[%d] is %g; it must be from %g to %g", index, i,
                             obstacle->position[i], -limit, limit);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        if (!(fabsf(obstacle->rotation[i]) <= FLT_MAX))
            return error_set(error, "obstacles[%u].rotation[%d] is %g; it must be finite", index, i,
                             (double)obstacle->rotation[i]);
    return true;
}

static bool uses_half_extent(uint32_t shape, uint32_t up_axis, int i) {
    if (shape == JOSTLE_SHAPE_CYLINDER && i == (up_axis == JOSTLE_UP_Y ? 1 : 2)) return true;
    return shape == JOSTLE_SHAPE_BOX || i == 0;
}

/* Gives the square of the distance from its centre to its farthest point. */
static bool check_size(const jostle_obstacle *obstacle, uint32_t index, float metre, uint32_t up_axis,
                       double *reach_squared, struct error *error) {
    const float limit = MAX_HALF_EXTENT_M * metre;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        if (!uses_half_extent(obstacle->shape, up_axis, i)) continue;
        const float half = obstacle->half_extents[i];
        if (!(half > 0.0f && half <= limit))
            return error_set(error, "obstacles[%u].half_extents[%d] is %g; it must be above 0 and at most %g",
                             index, i, (double)half, (double)limit);
        *reach_squared += (double)half * (double)half;
    }
    return true;
}

static double length_squared(const float vector[3]) {
    const double x = vector[0], y = vector[1], z = vector[2];
    return x * x + y * y + z * z;
}

/* Squares are compared so that the client library needs no libm. */
static bool check_motion(const jostle_obstacle *obstacle, uint32_t index, float metre, float dt,
                         double reach_squared, struct error *error) {
    const float *velocity = obstacle->velocity, *spin = obstacle->angular_velocity;
    const double limit = (double)(MAX_SPEED * metre), spin_squared = length_squared(spin);
    if (!(length_squared(velocity) <= limit * limit))
        return error_set(error, "obstacles[%u].velocity is (%g, %g, %g); its length must be at most %g",
                         index, (double)velocity[0], (double)velocity[1], (double)velocity[2], limit);
    if (!(spin_squared * (double)dt * (double)dt <= HALF_TURN * HALF_TURN))
        return error_set(
            error,
            "obstacles[%u].angular_velocity is (%g, %g, %g); it must make at most half a turn in "
            "a frame, which is %g seconds",
            index, (double)spin[0], (double)spin[1], (double)spin[2], (double)dt);
    if (!(spin_squared * reach_squared <= limit * limit))
        return error_set(error,
                         "obstacles[%u].angular_velocity is (%g, %g, %g); its length times the distance from "
                         "the centre to the farthest point must be at most %g",
                         index, (double)spin[0], (double)spin[1], (double)spin[2], limit);
    return true;
}

bool check_obstacle(const jostle_obstacle *obstacle, uint32_t index, float units_per_metre, uint32_t up_axis,
                    float dt, struct error *error) {
    double reach_squared = 0.0;
    return check_codes(obstacle, index, error) && check_pose(obstacle, index, units_per_metre, error) &&
           check_size(obstacle, index, units_per_metre, up_axis, &reach_squared, error) &&
           check_motion(obstacle, index, units_per_metre, dt, reach_squared, error);
}
