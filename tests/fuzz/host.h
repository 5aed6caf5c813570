/* Runs the real server, with its worker pool and work queues, on a private socket. The calling thread steps
 * the event loop. */
#pragma once
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/server/server.h"

struct host {
    enum isa isa; /* for the next start */
    struct config config;
    struct core_plan cores;
    struct server_setup setup;
    struct server server;
    struct sockaddr_un address;
    socklen_t address_bytes;
    int always_ready; /* an eventfd that is always readable, so that a step never blocks */
};

/* The capacity is small, so that every input is cheap and can reach the limits. */
void host_start(struct host *host);
void host_stop(struct host *host);

int host_connect(const struct host *host);
void host_step(struct host *host);
