/* The region functions of <jostle/store.h>. A hole is a row whose id is 0, which holds no entity. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/error.h"
#include "client/lib/sized_struct.h"
#include "client/lib/store/store.h"

enum { FIRST_LEASE_SIZE = 256 };

/* ---- The rows */

jostle_status check_no_open_operation(jostle_store *store) {
    const jostle_status status = store_link_resolve_end(&store->link);
    if (status != JOSTLE_OK || !store->link.has_open_operation) return status;
    return client_fail(JOSTLE_E_BUSY,
                       "the handle has a region open; end or abandon it, or open another handle");
}

jostle_status open_rows(jostle_store *store, enum rows_use use, const jostle_component *components,
                        uint32_t count) {
    struct store_link *link = &store->link;
    struct column_offsets offsets[JOSTLE_MAX_COMPONENTS];
    const uint32_t max_entities = store->options.max_entities;
    const uint64_t rows_bytes =
        count > JOSTLE_MAX_COMPONENTS ? 0 : region_layout(max_entities, components, count, offsets);
    link->has_open_operation = true;
    link->operation_name = use == ROWS_OF_REGION   ? "the open region"
                           : use == ROWS_OF_EXPORT ? "the export"
                                                   : "the import";
    link->close_reason = JOSTLE_OK;
    if (rows_bytes == 0 || rows_bytes + region_metadata_size(max_entities) > link->memory.size_bytes) {
        store_link_abandon(link);
        return client_fail(JOSTLE_E_MISMATCH, "the daemon has sent rows that do not fit their memory");
    }
    for (uint32_t i = 0; i < count; i++)
        store->columns[i] = (jostle_column){.values = link->memory.base + offsets[i].values_offset,
                                            .present = link->memory.base + offsets[i].present_offset,
                                            .size_bytes = components[i].size_bytes};
    store->region = (jostle_region){.agents = (void *)link->memory.base,
                                    .columns = store->columns,
                                    .column_count = count,
                                    .max_entities = max_entities};
    store->metadata = region_metadata_at(link->memory.base + rows_bytes, max_entities);
    store->use = use;
    store->free_row_count = 0;
    return JOSTLE_OK;
}

jostle_status check_rows_open(jostle_store *store, enum rows_use use) {
    if (!store) return client_fail(JOSTLE_E_INVALID, "region is NULL");
    if (store->use == use && store->link.has_open_operation) return JOSTLE_OK;
    if (store->use != use || store->link.close_reason == JOSTLE_OK)
        return client_fail(JOSTLE_E_INVALID, "the region is not open; begin one first");
    return client_fail(store->link.close_reason, "%s, and the region is lost; begin again",
                       store->link.close_reason == JOSTLE_E_CONFLICT
                           ? "an operator has evicted its claim"
                           : "the daemon has gone away or closed the store");
}

/* ---- Beginning and ending */

static jostle_status request_begin(jostle_store *store, const jostle_region_options *given) {
    jostle_region_options options;
    jostle_status status =
        sized_struct_read(SIZED_STRUCT("options", jostle_region_options, reserved, apron), given, &options);
    if (status == JOSTLE_OK && options.reserved) status = client_fail(JOSTLE_E_INVALID, "reserved must be 0");
    if (status == JOSTLE_OK) status = check_no_open_operation(store);
    if (status != JOSTLE_OK) return status;
    struct store_begin request = {.type = MESSAGE_STORE_BEGIN,
                                  .flags = options.flags,
                                  .apron = options.apron,
                                  .timeout_ms = options.timeout_ms};
    memcpy(request.min, options.min, sizeof request.min);
    memcpy(request.max, options.max, sizeof request.max);
    /* The shared memory may be replaced, even if the request then fails. */
    store->use = ROWS_UNUSED;
    store->region.count = store->region.ghost_count = 0;
    return store_link_begin(&store->link, &request);
}

jostle_status jostle_store_begin(jostle_store *store, const jostle_region_options *options,
                                 jostle_region **region) {
    if (!store || !region)
        return client_fail(JOSTLE_E_INVALID, "jostle_store_begin: %s is NULL", store ? "region" : "store");
    const struct store_reply *reply = &store->link.reply;
    jostle_status status = request_begin(store, options);
    if (status == JOSTLE_OK)
        status = open_rows(store, ROWS_OF_REGION, store->link.components, reply->column_count);
    if (status != JOSTLE_OK) return status;
    store->region.count = reply->row_count;
    store->region.ghost_count = reply->ghost_count;
    store->region.commit = reply->commit;
    memcpy(store->region.min, reply->min, sizeof reply->min);
    memcpy(store->region.max, reply->max, sizeof reply->max);
    *region = &store->region;
    return JOSTLE_OK;
}

