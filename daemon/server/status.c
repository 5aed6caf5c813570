/* Answers status requests, one page at a time, and never waits for the disk. Every caller gets the daemon's
 * summary, but only the rows of the worlds and stores that it may see. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/server/quota.h"
#include "daemon/server/requests.h"
#include "shm/base/clock.h"
#include "shm/base/version.h"

static struct daemon_summary summarise(struct server *server, const struct credentials *caller) {
    const struct server_setup *setup = &server->setup;
    const struct capacity_config *capacity = &setup->config->capacity;
    const struct level_cache_usage levels = level_cache_usage(&server->level_cache);
    const struct quota_usage used = quota_count(server, EVERY_USER);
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
                                     .refused_count = server->connections.refused_count,
                                     .stores = store_registry_totals(&server->sessions.registry)};
    summary.stores.stores.limit = setup->config->store.count;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        summary.arrays[array] = (struct usage){used.records[array], capacity->records[array]};
    if (server->connections.max_clients < summary.clients.limit)
        summary.clients.limit = server->connections.max_clients;
    (void)snprintf(summary.isa, sizeof summary.isa, "%s", isa_name(setup->isa));
    (void)snprintf(summary.event_loop, sizeof summary.event_loop, "%s", loop_name(setup->loop));
    cores_describe(&setup->cores->cores, summary.cores, sizeof summary.cores);
    return summary;
}

static struct world_status row_of(const struct world_entry *entry) {
    const struct world_params *params = &entry->params;
    struct world_status row = world_read_stats(entry->world);
    row.id = entry->id;
    row.uid = entry->owner;
    row.substeps = params->settings.substeps;
    row.solver = params->settings.solver;
    row.straggler_timeout_ms =
        params->straggler_timeout_ms == STRAGGLER_TIMEOUT_OFF ? 0 : params->straggler_timeout_ms;
    memcpy(row.name, entry->name, sizeof row.name);
    FOR_EACH_CLIENT (client, entry) {
        if (row.member_count++ == 0) row.pid = client->connection->peer.pid;
        row.max_agents += client->params.capacity.agents;
        row.level_count += (uint32_t)client->levels.each.count;
    }
    return row;
}

/* The uid of an unmapped member stands for many users, so it gives none of them access. */
static bool is_member(const struct credentials *caller, const struct world_entry *entry) {
    FOR_EACH_CLIENT (client, entry)
        if (!client->connection->peer.is_unmapped && credentials_own(caller, client->connection->peer.uid))
            return true;
    return false;
}

static bool may_see(const struct credentials *caller, const struct world_entry *entry) {
    return credentials_administer(caller, entry->owner) || is_member(caller, entry);
}

bool on_status_request(struct connection *connection, const struct message *message, struct error *error) {
    struct server *server = connection->server;
    const struct credentials *caller = &connection->peer;
    struct status_request request;
    message_read(message, &request, sizeof request);
    request.after_name[sizeof request.after_name - 1] = '\0';
    /* An initialiser need not clear all of a union, and stack contents must not reach a client. */
    struct status_page page;
    memset(&page, 0, sizeof page);
    page.type = MESSAGE_STATUS;
    page.summary = summarise(server, caller);
    FOR_EACH_WORLD (entry, server)
        if (page.world_count < WORLDS_PER_PAGE && entry->id > request.after_id && may_see(caller, entry))
            page.worlds[page.world_count++] = row_of(entry);
    if (page.world_count == 0)
        page.store_count = store_registry_list_page(&server->sessions.registry, caller, request.after_name,
                                                    page.stores, STORES_PER_PAGE);
    return connection_reply(connection, &page, status_page_bytes(&page), error);
}
