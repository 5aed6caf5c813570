#include "daemon/admission.h"

#include <stdio.h>
#include <string.h>

#include "shm/ranges.h"
#include "shm/version.h"

static bool check_versions(const struct hello *hello, struct problem *problem) {
    if (hello->magic != PROTOCOL_MAGIC || hello->protocol_version == 0)
        return refuse(problem, "the client does not speak jostle's protocol");
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return refuse(problem,
                      "simulation_version is %u, and the daemon (jostled %s) has %d, which gives other "
                      "results",
                      hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    const struct world_terms none = {0};
    if (hello->required_features & ~PROTOCOL_FEATURES || hello->flags & ~(uint32_t)HELLO_RESUME ||
        memcmp(hello->terms.later, none.later, sizeof none.later) != 0)
        return refuse(problem, "the world needs something that jostled %s does not have; upgrade the daemon",
                      RELEASE_VERSION);
    return true;
}

static bool check_private(const struct hello *hello, struct problem *problem) {
    if (hello->name[0])
        return refuse(problem, "name is \"%.*s\", but this release has no named worlds; leave it NULL",
                      WIRE_NAME_BYTES - 1, hello->name);
    if (hello->members > 1)
        return refuse(problem, "members is %u, but a world without a name has only one", hello->members);
    return true;
}

static bool refuse_preset(const struct config *config, const char *name, struct problem *problem) {
    char known[320] = "";
    for (uint32_t i = 0; i < config->preset_count; i++) {
        const size_t length = strlen(known);
        (void)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", config->presets[i].name);
    }
    return refuse(problem, "preset \"%s\" is not in the daemon's configuration, which has %s", name,
                  config->preset_count ? known : "none");
}

static bool find_physics(const struct config *config, const struct hello *hello,
                         struct physics_config *physics, struct problem *problem) {
    char name[WIRE_NAME_BYTES + 1] = "";
    memcpy(name, hello->preset, WIRE_NAME_BYTES);
    const struct preset *preset = name[0] ? config_find_preset(config, name) : NULL;
    *physics = preset ? preset->physics : config->physics;
    return preset || !name[0] || refuse_preset(config, name, problem);
}

static void fill_room(const struct capacity_config *capacity, uint32_t room[EXTRA_COUNT]) {
    /* A game that asks for many queries expects a hit for each. */
    if (room[EXTRA_HITS] == 0 && room[EXTRA_QUERIES] > capacity->extras_per_client[EXTRA_HITS])
        room[EXTRA_HITS] = room[EXTRA_QUERIES];
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        if (room[extra] == 0) room[extra] = capacity->extras_per_client[extra];
}

/* PBD has them zero, so that a game may set them and leave the choice of solver to the configuration. */
static struct avbd_settings fill_avbd(const struct avbd_settings *configured,
                                      const struct world_terms *terms) {
    if (terms->solver != JOSTLE_SOLVER_AVBD) return (struct avbd_settings){0};
    struct avbd_settings avbd = terms->avbd;
    if (avbd.sweeps == 0) avbd.sweeps = configured->sweeps;
    if (avbd.penalty == 0.0f) avbd.penalty = configured->penalty;
    if (avbd.alpha == 0.0f) avbd.alpha = configured->alpha;
    if (avbd.beta == 0.0f) avbd.beta = configured->beta;
    return avbd;
}

static bool fill_defaults(const struct config *config, const struct hello *hello, struct world_terms *terms,
                          struct problem *problem) {
    struct physics_config physics;
    if (!find_physics(config, hello, &physics, problem)) return false;
    const struct capacity_config *capacity = &config->capacity;
    if (terms->max_agents == 0)
        terms->max_agents =
            capacity->agents_per_client < capacity->agents ? capacity->agents_per_client : capacity->agents;
    if (terms->ring_slots == 0) terms->ring_slots = capacity->ring_slots;
    if (terms->substeps == 0) terms->substeps = physics.substeps;
    if (terms->solver == 0) terms->solver = physics.solver;
    if (terms->units_per_metre == 0.0f) terms->units_per_metre = 1.0f;
    if (terms->gravity == 0.0f) terms->gravity = physics.gravity * terms->units_per_metre;
    terms->avbd = fill_avbd(&physics.avbd, terms);
    if (hello->features & FEATURE_EXTRAS) fill_room(capacity, terms->room);
    return true;
}

static bool check_terms(const struct world_terms *terms, struct problem *problem) {
    const struct world_settings settings = settings_of_terms(terms);
    if (terms->max_agents == 0) return refuse(problem, "max_agents is 0");
    if (terms->ring_slots < MIN_RING_SLOTS || terms->ring_slots > MAX_RING_SLOTS)
        return refuse(problem, "ring_slots is %u; it must be from %d to %d", terms->ring_slots,
                      MIN_RING_SLOTS, MAX_RING_SLOTS);
    return check_world_settings(&settings, problem);
}

/* Both ways to have no gravity become one, so that worlds with the same results have the same settings hash,
 * and the options in effect mean the same to a daemon with another default. */
static void normalise_gravity(struct world_terms *terms) {
    if (terms->gravity != 0.0f && !(terms->flags & JOSTLE_WORLD_NO_GRAVITY)) return;
    terms->gravity = 0.0f;
    terms->flags |= JOSTLE_WORLD_NO_GRAVITY;
}

static bool check_room(const struct capacity_config *capacity, const struct ledger *ledger,
                       uint32_t max_agents, struct problem *problem) {
    if (ledger->clients >= capacity->clients)
        return refuse(problem, "the daemon has its limit of %u clients; raise capacity.clients",
                      capacity->clients);
    if (ledger->worlds >= capacity->worlds)
        return refuse(problem, "the daemon has its limit of %u worlds; raise capacity.worlds",
                      capacity->worlds);
    if (ledger->clients >= ledger->client_room)
        return refuse(problem,
                      "the daemon has descriptors for only %u clients; raise its limit on open files",
                      ledger->client_room);
    if ((uint64_t)ledger->agents + max_agents > capacity->agents)
        return refuse(problem,
                      "max_agents is %u, and the daemon has room for %u more of its %u; ask for fewer, or "
                      "raise capacity.agents",
                      max_agents, capacity->agents - ledger->agents, capacity->agents);
    if (max_agents > MAX_WORLD_AGENTS)
        return refuse(problem, "max_agents is %u; one world may have at most %d", max_agents,
                      MAX_WORLD_AGENTS);
    return true;
}

static bool check_extra_room(const struct capacity_config *capacity, const struct ledger *ledger,
                             const uint32_t room[EXTRA_COUNT], struct problem *problem) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        const struct extra_rule rule = extra_rule(extra);
        const uint32_t limit = capacity->extras[extra], used = ledger->extras[extra];
        if (room[extra] > rule.most)
            return refuse(problem, "max_%s is %u; one world may have at most %u", rule.name, room[extra],
                          rule.most);
        if (used + room[extra] > limit)
            return refuse(problem,
                          "max_%s is %u, and the daemon has room for %u more of its %u; ask for fewer, or "
                          "raise capacity.%s",
                          rule.name, room[extra], limit - used, limit, rule.name);
    }
    return true;
}

