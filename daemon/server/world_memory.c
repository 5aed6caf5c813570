#include "daemon/server/world_memory.h"

#include <stdio.h>

#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "daemon/server/studio.h"
#include "daemon/world/workspace.h"

/* A recording has two frames in a queue that is too small for more, one that is being copied, and three in
 * its encoder. Each buffer has an eighth to spare, which makes nearly one more. */
enum { FRAMES_PER_RECORDING = 7 };

/* For zstd's context, a piece of a level before and after compression, and the queue's index. */
enum { RECORDER_BYTES = 4 << 20 };

/* ---- What each thing can take */

/* For one member's part of the frames of one recording. */
static uint64_t copies_bytes(const struct world_params *params) {
    uint64_t frame_bytes = 0;
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        if (is_array_recorded(array, 0)) frame_bytes += array_bytes(&params->capacity, array);
    return FRAMES_PER_RECORDING * frame_bytes;
}

/* Beside the queue there may be as much again in buffers that wait to be used again. */
static uint64_t recorder_bytes(const struct config *config) {
    return RECORDER_BYTES + 2 * ((uint64_t)config->capacity.recording_queue_mib << 20);
}

/* A recording counts for the user who asked for it. The user may be EVERY_USER. */
static uint64_t used_bytes(const struct server *server, uid_t user) {
    uint64_t bytes = studio_count(server->studio, user) * recorder_bytes(server->setup.config);
    for (const struct connection *client = TAILQ_FIRST(&server->clients); client;
         client = TAILQ_NEXT(client, link)) {
        if (!client->listing) continue;
        if (user == EVERY_USER || client->credentials.uid == user)
            bytes += workspace_bytes_of_member(&client->params, client->listing->name[0] != '\0');
        bytes +=
            studio_count_of_world(server->studio, user, client->listing->id) * copies_bytes(&client->params);
    }
    return bytes;
}

/* ---- Admission */

struct demand {
    const char *subject, *advice;
    uint64_t size_bytes;
};

static bool check_limit(const struct server *server, uid_t user, uint32_t limit_mib,
                        const struct demand *demand, struct error *error) {
    if (limit_mib == UINT32_MAX) return true;
    const uint64_t limit_bytes = (uint64_t)limit_mib << 20, taken_bytes = used_bytes(server, user);
    const uint64_t left_bytes = taken_bytes < limit_bytes ? limit_bytes - taken_bytes : 0;
    if (demand->size_bytes <= left_bytes) return true;
    char holder[24] = "the daemon";
    if (user != EVERY_USER) (void)snprintf(holder, sizeof holder, "user %u", user);
    return error_set(
        error,
        "%s can take %.1f MiB of memory, and %s has room for %.1f more of its %u; %s, or raise %s.world_mib",
        demand->subject, (double)demand->size_bytes / BYTES_PER_MIB, holder,
        (double)left_bytes / BYTES_PER_MIB, limit_mib, demand->advice,
        user == EVERY_USER ? "capacity" : "per_user");
}

static bool admits(const struct connection *connection, const struct demand *demand, struct error *error) {
    const struct server *server = connection->server;
    const struct config *config = server->setup.config;
    const struct credentials *caller = &connection->credentials;
    return check_limit(server, EVERY_USER, config->capacity.world_mib, demand, error) &&
           check_limit(server, caller->uid, user_limits(config, caller->is_admin).world_mib, demand, error);
}

bool world_memory_admits_client(const struct connection *connection, const struct world_params *params,
                                bool is_named, const struct listing *listing, struct error *error) {
    const uint32_t recording_count =
        listing ? studio_count_of_world(connection->server->studio, EVERY_USER, listing->id) : 0;
    const struct demand demand = {.subject = "the world",
                                  .advice = "lower max_agents or the other max_ options",
                                  .size_bytes = workspace_bytes_of_member(params, is_named) +
                                                recording_count * copies_bytes(params)};
    return admits(connection, &demand, error);
}

bool world_memory_admits_recording(const struct connection *connection, const struct listing *listing,
                                   struct error *error) {
    struct demand demand = {.subject = "the recording",
                            .advice = "close a world",
                            .size_bytes = recorder_bytes(connection->server->setup.config)};
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows))
        demand.size_bytes += copies_bytes(&holder->params);
    return admits(connection, &demand, error);
}
