#include "daemon/server/admission.h"

#include <stdio.h>
#include <string.h>

#include "daemon/server/access.h"
#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "daemon/server/world_memory.h"
#include "shm/base/version.h"

static bool check_simulation_version(const struct hello *hello, struct error *error) {
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return error_set(error,
                         "simulation_version is %u, and the daemon (jostled %s) has %d, which gives other "
                         "results",
                         hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    return true;
}

static bool check_membership(const struct hello *hello, int token_fd, struct error *error) {
    const bool is_named = hello->name[0] != '\0';
    if (!check_member_count(hello->members, is_named, error)) return false;
    if (token_fd < 0) return true;
    return (is_named && hello->is_resuming && hello->token_index < MAX_MEMBERS && is_empty_memfd(token_fd)) ||
           error_set(error, "the hello came with descriptors that are no seat in a named world");
}

/* ---- Which world */

static bool may_use(const struct connection *connection, const struct listing *listing) {
    return access_allows(&connection->server->setup.config->shared_names, listing->name, listing->owner,
                         &connection->credentials);
}

static jostle_status refuse_unmapped(const char *name, struct error *error) {
    error_set(error, "the name \"%s\" is not shared, and " UNMAPPED_CAUSE "; add it to shared_names", name);
    return JOSTLE_E_DENIED;
}

/* Anyone can make up a seat, so this holds for a member who comes back after a restart too. */
static bool may_create(const struct connection *connection, const char *name) {
    const struct credentials *caller = &connection->credentials;
    return !name[0] ||
           access_allows(&connection->server->setup.config->shared_names, name, caller->uid, caller);
}

static jostle_status find_for_newcomer(const struct connection *connection, const char *name,
                                       struct listing **found, struct error *error) {
    const struct directory *directory = &connection->server->directory;
    struct listing *first = directory_find(directory, name, NULL);
    *found = first;
    while (*found && !may_use(connection, *found)) *found = directory_find(directory, name, *found);
    if (*found || !first) return JOSTLE_OK;
    if (connection->credentials.is_unmapped) return refuse_unmapped(name, error);
    error_set(
        error,
        "the world \"%s\" belongs to another user; run as that user, or add its name to shared_names in the "
        "daemon's configuration",
        name);
    return JOSTLE_E_DENIED;
}

/* A seat shows that its holder was a member, whatever the configuration now says. A newcomer may have taken
 * the name since the restart. The members then join it if they can, and are never locked out if not. */
static struct listing *find_for_returner(const struct connection *connection, const struct hello *hello,
                                         int token_fd) {
    const struct directory *directory = &connection->server->directory;
    struct listing *fitting = NULL;
    struct error unused;
    for (struct listing *listing = directory_find(directory, hello->name, NULL); listing;
         listing = directory_find(directory, hello->name, listing)) {
        if (token_table_contains(&world_members(listing->world)->tokens, token_fd)) return listing;
        if (!fitting && may_use(connection, listing) &&
            world_params_agree(&hello->params, &listing->params, &unused))
            fitting = listing;
    }
    return fitting;
}

/* ---- Whether it fits there */

static jostle_status check_joining(const struct listing *listing, const struct world_params *params,
                                   struct error *error) {
    if (!world_params_agree(params, &listing->params, error)) return JOSTLE_E_MISMATCH;
    uint64_t member_count = 0, agent_count = 0;
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        member_count++;
        agent_count += holder->params.capacity.agents;
    }
    if (member_count == MAX_MEMBERS)
        error_set(error, "the world has its limit of %d members", MAX_MEMBERS);
    else if (agent_count + params->capacity.agents > MAX_AGENTS)
        error_set(error, "max_agents is %u, and the world has room for %u more of its %d",
                  params->capacity.agents, (uint32_t)(MAX_AGENTS - agent_count), MAX_AGENTS);
    else
        return JOSTLE_OK;
    return JOSTLE_E_CAPACITY;
}

static bool fail_for_preset(const struct config *config, const char *name, struct error *error) {
    char known[320] = "";
    for (uint32_t i = 0; i < config->preset_count; i++) {
        const size_t length = strlen(known);
        (void)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", config->presets[i].name);
    }
    return error_set(error, "preset \"%s\" is not in the daemon's configuration, which has %s", name,
                     config->preset_count ? known : "none");
}

