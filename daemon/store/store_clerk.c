#include "daemon/store/store_clerk.h"

#include <stdio.h>
#include <unistd.h>

#include "daemon/store/budget.h"
#include "daemon/store/claims.h"
#include "shm/base/clock.h"

void clerk_init(struct clerk *clerk, struct depot *depot, int socket, const struct credentials *caller,
                const struct name_list *shared_names) {
    clerk->depot = depot;
    clerk->line.socket = socket;
    clerk->shared_names = *shared_names;
    clerk->told_schema_commit = UINT64_MAX;
    clerk->handle.caller = *caller;
    clerk->handle.onlooker = line_onlooker(&clerk->line);
    clerk->handle.disconnect = line_disconnect;
}

void clerk_abandon(struct clerk *clerk) {
    if (clerk->has_region) region_close(&clerk->region, &clerk->handle);
    export_end(clerk->export);
    import_end(clerk->import);
    dump_end(clerk->dump);
    depot_end_restore(clerk->depot, clerk->restore);
    clerk->has_region = false;
    clerk->export = NULL;
    clerk->import = NULL;
    clerk->dump = NULL;
    clerk->restore = NULL;
}

void clerk_finish(struct clerk *clerk) {
    clerk_abandon(clerk);
    region_free(&clerk->region);
    if (clerk->has_claimed) (void)claims_record(clerk->handle.store);
    if (clerk->handle.store) depot_close(&clerk->handle);
    segment_release(&clerk->memory);
}

/* ---- The store */

static bool open_store(struct exchange *exchange, const struct store_hello *hello) {
    struct clerk *clerk = exchange->clerk;
    const struct opening opening = {hello->name, hello->flags, hello->terms,
                                    exchange->post->config.chunk_size, &clerk->shared_names};
    if (!depot_open(clerk->depot, &opening, &clerk->handle, &exchange->failure)) return false;
    exchange->fd = claims_open_for_client(clerk->handle.store);
    return hello->epochs.present == 0 ||
           store_find_kept_commit(&clerk->handle, hello->epochs, &exchange->reply.value, &exchange->failure);
}

static bool on_hello(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_handle *handle = &clerk->handle;
    struct store_hello hello;
    message_read(&exchange->post->message, &hello, sizeof hello);
    if (!hello.name[0] || hello.name[sizeof hello.name - 1])
        return failed(&exchange->failure, JOSTLE_E_INVALID, "a store's name must have 1 to %d bytes",
                      JOSTLE_STORE_NAME_BYTES - 1);
    if (hello.terms.max_entities > JOSTLE_MAX_REGION_ENTITIES)
        return failed(&exchange->failure, JOSTLE_E_CAPACITY,
                      "max_entities is %u; a region may have at most %d", hello.terms.max_entities,
                      JOSTLE_MAX_REGION_ENTITIES);
    handle->memory.max_entities =
        hello.terms.max_entities ? hello.terms.max_entities : exchange->post->config.region_entities;
    if (handle->caller.pid == 0) handle->caller.pid = hello.pid;
    if (!(hello.flags & STORE_HELLO_OFFLINE)) return open_store(exchange, &hello);
    if (!depot_inspect(clerk->depot, hello.name, handle, &exchange->reply.figures.row, &exchange->failure))
        return false;
    memcpy(clerk->offline_name, hello.name, sizeof hello.name);
    return true;
}

static bool on_describe(struct exchange *exchange) {
    (void)exchange;
    return true;
}

static bool on_define(struct exchange *exchange) {
    struct store_component request;
    uint32_t index = 0;
    message_read(&exchange->post->message, &request, sizeof request);
    const bool defined =
        store_define(&exchange->clerk->handle, &request.component, &index, &exchange->failure);
    exchange->reply.value = index;
    return defined;
}

static void send_components(const struct store_line *line, const struct found_entity *entity) {
    struct store_values_message message = {.type = MESSAGE_STORE_VALUES};
    for (size_t done = 0; done < entity->components_bytes; done += message.size_bytes) {
        const size_t left = entity->components_bytes - done;
        message.size_bytes = (uint32_t)(left < sizeof message.bytes ? left : sizeof message.bytes);
        memcpy(message.bytes, entity->components + done, message.size_bytes);
        line_send(line, &message, offsetof(struct store_values_message, bytes) + message.size_bytes, -1);
    }
}

