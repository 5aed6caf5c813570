/* Accepts connections and keeps the books on them. A connection is a stranger until its hello is accepted,
 * and a client from then on. Strangers are few and short-lived; a client may stay silent for ever.
 *
 * Threads: the event loop's. */
#pragma once
#include <sys/queue.h>

#include "config/daemon/config.h"
#include "daemon/engine/physics/simd/isa.h"
#include "daemon/engine/sched/pool.h"
#include "daemon/level/level_cache.h"
#include "daemon/os/builders.h"
#include "daemon/os/cores.h"
#include "daemon/os/janitor.h"
#include "daemon/os/loop.h"
#include "daemon/server/world_registry.h"
#include "daemon/store/handler/store_session.h"

/* All borrowed, and outliving the server. */
struct server_setup {
    const struct config *config;
    const struct core_plan *cores;
    enum isa isa;
    const char *state_dir; /* may be NULL or empty */
    const char *socket_path;
    struct loop *loop;
    struct pool *pool;
    int listener;
};

TAILQ_HEAD(connection_list, connection);

struct server {
    struct server_setup setup;
    struct janitor janitor;
    struct builders builders;
    struct shelf shelf;
    struct scratch_pool scratch;
    struct directory directory;
    struct store_sessions sessions;
    struct studio *studio;
    struct connection_list strangers, clients; /* oldest first */
    uint32_t stranger_count, stranger_limit;
    uint32_t client_room; /* how many clients the limit on descriptors allows */
    uint64_t start_ns, refused_count;
    uint64_t last_census; /* the ledger's */
    int timer;
    uint64_t accept_again_ns; /* 0 unless accepting has paused */
};

bool server_start(struct server *server, const struct server_setup *setup, struct error *error);

/* Call it after the config has changed. What is open keeps what it has. */
void server_apply_config(struct server *server);

/* Hangs up on everyone. Frames in flight are left for the next daemon. False if a store has lost commits. */
bool server_stop(struct server *server);

/* For connections, as they change state. */
void server_promote(struct server *server, struct connection *connection);
void server_unlist(struct server *server, struct connection *connection);
