#include "daemon/server/server.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/os/log.h"
#include "daemon/os/soft_limit.h"
#include "daemon/server/connection.h"
#include "daemon/server/quota.h"
#include "daemon/server/studio.h"
#include "shm/base/clock.h"

#define STRANGER_TIMEOUT_NS (5 * NS_PER_S)
#define ACCEPT_PAUSE_NS (10 * NS_PER_MS)
enum {
    MAX_STRANGERS = 256,
    OWN_DESCRIPTORS = 16,
    DESCRIPTORS_PER_CLIENT = 8, /* its socket and pidfd, and at most those of a store's files */
};

/* The timer runs only while something is due, so that an idle daemon never wakes. */
static void set_timer(const struct server *server) {
    const struct connection *oldest = TAILQ_FIRST(&server->strangers);
    uint64_t at_ns = oldest ? oldest->accepted_ns + STRANGER_TIMEOUT_NS : 0;
    if (server->accept_again_ns && (at_ns == 0 || server->accept_again_ns < at_ns))
        at_ns = server->accept_again_ns;
    loop_set_timer(server->timer, at_ns);
}

void server_unlist(struct server *server, struct connection *connection) {
    if (connection->listing || connection->session) {
        TAILQ_REMOVE(&server->clients, connection, link);
        return;
    }
    TAILQ_REMOVE(&server->strangers, connection, link);
    server->stranger_count--;
    set_timer(server);
}

void server_promote(struct server *server, struct connection *connection) {
    server_unlist(server, connection);
    TAILQ_INSERT_TAIL(&server->clients, connection, link);
}

/* New connections wait in the kernel's backlog meanwhile. */
static void pause_accepting(struct server *server) {
    loop_forget(server->setup.loop, server->setup.listener);
    server->accept_again_ns = monotonic_ns() + ACCEPT_PAUSE_NS;
    set_timer(server);
}

/* Turning the newcomer away instead would let silent connections lock every game out. A user who has many
 * waiting pays with its own. */
static void evict_stranger(struct server *server, uid_t newcomer) {
    struct connection *oldest = TAILQ_FIRST(&server->strangers), *own_oldest = NULL;
    uint32_t own_count = 0;
    for (struct connection *stranger = oldest; stranger; stranger = TAILQ_NEXT(stranger, link))
        if (stranger->peer.uid == newcomer && own_count++ == 0) own_oldest = stranger;
    if (own_count > server->stranger_limit / 8) oldest = own_oldest;
    if (oldest)
        connection_refuse(oldest, JOSTLE_E_UNAVAILABLE, "too many connections are waiting to say hello");
}

static void on_accept_failed(struct server *server, int err) {
    if (err == EAGAIN || err == EINTR || err == ECONNABORTED) return;
    log_limited(LEVEL_WARNING, "cannot accept a connection: %s", strerror(err));
    evict_stranger(server, EVERY_USER);
    pause_accepting(server);
}

static void on_listener(void *context) {
    struct server *server = context;
    /* Connections that wait to be closed still hold their descriptors. */
    if (janitor_backlog(&server->janitor) >= server->stranger_limit) {
        pause_accepting(server);
        return;
    }
    /* cppcheck-suppress nullPointer ; accept4 takes NULL for an address that is not wanted */
    const int socket = accept4(server->setup.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        on_accept_failed(server, errno);
        return;
    }
    struct connection *connection = connection_create(server, socket);
    if (!connection) return;
    if (server->stranger_count >= server->stranger_limit) evict_stranger(server, connection->peer.uid);
    TAILQ_INSERT_TAIL(&server->strangers, connection, link);
    server->stranger_count++;
    set_timer(server);
}

/* One at a time: the timer rings again at once if more are due. */
static void on_timer(void *context) {
    struct server *server = context;
    const uint64_t now_ns = monotonic_ns();
    struct connection *oldest = TAILQ_FIRST(&server->strangers);
    if (oldest && now_ns >= oldest->accepted_ns + STRANGER_TIMEOUT_NS)
        connection_refuse(oldest, JOSTLE_E_UNAVAILABLE, "no hello came in time");
    if (server->accept_again_ns && now_ns >= server->accept_again_ns) {
        const bool watching = loop_watch(server->setup.loop, server->setup.listener, on_listener, server);
        server->accept_again_ns = watching ? 0 : now_ns + ACCEPT_PAUSE_NS;
    }
    set_timer(server);
}

