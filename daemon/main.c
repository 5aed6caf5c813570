/* jostled's process: it starts the daemon's parts, handles signals and systemd's notifications while the
 * event loop runs, and stops the parts in reverse order. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "config/yaml/setting.h"
#include "daemon/os/log.h"
#include "daemon/os/resource_limits.h"
#include "daemon/os/scheduling.h"
#include "daemon/server/server.h"
#include "daemon/server/startup.h"
#include "shm/base/clock.h"
#include "shm/base/text.h"
#include "shm/base/version.h"

enum { EXIT_USAGE = 2 };

/* With several notifications in each watchdog period, missing one is not fatal. */
enum { NOTIFICATIONS_PER_TIMEOUT = 4 };

struct service {
    struct startup *startup; /* the server reads its config, which a reload overwrites */
    struct server server;
    struct realtime realtime;
    int signal_fd, watchdog_timer;
    uint64_t watchdog_interval_ns;
};

/* ---- Reloading */

static void apply_config(struct service *service, const struct config *fresh) {
    struct config *config = &service->startup->config;
    if (config->realtime_priority || fresh->realtime_priority)
        realtime_set(&service->realtime, fresh->realtime_priority);
    if (config->lock_memory || fresh->lock_memory) memory_lock_set(fresh->lock_memory);
    *config = *fresh;
    server_apply_config(&service->server);
}

static void report_reload(enum log_level level, const char *outcome, const char *detail) {
    char text[640];
    (void)snprintf(text, sizeof text, "%s%s", outcome, detail);
    make_printable(text, sizeof text);
    log_line(level, "%s", text);
    (void)sd_notifyf(0, "READY=1\nSTATUS=%s", text);
}

static void reload(struct service *service) {
    struct config fresh;
    struct phrase ignored = {0};
    struct error error;
    (void)sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, monotonic_ns() / NS_PER_US);
    if (!startup_reload(service->startup, &fresh, &ignored, &error)) {
        report_reload(LEVEL_ERROR, "kept the old settings on SIGHUP: ", error.text);
        return;
    }
    apply_config(service, &fresh);
    if (ignored.text[0])
        report_reload(LEVEL_WARNING,
                      "reloaded the settings, except those that need a restart: ", ignored.text);
    else
        report_reload(LEVEL_INFO, "reloaded the settings", "");
}

/* ---- Signals and the watchdog */

static sigset_t handled_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    return set;
}

static void block_signals(void) {
    sigset_t set = handled_signals();
    sigaddset(&set, SIGALRM); /* only the cleanup queue's thread may receive it */
    sigaddset(&set, SIGXFSZ); /* a store's write then fails, as on a full disk */
    sigaddset(&set, SIGPIPE); /* the log's reader may exit */
    (void)pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void on_signal(void *context) {
    struct service *service = context;
    struct signalfd_siginfo received;
    if (read(service->signal_fd, &received, sizeof received) != (ssize_t)sizeof received) return;
    if (received.ssi_signo == SIGHUP) {
        reload(service);
        return;
    }
    log_line(LEVEL_INFO, "stopping on %s", received.ssi_signo == SIGINT ? "SIGINT" : "SIGTERM");
    loop_stop(service->server.setup.loop);
}

/* That this is called shows that the event loop is alive, so only the workers need a check. */
static void on_watchdog(void *context) {
    const struct service *service = context;
    if (pool_made_progress(service->server.setup.pool))
        (void)sd_notify(0, "WATCHDOG=1");
    else
        log_line(LEVEL_ERROR, "the workers have stopped making progress; not feeding the watchdog");
    loop_set_timer(service->watchdog_timer, monotonic_ns() + service->watchdog_interval_ns);
}

/* Sets errno on failure. */
static bool watch_signals_and_timer(struct service *service, struct loop *loop) {
    const sigset_t signals = handled_signals();
    service->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (service->signal_fd < 0 || !loop_watch(loop, service->signal_fd, on_signal, service)) return false;
    uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0) return true;
    service->watchdog_interval_ns = timeout_us / NOTIFICATIONS_PER_TIMEOUT * NS_PER_US;
    service->watchdog_timer = loop_add_timer(loop, on_watchdog, service);
    if (service->watchdog_timer < 0) return false;
    loop_set_timer(service->watchdog_timer, monotonic_ns());
    return true;
}

/* ---- Starting and stopping. Each function starts one layer, calls the next, and then stops its own. */

