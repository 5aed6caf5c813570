/* One peer's socket, from accept to close, and its part in a world or a store.
 *
 * Ownership: the server's lists, and after a drop the janitor, which frees it.
 * Threads:   the event loop's, but for the member's listener.
 * Trust:     none. A message out of turn ends the connection, and nothing here waits for the peer. */
#pragma once
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "daemon/level/client_levels.h"
#include "daemon/os/credentials.h"
#include "daemon/os/janitor.h"
#include "daemon/server/world_registry.h"
#include "shm/protocol/message.h"

struct level_order;
struct server;
struct store_session;

struct connection {
    TAILQ_ENTRY(connection) link;
    struct server *server;
    int socket;
    int pidfd; /* -1 for a stranger, or where the kernel gives none */
    struct ucred peer;
    struct credentials credentials; /* of the peer; these decide what it may do */
    uint64_t accepted_ns;

    struct listing *listing; /* NULL for a stranger */
    TAILQ_ENTRY(connection) fellows;
    struct world_params params;
    uint32_t wanted_members;
    uint32_t seat;
    uint64_t table_version; /* of the roll that the seat is on; 0 if it has none */
    struct member *member;  /* NULL until the segments are attached */
    _Atomic bool ring_broken;
    bool has_asked_to_record;
    struct holdings holdings;
    struct level_order *order; /* the level that it awaits an answer about, if any */

    struct store_session *session; /* not NULL: it holds a store instead */

    struct descriptors received; /* with the last message, and not yet closed */
    struct chore ending;
};

/* Takes the socket, and closes it on failure. The caller lists the connection as a stranger. */
struct connection *connection_create(struct server *server, int socket);

/* These two end it, and it must not be touched afterwards. The reason is logged for a client. */
void connection_drop(struct connection *connection, const char *reason);
void connection_refuse(struct connection *connection, jostle_status refusal, const char *text);

/* After a refusal the caller ends the connection. */
jostle_status connection_reply(const struct connection *connection, const void *bytes, size_t size_bytes,
                               struct error *error);

/* Ends the connection when its process ends, even if a forked child keeps the socket. */
jostle_status connection_watch_process(struct connection *connection, struct error *error);

struct member_listener connection_listener(struct connection *connection);

jostle_status refuse_for_descriptors(struct error *error);
