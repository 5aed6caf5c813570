#include "shm/validate/settings.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/integer_hash.h"
#include "shm/base/version.h"
#include "shm/ring/ring.h"
#include "shm/validate/ranges.h"

/* A game may write 1/60 s as 0.0167, and should not pay for a fifth substep. */
#define AUTO_SUBSTEP_RATE_HZ 240.0
#define DT_ROUNDING_ALLOWANCE 1.01

/* ---- Settings */

/* Returns false for NaN. */
static bool within(float value, float min, float max) { return value >= min && value <= max; }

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

/* ---- Parameters */

struct world_params world_params_defaults(void) {
    struct world_params params = {
        .settings = {.substeps = DEFAULT_SUBSTEPS,
                     .solver = JOSTLE_SOLVER_PBD,
                     .gravity = DEFAULT_GRAVITY,
                     .units_per_metre = 1.0f,
                     .avbd = {DEFAULT_SWEEPS, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_ALPHA, DEFAULT_AVBD_BETA}},
        .ring_slots = MIN_RING_SLOTS,
        .straggler_timeout_ms = STRAGGLER_TIMEOUT_OFF,
        .route_cache_mib = DEFAULT_ROUTE_CACHE_MIB};
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++)
        params.capacity.of[array] = array_info(array)->default_per_client;
    return params;
}

static void fill_settings(struct world_settings *settings, const struct world_settings *defaults) {
    if (settings->units_per_metre == 0.0f) settings->units_per_metre = 1.0f;
    if (settings->substeps == 0) settings->substeps = defaults->substeps;
    if (settings->solver == 0) settings->solver = defaults->solver;
    if (settings->gravity == 0.0f)
        settings->gravity = defaults->gravity * (settings->units_per_metre / defaults->units_per_metre);
    struct avbd_settings *avbd = &settings->avbd;
    if (avbd->sweeps == 0) avbd->sweeps = defaults->avbd.sweeps;
    if (avbd->penalty == 0.0f) avbd->penalty = defaults->avbd.penalty;
    if (avbd->alpha == 0.0f) avbd->alpha = defaults->avbd.alpha;
    if (avbd->beta == 0.0f) avbd->beta = defaults->avbd.beta;
    /* A game may give AVBD's settings and still leave the choice of solver to the daemon's configuration. */
    if (settings->solver != JOSTLE_SOLVER_AVBD) *avbd = (struct avbd_settings){0};
}

void world_params_fill(struct world_params *params, const struct world_params *defaults,
                       const struct record_counts *limits) {
    struct record_counts *capacity = &params->capacity;
    /* A game that asks for many queries expects a hit for each. */
    if (capacity->hits == 0 && capacity->queries > defaults->capacity.hits)
        capacity->hits = capacity->queries;
    for (int array = 0; array < COUNTED_ARRAY_COUNT; array++) {
        const uint32_t usual = defaults->capacity.of[array];
        if (capacity->of[array] == 0)
            capacity->of[array] = usual < limits->of[array] ? usual : limits->of[array];
    }
    if (params->ring_slots == 0) params->ring_slots = defaults->ring_slots;
    if (params->straggler_timeout_ms == 0) params->straggler_timeout_ms = defaults->straggler_timeout_ms;
    if (params->route_cache_mib == 0) params->route_cache_mib = defaults->route_cache_mib;
    if (params->flight_mib == 0) params->flight_mib = DEFAULT_FLIGHT_MIB;
    fill_settings(&params->settings, &defaults->settings);
}

static bool check_sizes(const struct world_params *params, struct error *error) {
    if (params->capacity.agents == 0) return error_set(error, "max_agents is 0");
    if (params->ring_slots < MIN_RING_SLOTS || params->ring_slots > MAX_RING_SLOTS)
        return error_set(error, "ring_slots is %u; it must be from %d to %d", params->ring_slots,
                         MIN_RING_SLOTS, MAX_RING_SLOTS);
    if (params->capacity.goals > 0 &&
        (params->route_cache_mib < MIN_ROUTE_CACHE_MIB || params->route_cache_mib > MAX_ROUTE_CACHE_MIB))
        return error_set(error, "route_cache_mib is %u; it must be from %d to %d", params->route_cache_mib,
                         MIN_ROUTE_CACHE_MIB, MAX_ROUTE_CACHE_MIB);
    if (!check_field("flight_seconds", params->flight_seconds, 0, MAX_FLIGHT_SECONDS, error) ||
        !check_field("flight_mib", params->flight_mib, params->flight_seconds > 0, MAX_FLIGHT_MIB, error))
        return false;
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        if (params->capacity.of[array] > info->max_count)
            return error_set_status(error, JOSTLE_E_CAPACITY, "max_%s is %u; one world may have at most %u",
                                    info->name, params->capacity.of[array], info->max_count);
    }
    return true;
}