static void log_ready(const struct server_setup *setup, const struct listener *listener) {
    char cores[128];
    cores_describe(&setup->cores->cores, cores, sizeof cores);
    log_line(LEVEL_INFO, "ready at %s%s: version %s, %s, %s, %u worker%s %s CPU %s", listener->path.text,
             listener->inherited ? " (from systemd)" : "", RELEASE_VERSION, isa_name(setup->isa),
             loop_name(setup->loop), setup->cores->worker_count, setup->cores->worker_count == 1 ? "" : "s",
             setup->cores->pinned ? "pinned to" : "on", cores);
}

static bool run_loop(struct service *service, const struct listener *listener, struct error *error) {
    struct loop *loop = service->server.setup.loop;
    bool succeeded = watch_signals_and_timer(service, loop) ||
                     error_set(error, "cannot watch for signals and timers: %s", strerror(errno));
    if (succeeded) {
        (void)sd_notify(0, "READY=1");
        log_ready(&service->server.setup, listener);
        shorten_time_slice();
        succeeded = loop_run(loop, error);
        (void)sd_notify(0, "STOPPING=1");
    }
    loop_close(loop, service->watchdog_timer);
    loop_close(loop, service->signal_fd);
    return succeeded;
}

static bool run_server(struct startup *startup, const struct server_setup *setup,
                       const struct listener *listener, struct error *error) {
    struct service service = {.startup = startup, .watchdog_timer = -1};
    if (!server_start(&service.server, setup, error)) return false;
    service.realtime = realtime_start(setup->loop, setup->pool, startup->cores.worker_count);
    if (startup->config.realtime_priority) realtime_set(&service.realtime, startup->config.realtime_priority);
    if (startup->config.lock_memory) memory_lock_set(true);
    const bool succeeded = run_loop(&service, listener, error);
    const bool is_saved = server_stop(&service.server);
    return succeeded && (is_saved || error_set(error, "stopped with commits that could not be saved"));
}

static bool run_with_pool(struct startup *startup, const struct listener *listener, struct loop *loop,
                          struct error *error) {
    struct pool *pool = pool_create("worker", startup->cores.worker_count, ENGINE_STACK_BYTES);
    if (!pool)
        return error_set(error, "cannot start %u workers: %s", startup->cores.worker_count, strerror(errno));
    cores_place_workers(&startup->cores, pool);
    const struct server_setup setup = {.config = &startup->config,
                                       .cores = &startup->cores,
                                       .isa = startup->isa,
                                       .state_dir = startup->state_dir,
                                       .socket_path = listener->path.text,
                                       .loop = loop,
                                       .pool = pool,
                                       .listener = listener->fd};
    const bool succeeded = run_server(startup, &setup, listener, error);
    pool_destroy(pool);
    return succeeded;
}

/* The event loop solves tiny frames itself, so the main thread needs as much stack as a worker. Its stack
 * grows on demand, so raising the limit now is enough. */
static bool ensure_stack(struct error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) < 0 || limit.rlim_cur >= ENGINE_STACK_BYTES) return true;
    limit.rlim_cur = ENGINE_STACK_BYTES;
    return setrlimit(RLIMIT_STACK, &limit) == 0 ||
           error_set(error, "the limit on the stack is too low; raise it to %d KiB",
                     ENGINE_STACK_BYTES / 1024);
}

static bool serve(struct startup *startup, struct error *error) {
    struct listener listener;
    block_signals();
    if (!ensure_stack(error) ||
        !listener_open(startup->config.socket, startup->socket_group, &listener, error))
        return false;
    struct loop *loop = loop_create(startup->config.event_loop, error);
    const bool succeeded = loop && run_with_pool(startup, &listener, loop, error);
    if (loop) loop_destroy(loop);
    listener_close(&listener);
    return succeeded;
}

static bool run_action(const struct arguments *arguments, struct error *error) {
    struct startup startup;
    if (arguments->action == ACTION_HELP)
        arguments_print_help(stdout);
    else if (arguments->action == ACTION_VERSION)
        printf("jostled %s (protocol %d, simulation %d)\n", RELEASE_VERSION, PROTOCOL_VERSION,
               SIMULATION_VERSION);
    else if (!startup_resolve(arguments, &startup, error))
        return false;
    else if (arguments->action == ACTION_CHECK)
        config_print(&startup.config, stdout);
    else
        return serve(&startup, error);
    return fflush(stdout) == 0 || error_set(error, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    struct arguments arguments;
    struct error error;
    if (!arguments_parse(argc, argv, &arguments, &error)) {
        log_line(LEVEL_ERROR, "%s; see jostled --help", error.text);
        return EXIT_USAGE;
    }
    if (run_action(&arguments, &error)) return EXIT_SUCCESS;
    log_line(LEVEL_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}
