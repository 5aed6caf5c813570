/* Counts what clients use, and compares that with the daemon's limits and with each user's. */
#include "daemon/server/quota.h"

#include <stdio.h>

/* The limits of the whole daemon, or of one user. */
struct quota {
    const struct server *server;
    uint32_t user;       /* EVERY_USER for the daemon */
    const char *section; /* of the configuration; this and the subject are for messages */
    char subject[24];
    struct user_capacity limits;
};

static struct quota daemon_quota(const struct server *server) {
    const struct capacity_config *capacity = &server->setup.config->capacity;
    struct quota quota = {.server = server,
                          .user = EVERY_USER,
                          .section = "capacity",
                          .subject = "the daemon",
                          .limits = {.agents = capacity->agents,
                                     .worlds = capacity->worlds,
                                     .clients = capacity->clients,
                                     .world_mib = capacity->world_mib,
                                     .recordings = capacity->recordings}};
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++)
        quota.limits.records[array] = capacity->records[array];
    return quota;
}

static struct quota user_quota(const struct connection *connection) {
    const struct server *server = connection->server;
    const struct config *config = server->setup.config;
    const struct credentials *peer = &connection->peer;
    struct quota quota = {.server = server,
                          .user = peer->uid,
                          .section = "per_user",
                          .limits = user_limits(config, peer->is_admin)};
    /* With a low limit on open files, a share of capacity.clients could be every client that the daemon can
     * accept. */
    if (server->connections.max_clients < config->capacity.clients)
        quota.limits.clients =
            user_share(config->per_user.clients, server->connections.max_clients, peer->is_admin);
    (void)snprintf(quota.subject, sizeof quota.subject, "user %u", peer->uid);
    return quota;
}

/* ---- Clients, worlds and records */

struct quota_usage quota_count(const struct server *server, uint32_t user) {
    struct quota_usage usage = {0};
    for (const struct connection *client = TAILQ_FIRST(&server->connections.clients); client;
         client = TAILQ_NEXT(client, link))
        usage.clients += user_matches(user, client->peer.uid);
    FOR_EACH_WORLD (entry, server) {
        usage.worlds += user_matches(user, entry->owner);
        FOR_EACH_CLIENT (client, entry) {
            if (!user_matches(user, client->connection->peer.uid)) continue;
            usage.agents += client->params.capacity.agents;
            for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++)
                usage.records[array] += client->params.capacity.of[array];
        }
    }
    return usage;
}

static bool check_count(const struct quota *quota, const char *name, uint32_t used, uint32_t limit,
                        struct error *error) {
    return used < limit ||
           error_set_status(error, JOSTLE_E_CAPACITY, "%s has its limit of %u %s; raise %s.%s",
                            quota->subject, limit, name, quota->section, name);
}

/* After a reload, the amount in use can exceed the limit. */
static bool check_amount(const struct quota *quota, const char *name, uint32_t wanted, uint32_t used,
                         uint32_t limit, struct error *error) {
    const uint32_t left = used < limit ? limit - used : 0;
    return wanted <= left || limit == UINT32_MAX ||
           error_set_status(
               error, JOSTLE_E_CAPACITY,
               "max_%s is %u, and %s has room for %u more of its %u; ask for fewer, or raise %s.%s", name,
               wanted, quota->subject, left, limit, quota->section, name);
}

static bool check_usage(const struct quota *quota, const struct record_counts *wanted, bool needs_world,
                        struct error *error) {
    const struct user_capacity *limits = &quota->limits;
    const struct quota_usage used = quota_count(quota->server, quota->user);
    if (!check_count(quota, "clients", used.clients, limits->clients, error) ||
        (needs_world && !check_count(quota, "worlds", used.worlds, limits->worlds, error)) ||
        !check_amount(quota, "agents", wanted->agents, used.agents, limits->agents, error))
        return false;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        if (!check_amount(quota, array_info(array)->name, wanted->of[array], used.records[array],
                          limits->records[array], error))
            return false;
    return true;
}

static bool admits_client(const struct connection *connection, const struct record_counts *wanted,
                          bool needs_world, struct error *error) {
    const struct server *server = connection->server;
    const struct quota total = daemon_quota(server), own = user_quota(connection);
    if (!check_usage(&total, wanted, needs_world, error) || !check_usage(&own, wanted, needs_world, error))
        return false;
    return quota_count(server, EVERY_USER).clients < server->connections.max_clients ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "the daemon has descriptors for only %u clients; raise its limit on open files",
                            server->connections.max_clients);
}

bool quota_admits_store_client(const struct connection *connection, struct error *error) {
    return admits_client(connection, &(struct record_counts){0}, false, error);
}

/* ---- The memory of worlds and recordings
 *
 * Each counts with the most memory that it could ever use, because a frame must not fail for lack of memory.
 * Rings are not counted: a game allocates them, so they are charged to the game's cgroup. */

/* A recording holds up to two frames in a queue that is too small for more, one that is being copied, and
 * three in its encoder. Each buffer is an eighth larger than its frame, which adds nearly one more. */
