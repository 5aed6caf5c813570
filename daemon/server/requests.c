#include "daemon/server/requests.h"

#include "daemon/server/level_requests.h"
#include "daemon/server/membership.h"
#include "daemon/server/record_request.h"
#include "daemon/server/status.h"
#include "daemon/server/store_requests.h"

static jostle_status on_status_request(struct connection *connection, const struct message *message,
                                       struct error *error) {
    struct status_request request;
    message_read(message, &request, sizeof request);
    request.after_name[sizeof request.after_name - 1] = '\0';
    struct status_page page;
    status_fill_page(connection->server, &connection->credentials, &request, &page);
    return connection_reply(connection, &page, status_page_bytes(&page), error);
}

typedef jostle_status request_handler(struct connection *connection, const struct message *message,
                                      struct error *error);

static jostle_status on_submitted(struct connection *connection, const struct message *message,
                                  struct error *error) {
    (void)message, (void)error;
    world_wake(connection->listing->world);
    return JOSTLE_OK;
}

enum stage { STAGE_STRANGER, STAGE_WELCOMED, STAGE_ATTACHED };

static const struct route {
    uint32_t type;
    enum stage stage;
    size_t size_bytes; /* 0: the handler checks it */
    uint32_t most_descriptors;
    request_handler *handle;
} routes[] = {
    {MESSAGE_SUBMITTED, STAGE_ATTACHED, sizeof(uint32_t), 0, on_submitted},
    {MESSAGE_HELLO, STAGE_STRANGER, sizeof(struct hello), 1, on_hello},
    {MESSAGE_STATUS_REQUEST, STAGE_STRANGER, sizeof(struct status_request), 0, on_status_request},
    {MESSAGE_STORE_HELLO, STAGE_STRANGER, 0, 0, on_store_hello},
    {MESSAGE_STORE_LIST, STAGE_STRANGER, 0, 0, on_store_hello},
    {MESSAGE_RECORD, STAGE_STRANGER, sizeof(struct record_request), 2, on_record},
    {MESSAGE_RECORD, STAGE_WELCOMED, sizeof(struct record_request), 2, on_record},
    {MESSAGE_ATTACH, STAGE_WELCOMED, sizeof(struct attach), MAX_PACKET_DESCRIPTORS, on_attach},
    {MESSAGE_LEVEL_UPLOAD, STAGE_ATTACHED, sizeof(struct level_upload), MAX_PACKET_DESCRIPTORS,
     on_level_offer},
    {MESSAGE_LEVEL_DROP, STAGE_ATTACHED, sizeof(struct level_drop), 0, on_level_drop},
};

static const struct route *find_route(const struct connection *connection, uint32_t type) {
    static const struct route store_memory = {.most_descriptors = 1, .handle = on_store_memory},
                              store_request = {.handle = on_store_request};
    if (connection->session) return type == MESSAGE_STORE_MEMORY ? &store_memory : &store_request;
    const enum stage stage = connection->member    ? STAGE_ATTACHED
                             : connection->listing ? STAGE_WELCOMED
                                                   : STAGE_STRANGER;
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes; route++)
        if (route->type == type && route->stage == stage) return route;
    return NULL;
}

static bool check_greeting(const struct message *message, struct error *error) {
    struct greeting greeting;
    (void)message_read(message, &greeting, sizeof greeting);
    if (greeting.magic != PROTOCOL_MAGIC)
        return error_set(error, "the client does not speak jostle's protocol");
    return protocol_check_version(greeting.protocol_version, error);
}

static jostle_status dispatch(struct connection *connection, const struct message *message,
                              struct error *error) {
    const struct route *route = find_route(connection, message->type);
    const struct descriptors *received = &connection->received;
    const uint32_t most = route ? route->most_descriptors : 0;
    if (received->truncated && most > 0) return refuse_for_descriptors(error);
    if (received->truncated || received->count > most) {
        error_set(error, "a message of type %u came with descriptors that it has no use for", message->type);
        return JOSTLE_E_INVALID;
    }
    if (route && route->stage == STAGE_STRANGER && !connection->session && !check_greeting(message, error))
        return JOSTLE_E_MISMATCH;
    if (route && (route->size_bytes == 0 || route->size_bytes == message->size_bytes))
        return route->handle(connection, message, error);
    error_set(error, "a message of type %u is unknown, out of turn or of the wrong size", message->type);
    return JOSTLE_E_MISMATCH;
}

void handle_request(struct connection *connection, const struct message *message) {
    struct error error;
    const jostle_status refusal = dispatch(connection, message, &error);
    if (refusal) connection_refuse(connection, refusal, error.text);
}
