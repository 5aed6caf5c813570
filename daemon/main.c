/* Builds the daemon layer by layer, each function undoing its own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/engine/physics/solver.h"
#include "daemon/os/log.h"
#include "daemon/os/memory_lock.h"
#include "daemon/os/service.h"
#include "daemon/server/listener.h"
#include "daemon/server/server.h"
#include "daemon/server/startup.h"
#include "shm/base/version.h"

enum { EXIT_USAGE = 2 };

static void log_ready(const struct server_setup *setup, const struct listener *listener) {
    char cores[128];
    cores_describe(&setup->cores->cores, cores, sizeof cores);
    log_line(LEVEL_INFO, "ready at %s%s: version %s, %s, %s, %u worker%s %s CPU %s", listener->path.text,
             listener->inherited ? " (from systemd)" : "", RELEASE_VERSION, isa_name(setup->isa),
             loop_name(setup->loop), setup->cores->worker_count, setup->cores->worker_count == 1 ? "" : "s",
             setup->cores->pinned ? "pinned to" : "on", cores);
}

static bool run_server(struct startup *startup, const struct server_setup *setup,
                       const struct listener *listener, struct error *error) {
    struct server server;
    struct service service;
    if (!server_start(&server, setup, error)) return false;
    const struct realtime realtime = realtime_start(setup->loop, setup->pool, startup->cores.worker_count);
    if (startup->config.realtime_priority) realtime_set(&realtime, startup->config.realtime_priority);
    if (startup->config.lock_memory) memory_lock_set(true);
    const struct reloader reloader = {.arguments = startup->arguments,
                                      .config = &startup->config,
                                      .server = &server,
                                      .realtime = &realtime};
    bool succeeded = service_start(&service, &reloader, error);
    if (succeeded) {
        log_ready(setup, listener);
        succeeded = loop_run(setup->loop, error);
        service_stop(&service);
    }
    const bool is_saved = server_stop(&server);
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

/* The event loop runs tiny frames itself, and this thread's stack grows up to whatever the limit is by then.
 */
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
    service_block_signals();
    if (!ensure_stack(error) ||
        !listener_open(startup->config.socket, startup->socket_group, &listener, error))
        return false;
    struct loop *loop = loop_create(startup->config.event_loop, error);
    const bool succeeded = loop && run_with_pool(startup, &listener, loop, error);
    if (loop) loop_destroy(loop);
    listener_close(&listener);
    return succeeded;
}

static bool act(const struct arguments *arguments, struct error *error) {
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
    if (act(&arguments, &error)) return EXIT_SUCCESS;
    log_line(LEVEL_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}
