#include "daemon/server/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/server/level_requests.h"
#include "daemon/server/membership.h"
#include "daemon/server/requests.h"
#include "daemon/server/server.h"
#include "shm/base/clock.h"

/* ---- Ending */

/* Runs on the janitor. The peer sees the hang-up only once its segments are no longer written, so it can then
 * offer them again at once, and once the room of its levels is free. */
static void clear_away(void *context) {
    struct connection *connection = context;
    holdings_release_all(&connection->holdings, &connection->server->shelf);
    (void)shutdown(connection->socket, SHUT_RDWR);
    member_destroy(connection->member);
    store_session_free(connection->session);
    if (connection->pidfd >= 0) close(connection->pidfd);
    close(connection->socket);
    for (uint32_t i = 0; i < connection->received.count; i++) close(connection->received.fds[i]);
    free(connection);
}

void connection_drop(struct connection *connection, const char *reason) {
    struct server *server = connection->server;
    loop_forget(server->setup.loop, connection->socket);
    loop_forget(server->setup.loop, connection->pidfd);
    server_unlist(server, connection);
    abandon_level_order(connection);
    connection->ending = (struct chore){.run = clear_away, .context = connection};
    if (connection->listing)
        membership_end(connection, reason);
    else if (connection->session)
        store_session_end(connection->session, &connection->ending);
    else
        janitor_add(&server->janitor, &connection->ending);
}

jostle_status refuse_for_descriptors(struct error *error) {
    error_set(error, "the daemon has run out of descriptors; raise its limit on open files");
    return JOSTLE_E_CAPACITY;
}

void connection_refuse(struct connection *connection, jostle_status refusal, const char *text) {
    struct refusal_message message = {.type = MESSAGE_REFUSAL, .refusal = refusal};
    (void)snprintf(message.text, sizeof message.text, "%s", text);
    log_limited(LEVEL_WARNING, "refused pid %d (uid %u): %s", connection->peer.pid, connection->peer.uid,
                text);
    (void)message_send(connection->socket, &message, sizeof message);
    connection->server->refused_count++;
    connection_drop(connection, "it was refused");
}

/* Each request is answered by one message, so a socket that is full has a peer that does not read. */
jostle_status connection_reply(const struct connection *connection, const void *bytes, size_t size_bytes,
                               struct error *error) {
    const int err = message_send(connection->socket, bytes, size_bytes);
    /* A peer that has gone is dealt with when its hang-up is read. */
    if (!err || err == -EPIPE || err == -ECONNRESET) return JOSTLE_OK;
    error_set(error, "cannot send an answer: %s", strerror(-err));
    return JOSTLE_E_UNAVAILABLE;
}

/* ---- The world's news, on any thread */

/* If the socket is full, the game has wake-ups to read already. */
static void on_solved(void *context) {
    const struct connection *connection = context;
    (void)message_send_type(connection->socket, MESSAGE_SOLVED);
}

/* Shutting the reading side makes the socket readable, which brings the event loop. */
static void on_broken(void *context) {
    struct connection *connection = context;
    atomic_store(&connection->ring_broken, true);
    (void)shutdown(connection->socket, SHUT_RD);
}

struct member_listener connection_listener(struct connection *connection) {
    return (struct member_listener){.solved = on_solved, .corrupt = on_broken, .context = connection};
}

/* ---- Events */

static void on_socket(void *context) {
    struct connection *connection = context;
    struct message message;
    const int err = message_receive(connection->socket, false, &message, &connection->received);
    if (err == -EAGAIN) return;
    if (atomic_load(&connection->ring_broken))
        connection_refuse(
            connection, JOSTLE_E_INVALID,
            "the ring's cursor is impossible; something has overwritten the world's shared memory");
    else if (err)
        connection_drop(connection, "the game hung up");
    else
        handle_request(connection, &message);
}

static void on_process_ended(void *context) { connection_drop(context, "the process has ended"); }

static bool watch_process(struct connection *connection) {
    /* A process in a PID namespace that the daemon cannot see into, an old kernel and a seccomp filter all
     * leave only the socket to go by. */
    if (connection->peer.pid <= 0) return true;
    connection->pidfd = (int)syscall(SYS_pidfd_open, connection->peer.pid, 0);
    if (connection->pidfd < 0) return errno == ENOSYS || errno == EPERM;
    return loop_watch(connection->server->setup.loop, connection->pidfd, on_process_ended, connection);
}

jostle_status connection_watch_process(struct connection *connection, struct error *error) {
    if (watch_process(connection)) return JOSTLE_OK;
    if (errno == EMFILE || errno == ENFILE) return refuse_for_descriptors(error);
    error_set(error, "the daemon cannot watch the game's process: %s", strerror(errno));
    return JOSTLE_E_SYSTEM;
}

struct connection *connection_create(struct server *server, int socket) {
    struct connection *connection = calloc(1, sizeof *connection);
    socklen_t peer_bytes = sizeof connection->peer;
    if (connection && getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &connection->peer, &peer_bytes) == 0 &&
        loop_watch(server->setup.loop, socket, on_socket, connection)) {
        connection->server = server;
        connection->socket = socket;
        connection->pidfd = -1;
        connection->credentials = credentials_of_peer(&connection->peer);
        holdings_init(&connection->holdings);
        connection->accepted_ns = monotonic_ns();
        return connection;
    }
    log_limited(LEVEL_WARNING, "cannot take a connection: %s", strerror(errno));
    free(connection);
    close(socket);
    return NULL;
}
