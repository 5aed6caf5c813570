#include "daemon/status.h"

#include <stdio.h>
#include <unistd.h>

#include "daemon/connection.h"
#include "shm/clock.h"
#include "shm/version.h"

static struct daemon_summary summarise(struct server *server) {
    const struct server_setup *setup = &server->setup;
    const struct capacity_config *capacity = &setup->config->capacity;
    const struct shelf_usage levels = shelf_usage(&server->shelf);
    struct daemon_summary summary = {.release = RELEASE_VERSION,
                                     .protocol_version = PROTOCOL_VERSION,
                                     .simulation_version = SIMULATION_VERSION,
                                     .pid = (uint32_t)getpid(),
                                     .worker_count = setup->cores->worker_count,
                                     .uptime_ns = monotonic_ns() - server->start_ns,
                                     .pinned = setup->cores->pinned,
                                     .agents = {server->ledger.agents, capacity->agents},
                                     .worlds = {server->ledger.worlds, capacity->worlds},
                                     .clients = {server->ledger.clients, capacity->clients},
                                     .level_bytes = levels.used_bytes,
                                     .level_bytes_limit = levels.limit_bytes,
                                     .level_count = levels.level_count};
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        summary.extras[extra] = (struct usage){server->ledger.extras[extra], capacity->extras[extra]};
    if (server->ledger.client_room < summary.clients.limit)
        summary.clients.limit = server->ledger.client_room;
    (void)snprintf(summary.isa, sizeof summary.isa, "%s", isa_name(setup->isa));
    (void)snprintf(summary.event_loop, sizeof summary.event_loop, "%s", loop_name(setup->loop));
    cores_describe(&setup->cores->cores, summary.cores, sizeof summary.cores);
    return summary;
}

static struct world_row row_of(const struct connection *client) {
    struct world_row row = {.id = client->world_id,
                            .pid = (uint32_t)client->peer.pid,
                            .uid = client->peer.uid,
                            .max_agents = client->terms.max_agents,
                            .substeps = client->terms.substeps,
                            .level_count = client->holdings.count};
    if (client->world) world_read_figures(client->world, &row);
    return row;
}

size_t status_fill_page(struct server *server, uint64_t after_id, struct status_page *page) {
    *page = (struct status_page){.reply = {.type = MESSAGE_STATUS,
                                           .summary_offset = offsetof(struct status_page, summary),
                                           .summary_bytes = sizeof page->summary,
                                           .row_offset = offsetof(struct status_page, rows),
                                           .row_bytes = sizeof *page->rows},
                                 .summary = summarise(server)};
    for (const struct connection *client = TAILQ_FIRST(&server->clients);
         client && page->reply.row_count < ROWS_PER_PAGE; client = TAILQ_NEXT(client, link))
        if (client->world_id > after_id) page->rows[page->reply.row_count++] = row_of(client);
    return offsetof(struct status_page, rows) + page->reply.row_count * sizeof *page->rows;
}
