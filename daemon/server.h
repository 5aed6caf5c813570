/* Accepts connections and keeps the books on them. A connection is a stranger until its hello is accepted,
 * and a client from then on. Strangers are few and short-lived; a client may stay silent for ever.
 *
 * Threads: the event loop's. */
#pragma once
#include <sys/queue.h>

#include "config/config.h"
#include "daemon/admission.h"
#include "daemon/builders.h"
#include "daemon/cores.h"
#include "daemon/janitor.h"
#include "daemon/loop.h"
#include "daemon/physics/isa.h"
#include "daemon/pool.h"
#include "daemon/shelf.h"

/* All borrowed, and outliving the server. */
struct server_setup {
    const struct config *config;
    const struct core_plan *cores;
    enum isa isa;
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
    struct ledger ledger;
    struct connection_list strangers, clients; /* oldest first */
    uint32_t stranger_count, stranger_limit;
    uint64_t start_ns, last_world_id;
    int timer;
    uint64_t accept_again_ns; /* 0 unless accepting has paused */
};

bool server_start(struct server *server, const struct server_setup *setup, struct problem *problem);

/* Hangs up on everyone. Frames in flight are left for the next daemon. */
void server_stop(struct server *server);

/* For connections, as they change state. */
void server_promote(struct server *server, struct connection *connection);
void server_unlist(struct server *server, struct connection *connection);