jostle_status jostle_region_end(jostle_region *region, uint64_t *commit) {
    jostle_store *store = store_of(region);
    jostle_status status = check_rows_open(store, ROWS_OF_REGION);
    if (status == JOSTLE_OK) status = store_link_end(&store->link, region->count);
    if (store && store->use == ROWS_OF_REGION && !store->link.has_open_operation) store->use = ROWS_UNUSED;
    if (status == JOSTLE_OK && commit) *commit = store->link.info.ended_commit;
    return status;
}

void jostle_region_abandon(jostle_region *region) {
    if (!region) return;
    store_link_abandon(&store_of(region)->link);
    store_of(region)->use = ROWS_UNUSED;
}

/* ---- Spawning and removing */

/* If the stack cannot be allocated, the hole is not recorded. */
static void push_free_row(jostle_store *store, uint32_t row) {
    if (!store->free_rows) store->free_rows = calloc(store->options.max_entities, sizeof *store->free_rows);
    if (store->free_rows && store->free_row_count < store->options.max_entities)
        store->free_rows[store->free_row_count++] = row;
}

/* The game can make and fill holes by writing ids itself. So each entry of the stack is checked before use,
 * and a full region is searched for holes that were never recorded. */
static bool allocate_row(jostle_store *store, uint32_t *row) {
    jostle_region *region = &store->region;
    if (store->free_row_count == 0 && region->count == region->max_entities)
        for (uint32_t at = region->count; at > region->ghost_count; at--)
            if (region->agents[at - 1].id == 0) push_free_row(store, at - 1);
    while (store->free_row_count > 0) {
        *row = store->free_rows[--store->free_row_count];
        if (region->agents[*row].id == 0) return true;
    }
    if (region->count == region->max_entities) return false;
    *row = region->count++;
    return true;
}

/* A lease may not have been saved, so it is valid only within the epoch that granted it, which ends when the
 * daemon closes the store or dies. */
static jostle_status ensure_lease(jostle_store *store) {
    struct store_link *link = &store->link;
    if (store->next_id < store->end_id && store->lease_epoch == link->hello.epochs.current) return JOSTLE_OK;
    if (store->lease_size < MAX_LEASED_IDS)
        store->lease_size = store->lease_size ? 2 * store->lease_size : FIRST_LEASE_SIZE;
    const jostle_status status = store_link_request(link, MESSAGE_STORE_LEASE, store->lease_size);
    if (status != JOSTLE_OK) return status;
    store->next_id = link->reply.value;
    store->end_id = store->next_id + store->lease_size;
    store->lease_epoch = link->hello.epochs.current;
    return JOSTLE_OK;
}

static jostle_status prepare_spawn(jostle_store *store, const jostle_agent *agent) {
    const bool imports = store->use == ROWS_OF_IMPORT;
    const jostle_status status = check_rows_open(store, imports ? ROWS_OF_IMPORT : ROWS_OF_REGION);
    if (status != JOSTLE_OK) return status;
    if (agent->flags & JOSTLE_AGENT_GHOST)
        return client_fail(JOSTLE_E_INVALID, "a ghost cannot be spawned; clear JOSTLE_AGENT_GHOST");
    if (agent->id != 0) return JOSTLE_OK;
    return imports ? client_fail(JOSTLE_E_INVALID, "an id must not be 0") : ensure_lease(store);
}

static void clear_components(const jostle_region *region, uint32_t row) {
    for (const jostle_column *column = region->columns; column < region->columns + region->column_count;
         column++) {
        column->present[row] = 0;
        memset((char *)column->values + (size_t)row * column->size_bytes, 0, column->size_bytes);
    }
}

