#include "daemon/engine/world_params.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/version.h"
#include "shm/validate/ranges.h"

/* ---- Defaults */

static bool refuse_preset(const struct config *config, const char *name, struct error *error) {
    char known[320] = "";
    for (uint32_t i = 0; i < config->preset_count; i++) {
        const size_t length = strlen(known);
        (void)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", config->presets[i].name);
    }
    return error_set(error, "preset \"%s\" is not in the daemon's configuration, which has %s", name,
                     config->preset_count ? known : "none");
}

static bool find_configured(const struct config *config, const char *name, float units_per_metre,
                            struct world_terms *defaults, struct error *error) {
    const struct preset *preset = name[0] ? config_find_preset(config, name) : NULL;
    if (name[0] && !preset) return refuse_preset(config, name, error);
    const struct physics_config *physics = preset ? &preset->physics : &config->physics;
    const uint32_t timeout_ms = physics->straggler_timeout_ms;
    *defaults = (struct world_terms){.substeps = physics->substeps,
                                     .solver = physics->solver,
                                     .gravity = physics->gravity * units_per_metre,
                                     .avbd = physics->avbd,
                                     .straggler_timeout_ms = timeout_ms ? timeout_ms : STRAGGLER_TIMEOUT_OFF};
    return true;
}

static uint32_t default_room(const struct config *config, const struct user_capacity *limits,
                             enum extra extra) {
    const uint32_t share = config->capacity.extras_per_client[extra], limit = limits->extras[extra];
    return share < limit ? share : limit;
}

static void fill_room(const struct config *config, const struct user_capacity *limits,
                      uint32_t room[EXTRA_COUNT]) {
    /* A game that asks for many queries expects a hit for each. */
    if (room[EXTRA_HITS] == 0 && room[EXTRA_QUERIES] > config->capacity.extras_per_client[EXTRA_HITS])
        room[EXTRA_HITS] = room[EXTRA_QUERIES];
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        if (room[extra] == 0) room[extra] = default_room(config, limits, extra);
}

static void fill_ring(const struct config *config, bool is_admin, const struct hello *hello,
                      struct world_terms *terms) {
    const struct capacity_config *capacity = &config->capacity;
    const struct user_capacity limits = user_limits(config, is_admin);
    if (terms->max_agents == 0) {
        terms->max_agents = capacity->agents_per_client;
        if (terms->max_agents > capacity->agents) terms->max_agents = capacity->agents;
        if (terms->max_agents > limits.agents) terms->max_agents = limits.agents;
    }
    if (terms->ring_slots == 0) terms->ring_slots = capacity->ring_slots;
    if (hello->features & FEATURE_EXTRAS) fill_room(config, &limits, terms->room);
}

static struct avbd_settings fill_avbd(struct avbd_settings avbd, const struct avbd_settings *defaults) {
    if (avbd.sweeps == 0) avbd.sweeps = defaults->sweeps;
    if (avbd.penalty == 0.0f) avbd.penalty = defaults->penalty;
    if (avbd.alpha == 0.0f) avbd.alpha = defaults->alpha;
    if (avbd.beta == 0.0f) avbd.beta = defaults->beta;
    return avbd;
}

static bool fill_settings(const struct config *config, const struct hello *hello,
                          const struct world_terms *inherited, struct world_terms *terms,
                          struct error *error) {
    if (terms->units_per_metre == 0.0f) terms->units_per_metre = 1.0f;
    struct world_terms defaults = {0};
    if (inherited)
        defaults = *inherited;
    else if (!find_configured(config, hello->preset, terms->units_per_metre, &defaults, error))
        return false;
    if (terms->substeps == 0) terms->substeps = defaults.substeps;
    if (terms->solver == 0) terms->solver = defaults.solver;
    if (terms->gravity == 0.0f) terms->gravity = defaults.gravity;
    if (terms->straggler_timeout_ms == 0) terms->straggler_timeout_ms = defaults.straggler_timeout_ms;
    /* PBD has them zero, so that a game may set them and leave the choice of solver to the configuration. */
    terms->avbd = terms->solver == JOSTLE_SOLVER_AVBD
                      ? fill_avbd(fill_avbd(terms->avbd, &defaults.avbd), &config->physics.avbd)
                      : (struct avbd_settings){0};
    return true;
}

/* ---- Checks */

