#include "daemon/os/service.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "shm/base/clock.h"

/* So that one missed feed is not yet fatal. */
enum { FEEDS_PER_TIMEOUT = 4 };

static sigset_t handled_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    return set;
}

void service_block_signals(void) {
    sigset_t set = handled_signals();
    sigaddset(&set, SIGALRM); /* the janitor's */
    sigaddset(&set, SIGXFSZ); /* a store's write fails instead, as on a full disk */
    sigaddset(&set, SIGPIPE); /* the log's reader may go away */
    (void)pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void reload(const struct service *service) {
    (void)sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / NS_PER_US);
    const struct reload_outcome outcome = reload_settings(service->reloader);
    (void)sd_notifyf(0, "READY=1\nSTATUS=%s", outcome.text);
}

static void on_signal(void *context) {
    const struct service *service = context;
    struct signalfd_siginfo received;
    if (read(service->signal_fd, &received, sizeof received) != (ssize_t)sizeof received) return;
    if (received.ssi_signo == SIGHUP) {
        reload(service);
        return;
    }
    log_line(LEVEL_INFO, "stopping on %s", received.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
    loop_stop(service->loop);
}

/* Running at all vouches for the event loop, and the pool vouches for the workers. */
static void on_watchdog(void *context) {
    const struct service *service = context;
    if (pool_made_progress(service->pool))
        (void)sd_notify(0, "WATCHDOG=1");
    else
        log_line(LEVEL_ERROR, "the workers have stopped making progress; not feeding the watchdog");
    loop_set_timer(service->watchdog_timer, monotonic_ns() + service->feed_interval_ns);
}

static bool start_watchdog(struct service *service) {
    uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0) return true;
    service->feed_interval_ns = timeout_us / FEEDS_PER_TIMEOUT * NS_PER_US;
    service->watchdog_timer = loop_add_timer(service->loop, on_watchdog, service);
    if (service->watchdog_timer < 0) return false;
    loop_set_timer(service->watchdog_timer, monotonic_ns());
    return true;
}

bool service_start(struct service *service, const struct reloader *reloader, struct error *error) {
    struct loop *loop = reloader->server->setup.loop;
    const sigset_t signals = handled_signals();
    *service = (struct service){.loop = loop,
                                .pool = reloader->server->setup.pool,
                                .reloader = reloader,
                                .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                                .watchdog_timer = -1};
    if (service->signal_fd < 0 || !loop_watch(loop, service->signal_fd, on_signal, service) ||
        !start_watchdog(service)) {
        error_set(error, "cannot watch for signals and timers: %s", strerror(errno));
        loop_close(loop, service->signal_fd);
        return false;
    }
    (void)sd_notify(0, "READY=1");
    return true;
}

void service_stop(struct service *service) {
    (void)sd_notify(0, "STOPPING=1");
    loop_close(service->loop, service->watchdog_timer);
    loop_close(service->loop, service->signal_fd);
}
