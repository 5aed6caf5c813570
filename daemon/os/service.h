/* The daemon's dealings with whoever runs it: signals, and systemd's readiness and watchdog. */
#pragma once
#include <stdint.h>

#include "daemon/engine/sched/pool.h"
#include "daemon/os/loop.h"
#include "daemon/server/reload.h"

struct service {
    struct loop *loop;
    struct pool *pool;
    const struct reloader *reloader;
    int signal_fd, watchdog_timer;
    uint64_t feed_interval_ns;
};

/* Call before there are threads, which inherit it. */
void service_block_signals(void);

/* Tells systemd that the daemon is ready. From now on SIGTERM and SIGINT stop the loop, and SIGHUP reloads.
 */
bool service_start(struct service *service, const struct reloader *reloader, struct error *error);

/* Tells systemd that it is stopping. */
void service_stop(struct service *service);