enum { FRAMES_PER_RECORDING = 7 };

/* For zstd's context, a piece of a level before and after compression, and the queue's index. */
enum { RECORDER_BYTES = 4 << 20 };

/* The memory that one recording needs for one member's part of the frames. */
static uint64_t recorded_frames_bytes(const struct world_params *params) {
    uint64_t frame_bytes = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (is_array_recorded(array, 0)) frame_bytes += array_bytes(&params->capacity, array);
    return FRAMES_PER_RECORDING * frame_bytes;
}

/* The queue counts twice, since buffers that are kept for reuse can take as much memory again. */
static uint64_t recorder_bytes(const struct server *server) {
    return RECORDER_BYTES + 2 * ((uint64_t)server->setup.config->capacity.recording_queue_mib << 20);
}

/* A world has one route cache, of the largest size that a member asks for. `entry` may be NULL. */
static uint64_t route_cache_bytes(const struct world_entry *entry, uint32_t user) {
    uint32_t largest_mib = 0;
    if (!entry) return 0;
    FOR_EACH_CLIENT (client, entry)
        if (user_matches(user, client->connection->peer.uid) && client->params.route_cache_mib > largest_mib)
            largest_mib = client->params.route_cache_mib;
    return (uint64_t)largest_mib << 20;
}

/* A recording counts against the user who asked for it. */
static uint64_t used_memory_bytes(const struct server *server, uint32_t user) {
    uint64_t bytes = recorder_threads_count(server->recorders, user, EVERY_WORLD) * recorder_bytes(server) +
                     recorder_threads_log_bytes(server->recorders, user);
    FOR_EACH_WORLD (entry, server) {
        const uint32_t recording_count = recorder_threads_count(server->recorders, user, entry->id);
        bytes += route_cache_bytes(entry, user);
        FOR_EACH_CLIENT (client, entry) {
            if (user_matches(user, client->connection->peer.uid))
                bytes += workspace_bytes_of_member(&client->params, entry->name[0] != '\0');
            bytes += recording_count * recorded_frames_bytes(&client->params);
        }
    }
    return bytes;
}

static bool check_memory(const struct quota *quota, const char *what, uint64_t size_bytes, const char *advice,
                         struct error *error) {
    if (quota->limits.world_mib == UINT32_MAX) return true;
    const uint64_t limit_bytes = (uint64_t)quota->limits.world_mib << 20;
    const uint64_t used_bytes = used_memory_bytes(quota->server, quota->user);
    const uint64_t left_bytes = used_bytes < limit_bytes ? limit_bytes - used_bytes : 0;
    return size_bytes <= left_bytes ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "%s can take %.1f MiB of memory, and %s has room for %.1f more of its "
                            "%u; %s, or raise %s.world_mib",
                            what, (double)size_bytes / BYTES_PER_MIB, quota->subject,
                            (double)left_bytes / BYTES_PER_MIB, quota->limits.world_mib, advice,
                            quota->section);
}

static bool check_world_memory(const struct quota *quota, const struct world_params *params, bool is_shared,
                               const struct world_entry *entry, struct error *error) {
    const uint32_t recording_count =
        entry ? recorder_threads_count(quota->server->recorders, EVERY_USER, entry->id) : 0;
    const uint64_t wanted_cache_bytes = (uint64_t)params->route_cache_mib << 20,
                   counted_cache_bytes = route_cache_bytes(entry, quota->user);
    const uint64_t added_cache_bytes =
        wanted_cache_bytes > counted_cache_bytes ? wanted_cache_bytes - counted_cache_bytes : 0;
    const uint64_t size_bytes = workspace_bytes_of_member(params, is_shared) + added_cache_bytes +
                                recording_count * recorded_frames_bytes(params);
    return check_memory(quota, "the world", size_bytes,
                        added_cache_bytes > 0 ? "lower route_cache_mib, max_agents or the other max_ options"
                                              : "lower max_agents or the other max_ options",
                        error);
}

bool quota_admits_world_client(const struct connection *connection, const struct world_params *params,
                               bool is_shared, const struct world_entry *entry, struct error *error) {
    const struct quota total = daemon_quota(connection->server), own = user_quota(connection);
    return admits_client(connection, &params->capacity, !entry, error) &&
           check_world_memory(&total, params, is_shared, entry, error) &&
           check_world_memory(&own, params, is_shared, entry, error);
}

bool quota_admits_recording(const struct connection *connection, const struct world_entry *entry,
                            uint64_t log_bytes, struct error *error) {
    const struct server *server = connection->server;
    const struct quota quotas[] = {daemon_quota(server), user_quota(connection)};
    for (const struct quota *quota = quotas; quota < quotas + 2; quota++) {
        const uint32_t used = recorder_threads_count(server->recorders, quota->user, EVERY_WORLD);
        if (!check_count(quota, "recordings", used, quota->limits.recordings, error)) return false;
    }
    uint64_t size_bytes = recorder_bytes(server) + log_bytes;
    FOR_EACH_CLIENT (client, entry) size_bytes += recorded_frames_bytes(&client->params);
    for (const struct quota *quota = quotas; quota < quotas + 2; quota++)
        if (!check_memory(quota, "the recording", size_bytes,
                          log_bytes > 0 ? "lower flight_mib" : "close a world", error))
            return false;
    return true;
}

