#include "shm/validate/settings.h"

#include <float.h>
#include <stddef.h>
#include <stdio.h>

#include "shm/base/mix.h"
#include "shm/base/version.h"
#include "shm/validate/ranges.h"

#define QUARTER_TURN 1.5707965f /* a hair over, so that any rounding of 90 degrees passes */

/* A game may write 1/60 s as 0.0167, and should not pay for a fifth substep. */
#define AUTO_SUBSTEP_RATE_HZ 240.0
#define DT_ROUNDING_ALLOWANCE 1.01

/* False for NaN too. */
static bool within(float value, float least, float most) { return value >= least && value <= most; }

static bool check_avbd(const struct avbd_settings *avbd, struct error *error) {
    if (avbd->sweeps < 1 || avbd->sweeps > MAX_SWEEPS)
        return error_set(error, "sweeps is %u; it must be from 1 to %d", avbd->sweeps, MAX_SWEEPS);
    return check_field("avbd_penalty", avbd->penalty, MIN_AVBD_PENALTY, MAX_AVBD_PENALTY, error) &&
           check_field("avbd_alpha", avbd->alpha, MIN_AVBD_ALPHA, MAX_AVBD_ALPHA, error) &&
           check_field("avbd_beta", avbd->beta, MIN_AVBD_BETA, MAX_AVBD_BETA, error);
}

static bool check_solver(const struct world_settings *settings, struct error *error) {
    const struct avbd_settings *avbd = &settings->avbd;
    if (settings->solver == JOSTLE_SOLVER_AVBD) return check_avbd(avbd, error);
    if (settings->solver != JOSTLE_SOLVER_PBD)
        return error_set(error, "solver is %u; it must be one of JOSTLE_SOLVER_*", settings->solver);
    if (avbd->sweeps || float_bits(avbd->penalty) || float_bits(avbd->alpha) || float_bits(avbd->beta))
        return error_set(error, "solver is PBD, so sweeps and the other settings of AVBD must be 0");
    return true;
}

bool check_world_settings(const struct world_settings *settings, struct error *error) {
    const uint32_t known_flags = JOSTLE_WORLD_NO_FLOOR | JOSTLE_WORLD_NO_GRAVITY;
    if (settings->substeps != JOSTLE_SUBSTEPS_AUTO &&
        (settings->substeps < 1 || settings->substeps > MAX_SUBSTEPS))
        return error_set(error, "substeps is %u; it must be from 1 to %d, or JOSTLE_SUBSTEPS_AUTO",
                         settings->substeps, MAX_SUBSTEPS);
    if (!check_solver(settings, error) || !check_field("units_per_metre", settings->units_per_metre,
                                                       MIN_UNITS_PER_METRE, MAX_UNITS_PER_METRE, error))
        return false;
    if (!within(settings->gravity, 0.0f, MAX_GRAVITY * settings->units_per_metre))
        return error_set(error, "gravity is %g; it acts downward, and must be from 0 to %g",
                         (double)settings->gravity, (double)(MAX_GRAVITY * settings->units_per_metre));
    if (settings->up_axis != JOSTLE_UP_Z && settings->up_axis != JOSTLE_UP_Y)
        return error_set(error, "up_axis is %u; it must be JOSTLE_UP_Z or JOSTLE_UP_Y", settings->up_axis);
    if (settings->flags & ~known_flags)
        return error_set(error, "flags has the unknown bits 0x%x", settings->flags & ~known_flags);
    return true;
}

static uint64_t hash_words(uint64_t hash, const uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) hash = mix64(hash + GOLDEN_GAMMA + words[i]);
    return hash;
}

uint64_t hash_world_settings(const struct world_settings *settings) {
    const uint32_t words[] = {SIMULATION_VERSION,
                              settings->substeps,
                              settings->solver,
                              float_bits(settings->gravity),
                              float_bits(settings->units_per_metre),
                              settings->up_axis,
                              settings->flags};
    const uint64_t hash = hash_words(0, words, sizeof words / sizeof *words);
    if (settings->solver != JOSTLE_SOLVER_AVBD) return hash;
    const struct avbd_settings *avbd = &settings->avbd;
    const uint32_t more[] = {avbd->sweeps, float_bits(avbd->penalty), float_bits(avbd->alpha),
                             float_bits(avbd->beta)};
    return hash_words(hash, more, sizeof more / sizeof *more);
}

bool check_dt(float dt, struct error *error) {
    if (within(dt, MIN_DT_S, MAX_DT_S)) return true;
    return error_set(error, "dt is %g; it must be from %g to %g seconds", (double)dt, (double)MIN_DT_S,
                     (double)MAX_DT_S);
}

uint32_t substeps_for_frame(uint32_t setting, float dt) {
    if (setting != JOSTLE_SUBSTEPS_AUTO) return setting;
    const uint32_t count = 1 + (uint32_t)((double)dt * AUTO_SUBSTEP_RATE_HZ / DT_ROUNDING_ALLOWANCE);
    return count < MAX_SUBSTEPS ? count : MAX_SUBSTEPS;
}

struct substeps_text substeps_format(uint32_t setting) {
    struct substeps_text result = {"auto"};
    if (setting != JOSTLE_SUBSTEPS_AUTO) (void)snprintf(result.text, sizeof result.text, "%u", setting);
    return result;
}

bool check_profile(const jostle_profile *profile, uint32_t index, float units_per_metre,
                   struct error *error) {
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
        {"event_impulse", profile->event_impulse, 0.0f, FLT_MAX},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (!within(fields[i].value, fields[i].least, fields[i].most))
            return error_set(error, "profiles[%u].%s is %g; it must be from %g to %g", index, fields[i].name,
                             (double)fields[i].value, (double)fields[i].least, (double)fields[i].most);
    const uint32_t known_flags =
        JOSTLE_PROFILE_STACKS | JOSTLE_PROFILE_EVENTS | JOSTLE_PROFILE_STAYS_ON_GROUND;
    const uint32_t unknown_flags = profile->flags & ~known_flags;
    if (unknown_flags)
        return error_set(error, "profiles[%u].flags has the unknown bits 0x%x", index, unknown_flags);
    for (size_t i = 1; i < sizeof profile->reserved / sizeof *profile->reserved; i++)
        if (profile->reserved[i])
            return error_set(error, "profiles[%u].reserved is not zero; start from jostle_default_profile()",
                             index);
    return true;
}
