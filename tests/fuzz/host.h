/* The real server, with its pool, builders and janitor, on a socket of its own. Its event loop turns on the
 * caller's thread. */
#pragma once
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/server/server.h"

struct host {
    struct config config;
    struct core_plan cores;
    struct server_setup setup;
    struct server server;
    struct sockaddr_un address;
    socklen_t address_bytes;
    int ever_ready; /* keeps a turn from blocking */
};

/* With little capacity, so that any input is cheap and limits are soon reached. */
void host_start(struct host *host);
void host_stop(struct host *host);

int host_connect(const struct host *host);
void host_turn(struct host *host);