/* ---- Levels. The level cache enforces capacity.level_mib as it builds. */

bool quota_admits_level_blob(const struct world_client *client, uint64_t size_bytes, struct error *error) {
    const struct capacity_config *capacity = &client->connection->server->setup.config->capacity;
    const uint32_t user_mib = user_quota(client->connection).limits.level_mib;
    if (client->levels.each.count >= capacity->levels_per_world)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the world has its limit of %u levels; destroy one, or raise capacity.levels_per_world",
            capacity->levels_per_world);
    if (size_bytes > (uint64_t)capacity->level_mib << 20)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the geometry has %.1f MiB, and the daemon has %u for all levels; raise capacity.level_mib",
            (double)size_bytes / BYTES_PER_MIB, capacity->level_mib);
    if (size_bytes > (uint64_t)user_mib << 20)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the geometry has %.1f MiB, and a user may have %u for all levels; raise per_user.level_mib",
            (double)size_bytes / BYTES_PER_MIB, user_mib);
    return true;
}

/* Each base that a client holds takes one of the process's mappings, of which Linux allows 65,530 by default.
 */
enum { MAX_MAPPED_BASES = 40000 };

struct level_total {
    uint64_t size_bytes;
    uint32_t base_count;
};

/* Counts a base's mapping and its memory the first time that each is seen with this mark. */
static void count_once(struct level_total *total, struct held_level *held, uint64_t mark) {
    struct held_level *base = held->base ? held->base : held;
    total->base_count += base->quota_mark != mark;
    if (base->cached->quota_mark != mark) total->size_bytes += base->cached->level->size_bytes;
    base->quota_mark = base->cached->quota_mark = mark;
}

static void count_client(struct level_total *total, const struct client_levels *levels, uint64_t mark) {
    total->size_bytes += byte_counter_read(levels->patches);
    for (size_t i = 0; i < levels->each.count; i++)
        count_once(total, ((const struct client_level *)levels->each.items)[i].held, mark);
}

/* A user's share of the mappings is its share of the memory. */
static bool admits_base_count(const struct world_client *asker, uint32_t own_count, uint32_t others_count,
                              struct error *error) {
    const uint32_t total_mib = asker->connection->server->setup.config->capacity.level_mib,
                   user_mib = user_quota(asker->connection).limits.level_mib;
    const uint64_t share =
        user_mib < total_mib ? (uint64_t)MAX_MAPPED_BASES * user_mib / total_mib + 1 : MAX_MAPPED_BASES;
    return (own_count <= share && own_count + others_count <= MAX_MAPPED_BASES) ||
           error_set_status(
               error, JOSTLE_E_CAPACITY,
               "user %u has %u levels that are not patches, and the daemon has room for no more; "
               "destroy some, or join them into larger ones",
               asker->connection->peer.uid, own_count - 1);
}

static uint32_t count_others_levels(struct server *server, uint32_t user, uint64_t mark) {
    struct level_total others = {0, 0};
    FOR_EACH_WORLD (entry, server)
        FOR_EACH_CLIENT (client, entry)
            if (client->connection->peer.uid != user) count_client(&others, &client->levels, mark);
    return others.base_count;
}

/* The cache has checked a base against the daemon's limit already. A version is in its counters by now. */
bool quota_admits_level(const struct world_client *asker, struct held_level *level, struct error *error) {
    struct server *server = asker->connection->server;
    const struct level_cache_usage usage = level_cache_usage(&server->level_cache);
    if (level->base && usage.used_bytes > usage.limit_bytes)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the patch takes the daemon's levels past %.0f MiB; destroy a level, or raise "
            "capacity.level_mib",
            (double)usage.limit_bytes / BYTES_PER_MIB);
    const uint32_t user = asker->connection->peer.uid,
                   limit_mib = user_quota(asker->connection).limits.level_mib;
    if (level->base && limit_mib == UINT32_MAX) return true;
    const uint64_t mark = ++server->last_quota_mark;
    struct level_total total = {0, 0};
    FOR_EACH_WORLD (entry, server)
        FOR_EACH_CLIENT (client, entry)
            if (client->connection->peer.uid == user) count_client(&total, &client->levels, mark);
    const uint64_t held_bytes = total.size_bytes - (level->base ? level->level->size_bytes : 0);
    count_once(&total, level, mark);
    if (total.size_bytes > held_bytes && total.size_bytes > (uint64_t)limit_mib << 20)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "the level needs %.1f MiB, and user %u holds %.1f of its %u; destroy a level, or "
            "raise per_user.level_mib",
            (double)(total.size_bytes - held_bytes) / BYTES_PER_MIB, user, (double)held_bytes / BYTES_PER_MIB,
            limit_mib);
    return level->base ||
           admits_base_count(asker, total.base_count, count_others_levels(server, user, mark), error);
}