static void charge(struct ledger *ledger, const struct world_terms *terms) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) ledger->extras[extra] += terms->room[extra];
    ledger->agents += terms->max_agents;
    ledger->worlds++;
    ledger->clients++;
}

enum refusal admit(const struct config *config, const struct hello *hello, struct ledger *ledger,
                   struct welcome *welcome, struct problem *problem) {
    struct world_terms terms = hello->terms;
    if (!check_versions(hello, problem)) return REFUSAL_MISMATCH;
    if (!check_private(hello, problem)) return REFUSAL_INVALID;
    if (!(hello->flags & HELLO_RESUME) && !fill_defaults(config, hello, &terms, problem))
        return REFUSAL_INVALID;
    if (!check_terms(&terms, problem)) return REFUSAL_INVALID;
    if (!check_room(&config->capacity, ledger, terms.max_agents, problem) ||
        !check_extra_room(&config->capacity, ledger, terms.room, problem))
        return REFUSAL_CAPACITY;

    normalise_gravity(&terms);
    const struct world_settings settings = settings_of_terms(&terms);
    *welcome = (struct welcome){.type = MESSAGE_WELCOME,
                                .protocol_version = hello->protocol_version < PROTOCOL_VERSION
                                                        ? hello->protocol_version
                                                        : PROTOCOL_VERSION,
                                .simulation_version = SIMULATION_VERSION,
                                .features = hello->features & PROTOCOL_FEATURES,
                                .settings_hash = hash_world_settings(&settings),
                                .terms = terms};
    charge(ledger, &terms);
    return REFUSAL_NONE;
}

void discharge(struct ledger *ledger, const struct world_terms *terms) {
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) ledger->extras[extra] -= terms->room[extra];
    ledger->agents -= terms->max_agents;
    ledger->worlds--;
    ledger->clients--;
}
