#include "daemon/server/store_requests.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/server/quota.h"
#include "daemon/server/server.h"
#include "shm/protocol/store_rows.h"

static bool check_hello(const struct message *message, struct error *error) {
    struct store_hello hello;
    message_read(message, &hello, sizeof hello);
    if (hello.flags & ~(uint32_t)STORE_HELLO_FLAGS) return error_set(error, "the hello has unknown flags");
    return true;
}

static jostle_status post(struct connection *connection, const struct message *message,
                          const struct segment *memory, struct error *error) {
    const struct config *config = connection->server->setup.config;
    const struct store_handler_request post = {
        .message = *message, .memory = *memory, .config = config->store, .per_user = config->per_user};
    if (store_session_submit(connection->session, &post)) return JOSTLE_OK;
    error_set(error, "a request came before the last was answered");
    return JOSTLE_E_INVALID;
}

jostle_status on_store_request(struct connection *connection, const struct message *message,
                               struct error *error) {
    if (message->type != MESSAGE_STORE_PING) return post(connection, message, &(struct segment){0}, error);
    /* If the socket is full, the client has signs of life to read already. */
    (void)message_send(connection->socket, &message->type, sizeof message->type);
    return JOSTLE_OK;
}

jostle_status on_store_hello(struct connection *connection, const struct message *message,
                             struct error *error) {
    struct server *server = connection->server;
    if (!check_hello(message, error)) return JOSTLE_E_MISMATCH;
    if (!ledger_has_room(server, connection->peer.uid, &connection->params, false, error))
        return JOSTLE_E_CAPACITY;
    struct store_session *session =
        store_session_start(&server->sessions, connection->socket, &connection->credentials,
                            &server->setup.config->shared_names, error);
    if (!session) return JOSTLE_E_SYSTEM;
    server_promote(server, connection);
    connection->session = session;
    const jostle_status refusal = connection_watch_process(connection, error);
    return refusal ? refusal : on_store_request(connection, message, error);
}

static bool check_memory(const struct descriptors *received, uint64_t size_bytes, struct error *error) {
    if (received->count != 1 || size_bytes == 0 || size_bytes > MAX_REGION_BYTES + MAX_TRAILER_BYTES)
        return error_set(error, "a region's memory cannot be %u descriptors of %" PRIu64 " bytes",
                         received->count, size_bytes);
    return segment_check(received->fds[0], SEGMENT_REGION, size_bytes, error);
}

jostle_status on_store_memory(struct connection *connection, const struct message *message,
                              struct error *error) {
    struct descriptors *received = &connection->received;
    struct store_request request;
    struct segment memory;
    message_read(message, &request, sizeof request);
    if (!check_memory(received, request.value, error)) return JOSTLE_E_INVALID;
    if (!segment_map(received->fds[0], SEGMENT_REGION, request.value, &memory, error)) return JOSTLE_E_SYSTEM;
    /* Either of the two goes at once while the other keeps the memory alive. */
    const jostle_status refusal = post(connection, message, &memory, error);
    if (refusal)
        segment_release(&memory);
    else
        close(received->fds[--received->count]);
    return refusal;
}
