/* Checks a hello, finds its world, fills in its default parameters, and applies the quotas. */
#include "daemon/server/admission.h"

#include <stdio.h>
#include <string.h>

#include "daemon/server/quota.h"
#include "shm/base/version.h"

static bool check_hello(const struct hello *hello, int token_fd, struct error *error) {
    const bool is_shared = hello->name[0] != '\0';
    if (hello->simulation_version != 0 && hello->simulation_version != SIMULATION_VERSION)
        return error_set_status(
            error, JOSTLE_E_MISMATCH,
            "simulation_version is %u, and the daemon (jostled %s) has %d, which gives other results",
            hello->simulation_version, RELEASE_VERSION, SIMULATION_VERSION);
    if (!check_member_count(hello->members, is_shared, error)) return false;
    if (token_fd < 0) return true;
    return (is_shared && hello->is_resuming && hello->token_index < MAX_MEMBERS &&
            is_empty_memfd(token_fd)) ||
           error_set(error, "the hello came with descriptors that are not a rejoin token of a shared world");
}

/* ---- Finding the world */

static bool may_open(const struct connection *connection, const char *name, uint32_t owner) {
    return credentials_may_open(&connection->peer, name, owner,
                                &connection->server->setup.config->shared_names);
}

static bool deny(const struct connection *connection, const char *name, struct error *error) {
    if (connection->peer.is_unmapped)
        return error_set_status(
            error, JOSTLE_E_DENIED,
            "the name \"%s\" is not shared, and " UNMAPPED_USER_TEXT "; add it to shared_names", name);
    return error_set_status(
        error, JOSTLE_E_DENIED,
        "the world \"%s\" belongs to another user; run as that user, or add its name to shared_names in the "
        "daemon's configuration",
        name);
}

/* Leaves *found unchanged if no world has the name. Fails if the client may open none of those that have it.
 */
static bool find_by_name(const struct connection *connection, const char *name, struct world_entry **found,
                         struct error *error) {
    bool is_taken = false;
    FOR_EACH_WORLD (entry, connection->server) {
        if (strcmp(entry->name, name) != 0) continue;
        is_taken = true;
        if (!may_open(connection, name, entry->owner)) continue;
        *found = entry;
        return true;
    }
    return !is_taken || deny(connection, name, error);
}

/* A token of a world's own table proves membership, whatever the configuration now says. Another client may
 * have opened a world of that name since the restart. The rejoining member joins that world if access and
 * parameters allow, and otherwise gets a second world of the same name, so that it is never locked out. */
static struct world_entry *find_by_token(const struct connection *connection, const struct hello *hello,
                                         int token_fd) {
    struct world_entry *compatible = NULL;
    struct error unused;
    FOR_EACH_WORLD (entry, connection->server) {
        if (strcmp(entry->name, hello->name) != 0) continue;
        if (token_table_contains(&world_members(entry->world)->tokens, token_fd)) return entry;
        if (!compatible && may_open(connection, entry->name, entry->owner) &&
            world_params_agree(&hello->params, &entry->params, &unused))
            compatible = entry;
    }
    return compatible;
}

static bool find_world(const struct connection *connection, const struct hello *hello, int token_fd,
                       struct world_entry **found, struct error *error) {
    if (!hello->name[0]) return true;
    if (token_fd >= 0)
        *found = find_by_token(connection, hello, token_fd);
    else if (!find_by_name(connection, hello->name, found, error))
        return false;
    /* Any client can make up a token, so a rejoining member needs the right to create the world too. */
    return *found || may_open(connection, hello->name, connection->peer.uid) ||
           deny(connection, hello->name, error);
}

static bool check_joining(const struct world_entry *entry, const struct world_params *params,
                          struct error *error) {
    if (!world_params_agree(params, &entry->params, error)) return fail_with_status(error, JOSTLE_E_MISMATCH);
    uint64_t member_count = 0, agent_count = 0;
    FOR_EACH_CLIENT (client, entry) {
        member_count++;
        agent_count += client->params.capacity.agents;
    }
    if (member_count == MAX_MEMBERS)
        return error_set_status(error, JOSTLE_E_CAPACITY, "the world has its limit of %d members",
                                MAX_MEMBERS);
    return agent_count + params->capacity.agents <= MAX_AGENTS ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "max_agents is %u, and the world has room for %u more of its %d",
                            params->capacity.agents, (uint32_t)(MAX_AGENTS - agent_count), MAX_AGENTS);
}

/* ---- Default parameters */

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
                                  const struct world_entry *entry, struct world_params *defaults,
                                  struct error *error) {
    if (entry && (!hello->preset[0] || strcmp(hello->preset, entry->preset) == 0)) {
        *defaults = entry->params;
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

/* A default capacity is reduced to the user's quota if it would exceed it. */
static bool fill_defaults(const struct connection *connection, const struct hello *hello,
                          const struct world_entry *entry, struct world_params *params, struct error *error) {
    const struct config *config = connection->server->setup.config;
    const struct user_capacity quota = user_limits(config, connection->peer.is_admin);
    struct world_params defaults;
    if (!find_default_settings(config, hello, entry, &defaults, error)) return false;
    struct record_counts limits = {
        .agents = quota.agents < config->capacity.agents ? quota.agents : config->capacity.agents};
    defaults.ring_slots = config->capacity.ring_slots;
    defaults.route_cache_mib = config->capacity.route_cache_mib;
    defaults.flight_mib = config->capacity.recording_queue_mib < MAX_FLIGHT_MIB
                              ? config->capacity.recording_queue_mib
                              : MAX_FLIGHT_MIB;
    defaults.capacity.agents = config->capacity.agents_per_client;
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++) {
        defaults.capacity.of[array] = config->capacity.records_per_client[array];
        limits.of[array] = quota.records[array];
    }
    world_params_fill(params, &defaults, &limits);
    return true;
}

bool admit(const struct connection *connection, const struct hello *hello, int token_fd,
           struct admission *admission, struct error *error) {
    const bool is_shared = hello->name[0] != '\0';
    struct world_entry *entry = NULL;
    struct world_params params = hello->params;
    if (!check_hello(hello, token_fd, error) || !find_world(connection, hello, token_fd, &entry, error))
        return false;
    if (!hello->is_resuming && !fill_defaults(connection, hello, entry, &params, error)) return false;
    if (!world_params_finish(&params, is_shared, error)) return false;
    if (entry && !check_joining(entry, &params, error)) return false;
    if (!quota_admits_world_client(connection, &params, is_shared, entry, error)) return false;
    *admission = (struct admission){entry, params};
    return true;
}
