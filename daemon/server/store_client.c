/* Handles the connection of a client that uses a store. The handler's state is a store session, whose thread
 * serves the requests and sends the replies. */
#include <inttypes.h>

#include "daemon/server/quota.h"
#include "daemon/server/requests.h"
#include "shm/protocol/store_rows.h"

/* On success the session owns the memory. */
static bool submit(const struct connection *connection, const struct message *message,
                   const struct segment *memory, struct error *error) {
    const struct config *config = connection->server->setup.config;
    const struct store_handler_request request = {
        .message = *message, .memory = *memory, .config = config->store, .per_user = config->per_user};
    return store_session_submit(connection->state, &request) ||
           error_set(error, "a request came before the last was answered");
}

static bool on_request(struct connection *connection, const struct message *message, struct error *error) {
    return submit(connection, message, &(struct segment){0}, error);
}

/* The event loop answers pings, so that a client can tell a slow request from a daemon that has hung. If the
 * socket is full, the client already has answers to read. */
static bool on_ping(struct connection *connection, const struct message *message, struct error *error) {
    (void)error;
    (void)message_send(connection->socket, &message->type, sizeof message->type);
    return true;
}

static bool on_memory(struct connection *connection, const struct message *message, struct error *error) {
    const struct descriptors *received = &connection->received;
    struct store_request request;
    struct segment memory;
    message_read(message, &request, sizeof request);
    const uint64_t size_bytes = request.value;
    if (received->count != 1 || size_bytes == 0 || size_bytes > MAX_REGION_BYTES + MAX_METADATA_BYTES)
        return error_set(error, "a region's memory cannot be %u descriptors of %" PRIu64 " bytes",
                         received->count, size_bytes);
    if (!segment_check(received->fds[0], SEGMENT_REGION, size_bytes, error))
        return fail_with_status(error, JOSTLE_E_INVALID);
    if (!segment_map(received->fds[0], SEGMENT_REGION, size_bytes, &memory, error))
        return fail_with_status(error, JOSTLE_E_SYSTEM);
    /* Releasing either the mapping or the descriptor is fast, as long as the other keeps the pages alive. */
    if (!submit(connection, message, &memory, error)) {
        segment_release(&memory);
        return false;
    }
    connection_close_received(connection);
    return true;
}

static void detach(struct connection *connection, const char *reason) {
    (void)reason;
    store_session_end(connection->state, &connection->cleanup);
}

static void destroy(void *context) {
    struct connection *connection = context;
    store_session_free(connection->state);
    connection_free(connection);
}

static const struct route routes[] = {
    {MESSAGE_STORE_MEMORY, 0, 1, on_memory},
    {MESSAGE_STORE_PING, sizeof(uint32_t), 0, on_ping},
    {0, 0, 0, on_request},
};
static const struct connection_handler handler = {routes, detach, destroy};

bool on_store_hello(struct connection *connection, const struct message *message, struct error *error) {
    struct server *server = connection->server;
    struct store_hello hello;
    message_read(message, &hello, sizeof hello);
    if (hello.flags & ~(uint32_t)STORE_HELLO_FLAGS)
        return error_set_status(error, JOSTLE_E_MISMATCH, "the hello has unknown flags");
    if (!quota_admits_store_client(connection, error)) return false;
    struct store_session *session = store_session_start(
        &server->sessions, connection->socket, &connection->peer, &server->setup.config->shared_names, error);
    if (!session) return fail_with_status(error, JOSTLE_E_SYSTEM);
    return connection_promote(connection, &handler, session, error) && on_request(connection, message, error);
}