static bool on_find(struct exchange *exchange) {
    struct found_entity entity;
    if (!store_find(&exchange->clerk->handle, exchange->value, &entity, &exchange->failure)) return false;
    exchange->reply.agent = entity.agent;
    exchange->reply.commit = entity.commit;
    exchange->reply.value = entity.components_bytes;
    if (exchange->post->message.type == MESSAGE_STORE_GET) send_components(&exchange->clerk->line, &entity);
    return true;
}

static bool on_sync(struct exchange *exchange) {
    return store_sync(&exchange->clerk->handle, &exchange->failure);
}

static bool on_lease(struct exchange *exchange) {
    if (exchange->value > MAX_LEASED_IDS)
        return failed(&exchange->failure, JOSTLE_E_INVALID, "a lease has at most %d ids", MAX_LEASED_IDS);
    return store_lease_ids(&exchange->clerk->handle, (uint32_t)exchange->value, &exchange->reply.value,
                           &exchange->failure);
}

/* ---- Regions */

static bool on_memory(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    segment_release(&clerk->memory);
    clerk->memory = exchange->post->memory;
    clerk->handle.memory.base = clerk->memory.base;
    clerk->handle.memory.size_bytes = clerk->memory.size_bytes;
    return true;
}

static bool count_conflict(const struct exchange *exchange) {
    if (exchange->failure.refusal == JOSTLE_E_CONFLICT) store_count_conflict(&exchange->clerk->handle);
    return false;
}

static bool on_begin(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    const struct region *region = &clerk->region;
    struct store_reply *reply = &exchange->reply;
    struct store_begin request;
    message_read(&exchange->post->message, &request, sizeof request);
    clerk->has_region = region_begin(&clerk->region, &clerk->handle, &request, &exchange->failure);
    if (!clerk->has_region) return count_conflict(exchange);
    clerk->has_claimed |= !(request.flags & JOSTLE_REGION_OPTIMISTIC);
    reply->commit = region->commit;
    reply->ghost_count = region->ghost_count;
    reply->row_count = region->ghost_count + (uint32_t)region->origins.count;
    reply->chunk_count = region->chunks.count;
    reply->column_count = region->rows.column_count;
    region_bounds(region, reply->min, reply->max);
    return true;
}

static bool on_resume(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_resume request;
    message_read(&exchange->post->message, &request, sizeof request);
    clerk->has_claimed = true;
    clerk->has_region = region_resume(&clerk->region, &clerk->handle, &request, &exchange->failure);
    return clerk->has_region;
}

static bool on_end(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    exchange->has_committed = region_end(&clerk->region, &clerk->handle, exchange_row_count(exchange),
                                         &exchange->reply.commit, &exchange->failure);
    clerk->has_region = !exchange->has_committed && exchange->failure.refusal != JOSTLE_E_CONFLICT;
    return exchange->has_committed || count_conflict(exchange);
}

static bool on_abandon(struct exchange *exchange) {
    clerk_abandon(exchange->clerk);
    return true;
}

/* ---- Serving */

enum { HAS_STORE = IS_IDLE | HAS_REGION | EXPORTS | IMPORTS | BACKS_UP };

static const struct store_route game_routes[] = {
    {MESSAGE_STORE_BEGIN, IS_IDLE, on_begin},
    {MESSAGE_STORE_END, HAS_REGION, on_end},
    {MESSAGE_STORE_HELLO, HAS_NO_STORE, on_hello},
    {MESSAGE_STORE_DESCRIBE, HAS_STORE, on_describe},
    {MESSAGE_STORE_ABANDON, HAS_STORE, on_abandon},
    {MESSAGE_STORE_DEFINE, IS_IDLE | HAS_REGION, on_define},
    {MESSAGE_STORE_FIND, IS_IDLE | HAS_REGION, on_find},
    {MESSAGE_STORE_GET, IS_IDLE | HAS_REGION, on_find},
    {MESSAGE_STORE_SYNC, IS_IDLE | HAS_REGION, on_sync},
    {MESSAGE_STORE_MEMORY, IS_IDLE | BACKS_UP | RESTORES, on_memory},
    {MESSAGE_STORE_RESUME, IS_IDLE, on_resume},
    {MESSAGE_STORE_LEASE, HAS_REGION, on_lease},
    {0},
};

