/* Implements the life of a connection, from accept to close. */
#include "daemon/server/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/os/resource_limits.h"
#include "shm/base/clock.h"

#define PENDING_TIMEOUT_NS (5 * NS_PER_S)
#define ACCEPT_PAUSE_NS (10 * NS_PER_MS)
enum {
    MAX_PENDING = 256,
    OWN_DESCRIPTORS = 16,
    DESCRIPTORS_PER_CLIENT = 8, /* its socket, its pidfd, and at most the files of one store */
};

static bool is_pending(const struct connection *connection) {
    return connection->handler == &connection->set->pending_handler;
}

/* The timer runs only while there is a deadline, so that an idle daemon never wakes. */
static void update_timer(const struct connection_set *set) {
    const struct connection *oldest = TAILQ_FIRST(&set->pending);
    uint64_t at_ns = oldest ? oldest->accepted_ns + PENDING_TIMEOUT_NS : 0;
    if (set->resume_accepting_ns && (at_ns == 0 || set->resume_accepting_ns < at_ns))
        at_ns = set->resume_accepting_ns;
    loop_set_timer(set->timer, at_ns);
}

static void remove_from_set(struct connection *connection) {
    struct connection_set *set = connection->set;
    if (!is_pending(connection)) {
        TAILQ_REMOVE(&set->clients, connection, link);
        return;
    }
    TAILQ_REMOVE(&set->pending, connection, link);
    set->pending_count--;
    update_timer(set);
}

/* ---- Closing */

void connection_close_received(struct connection *connection) {
    struct descriptors *received = &connection->received;
    while (received->count > 0) close(received->fds[--received->count]);
}

void connection_free(void *context) {
    struct connection *connection = context;
    (void)shutdown(connection->socket, SHUT_RDWR);
    if (connection->pidfd >= 0) close(connection->pidfd);
    close(connection->socket);
    connection_close_received(connection);
    free(connection);
}

static void detach_pending(struct connection *connection, const char *reason) {
    (void)reason;
    work_queue_add(connection->set->cleanup_queue, &connection->cleanup);
}

void connection_drop(struct connection *connection, const char *reason) {
    loop_forget(connection->set->loop, connection->socket);
    loop_forget(connection->set->loop, connection->pidfd);
    remove_from_set(connection);
    connection->cleanup = (struct work_item){.run = connection->handler->destroy, .context = connection};
    connection->handler->detach(connection, reason);
}

void connection_refuse(struct connection *connection, jostle_status status, const char *text) {
    struct error_message message = {.type = MESSAGE_ERROR,
                                    .status = status == JOSTLE_E_MISMATCH ? WIRE_MISMATCH : status};
    (void)snprintf(message.text, sizeof message.text, "%.*s", (int)sizeof message.text - 1, text);
    log_limited(LEVEL_WARNING, "refused pid %u (uid %u): %s", connection->peer.pid, connection->peer.uid,
                text);
    (void)message_send(connection->socket, &message, sizeof message);
    connection->set->refused_count++;
    connection_drop(connection, "it was refused");
}

/* Shutting down the reading side makes the socket readable, which wakes the event loop. */
void connection_refuse_async(struct connection *connection, const char *text) {
    atomic_store(&connection->async_error, text);
    (void)shutdown(connection->socket, SHUT_RD);
}

/* ---- Messages */

/* Each request gets one reply, so a full socket means that the peer is not reading. A peer that has closed
 * its socket is dropped later, when the event loop reads the end of the stream. */
bool connection_reply(const struct connection *connection, const void *bytes, size_t size_bytes,
                      struct error *error) {
    const int err = message_send(connection->socket, bytes, size_bytes);
    return !err || err == -EPIPE || err == -ECONNRESET ||
           error_set_status(error, JOSTLE_E_UNAVAILABLE, "cannot send an answer: %s", strerror(-err));
}

static bool fail_for_descriptors(struct error *error) {
    return error_set_status(error, JOSTLE_E_CAPACITY,
                            "the daemon has run out of descriptors; raise its limit on open files");
}

