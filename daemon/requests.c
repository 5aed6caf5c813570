#include "daemon/requests.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/level_requests.h"
#include "daemon/log.h"
#include "daemon/server.h"
#include "daemon/status.h"
#include "shm/segment.h"

static enum refusal refuse_for_descriptors(struct problem *problem) {
    refuse(problem, "the daemon has run out of descriptors; raise its limit on open files");
    return REFUSAL_CAPACITY;
}

static enum refusal on_hello(struct connection *connection, const struct message *message,
                             struct problem *problem) {
    struct server *server = connection->server;
    struct hello hello;
    struct welcome welcome;
    message_read(message, &hello, sizeof hello);
    const enum refusal refusal = admit(server->setup.config, &hello, &server->ledger, &welcome, problem);
    if (refusal) return refusal;
    connection->features = welcome.features;
    connection->terms = welcome.terms;
    server_promote(server, connection);

    if (connection_watch_process(connection))
        return connection_reply(connection, &welcome, sizeof welcome, problem);
    if (errno == EMFILE || errno == ENFILE) return refuse_for_descriptors(problem);
    refuse(problem, "the daemon cannot watch the game's process: %s", strerror(errno));
    return REFUSAL_SYSTEM;
}

static bool read_layout(const struct message *message, const struct attach *attach, struct ring_shape shape,
                        struct layout *layout, struct problem *problem) {
    struct section table[MAX_MESSAGE_BYTES / sizeof(struct section)];
    if (attach->section_count > sizeof table / sizeof *table)
        return refuse(problem, "the layout has %u sections", attach->section_count);
    for (uint64_t i = 0; i < attach->section_count; i++)
        message_read_at(message, attach->table_offset + i * attach->section_bytes, attach->section_bytes,
                        &table[i], sizeof *table);
    return layout_check(table, attach->section_count, shape, layout, problem);
}

static bool check_segments(const struct descriptors *received, const struct layout *layout,
                           struct problem *problem) {
    if (received->count != SEGMENT_COUNT)
        return refuse(problem, "the attach message has %u descriptors and needs %d", received->count,
                      SEGMENT_COUNT);
    for (enum segment_role role = SEGMENT_INPUT; role < SEGMENT_COUNT; role++)
        if (!segment_check(received->fds[role], role, layout->segment_bytes[role], problem)) return false;
    return true;
}

static enum refusal open_world(struct connection *connection, const struct message *message,
                               struct problem *problem) {
    struct descriptors *received = &connection->received;
    struct attach attach;
    message_read(message, &attach, sizeof attach);
    /* An older client's table begins where its shorter message ends. */
    message_read_at(message, 0, attach.table_offset, &attach, sizeof attach);
    struct world_setup setup = {.pool = connection->server->setup.pool,
                                .isa = connection->server->setup.isa,
                                .settings = settings_of_terms(&connection->terms),
                                .room = connection->terms.room,
                                .holdings = &connection->holdings,
                                .last_level_id = attach.last_level_id,
                                .segment_fds = received->fds,
                                .solved = attach.solved,
                                .listener = connection_listener(connection)};
    if (received->truncated) return refuse_for_descriptors(problem);
    if (!read_layout(message, &attach, shape_of_terms(&connection->terms), &setup.layout, problem) ||
        !check_segments(received, &setup.layout, problem))
        return REFUSAL_INVALID;
    connection->world = world_create(&setup, problem);
    if (!connection->world) return REFUSAL_SYSTEM;

    /* Known by now to be memfds that a mapping keeps alive, these close at once. */
    while (received->count > 0) close(received->fds[--received->count]);
    log_limited(LEVEL_INFO, "world %" PRIu64 " of pid %d (uid %u) %s: up to %u agents, %u substeps",
                connection->world_id, connection->peer.pid, connection->peer.uid,
                attach.solved ? "resumed" : "opened", connection->terms.max_agents,
                connection->terms.substeps);
    return REFUSAL_NONE;
}

static enum refusal on_attach(struct connection *connection, const struct message *message,
                              struct problem *problem) {
    const uint32_t attached = MESSAGE_ATTACHED;
    enum refusal refusal = open_world(connection, message, problem);
    if (!refusal) refusal = connection_reply(connection, &attached, sizeof attached, problem);
    if (!refusal) world_wake(connection->world);
    return refusal;
}

static enum refusal on_status_request(const struct connection *connection, const struct message *message,
                                      struct problem *problem) {
    struct status_request request;
    message_read(message, &request, sizeof request);
    if (request.magic != PROTOCOL_MAGIC) {
        refuse(problem, "the client does not speak jostle's protocol");
        return REFUSAL_MISMATCH;
    }
    struct status_page page;
    const size_t size_bytes = status_fill_page(connection->server, request.after_id, &page);
    return connection_reply(connection, &page, size_bytes, problem);
}

static enum refusal route(struct connection *connection, const struct message *message,
                          struct problem *problem) {
    const bool is_stranger = connection->world_id == 0;
    const bool may_have_levels = connection->world && connection->features & FEATURE_LEVELS;
    if (message->type == MESSAGE_LEVEL_OFFER && may_have_levels)
        return connection->received.truncated ? refuse_for_descriptors(problem)
                                              : on_level_offer(connection, message, problem);
    if (message->type == MESSAGE_ATTACH && !is_stranger && !connection->world)
        return on_attach(connection, message, problem);
    if (connection->received.count > 0 || connection->received.truncated) {
        refuse(problem, "a message of type %u came with descriptors", message->type);
        return REFUSAL_INVALID;
    }
    if (message->type == MESSAGE_SUBMITTED && connection->world) {
        world_wake(connection->world);
        return REFUSAL_NONE;
    }
    if (message->type == MESSAGE_LEVEL_DROP && may_have_levels)
        return on_level_drop(connection, message, problem);
    if (message->type == MESSAGE_HELLO && is_stranger) return on_hello(connection, message, problem);
    if (message->type == MESSAGE_STATUS_REQUEST && is_stranger)
        return on_status_request(connection, message, problem);
    refuse(problem, "a message of type %u is unknown or out of turn", message->type);
    return REFUSAL_MISMATCH;
}

void handle_request(struct connection *connection, const struct message *message) {
    struct problem problem;
    const enum refusal refusal = route(connection, message, &problem);
    if (refusal) connection_refuse(connection, refusal, problem.text);
}
