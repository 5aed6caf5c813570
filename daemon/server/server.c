/* Puts the server's parts together, and routes the first message of each connection. */
#include "daemon/server/server.h"

#include <stdio.h>

#include "daemon/os/log.h"
#include "daemon/server/requests.h"
#include "shm/base/clock.h"

static const struct route first_routes[] = {
    {MESSAGE_HELLO, sizeof(struct hello), 1, on_world_hello},
    {MESSAGE_STATUS_REQUEST, sizeof(struct status_request), 0, on_status_request},
    {MESSAGE_STORE_HELLO, 0, 0, on_store_hello},
    {MESSAGE_STORE_LIST, 0, 0, on_store_hello},
    {MESSAGE_RECORD, sizeof(struct record_request), 2, on_record_named_world},
    {0},
};

void server_apply_config(struct server *server) {
    const struct capacity_config *capacity = &server->setup.config->capacity;
    const uint32_t file_limit = connection_set_budget_descriptors(&server->connections);
    if (server->connections.max_clients < capacity->clients)
        log_line(LEVEL_WARNING, "the limit of %u open files allows only %u of capacity.clients", file_limit,
                 server->connections.max_clients);
    level_cache_set_limit(&server->level_cache, (uint64_t)capacity->level_mib << 20);
}

/* The order matters: builds add items to the loop queue, whose items add to the cleanup queue. */
static void stop_queues(struct server *server, uint32_t build_queue_count) {
    for (uint32_t i = 0; i < build_queue_count; i++) work_queue_stop(&server->build_queues[i]);
    work_queue_stop(&server->loop_queue);
    work_queue_stop(&server->cleanup_queue);
}

static bool start_queues(struct server *server, struct error *error) {
    if (!work_queue_start_cleanup(&server->cleanup_queue, error)) return false;
    if (!work_queue_start_on_loop(&server->loop_queue, server->setup.loop, error)) {
        work_queue_stop(&server->cleanup_queue);
        return false;
    }
    for (uint32_t i = 0; i < LEVEL_SIZE_CLASS_COUNT; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "builder-%u", i);
        if (!work_queue_start_background(&server->build_queues[i], name, 2 * SOLVER_STACK_BYTES,
                                         &server->setup.cores->spare, error)) {
            stop_queues(server, i);
            return false;
        }
    }
    return true;
}

bool server_start(struct server *server, const struct server_setup *setup, struct error *error) {
    *server = (struct server){.setup = *setup,
                              .connections = {.server = server,
                                              .loop = setup->loop,
                                              .cleanup_queue = &server->cleanup_queue,
                                              .listener = setup->listener,
                                              .first_routes = first_routes},
                              .recorders = recorder_threads_create(&setup->cores->spare),
                              .start_ns = monotonic_ns()};
    if (!server->recorders) return error_set(error, "out of memory");
    TAILQ_INIT(&server->worlds);
    level_cache_init(&server->level_cache, &server->cleanup_queue, 0);
    server_apply_config(server);
    if (!connection_set_start(&server->connections, error)) goto destroy_recorders;
    if (!start_queues(server, error)) goto stop_connections;
    scratch_pool_init(&server->scratch, setup->cores->worker_count);
    store_sessions_start(&server->sessions, setup->state_dir, setup->socket_path, &server->cleanup_queue,
                         &setup->cores->spare);
    return true;

stop_connections:
    connection_set_stop(&server->connections);
destroy_recorders:
    recorder_threads_destroy(server->recorders);
    return false;
}

bool server_stop(struct server *server) {
    store_registry_begin_shutdown(&server->sessions.registry);
    recorder_threads_begin_shutdown(server->recorders);
    /* Otherwise a shared world could solve a frame with only those members that have not been dropped yet. */
    FOR_EACH_WORLD (entry, server) world_halt(entry->world);
    connection_set_stop(&server->connections);
    const bool is_saved = store_sessions_stop(&server->sessions);
    stop_queues(server, LEVEL_SIZE_CLASS_COUNT);
    recorder_threads_destroy(server->recorders);
    scratch_pool_destroy(&server->scratch);
    return is_saved;
}
