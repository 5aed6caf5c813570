/* The handler of one client connection that uses a store. It holds the connection's state, runs each request,
 * and sends the replies.
 *
 * Threads: the session's (see store_session.h), unless noted.
 * Trust:   none in the requests. */
#pragma once
#include "config/daemon/config.h"
#include "daemon/store/store_registry.h"
#include "shm/protocol/message.h"
#include "shm/protocol/store_protocol.h"
#include "shm/ring/segment.h"

struct store_handler;

/* A request on its way to the session's thread, with a copy of the configuration that applies to it. */
struct store_handler_request {
    struct message message;
    struct segment memory; /* shared memory that came with it; the handler takes ownership */
    struct store_config config;
    struct user_capacity per_user;
};

/* The handler borrows the socket, for sending. Release it with store_handler_finish and then free. Returns
 * NULL if out of memory. */
struct store_handler *store_handler_create(struct store_registry *registry, int socket,
                                           const struct credentials *caller,
                                           const struct name_list *shared_names);

/* Runs the request, and sends the reply. */
void store_handler_serve(struct store_handler *handler, const struct store_handler_request *request);

/* Cancels the running request, because the client has gone. May be called on any thread. */
void store_handler_cancel(struct store_handler *handler);

/* Whether an export or a backup is open, and so holds a read transaction between requests. */
bool store_handler_is_streaming(const struct store_handler *handler);

/* Abandons the open region, export, import, backup or restore, if there is one. */
void store_handler_abandon(struct store_handler *handler);

/* Closes the handle, and releases everything. */
void store_handler_finish(struct store_handler *handler);
