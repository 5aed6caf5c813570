#include "daemon/server/quota.h"

#include <stdio.h>

#include "daemon/server/connection.h"
#include "daemon/server/server.h"

struct tally ledger_count(const struct server *server, uid_t user) {
    struct tally tally = {0};
    for (const struct connection *client = TAILQ_FIRST(&server->clients); client;
         client = TAILQ_NEXT(client, link)) {
        if (user != EVERY_USER && client->peer.uid != user) continue;
        tally.clients++;
        tally.agents += client->params.capacity.agents;
        for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
            tally.records[array] += client->params.capacity.of[array];
    }
    for (const struct listing *listing = TAILQ_FIRST(&server->directory.listings); listing;
         listing = TAILQ_NEXT(listing, link))
        tally.worlds += user == EVERY_USER || listing->owner == user;
    return tally;
}

/* The whole daemon's, or one user's. */
struct allowance {
    const char *section; /* of the configuration */
    char holder[24];
    struct user_capacity limits;
    struct tally used;
};

static struct allowance daemon_allowance(const struct server *server) {
    const struct capacity_config *capacity = &server->setup.config->capacity;
    struct allowance allowance = {
        .section = "capacity",
        .holder = "the daemon",
        .limits = {.agents = capacity->agents, .worlds = capacity->worlds, .clients = capacity->clients},
        .used = ledger_count(server, EVERY_USER)};
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        allowance.limits.records[array] = capacity->records[array];
    return allowance;
}

static struct allowance user_allowance(const struct server *server, uid_t user) {
    const struct config *config = server->setup.config;
    const bool is_admin = user_is_admin(user);
    struct allowance allowance = {
        .section = "per_user", .limits = user_limits(config, is_admin), .used = ledger_count(server, user)};
    /* With few descriptors, a share of capacity.clients could be all the clients that the daemon can take. */
    if (server->client_room < config->capacity.clients)
        allowance.limits.clients = user_share(config->per_user.clients, server->client_room, is_admin);
    (void)snprintf(allowance.holder, sizeof allowance.holder, "user %u", user);
    return allowance;
}

static bool check_count(const struct allowance *allowance, const char *name, uint32_t used, uint32_t limit,
                        struct error *error) {
    return used < limit || error_set(error, "%s has its limit of %u %s; raise %s.%s", allowance->holder,
                                     limit, name, allowance->section, name);
}

/* A reload can leave more in use than the limit. */
static bool check_amount(const struct allowance *allowance, const char *name, uint32_t wanted, uint32_t used,
                         uint32_t limit, struct error *error) {
    const uint32_t left = used < limit ? limit - used : 0;
    return wanted <= left || limit == UINT32_MAX ||
           error_set(error,
                     "max_%s is %u, and %s has room for %u more of its %u; ask for fewer, or raise %s.%s",
                     name, wanted, allowance->holder, left, limit, allowance->section, name);
}

static bool check_allowance(const struct allowance *allowance, const struct world_params *params,
                            bool needs_world, struct error *error) {
    const struct user_capacity *limits = &allowance->limits;
    const struct tally *used = &allowance->used;
    if (!check_count(allowance, "clients", used->clients, limits->clients, error) ||
        (needs_world && !check_count(allowance, "worlds", used->worlds, limits->worlds, error)) ||
        !check_amount(allowance, "agents", params->capacity.agents, used->agents, limits->agents, error))
        return false;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        if (!check_amount(allowance, array_info(array)->name, params->capacity.of[array],
                          used->records[array], limits->records[array], error))
            return false;
    return true;
}

bool ledger_has_room(const struct server *server, uid_t user, const struct world_params *params,
                     bool needs_world, struct error *error) {
    const struct allowance whole = daemon_allowance(server), own = user_allowance(server, user);
    if (!check_allowance(&whole, params, needs_world, error) ||
        !check_allowance(&own, params, needs_world, error))
        return false;
    if (whole.used.clients >= server->client_room)
        return error_set(error,
                         "the daemon has descriptors for only %u clients; raise its limit on open files",
                         server->client_room);
    return true;
}

static uint64_t count_once(struct shared_level *shared, uint64_t census) {
    if (shared->census == census) return 0;
    shared->census = census;
    return shared->level->size_bytes;
}

bool ledger_has_level_room(struct server *server, uid_t user, struct shared_level *level,
                           struct error *error) {
    const uint32_t limit_mib = user_limits(server->setup.config, user_is_admin(user)).level_mib;
    if (limit_mib == UINT32_MAX) return true;
    const uint64_t census = ++server->last_census;
    uint64_t held_bytes = 0;
    for (const struct connection *client = TAILQ_FIRST(&server->clients); client;
         client = TAILQ_NEXT(client, link))
        for (uint32_t i = 0; client->peer.uid == user && i < client->holdings.count; i++)
            held_bytes += count_once(client->holdings.each[i].shared, census);
    const uint64_t added_bytes = count_once(level, census);
    return added_bytes == 0 || held_bytes + added_bytes <= (uint64_t)limit_mib << 20 ||
           error_set(error,
                     "the level needs %.1f MiB, and user %u holds %.1f of its %u; destroy a level, or raise "
                     "per_user.level_mib",
                     (double)added_bytes / BYTES_PER_MIB, user, (double)held_bytes / BYTES_PER_MIB,
                     limit_mib);
}
