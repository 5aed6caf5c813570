#include "shm/settings.h"

#include <stddef.h>

#include "shm/mix.h"
#include "shm/ranges.h"
#include "shm/version.h"

#define QUARTER_TURN 1.5707965f /* a hair over, so that any rounding of 90 degrees passes */

/* False for NaN too. */
static bool within(float value, float least, float most) { return value >= least && value <= most; }

bool check_world_settings(const struct world_settings *settings, struct problem *problem) {
    const uint32_t known_flags = JOSTLE_WORLD_NO_FLOOR | JOSTLE_WORLD_NO_GRAVITY;
    if (settings->substeps < 1 || settings->substeps > MAX_SUBSTEPS)
        return refuse(problem, "substeps is %u; it must be from 1 to %d", settings->substeps, MAX_SUBSTEPS);
    if (settings->solver == JOSTLE_SOLVER_AVBD)
        return refuse(problem, "solver is AVBD, which this release does not have; use PBD");
    if (settings->solver != JOSTLE_SOLVER_PBD)
        return refuse(problem, "solver is %u; it must be one of JOSTLE_SOLVER_*", settings->solver);
    if (!within(settings->units_per_metre, MIN_UNITS_PER_METRE, MAX_UNITS_PER_METRE))
        return refuse(problem, "units_per_metre is %g; it must be from %g to %g",
                      (double)settings->units_per_metre, (double)MIN_UNITS_PER_METRE,
                      (double)MAX_UNITS_PER_METRE);
    if (!within(settings->gravity, 0.0f, MAX_GRAVITY * settings->units_per_metre))
        return refuse(problem, "gravity is %g; it acts downward, and must be from 0 to %g",
                      (double)settings->gravity, (double)(MAX_GRAVITY * settings->units_per_metre));
    if (settings->up_axis != JOSTLE_UP_Z && settings->up_axis != JOSTLE_UP_Y)
        return refuse(problem, "up_axis is %u; it must be JOSTLE_UP_Z or JOSTLE_UP_Y", settings->up_axis);
    if (settings->flags & ~known_flags)
        return refuse(problem, "flags has the unknown bits 0x%x", settings->flags & ~known_flags);
    return true;
}

uint64_t hash_world_settings(const struct world_settings *settings) {
    const uint32_t words[] = {SIMULATION_VERSION,
                              settings->substeps,
                              settings->solver,
                              float_bits(settings->gravity),
                              float_bits(settings->units_per_metre),
                              settings->up_axis,
                              settings->flags};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) hash = mix64(hash + GOLDEN_GAMMA + words[i]);
    return hash;
}

bool check_dt(float dt, struct problem *problem) {
    if (within(dt, MIN_DT_S, MAX_DT_S)) return true;
    return refuse(problem, "dt is %g; it must be from %g to %g seconds", (double)dt, (double)MIN_DT_S,
                  (double)MAX_DT_S);
}

bool check_profile(const jostle_profile *profile, uint32_t index, float units_per_metre,
                   struct problem *problem) {
    const struct {
        const char *name;
        float value, least, most;
    } fields[] = {
        {"max_speed", profile->max_speed, 0.0f, MAX_SPEED * units_per_metre},
        {"gravity_scale", profile->gravity_scale, -MAX_GRAVITY_SCALE, MAX_GRAVITY_SCALE},
        {"air_control", profile->air_control, 0.0f, 1.0f},
        {"friction", profile->friction, 0.0f, MAX_FRICTION},
        {"restitution", profile->restitution, 0.0f, 1.0f},
        {"step_height", profile->step_height, 0.0f, MAX_STEP_HEIGHT_M * units_per_metre},
        {"max_slope", profile->max_slope, 0.0f, QUARTER_TURN},
        {"push_resistance", profile->push_resistance, MIN_PUSH_RESISTANCE, MAX_PUSH_RESISTANCE},
        {"ally_softness", profile->ally_softness, 0.0f, 1.0f},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (!within(fields[i].value, fields[i].least, fields[i].most))
            return refuse(problem, "profiles[%u].%s is %g; it must be from %g to %g", index, fields[i].name,
                          (double)fields[i].value, (double)fields[i].least, (double)fields[i].most);
    const uint32_t unknown_flags = profile->flags & ~(uint32_t)JOSTLE_PROFILE_STACKS;
    if (unknown_flags)
        return refuse(problem, "profiles[%u].flags has the unknown bits 0x%x", index, unknown_flags);
    for (size_t i = 0; i < sizeof profile->reserved / sizeof *profile->reserved; i++)
        if (profile->reserved[i])
            return refuse(problem, "profiles[%u].reserved is not zero; start from jostle_default_profile()",
                          index);
    return true;
}