/* A new member inherits the settings of the world that it joins, unless it names another preset. */
static bool find_default_settings(const struct config *config, const struct hello *hello,
                                  const struct listing *listing, struct world_params *defaults,
                                  struct error *error) {
    if (listing && (!hello->preset[0] || strcmp(hello->preset, listing->preset) == 0)) {
        *defaults = listing->params;
        if (defaults->settings.solver != JOSTLE_SOLVER_AVBD) defaults->settings.avbd = config->physics.avbd;
        return true;
    }
    const struct preset *preset = hello->preset[0] ? config_find_preset(config, hello->preset) : NULL;
    if (hello->preset[0] && !preset) return fail_for_preset(config, hello->preset, error);
    const struct physics_config *physics = preset ? &preset->physics : &config->physics;
    *defaults = (struct world_params){.settings = {.substeps = physics->substeps,
                                                   .solver = physics->solver,
                                                   .gravity = physics->gravity,
                                                   .units_per_metre = 1.0f,
                                                   .avbd = physics->avbd},
                                      .straggler_timeout_ms = physics->straggler_timeout_ms
                                                                  ? physics->straggler_timeout_ms
                                                                  : STRAGGLER_TIMEOUT_OFF};
    return true;
}

/* No default capacity exceeds the user's quota. */
static bool fill_defaults(const struct connection *connection, const struct hello *hello,
                          const struct listing *listing, struct world_params *params, struct error *error) {
    const struct config *config = connection->server->setup.config;
    const struct user_capacity quota = user_limits(config, connection->credentials.is_admin);
    struct world_params defaults;
    if (!find_default_settings(config, hello, listing, &defaults, error)) return false;
    struct record_counts limits = {
        .agents = quota.agents < config->capacity.agents ? quota.agents : config->capacity.agents};
    defaults.ring_slots = config->capacity.ring_slots;
    defaults.capacity.agents = config->capacity.agents_per_client;
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++) {
        defaults.capacity.of[array] = config->capacity.records_per_client[array];
        limits.of[array] = quota.records[array];
    }
    world_params_fill(params, &defaults, &limits);
    return true;
}

static jostle_status settle(const struct connection *connection, const struct hello *hello,
                            struct admission *admission, struct error *error) {
    const struct server *server = connection->server;
    const struct listing *listing = admission->listing;
    struct world_params params = hello->params;
    if ((!hello->is_resuming && !fill_defaults(connection, hello, listing, &params, error)) ||
        !world_params_finish(&params, hello->name[0] != '\0', error))
        return error->status;
    const jostle_status refusal = listing ? check_joining(listing, &params, error) : JOSTLE_OK;
    if (refusal) return refusal;
    if (!ledger_has_room(server, connection->peer.uid, &params, !listing, error)) return JOSTLE_E_CAPACITY;
    if (!world_memory_admits_client(connection, &params, hello->name[0] != '\0', listing, error))
        return JOSTLE_E_CAPACITY;
    admission->welcome =
        (struct welcome){MESSAGE_WELCOME, SIMULATION_VERSION, hash_world_settings(&params.settings), params};
    return JOSTLE_OK;
}

jostle_status admit(const struct connection *connection, struct hello *hello, int token_fd,
                    struct admission *admission, struct error *error) {
    hello->name[WIRE_NAME_BYTES - 1] = hello->preset[WIRE_NAME_BYTES - 1] = '\0';
    if (!check_simulation_version(hello, error)) return JOSTLE_E_MISMATCH;
    if (!check_membership(hello, token_fd, error)) return JOSTLE_E_INVALID;
    admission->listing = token_fd >= 0 ? find_for_returner(connection, hello, token_fd) : NULL;
    const jostle_status refusal = hello->name[0] && token_fd < 0
                                      ? find_for_newcomer(connection, hello->name, &admission->listing, error)
                                      : JOSTLE_OK;
    if (refusal) return refusal;
    if (!admission->listing && !may_create(connection, hello->name))
        return refuse_unmapped(hello->name, error);
    return settle(connection, hello, admission, error);
}