jostle_status jostle_region_spawn(jostle_region *region, const jostle_agent *agent, uint32_t *row) {
    if (!region || !agent)
        return client_fail(JOSTLE_E_INVALID, "jostle_region_spawn: %s is NULL", region ? "agent" : "region");
    jostle_store *store = store_of(region);
    const jostle_status status = prepare_spawn(store, agent);
    if (status != JOSTLE_OK) return status;
    jostle_agent spawned = *agent;
    uint32_t at = 0;
    if (!allocate_row(store, &at))
        return client_fail(JOSTLE_E_CAPACITY, "the region has its %u entities; raise max_entities",
                           region->max_entities);
    if (spawned.id == 0) spawned.id = store->next_id++;
    if (spawned.radius == 0) spawned.flags |= JOSTLE_AGENT_DISABLED;
    region->agents[at] = spawned;
    clear_components(region, at);
    if (row) *row = at;
    return JOSTLE_OK;
}

jostle_status jostle_region_remove(jostle_region *region, uint32_t row) {
    const jostle_status status = check_rows_open(store_of(region), ROWS_OF_REGION);
    if (status != JOSTLE_OK) return status;
    if (row < region->ghost_count || row >= region->count || region->agents[row].id == 0)
        return client_fail(JOSTLE_E_INVALID, "row %u is %s", row,
                           row < region->ghost_count ? "a ghost, which is another region's to remove"
                           : row >= region->count    ? "past the region's count"
                                                     : "a hole already");
    region->agents[row] = (jostle_agent){.flags = JOSTLE_AGENT_DISABLED};
    clear_components(region, row);
    push_free_row(store_of(region), row);
    return JOSTLE_OK;
}

/* ---- Reading */

jostle_status jostle_region_find(const jostle_region *region, uint64_t id, uint32_t *row) {
    if (!region || !row)
        return client_fail(JOSTLE_E_INVALID, "jostle_region_find: %s is NULL", region ? "row" : "region");
    for (uint32_t at = 0; id != 0 && at < region->count; at++) {
        if (region->agents[at].id != id) continue;
        *row = at;
        return JOSTLE_OK;
    }
    return client_fail(JOSTLE_E_NOT_FOUND, "the region has no entity %" PRIu64, id);
}

/* This runs every frame, because two processes would simulate the same entities if a lost claim were only
 * noticed when the region ends. */
static jostle_status check_claim(jostle_store *store) {
    struct store_link *link = &store->link;
    if (store->use != ROWS_OF_REGION) return JOSTLE_OK;
    if (link->has_claim && store->metadata.flags->is_evicted) {
        store_link_abandon(link);
        link->close_reason = JOSTLE_E_CONFLICT;
    }
    if (link->has_claim) return store_link_keep_claim(link);
    return link->close_reason != JOSTLE_OK && !(link->claim.begin.flags & JOSTLE_REGION_OPTIMISTIC)
               ? check_rows_open(store, ROWS_OF_REGION)
               : JOSTLE_OK;
}

/* Stale ghosts are disabled rather than removed, so that rows and results keep the same indexes. */
static void disable_stale_ghosts(const jostle_store *store, jostle_frame *frame) {
    if (store->region.ghost_count == 0 ||
        !atomic_load_explicit(&store->metadata.flags->has_stale_ghosts, memory_order_acquire))
        return;
    for (uint32_t row = 0; row < store->region.ghost_count; row++)
        if (atomic_load_explicit(&store->metadata.stale_ghosts[row], memory_order_relaxed))
            frame->agents[row].flags |= JOSTLE_AGENT_DISABLED;
}

jostle_status jostle_region_fill_frame(const jostle_region *region, jostle_frame *frame) {
    if (!region || !frame)
        return client_fail(JOSTLE_E_INVALID, "jostle_region_fill_frame: %s is NULL",
                           region ? "frame" : "region");
    if (region->count > frame->max_agents)
        return client_fail(JOSTLE_E_CAPACITY,
                           "the region has %u rows, and the world was opened with max_agents %u",
                           region->count, frame->max_agents);
    jostle_store *store = store_of((jostle_region *)region);
    const jostle_status status = check_claim(store);
    if (status != JOSTLE_OK) return status;
    frame->agent_count = region->count;
    memcpy(frame->agents, region->agents, region->count * sizeof *frame->agents);
    memset(frame->handoffs, 0, region->count * sizeof *frame->handoffs);
    if (frame->orders) memset(frame->orders, 0, region->count * sizeof *frame->orders);
    disable_stale_ghosts(store, frame);
    return JOSTLE_OK;
}