static uint32_t raise_descriptor_limit(void) {
    const rlim_t limit = raise_soft_limit(RLIMIT_NOFILE);
    return limit > UINT32_MAX ? UINT32_MAX : (uint32_t)limit;
}

/* Clients never get all the descriptors, so that there is always one with which to say no. */
static void share_out_descriptors(struct server *server) {
    const uint32_t limit = raise_descriptor_limit();
    server->stranger_limit = limit / 8 < MAX_STRANGERS ? limit / 8 + 1 : MAX_STRANGERS;
    const uint32_t kept = OWN_DESCRIPTORS + 2 * server->stranger_limit;
    server->client_room = limit > kept ? (limit - kept) / DESCRIPTORS_PER_CLIENT : 0;
    if (server->client_room < server->setup.config->capacity.clients)
        log_line(LEVEL_WARNING, "the limit of %u open files allows only %u of capacity.clients", limit,
                 server->client_room);
}

void server_apply_config(struct server *server) {
    share_out_descriptors(server);
    shelf_set_limit(&server->shelf, (uint64_t)server->setup.config->capacity.level_mib << 20);
}

static bool start_helpers(struct server *server, struct error *error) {
    const struct server_setup *setup = &server->setup;
    if (!janitor_start(&server->janitor, error)) return false;
    shelf_init(&server->shelf, &server->janitor, (uint64_t)setup->config->capacity.level_mib << 20);
    if (!builders_start(&server->builders, setup->loop, &setup->cores->spare, error)) {
        janitor_stop(&server->janitor);
        return false;
    }
    store_sessions_start(&server->sessions, setup->state_dir, setup->socket_path, &server->janitor,
                         &setup->cores->spare);
    return true;
}

bool server_start(struct server *server, const struct server_setup *setup, struct error *error) {
    *server = (struct server){.setup = *setup, .start_ns = monotonic_ns()};
    TAILQ_INIT(&server->strangers);
    TAILQ_INIT(&server->clients);
    scratch_pool_init(&server->scratch, setup->cores->worker_count);
    directory_init(&server->directory, &(struct world_setup){.pool = setup->pool,
                                                             .scratch = &server->scratch,
                                                             .janitor = &server->janitor,
                                                             .loop = setup->loop,
                                                             .isa = setup->isa});
    share_out_descriptors(server);
    server->timer = loop_add_timer(setup->loop, on_timer, server);
    server->studio = studio_create(&setup->cores->spare);
    if (!server->studio)
        error_set(error, "out of memory");
    else if (server->timer < 0 || !loop_watch(setup->loop, setup->listener, on_listener, server))
        error_set(error, "cannot watch the socket: %s", strerror(errno));
    else if (start_helpers(server, error))
        return true;
    if (server->studio) studio_destroy(server->studio);
    loop_forget(setup->loop, setup->listener);
    loop_close(setup->loop, server->timer);
    scratch_pool_destroy(&server->scratch);
    return false;
}

bool server_stop(struct server *server) {
    store_registry_begin_shutdown(&server->sessions.registry);
    loop_forget(server->setup.loop, server->setup.listener);
    studio_announce_stop(server->studio);
    for (struct listing *listing = TAILQ_FIRST(&server->directory.listings); listing;
         listing = TAILQ_NEXT(listing, link))
        world_halt(listing->world);
    while (!TAILQ_EMPTY(&server->strangers)) connection_drop(TAILQ_FIRST(&server->strangers), NULL);
    while (!TAILQ_EMPTY(&server->clients))
        connection_drop(TAILQ_FIRST(&server->clients), "the daemon is stopping");
    const bool is_saved = store_sessions_stop(&server->sessions);
    builders_stop(&server->builders);
    janitor_stop(&server->janitor);
    studio_destroy(server->studio);
    loop_close(server->setup.loop, server->timer);
    scratch_pool_destroy(&server->scratch);
    return is_saved;
}
