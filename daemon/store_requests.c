#include "daemon/store_requests.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/ledger.h"
#include "daemon/server.h"
#include "shm/store_rows.h"
#include "shm/version.h"

static bool check_hello(const struct message *message, struct problem *problem) {
    struct store_hello hello;
    message_read(message, &hello, sizeof hello);
    if (hello.magic != PROTOCOL_MAGIC || hello.protocol_version == 0)
        return refuse(problem, "the client does not speak jostle's protocol");
    if (hello.required_features != FEATURE_STORE || hello.flags & ~(uint32_t)STORE_HELLO_FLAGS)
        return refuse(
            problem,
            "stores need a libjostle of the same release as the daemon, which is jostled %s; upgrade "
            "the older, and link the game again if it has the static library",
            RELEASE_VERSION);
    return true;
}

static enum refusal post(struct connection *connection, const struct message *message,
                         const struct segment *memory, struct problem *problem) {
    const struct config *config = connection->server->setup.config;
    const struct store_post post = {
        .message = *message, .memory = *memory, .config = config->store, .per_user = config->per_user};
    if (store_session_post(connection->session, &post)) return REFUSAL_NONE;
    refuse(problem, "a request came before the last was answered");
    return REFUSAL_INVALID;
}

enum refusal on_store_request(struct connection *connection, const struct message *message,
                              struct problem *problem) {
    if (message->type != MESSAGE_STORE_PING) return post(connection, message, &(struct segment){0}, problem);
    /* If the socket is full, the client has signs of life to read already. */
    (void)message_send(connection->socket, &message->type, sizeof message->type);
    return REFUSAL_NONE;
}

enum refusal on_store_hello(struct connection *connection, const struct message *message,
                            struct problem *problem) {
    struct server *server = connection->server;
    if (!check_hello(message, problem)) return REFUSAL_MISMATCH;
    if (!ledger_has_room(server, connection->peer.uid, &connection->terms, false, problem))
        return REFUSAL_CAPACITY;
    struct store_session *session =
        store_session_start(&server->sessions, connection->socket, &connection->credentials,
                            &server->setup.config->shared_names, problem);
    if (!session) return REFUSAL_SYSTEM;
    server_promote(server, connection);
    connection->session = session;
    const enum refusal refusal = connection_watch_process(connection, problem);
    return refusal ? refusal : on_store_request(connection, message, problem);
}

static bool check_memory(const struct descriptors *received, uint64_t size_bytes, struct problem *problem) {
    if (received->count != 1 || size_bytes == 0 || size_bytes > MAX_REGION_BYTES + MAX_TRAILER_BYTES)
        return refuse(problem, "a region's memory cannot be %u descriptors of %" PRIu64 " bytes",
                      received->count, size_bytes);
    return segment_check(received->fds[0], SEGMENT_REGION, size_bytes, problem);
}

enum refusal on_store_memory(struct connection *connection, const struct message *message,
                             struct problem *problem) {
    struct descriptors *received = &connection->received;
    struct store_request request;
    struct segment memory;
    message_read(message, &request, sizeof request);
    if (!check_memory(received, request.value, problem)) return REFUSAL_INVALID;
    if (!segment_map(received->fds[0], SEGMENT_REGION, request.value, &memory, problem))
        return REFUSAL_SYSTEM;
    /* Either of the two goes at once while the other keeps the memory alive. */
    const enum refusal refusal = post(connection, message, &memory, problem);
    if (refusal)
        segment_release(&memory);
    else
        close(received->fds[--received->count]);
    return refusal;
}