static bool check_terms(const struct world_terms *terms, struct error *error) {
    const struct world_settings settings = settings_of_terms(terms);
    const uint32_t timeout_ms = terms->straggler_timeout_ms;
    if (terms->max_agents == 0) return error_set(error, "max_agents is 0");
    if (terms->ring_slots < MIN_RING_SLOTS || terms->ring_slots > MAX_RING_SLOTS)
        return error_set(error, "ring_slots is %u; it must be from %d to %d", terms->ring_slots,
                         MIN_RING_SLOTS, MAX_RING_SLOTS);
    if (timeout_ms > MAX_STRAGGLER_TIMEOUT_MS && timeout_ms != STRAGGLER_TIMEOUT_OFF)
        return error_set(error, "straggler_timeout_ms is %u; it must be at most %d, or JOSTLE_NO_TIMEOUT",
                         timeout_ms, MAX_STRAGGLER_TIMEOUT_MS);
    return check_world_settings(&settings, error);
}

bool terms_check_extras(const struct world_terms *terms, struct error *error) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        const struct extra_rule rule = extra_rule(extra);
        if (terms->room[extra] > rule.most)
            return error_set(error, "max_%s is %u; one world may have at most %u", rule.name,
                             terms->room[extra], rule.most);
    }
    return true;
}

bool terms_check_agents(const struct world_terms *terms, struct error *error) {
    return terms->max_agents <= MAX_WORLD_AGENTS ||
           error_set(error, "max_agents is %u; one world may have at most %d", terms->max_agents,
                     MAX_WORLD_AGENTS);
}

bool terms_check_members(const struct hello *hello, struct error *error) {
    if (!hello->name[0] && hello->members > 1)
        return error_set(error, "members is %u, but a world without a name has only one", hello->members);
    return hello->members <= MAX_MEMBERS ||
           error_set(error, "members is %u; a world may have at most %d", hello->members, MAX_MEMBERS);
}

/* Both ways to have no gravity become one, so that worlds with the same results have the same settings hash,
 * and the options in effect mean the same to a daemon with another default. */
static void normalise_gravity(struct world_terms *terms) {
    if (terms->gravity != 0.0f && !(terms->flags & JOSTLE_WORLD_NO_GRAVITY)) return;
    terms->gravity = 0.0f;
    terms->flags |= JOSTLE_WORLD_NO_GRAVITY;
}

bool terms_settle(const struct config *config, bool is_admin, const struct hello *hello,
                  const struct world_terms *inherited, struct world_terms *terms, struct error *error) {
    *terms = hello->terms;
    if (!(hello->flags & HELLO_RESUME)) {
        fill_ring(config, is_admin, hello, terms);
        if (!fill_settings(config, hello, inherited, terms, error)) return false;
    }
    if (!check_terms(terms, error)) return false;
    normalise_gravity(terms);
    if (!hello->name[0]) terms->straggler_timeout_ms = 0;
    return true;
}

struct welcome terms_welcome(const struct hello *hello, const struct world_terms *terms) {
    const struct world_settings settings = settings_of_terms(terms);
    return (struct welcome){.type = MESSAGE_WELCOME,
                            .protocol_version = hello->protocol_version < PROTOCOL_VERSION
                                                    ? hello->protocol_version
                                                    : PROTOCOL_VERSION,
                            .simulation_version = SIMULATION_VERSION,
                            .features = hello->features & (PROTOCOL_FEATURES | FEATURE_RECORDING),
                            .settings_hash = hash_world_settings(&settings),
                            .terms = *terms};
}

/* ---- Agreement */

/* Each value is written exactly, so two differ if their texts do. */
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

static void describe(const struct world_terms *terms, struct setting_text texts[SETTING_COUNT]) {
    const uint32_t timeout_ms = terms->straggler_timeout_ms;
    const struct setting_text each[SETTING_COUNT] = {
        number("units_per_metre", terms->units_per_metre),
        word("up_axis", terms->up_axis == JOSTLE_UP_Y ? "y" : "z"),
        word("the flag JOSTLE_WORLD_NO_FLOOR", terms->flags & JOSTLE_WORLD_NO_FLOOR ? "set" : "clear"),
        number("gravity", terms->gravity),
        word("substeps", substeps_format(terms->substeps).text),
        word("solver", terms->solver == JOSTLE_SOLVER_AVBD ? "avbd" : "pbd"),
        number("sweeps", terms->avbd.sweeps),
        number("avbd_penalty", terms->avbd.penalty),
        number("avbd_alpha", terms->avbd.alpha),
        number("avbd_beta", terms->avbd.beta),
        timeout_ms == STRAGGLER_TIMEOUT_OFF ? word("straggler_timeout_ms", "off")
                                            : number("straggler_timeout_ms", timeout_ms)};
    memcpy(texts, each, sizeof each);
}

bool terms_agree(const struct world_terms *member, const struct world_terms *world, struct error *error) {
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
