#include "daemon/server/status.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/server/connection.h"
#include "daemon/server/quota.h"
#include "shm/base/clock.h"
#include "shm/base/version.h"

static struct daemon_summary summarise(struct server *server, const struct credentials *caller) {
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
                                     .has_every_row = caller->is_admin,
                                     .agents = {used.agents, capacity->agents},
                                     .worlds = {used.worlds, capacity->worlds},
                                     .clients = {used.clients, capacity->clients},
                                     .level_bytes = levels.used_bytes,
                                     .level_bytes_limit = levels.limit_bytes,
                                     .level_count = levels.level_count,
                                     .refused_count = server->refused_count,
                                     .stores = store_registry_totals(&server->sessions.registry)};
    summary.stores.stores.limit = setup->config->store.count;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        summary.records[array] = (struct usage){used.records[array], capacity->records[array]};
    if (server->client_room < summary.clients.limit) summary.clients.limit = server->client_room;
    (void)snprintf(summary.isa, sizeof summary.isa, "%s", isa_name(setup->isa));
    (void)snprintf(summary.event_loop, sizeof summary.event_loop, "%s", loop_name(setup->loop));
    cores_describe(&setup->cores->cores, summary.cores, sizeof summary.cores);
    return summary;
}

static struct world_row row_of(const struct listing *listing) {
    const struct world_params *params = &listing->params;
    struct world_row row = world_read_stats(listing->world);
    row.id = listing->id;
    row.uid = listing->owner;
    row.substeps = params->settings.substeps;
    row.solver = params->settings.solver;
    row.straggler_timeout_ms =
        params->straggler_timeout_ms == STRAGGLER_TIMEOUT_OFF ? 0 : params->straggler_timeout_ms;
    memcpy(row.name, listing->name, sizeof row.name);
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows)) {
        if (row.member_count++ == 0) row.pid = (uint32_t)holder->peer.pid;
        row.max_agents += holder->params.capacity.agents;
        row.level_count += holder->holdings.count;
    }
    return row;
}

/* An unmapped member's id stands for many users, so it lets none of them see the world. */
static bool is_member(const struct credentials *caller, const struct listing *listing) {
    for (const struct connection *holder = TAILQ_FIRST(&listing->holders); holder;
         holder = TAILQ_NEXT(holder, fellows))
        if (!holder->credentials.is_unmapped && credentials_own(caller, holder->credentials.uid)) return true;
    return false;
}

static bool may_see(const struct credentials *caller, const struct listing *listing) {
    return credentials_administer(caller, listing->owner) || is_member(caller, listing);
}

void status_fill_page(struct server *server, const struct credentials *caller,
                      const struct status_request *request, struct status_page *page) {
    /* An initialiser need not clear all of a union, and the daemon's stack must not reach a client. */
    memset(page, 0, sizeof *page);
    page->type = MESSAGE_STATUS;
    page->summary = summarise(server, caller);
    for (const struct listing *listing = TAILQ_FIRST(&server->directory.listings);
         listing && page->world_count < WORLDS_PER_PAGE; listing = TAILQ_NEXT(listing, link))
        if (listing->id > request->after_id && may_see(caller, listing))
            page->worlds[page->world_count++] = row_of(listing);
    if (page->world_count == 0)
        page->store_count = store_registry_list_page(&server->sessions.registry, caller, request->after_name,
                                                     page->stores, STORES_PER_PAGE);
}
