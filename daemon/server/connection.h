/* Accepts connections, routes their messages to handlers, and closes them.
 *
 * A connection is pending until a first message gives it a handler, which makes it a client. Pending
 * connections are limited in number and time out, whereas a client may stay silent for ever.
 *
 * Ownership: a connection belongs to its set. Once it is dropped, the cleanup queue frees it.
 * Threads:   the event loop's, unless a function says otherwise.
 * Trust:     none. An unexpected message ends the connection, and nothing here waits for the peer. */
#pragma once
#include <stdatomic.h>
#include <sys/socket.h>

#include "daemon/os/credentials.h"
#include "daemon/os/work_queue.h"
#include "shm/protocol/message.h"

struct connection;
struct server;

/* The message's descriptors are in connection->received, from which the function removes those that it keeps
 * or closes. If it fails, the error is sent to the peer and the connection is dropped. */
typedef bool request_function(struct connection *connection, const struct message *message,
                              struct error *error);

struct route {
    uint32_t type;
    size_t size_bytes; /* 0: the function checks the size */
    uint32_t max_descriptors;
    request_function *handle;
};

/* The behaviour of one kind of connection. */
struct connection_handler {
    /* The last route has type 0 and matches every other message. If its function is NULL, those are errors.
     */
    const struct route *routes;
    /* Is called when the connection is dropped. It must arrange for connection->cleanup to be queued once no
     * other thread uses the connection. */
    void (*detach)(struct connection *connection, const char *reason);
    /* Runs on the cleanup queue. It frees the handler's state and calls connection_free. */
    void (*destroy)(void *connection);
};

struct connection {
    TAILQ_ENTRY(connection) link;
    struct connection_set *set;
    struct server *server;
    const struct connection_handler *handler;
    void *state; /* the handler's */
    int socket;
    int pidfd; /* -1 if the peer's process is not watched */
    struct credentials peer;
    uint64_t accepted_ns;
    _Atomic(const char *) async_error;
    struct descriptors received; /* with the last message, and not yet closed */
    struct work_item cleanup;
};

struct connection_set {
    /* The creator sets these, and they are all borrowed. */
    struct server *server;
    struct loop *loop;
    struct work_queue *cleanup_queue;
    int listener;
    const struct route *first_routes; /* for pending connections */

    struct connection_handler pending_handler;
    TAILQ_HEAD(connection_list, connection) pending, clients; /* oldest first */
    uint32_t pending_count, max_pending;
    uint32_t max_clients; /* that the limit on open files allows */
    uint64_t refused_count;
    int timer;
    uint64_t resume_accepting_ns; /* 0 unless accepting is paused */
};

bool connection_set_start(struct connection_set *set, struct error *error);

/* Raises the limit on open files, sets max_pending and max_clients from it, and returns it. */
uint32_t connection_set_budget_descriptors(struct connection_set *set);

/* Stops accepting, and drops every connection. */
void connection_set_stop(struct connection_set *set);

/* Turns a pending connection into a client, and drops it when the peer's process ends, even if a forked child
 * keeps the socket open. The handler owns the state from now on, even if this fails. */
bool connection_promote(struct connection *connection, const struct connection_handler *handler, void *state,
                        struct error *error);

/* These two end the connection, which must not be used afterwards. The second sends the error to the peer
 * first. */
void connection_drop(struct connection *connection, const char *reason);
void connection_refuse(struct connection *connection, jostle_status status, const char *text);

/* Makes the event loop end the connection with JOSTLE_E_INVALID. Any thread may call this. The text must be
 * static. */
void connection_refuse_async(struct connection *connection, const char *text);

/* If this fails, the caller must end the connection. */
bool connection_reply(const struct connection *connection, const void *bytes, size_t size_bytes,
                      struct error *error);

/* Closes the received descriptors on the event loop. Closing must be known to be fast, as it is for a memfd
 * that is empty or still mapped. Any other descriptor is left for the cleanup queue. */
void connection_close_received(struct connection *connection);

/* Closes and frees the connection, which is the context. Closing can be slow, so this is for the cleanup
 * queue. */
void connection_free(void *context);

/* Sets the status that the peer receives for an error that has already been described. Returns false. */
static inline bool fail_with_status(struct error *error, jostle_status status) {
    error->status = status;
    return false;
}