static bool check_greeting(const struct message *message, struct error *error) {
    struct greeting greeting;
    (void)message_read(message, &greeting, sizeof greeting);
    if (greeting.magic != PROTOCOL_MAGIC)
        return error_set_status(error, JOSTLE_E_MISMATCH, "the client does not speak jostle's protocol");
    return protocol_check_version(greeting.protocol_version, error);
}

static bool dispatch(struct connection *connection, const struct message *message, struct error *error) {
    const struct route *route = connection->handler->routes;
    while (route->type != 0 && route->type != message->type) route++;
    const struct descriptors *received = &connection->received;
    if (received->truncated && route->max_descriptors > 0) return fail_for_descriptors(error);
    if (received->truncated || received->count > route->max_descriptors)
        return error_set(error, "a message of type %u came with descriptors that it has no use for",
                         message->type);
    /* The version is checked before the size, since another release's message may have another size. */
    if (route->handle && is_pending(connection) && !check_greeting(message, error)) return false;
    if (route->handle && (route->size_bytes == 0 || route->size_bytes == message->size_bytes))
        return route->handle(connection, message, error);
    return error_set_status(error, JOSTLE_E_MISMATCH,
                            "a message of type %u is unknown, out of turn or of the wrong size",
                            message->type);
}

static void on_socket(void *context) {
    struct connection *connection = context;
    struct message message;
    struct error error;
    const int err = message_receive(connection->socket, false, &message, &connection->received);
    if (err == -EAGAIN) return;
    const char *async_error = atomic_load(&connection->async_error);
    if (async_error)
        connection_refuse(connection, JOSTLE_E_INVALID, async_error);
    else if (err)
        connection_drop(connection, "the game hung up");
    else if (!dispatch(connection, &message, &error))
        connection_refuse(connection, error.status, error.text);
}

/* ---- Becoming a client */

static void on_process_ended(void *context) { connection_drop(context, "the process has ended"); }

/* There is no pidfd if the peer is outside the daemon's PID namespace, or if a container's seccomp filter
 * denies the call. The daemon then relies on the socket closing. */
static bool watch_process(struct connection *connection) {
    if (connection->peer.pid == 0) return true;
    connection->pidfd = (int)syscall(SYS_pidfd_open, connection->peer.pid, 0);
    if (connection->pidfd < 0) return errno == ENOSYS || errno == EPERM;
    return loop_watch(connection->set->loop, connection->pidfd, on_process_ended, connection);
}

bool connection_promote(struct connection *connection, const struct connection_handler *handler, void *state,
                        struct error *error) {
    remove_from_set(connection);
    TAILQ_INSERT_TAIL(&connection->set->clients, connection, link);
    connection->handler = handler;
    connection->state = state;
    if (watch_process(connection)) return true;
    if (errno == EMFILE || errno == ENFILE) return fail_for_descriptors(error);
    return error_set_status(error, JOSTLE_E_SYSTEM, "the daemon cannot watch the game's process: %s",
                            strerror(errno));
}

/* ---- Accepting */

/* Meanwhile new connections wait in the kernel's backlog. */
static void pause_accepting(struct connection_set *set) {
    loop_forget(set->loop, set->listener);
    set->resume_accepting_ns = monotonic_ns() + ACCEPT_PAUSE_NS;
    update_timer(set);
}

/* Drops the oldest pending connection. Rejecting the new one instead would let silent connections lock every
 * game out. If the new connection's user already has many pending, that user's oldest is dropped. */
static void evict_pending(struct connection_set *set, uint32_t new_user) {
    struct connection *oldest = TAILQ_FIRST(&set->pending), *own_oldest = NULL;
    uint32_t own_count = 0;
    for (struct connection *pending = oldest; pending; pending = TAILQ_NEXT(pending, link))
        if (pending->peer.uid == new_user && own_count++ == 0) own_oldest = pending;
    if (own_count > set->max_pending / 8) oldest = own_oldest;
    if (oldest)
        connection_refuse(oldest, JOSTLE_E_UNAVAILABLE, "too many connections are waiting to say hello");
}

