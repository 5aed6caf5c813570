/* Derives the per-frame and per-profile parameters from the world's settings. */
#include "daemon/engine/physics/params.h"

#include <math.h>

#include "daemon/engine/physics/math/vec.h"
#include "shm/validate/ranges.h"

/* Returns 2^-20 of the smallest power of two that is at least one metre, in world units. */
static float fixed_unit_length(float metre) {
    float units = 1.0f / 1024.0f;
    while (units < metre) units *= 2.0f;
    return units / 1048576.0f;
}

/* A Taylor series, since libm's cosine differs between systems. The error is under 1e-8 up to pi / 2. */
static float cosine(float radians) {
    const double squared = (double)radians * (double)radians;
    double sum = 1.0;
    for (int n = 14; n > 0; n -= 2) sum = 1.0 - sum * squared / (double)(n * (n - 1));
    return (float)sum;
}

struct step_params params_for_frame(const struct world_settings *settings, float dt) {
    const float metre = settings->units_per_metre, fixed_unit = fixed_unit_length(metre);
    const uint32_t substeps = substeps_for_frame(settings->substeps, dt);
    const float h = dt / (float)substeps;
    const bool y_up = settings->up_axis == JOSTLE_UP_Y;
    return (struct step_params){
        .substeps = substeps,
        .y_axis = y_up ? 2 : 1,
        .z_axis = y_up ? 1 : 2,
        .has_floor = !(settings->flags & JOSTLE_WORLD_NO_FLOOR),
        .metre = metre,
        .dt = dt,
        .h = h,
        .per_h = 1.0f / h,
        .fixed_unit = fixed_unit,
        .per_fixed = 1.0f / fixed_unit,
        .coarse_per_unit = 1.0f / (fixed_unit * (float)(1 << COARSE_SHIFT)),
        .push_unit = fixed_unit / PUSH_UNITS_PER_FIXED,
        .per_push_unit = PUSH_UNITS_PER_FIXED / fixed_unit,
        .touch_distance = TOUCH_DISTANCE_M * metre,
        .bounce_speed = BOUNCE_SPEED * metre,
        .takeoff_speed = TAKEOFF_SPEED * metre,
        .depenetration_speed = DEPENETRATION_SPEED * metre,
        .top_speed = MAX_SPEED * metre,
        .rebound_step = REBOUND_ACCELERATION * metre * h * h,
        .jam_step = JAM_ACCELERATION * metre * h * h,
        .per_rebound_speed = 1.0f / (REBOUND_SPEED * metre),
        .separation_step = SEPARATION_SPEED * metre * h,
        .contact_steering_speed = CONTACT_STEERING_ACCELERATION * metre * h,
        .compression_rate = dt < COMPRESSION_TIME_S ? dt / COMPRESSION_TIME_S : 1.0f,
        .slide_rate = SLIDE_RATE_HZ * h < DAMPING ? SLIDE_RATE_HZ * h : DAMPING,
        .pressure_scale = 1.0f / (h * dt),
    };
}

/* Only 0 and 1 themselves round to 0 and 1. */
static float rounded_softness(float softness) {
    if (softness == 0.0f || softness == 1.0f) return softness;
    const float rounded = (float)(uint32_t)(softness / SOFTNESS_STEP + 0.5f) * SOFTNESS_STEP;
    return clamp(rounded, SOFTNESS_STEP, 1.0f - SOFTNESS_STEP);
}

struct profile_params params_for_profile(const struct world_settings *settings,
                                         const struct step_params *params, const jostle_profile *profile) {
    const float gravity = settings->flags & JOSTLE_WORLD_NO_GRAVITY ? 0.0f : settings->gravity;
    const float slope_cosine = cosine(profile->max_slope),
                walkable = slope_cosine > MIN_SLOPE_NORMAL ? slope_cosine : MIN_SLOPE_NORMAL;
    return (struct profile_params){
        .event_impulse = profile->event_impulse,
        .max_steering_speed = profile->max_steering_speed > 0.0f ? profile->max_steering_speed : INFINITY,
        .ground_braking = profile->ground_friction * maxf(gravity * profile->gravity_scale, 0.0f) * params->h,
        .walkable_cosine = walkable,
        .walkable_tangent = sqrtf(1.0f - walkable * walkable) / walkable,
        .motion = {profile->max_speed, gravity * profile->gravity_scale * params->h, profile->air_control,
                   profile->restitution},
        .surface = {profile->friction, rounded_softness(profile->ally_softness), slope_cosine,
                    profile->flags},
        .body = {profile->layer ? profile->layer : 1, profile->mask, profile->push_resistance,
                 profile->step_height},
    };
}

void separation_direction(uint64_t id, uint64_t other_id, float direction[2]) {
    const uint64_t bits = mix64(mix64(id) + mix64(other_id));
    /* Subtracting a half-integer keeps both components nonzero. */
    const float x = (float)(bits & 0xffff) - 32767.5f, y = (float)(bits >> 48) - 32767.5f;
    const float scale = (id < other_id ? 1.0f : -1.0f) / sqrtf(x * x + y * y);
    direction[0] = x * scale;
    direction[1] = y * scale;
}
