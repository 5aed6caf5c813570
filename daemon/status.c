#include "daemon/status.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/connection.h"
#include "daemon/ledger.h"
#include "daemon/terms.h"
#include "shm/clock.h"
#include "shm/version.h"

static struct daemon_summary summarise(struct server *server) {
    const struct server_setup *setup = &server->setup;
    const struct capacity_config *capacity = &setup->config->capacity;
    const struct shelf_usage levels = shelf_usage(&server->shelf);
    const struct tally used = ledger_count(server, EVERY_USER);
    struct daemon_summary summary = {.release = RELEASE_VERSION,
                                     .protocol_version = PROTOCOL_VERSION,
                                     .simulation_version = SIMULATION_VERSION,
                                     .pid = (uint32_t)getpid(),
                                     .worker_count = setup->cores->worker_count,
                                     .uptime_ns = monotonic_ns() - server->start_ns,
                                     .pinned = setup->cores->pinned,
                                     .agents = {used.agents, capacity->agents},
                                     .worlds = {used.worlds, capacity->worlds},
                                     .clients = {used.clients, capacity->clients},
                                     .level_bytes = levels.used_bytes,
                                     .level_bytes_limit = levels.limit_bytes,
                                     .level_count = levels.level_count,
                                     .refused_count = server->refused_count};
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
        summary.extras[extra] = (struct usage){used.extras[extra], capacity->extras[extra]};
    if (server->client_room < summary.clients.limit) summary.clients.limit = server->client_room;
    (void)snprintf(summary.isa, sizeof summary.isa, "%s", isa_name(setup->isa));
    (void)snprintf(summary.event_loop, sizeof summary.event_loop, "%s", loop_name(setup->loop));
    cores_describe(&setup->cores->cores, summary.cores, sizeof summary.cores);
    return summary;
}

static struct world_row row_of(const struct listing *listing) {
    const struct world_terms *terms = &listing->terms;
    struct world_row row = world_read_figures(listing->world);
    row.id = listing->id;
    row.uid = listing->owner;
    row.substeps = terms->substeps;
    row.solver = terms->solver;
    row.straggler_timeout_ms =
        terms->straggler_timeout_ms == STRAGGLER_TIMEOUT_OFF ? 0 : terms->straggler_timeout_ms;
    memcpy(row.name, listing->name, sizeof row.name);
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        if (row.member_count++ == 0) row.pid = (uint32_t)holder->peer.pid;
        row.max_agents += holder->terms.max_agents;
        row.level_count += holder->holdings.count;
    }
    return row;
}

size_t status_fill_page(struct server *server, uint64_t after_id, struct status_page *page) {
    *page = (struct status_page){.reply = {.type = MESSAGE_STATUS,
                                           .summary_offset = offsetof(struct status_page, summary),
                                           .summary_bytes = sizeof page->summary,
                                           .row_offset = offsetof(struct status_page, rows),
                                           .row_bytes = sizeof *page->rows},
                                 .summary = summarise(server)};
    for (const struct listing *listing = TAILQ_FIRST(&server->directory.listings);
         listing && page->reply.row_count < ROWS_PER_PAGE; listing = TAILQ_NEXT(listing, link))
        if (listing->id > after_id) page->rows[page->reply.row_count++] = row_of(listing);
    return offsetof(struct status_page, rows) + page->reply.row_count * sizeof *page->rows;
}