static enum clerk_state state_of(const struct clerk *clerk) {
    if (clerk->restore) return clerk->restore->file ? RESTORES : HAS_RESTORED_DRAFT;
    if (!clerk->handle.store) return clerk->offline_name[0] ? IS_OFFLINE : HAS_NO_STORE;
    if (clerk->has_region) return HAS_REGION;
    return clerk->export ? EXPORTS : clerk->import ? IMPORTS : clerk->dump ? BACKS_UP : IS_IDLE;
}

static bool attend(struct exchange *exchange) {
    const struct store_route *const tables[] = {game_routes, operator_routes};
    const uint32_t type = exchange->post->message.type, state = state_of(exchange->clerk);
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct store_route *route = tables[i]; route->handle; route++)
            if (route->type == type && route->states & state) return route->handle(exchange);
    struct segment unwanted = exchange->post->memory;
    segment_release(&unwanted);
    if (type == MESSAGE_STORE_EXPORT_NEXT || type == MESSAGE_STORE_BACKUP_NEXT)
        return failed(&exchange->failure, JOSTLE_E_INVALID,
                      "the export or backup has ended, or was left unread for ten minutes");
    return failed(&exchange->failure, JOSTLE_E_MISMATCH, "a message of type %u is unknown or out of turn",
                  type);
}

/* Components that have changed go ahead of the reply, unless that must not wait. */
static void describe_store(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_header header;
    store_describe(&clerk->handle, &header, &exchange->reply.figures);
    exchange->reply.terms = (struct store_terms){clerk->handle.memory.max_entities, header.chunk_size,
                                                 header.units_per_metre, header.up_axis};
    if (exchange->has_committed || clerk->told_schema_commit == exchange->reply.figures.schema_commit) return;
    clerk->told_schema_commit = exchange->reply.figures.schema_commit;
    for (uint32_t index = 0; index < header.schema.count; index++) {
        const struct store_component message = {MESSAGE_STORE_COMPONENT, index,
                                                header.schema.components[index]};
        line_send(&clerk->line, &message, sizeof message, -1);
    }
}

static void give_failure(struct store_reply *reply, const struct failure *failure) {
    reply->refusal = failure->refusal;
    reply->bad_row = failure->row;
    reply->needed_bytes = failure->needed_bytes;
    (void)snprintf(reply->text, sizeof reply->text, "%s", failure->error.text);
}

static void take_limits(struct clerk *clerk, const struct store_post *post) {
    const struct store_config *config = &post->config;
    budget_set_limit(config->total_mib == UINT32_MAX ? NO_BUDGET_LIMIT : (uint64_t)config->total_mib << 20);
    clerk->handle.limits = (struct store_limits){.entities = config->entities,
                                                 .memory_bytes = (uint64_t)config->memory_mib << 20,
                                                 .import_bytes = (uint64_t)config->import_mib << 20,
                                                 .store_count = config->count,
                                                 .user_store_count = post->per_user.stores,
                                                 .user_store_mib = post->per_user.store_mib};
}

void clerk_serve(struct clerk *clerk, const struct store_post *post) {
    struct store_request request;
    message_read(&post->message, &request, sizeof request);
    struct exchange exchange = {.clerk = clerk,
                                .post = post,
                                .value = request.value,
                                .reply = {.type = MESSAGE_STORE_REPLY, .bad_row = NO_ROW},
                                .fd = -1};
    clerk->line.progress_ns = monotonic_ns();
    take_limits(clerk, post);
    if (!attend(&exchange)) give_failure(&exchange.reply, &exchange.failure);
    if (clerk->handle.store) describe_store(&exchange);
    if (exchange.has_committed) {
        line_send_now(&clerk->line, &exchange.reply, sizeof exchange.reply);
        region_announced(&clerk->region, &clerk->handle);
        return;
    }
    line_send(&clerk->line, &exchange.reply, sizeof exchange.reply, exchange.fd);
    if (exchange.fd >= 0) close(exchange.fd);
}