static void add_connection(struct connection_set *set, int socket) {
    struct connection *connection = malloc(sizeof *connection);
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;
    if (!connection || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) < 0 ||
        !loop_watch(set->loop, socket, on_socket, connection)) {
        log_limited(LEVEL_WARNING, "cannot set up a connection: %s", strerror(errno));
        free(connection);
        close(socket);
        return;
    }
    *connection = (struct connection){.set = set,
                                      .server = set->server,
                                      .handler = &set->pending_handler,
                                      .socket = socket,
                                      .pidfd = -1,
                                      .peer = credentials_of_peer(&peer),
                                      .accepted_ns = monotonic_ns()};
    if (set->pending_count >= set->max_pending) evict_pending(set, peer.uid);
    TAILQ_INSERT_TAIL(&set->pending, connection, link);
    set->pending_count++;
    update_timer(set);
}

static void on_listener(void *context) {
    struct connection_set *set = context;
    /* Connections in the cleanup queue still hold their descriptors. */
    if (work_queue_backlog(set->cleanup_queue) >= set->max_pending) {
        pause_accepting(set);
        return;
    }
    /* cppcheck-suppress nullPointer ; accept4 takes NULL for an address that is not wanted */
    const int socket = accept4(set->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket >= 0) {
        add_connection(set, socket);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        log_limited(LEVEL_WARNING, "cannot accept a connection: %s", strerror(errno));
        evict_pending(set, EVERY_USER);
        pause_accepting(set);
    }
}

/* Times out one connection for each call. If more are overdue, the timer expires again at once. */
static void on_timer(void *context) {
    struct connection_set *set = context;
    const uint64_t now_ns = monotonic_ns();
    struct connection *oldest = TAILQ_FIRST(&set->pending);
    if (oldest && now_ns >= oldest->accepted_ns + PENDING_TIMEOUT_NS)
        connection_refuse(oldest, JOSTLE_E_UNAVAILABLE, "no hello came in time");
    if (set->resume_accepting_ns && now_ns >= set->resume_accepting_ns) {
        const bool is_watching = loop_watch(set->loop, set->listener, on_listener, set);
        set->resume_accepting_ns = is_watching ? 0 : now_ns + ACCEPT_PAUSE_NS;
    }
    update_timer(set);
}

/* Some descriptors are kept from clients, so that the daemon can always accept a connection and send it an
 * error. */
uint32_t connection_set_budget_descriptors(struct connection_set *set) {
    const rlim_t raised = raise_soft_limit(RLIMIT_NOFILE);
    const uint32_t limit = raised > UINT32_MAX ? UINT32_MAX : (uint32_t)raised;
    set->max_pending = limit / 8 < MAX_PENDING ? limit / 8 + 1 : MAX_PENDING;
    const uint32_t reserved = OWN_DESCRIPTORS + 2 * set->max_pending;
    set->max_clients = limit > reserved ? (limit - reserved) / DESCRIPTORS_PER_CLIENT : 0;
    return limit;
}

bool connection_set_start(struct connection_set *set, struct error *error) {
    set->pending_handler = (struct connection_handler){set->first_routes, detach_pending, connection_free};
    TAILQ_INIT(&set->pending);
    TAILQ_INIT(&set->clients);
    set->timer = loop_add_timer(set->loop, on_timer, set);
    if (set->timer >= 0 && loop_watch(set->loop, set->listener, on_listener, set)) return true;
    error_set(error, "cannot watch the socket: %s", strerror(errno));
    loop_close(set->loop, set->timer);
    return false;
}

void connection_set_stop(struct connection_set *set) {
    loop_forget(set->loop, set->listener);
    while (!TAILQ_EMPTY(&set->pending)) connection_drop(TAILQ_FIRST(&set->pending), NULL);
    while (!TAILQ_EMPTY(&set->clients)) connection_drop(TAILQ_FIRST(&set->clients), "the daemon is stopping");
    loop_close(set->loop, set->timer);
}