bool world_params_finish(struct world_params *params, bool is_shared, struct error *error) {
    struct world_settings *settings = &params->settings;
    const uint32_t timeout_ms = params->straggler_timeout_ms;
    if (timeout_ms > MAX_STRAGGLER_TIMEOUT_MS && timeout_ms != STRAGGLER_TIMEOUT_OFF)
        return error_set(error, "straggler_timeout_ms is %u; it must be at most %d, or JOSTLE_NO_TIMEOUT",
                         timeout_ms, MAX_STRAGGLER_TIMEOUT_MS);
    params->capacity.profiles = MAX_PROFILES;
    if (!check_world_settings(settings, error) || !check_sizes(params, error)) return false;
    if (!is_shared) params->straggler_timeout_ms = 0;
    if (params->capacity.goals == 0) params->route_cache_mib = 0;
    if (params->flight_seconds == 0) params->flight_mib = 0;
    /* Zero gravity and the flag are made one case. Worlds with equal results then have equal settings hashes,
     * and the options in effect mean the same to a daemon with another default gravity. */
    if (settings->gravity == 0.0f || settings->flags & JOSTLE_WORLD_NO_GRAVITY) {
        settings->gravity = 0.0f;
        settings->flags |= JOSTLE_WORLD_NO_GRAVITY;
    }
    return true;
}

bool check_member_count(uint32_t members, bool is_shared, struct error *error) {
    if (!is_shared && members > 1)
        return error_set(error, "members is %u, but a world without a name has only one", members);
    return members <= MAX_MEMBERS ||
           error_set(error, "members is %u; a world may have at most %d", members, MAX_MEMBERS);
}

/* ---- Agreement between members */

/* Values are printed without loss, so two settings are equal if their texts are. */
struct setting_text {
    const char *name;
    char value[24];
};
enum { SETTING_COUNT = 11 };

static struct setting_text number(const char *name, double value) {
    struct setting_text text = {.name = name};
    (void)snprintf(text.value, sizeof text.value, "%g", value);
    if ((float)strtod(text.value, NULL) != (float)value)
        (void)snprintf(text.value, sizeof text.value, "%.9g", value);
    return text;
}

static struct setting_text word(const char *name, const char *value) {
    struct setting_text text = {.name = name};
    (void)snprintf(text.value, sizeof text.value, "%s", value);
    return text;
}

static void describe(const struct world_params *params, struct setting_text texts[SETTING_COUNT]) {
    const struct world_settings *settings = &params->settings;
    const uint32_t timeout_ms = params->straggler_timeout_ms;
    const struct setting_text each[SETTING_COUNT] = {
        number("units_per_metre", settings->units_per_metre),
        word("up_axis", settings->up_axis == JOSTLE_UP_Y ? "y" : "z"),
        word("the flag JOSTLE_WORLD_NO_FLOOR", settings->flags & JOSTLE_WORLD_NO_FLOOR ? "set" : "clear"),
        number("gravity", settings->gravity),
        word("substeps", substeps_format(settings->substeps).text),
        word("solver", settings->solver == JOSTLE_SOLVER_AVBD ? "avbd" : "pbd"),
        number("sweeps", settings->avbd.sweeps),
        number("avbd_penalty", settings->avbd.penalty),
        number("avbd_alpha", settings->avbd.alpha),
        number("avbd_beta", settings->avbd.beta),
        timeout_ms == STRAGGLER_TIMEOUT_OFF ? word("straggler_timeout_ms", "off")
                                            : number("straggler_timeout_ms", timeout_ms)};
    memcpy(texts, each, sizeof each);
}

bool world_params_agree(const struct world_params *member, const struct world_params *world,
                        struct error *error) {
    struct setting_text own[SETTING_COUNT], theirs[SETTING_COUNT];
    describe(member, own);
    describe(world, theirs);
    char list[sizeof error->text] = "";
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (strcmp(own[i].value, theirs[i].value) == 0) continue;
        const size_t length = strlen(list);
        (void)snprintf(list + length, sizeof list - length, "%s%s is %s here and %s there",
                       length ? "; " : "", own[i].name, own[i].value, theirs[i].value);
    }
    return !list[0] || error_set(error, "the world is open with other settings: %s", list);
}
