#include "daemon/server/membership.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/admission.h"
#include "daemon/server/seating.h"
#include "daemon/server/server.h"
#include "shm/base/clock.h"

/* For descriptors that are known to be memfds, and either empty or kept alive by a mapping. */
static void close_at_once(struct descriptors *received) {
    while (received->count > 0) close(received->fds[--received->count]);
}

/* ---- Hello */

static jostle_status enter(struct connection *connection, const struct hello *hello,
                           const struct admission *admission, struct error *error) {
    struct server *server = connection->server;
    const struct world_params *params = &admission->welcome.params;
    struct listing *listing = admission->listing;
    if (!listing) listing = directory_add(&server->directory, hello, connection->peer.uid, params, error);
    if (!listing) return JOSTLE_E_SYSTEM;
    server_promote(server, connection);
    connection->listing = listing;
    connection->params = *params;
    connection->wanted_members = hello->members;
    TAILQ_INSERT_TAIL(&listing->holders, connection, fellows);
    return connection_watch_process(connection, error);
}

jostle_status on_hello(struct connection *connection, const struct message *message, struct error *error) {
    const int token_fd = connection->received.count > 0 ? connection->received.fds[0] : -1;
    struct hello hello;
    struct admission admission;
    message_read(message, &hello, sizeof hello);
    jostle_status refusal = admit(connection, &hello, token_fd, &admission, error);
    if (!refusal) refusal = enter(connection, &hello, &admission, error);
    if (!refusal) refusal = seating_receive(connection, token_fd, hello.token_index, error);
    if (refusal) return refusal;
    close_at_once(&connection->received);
    return connection_reply(connection, &admission.welcome, sizeof admission.welcome, error);
}

/* ---- Attach */

static bool check_segments(const struct descriptors *received, const struct ring *ring, struct error *error) {
    if (received->count != RING_SEGMENT_COUNT)
        return error_set(error, "the attach message has %u descriptors and needs %d", received->count,
                         RING_SEGMENT_COUNT);
    for (enum segment_role role = SEGMENT_INPUT; role <= SEGMENT_OUTPUT; role++)
        if (!segment_check(received->fds[role], role, ring->segment_bytes[role], error)) return false;
    return true;
}

/* The world takes the highest tick that it is brought, and that must never wrap round. The limit rises faster
 * than any world ticks, or one member could carry the rest past it, and so keep them from coming back. */
static bool check_tick(uint64_t tick, struct error *error) {
    return tick <= (UINT64_C(1) << 62) + monotonic_ns() ||
           error_set(error,
                     "the tick is %" PRIu64
                     ", which is impossible; something has overwritten the world's shared memory",
                     tick);
}

static jostle_status make_member(struct connection *connection, const struct attach *attach,
                                 struct member **member, struct error *error) {
    struct member setup = {.ring = ring_layout(connection->params.ring_slots, &connection->params.capacity),
                           .progress = attach->progress,
                           .holdings = &connection->holdings,
                           .last_level_id = attach->last_level_id,
                           .pid = (uint32_t)connection->peer.pid,
                           .wanted_members = connection->wanted_members,
                           .listener = connection_listener(connection)};
    if (!connection->listing->name[0]) setup.progress.pending_tick = 0;
    if (!check_tick(attach->progress.tick, error) ||
        !check_segments(&connection->received, &setup.ring, error))
        return JOSTLE_E_INVALID;
    *member = member_create(&setup, connection->received.fds, error);
    return *member ? JOSTLE_OK : JOSTLE_E_SYSTEM;
}

static jostle_status join(struct connection *connection, struct member *member, uint64_t tick,
                          struct error *error) {
    const jostle_status refusal = seating_ensure(connection, error);
    if (refusal) return refusal;
    const struct new_member arrival = {.member = member, .tick = tick, .token_index = connection->seat};
    if (!world_add_member(connection->listing->world, &arrival, error)) return JOSTLE_E_SYSTEM;
    connection->member = member;
    return JOSTLE_OK;
}

static void log_arrival(const struct connection *connection, bool resumed) {
    const struct listing *listing = connection->listing;
    const struct world_params *params = &connection->params;
    if (listing->name[0])
        log_limited(LEVEL_INFO,
                    "world %" PRIu64 " was %s by pid %d (uid %u): up to %u agents, %s substeps, name \"%s\"",
                    listing->id, resumed ? "rejoined" : "joined", connection->peer.pid, connection->peer.uid,
                    params->capacity.agents, substeps_format(params->settings.substeps).text, listing->name);
    else
        log_limited(LEVEL_INFO, "world %" PRIu64 " of pid %d (uid %u) %s: up to %u agents, %s substeps",
                    listing->id, connection->peer.pid, connection->peer.uid, resumed ? "resumed" : "opened",
                    params->capacity.agents, substeps_format(params->settings.substeps).text);
}

jostle_status on_attach(struct connection *connection, const struct message *message, struct error *error) {
    const uint32_t attached = MESSAGE_ATTACHED;
    struct attach attach;
    message_read(message, &attach, sizeof attach);
    struct member *member = NULL;
    jostle_status refusal = make_member(connection, &attach, &member, error);
    if (!refusal) refusal = join(connection, member, attach.progress.tick, error);
    if (refusal) {
        member_destroy(member); /* quick, since the connection still has the descriptors */
        return refusal;
    }
    close_at_once(&connection->received);
    log_arrival(connection, attach.progress.solved > 0);
    refusal = connection_reply(connection, &attached, sizeof attached, error);
    if (!refusal) world_wake(connection->listing->world);
    return refusal;
}

/* ---- Leaving */

static void log_leaving(const struct connection *connection, const char *reason) {
    const struct listing *listing = connection->listing;
    const struct world_row row = world_read_stats(listing->world);
    if (listing->name[0])
        log_limited(LEVEL_INFO, "world %" PRIu64 " was left by pid %d after tick %" PRIu64 ": %s",
                    listing->id, connection->peer.pid, row.tick, reason);
    else
        log_limited(LEVEL_INFO, "world %" PRIu64 " of pid %d closed after %" PRIu64 " frames: %s",
                    listing->id, connection->peer.pid, row.frame_count, reason);
}

void membership_end(struct connection *connection, const char *reason) {
    struct server *server = connection->server;
    struct listing *listing = connection->listing;
    TAILQ_REMOVE(&listing->holders, connection, fellows);
    const bool was_last = TAILQ_EMPTY(&listing->holders);
    if (was_last) world_halt(listing->world);
    if (connection->member) {
        log_leaving(connection, reason);
        member_list_remove(world_members(listing->world), connection->member, &connection->ending);
    } else {
        janitor_add(&server->janitor, &connection->ending);
    }
    if (was_last)
        directory_remove(&server->directory, listing);
    else
        world_wake(listing->world); /* the others may have been waiting for it */
}
