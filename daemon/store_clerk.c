#include "daemon/store_clerk.h"

#include <stdio.h>
#include <unistd.h>

#include "daemon/access.h"
#include "daemon/store/audit.h"
#include "shm/clock.h"

/* One request, and what is to be sent back. */
struct exchange {
    struct clerk *clerk;
    const struct store_post *post;
    uint64_t value; /* of a store_request */
    struct store_reply reply;
    int fd;
    bool has_committed;
    struct failure failure;
};

void clerk_init(struct clerk *clerk, struct depot *depot, int socket, uid_t user,
                const struct name_list *shared_names) {
    clerk->depot = depot;
    clerk->line.socket = socket;
    clerk->user = user;
    clerk->shared_names = *shared_names;
    clerk->handle.onlooker = line_onlooker(&clerk->line);
}

void clerk_abandon(struct clerk *clerk) {
    if (clerk->has_region) region_close(&clerk->region, &clerk->handle);
    export_end(clerk->export);
    import_end(clerk->import);
    clerk->has_region = false;
    clerk->export = NULL;
    clerk->import = NULL;
}

void clerk_finish(struct clerk *clerk) {
    clerk_abandon(clerk);
    region_free(&clerk->region);
    if (clerk->handle.store) depot_close(clerk->depot, &clerk->handle);
    segment_release(&clerk->memory);
}

/* ---- First requests */

static bool may_use(const struct visitor *visitor, const char *name, uint32_t owner) {
    return access_allows(visitor->context, name, owner, &(struct credentials){.uid = visitor->user});
}

/* The client waits without limit once it has this sign of life. */
static struct visitor greet(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    const struct store_progress_message sign = {.type = MESSAGE_STORE_PROGRESS};
    line_send(&clerk->line, &sign, sizeof sign, -1);
    exchange->reply.features = FEATURE_STORE;
    return (struct visitor){.user = clerk->user, .may_use = may_use, .context = &clerk->shared_names};
}

static bool on_hello(struct exchange *exchange) {
    struct store_handle *handle = &exchange->clerk->handle;
    const struct store_config *config = &exchange->post->config;
    struct store_hello hello;
    message_read(&exchange->post->message, &hello, sizeof hello);
    if (!hello.name[0] || hello.name[sizeof hello.name - 1])
        return failed(&exchange->failure, REFUSAL_INVALID, "a store's name must have 1 to %d bytes",
                      JOSTLE_STORE_NAME_BYTES - 1);
    if (hello.terms.max_entities > JOSTLE_MAX_REGION_ENTITIES)
        return failed(&exchange->failure, REFUSAL_CAPACITY,
                      "max_entities is %u; a region may have at most %d", hello.terms.max_entities,
                      JOSTLE_MAX_REGION_ENTITIES);
    handle->memory.max_entities =
        hello.terms.max_entities ? hello.terms.max_entities : config->region_entities;
    const struct visitor visitor = greet(exchange);
    const struct opening opening = {hello.name, hello.flags, hello.terms, config->chunk_size};
    return depot_open(exchange->clerk->depot, &visitor, &opening, handle, &exchange->failure) &&
           (hello.epoch == 0 ||
            store_find_epoch(handle, hello.epoch, &exchange->reply.value, &exchange->failure));
}

static bool on_list(struct exchange *exchange) {
    const struct visitor visitor = greet(exchange);
    struct list entries = {0};
    const bool listed = depot_list(exchange->clerk->depot, &visitor, &entries, &exchange->failure);
    const struct store_entry_message *each = entries.items;
    for (size_t i = 0; listed && i < entries.count; i++)
        line_send(&exchange->clerk->line, &each[i], sizeof *each, -1);
    list_free(&entries);
    return listed;
}

/* ---- The store */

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

static bool on_find(struct exchange *exchange) {
    return store_find(&exchange->clerk->handle, exchange->value, &exchange->reply.agent, &exchange->failure);
}

static bool on_sync(struct exchange *exchange) {
    return store_sync(&exchange->clerk->handle, &exchange->failure);
}

static bool on_lease(struct exchange *exchange) {
    if (exchange->value > MAX_LEASED_IDS)
        return failed(&exchange->failure, REFUSAL_INVALID, "a lease has at most %d ids", MAX_LEASED_IDS);
    exchange->reply.value = store_lease_ids(&exchange->clerk->handle, (uint32_t)exchange->value);
    return true;
}

static void give_totals(struct exchange *exchange, const struct store_header *header) {
    exchange->reply.commit = header->commit;
    exchange->reply.entity_count = header->entity_count;
    exchange->reply.chunk_count = header->chunk_count;
    exchange->reply.column_count = header->schema.count;
}

static bool on_check(struct exchange *exchange) {
    struct store_header header;
    if (!store_check_file(&exchange->clerk->handle, &header, &exchange->failure)) return false;
    give_totals(exchange, &header);
    return true;
}

static bool on_backup(struct exchange *exchange) {
    struct store_header header;
    exchange->fd = store_copy_file(&exchange->clerk->handle, &header, &exchange->failure);
    if (exchange->fd >= 0) give_totals(exchange, &header);
    return exchange->fd >= 0;
}

/* ---- Rows */

static bool on_memory(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    segment_release(&clerk->memory);
    clerk->memory = exchange->post->memory;
    clerk->handle.memory.base = clerk->memory.base;
    clerk->handle.memory.size_bytes = clerk->memory.size_bytes;
    return true;
}

static bool on_begin(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    const struct region *region = &clerk->region;
    struct store_reply *reply = &exchange->reply;
    struct store_begin request;
    message_read(&exchange->post->message, &request, sizeof request);
    clerk->has_region = region_begin(&clerk->region, &clerk->handle, &request, &exchange->failure);
    if (!clerk->has_region) return false;
    reply->commit = region->commit;
    reply->ghost_count = region->ghost_count;
    reply->row_count = region->ghost_count + (uint32_t)region->origins.count;
    reply->column_count = region->rows.column_count;
    region_bounds(region, reply->min, reply->max);
    return true;
}

static uint32_t row_count_of(const struct exchange *exchange) {
    return exchange->value > UINT32_MAX ? UINT32_MAX : (uint32_t)exchange->value;
}

static bool on_end(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    exchange->has_committed = region_end(&clerk->region, &clerk->handle, row_count_of(exchange),
                                         &exchange->reply.commit, &exchange->failure);
    clerk->has_region = !exchange->has_committed && exchange->failure.refusal != REFUSAL_CONFLICT;
    return exchange->has_committed;
}

static bool on_abandon(struct exchange *exchange) {
    clerk_abandon(exchange->clerk);
    return true;
}

static bool on_export(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    clerk->export = export_begin(&clerk->handle, &exchange->failure);
    if (clerk->export) give_totals(exchange, &clerk->export->snapshot.header);
    return clerk->export != NULL;
}

static bool on_export_next(struct exchange *exchange) {
    const bool succeeded =
        export_next(exchange->clerk->export, &exchange->reply.row_count, &exchange->failure);
    if (!succeeded || exchange->reply.row_count == 0) clerk_abandon(exchange->clerk);
    return succeeded;
}

static bool on_import_column(struct exchange *exchange) {
    struct schema *columns = &exchange->clerk->import_columns;
    struct store_component request;
    message_read(&exchange->post->message, &request, sizeof request);
    if (request.index > columns->count || request.index == JOSTLE_MAX_COMPONENTS)
        return failed(&exchange->failure, REFUSAL_CAPACITY,
                      "an import may have %d components, given in order", JOSTLE_MAX_COMPONENTS);
    columns->components[request.index] = request.component;
    columns->count = request.index + 1;
    return true;
}

static bool on_import(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    if (exchange->value > clerk->import_columns.count)
        return failed(&exchange->failure, REFUSAL_INVALID, "the import's components have not been given");
    clerk->import = import_begin(&clerk->handle, clerk->import_columns.components, (uint32_t)exchange->value,
                                 &exchange->failure);
    return clerk->import != NULL;
}

static bool on_import_rows(struct exchange *exchange) {
    const bool succeeded = import_rows(exchange->clerk->import, row_count_of(exchange), &exchange->failure);
    if (!succeeded) clerk_abandon(exchange->clerk);
    return succeeded;
}

static bool on_import_commit(struct exchange *exchange) {
    const bool committed = import_commit(exchange->clerk->import, &exchange->failure);
    if (committed) give_totals(exchange, import_header(exchange->clerk->import));
    clerk_abandon(exchange->clerk);
    return committed;
}

/* ---- Serving */

enum { HAS_NO_STORE = 1 << 0, IS_IDLE = 1 << 1, HAS_REGION = 1 << 2, EXPORTS = 1 << 3, IMPORTS = 1 << 4 };

static const struct duty {
    enum store_message_type type;
    uint32_t states; /* in which it may come */
    bool (*handle)(struct exchange *exchange);
} duties[] = {
    {MESSAGE_STORE_HELLO, HAS_NO_STORE, on_hello},
    {MESSAGE_STORE_LIST, HAS_NO_STORE, on_list},
    {MESSAGE_STORE_DESCRIBE, IS_IDLE | HAS_REGION | EXPORTS | IMPORTS, on_describe},
    {MESSAGE_STORE_ABANDON, IS_IDLE | HAS_REGION | EXPORTS | IMPORTS, on_abandon},
    {MESSAGE_STORE_DEFINE, IS_IDLE | HAS_REGION, on_define},
    {MESSAGE_STORE_FIND, IS_IDLE | HAS_REGION, on_find},
    {MESSAGE_STORE_SYNC, IS_IDLE | HAS_REGION, on_sync},
    {MESSAGE_STORE_CHECK, IS_IDLE, on_check},
    {MESSAGE_STORE_BACKUP, IS_IDLE, on_backup},
    {MESSAGE_STORE_MEMORY, IS_IDLE, on_memory},
    {MESSAGE_STORE_BEGIN, IS_IDLE, on_begin},
    {MESSAGE_STORE_LEASE, HAS_REGION, on_lease},
    {MESSAGE_STORE_END, HAS_REGION, on_end},
    {MESSAGE_STORE_EXPORT, IS_IDLE, on_export},
    {MESSAGE_STORE_EXPORT_NEXT, EXPORTS, on_export_next},
    {MESSAGE_STORE_COMPONENT, IS_IDLE, on_import_column},
    {MESSAGE_STORE_IMPORT, IS_IDLE, on_import},
    {MESSAGE_STORE_IMPORT_ROWS, IMPORTS, on_import_rows},
    {MESSAGE_STORE_IMPORT_COMMIT, IMPORTS, on_import_commit},
};

static bool attend(struct exchange *exchange) {
    const struct clerk *clerk = exchange->clerk;
    const uint32_t type = exchange->post->message.type;
    const uint32_t state = !clerk->handle.store ? HAS_NO_STORE
                           : clerk->has_region  ? HAS_REGION
                           : clerk->export      ? EXPORTS
                           : clerk->import      ? IMPORTS
                                                : IS_IDLE;
    for (const struct duty *duty = duties; duty < duties + sizeof duties / sizeof *duties; duty++)
        if (duty->type == type && duty->states & state) return duty->handle(exchange);
    struct segment unwanted = exchange->post->memory;
    segment_release(&unwanted);
    if (type == MESSAGE_STORE_EXPORT_NEXT)
        return failed(&exchange->failure, REFUSAL_INVALID,
                      "the export has ended, or was left unread for ten minutes");
    return failed(&exchange->failure, REFUSAL_MISMATCH, "a message of type %u is unknown or out of turn",
                  type);
}

/* The components that the client lacks go ahead of the reply, unless that must not wait. */
static void describe_store(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_header header;
    store_describe(&clerk->handle, &header, &exchange->reply.figures);
    exchange->reply.terms = (struct store_terms){clerk->handle.memory.max_entities, header.chunk_size,
                                                 header.units_per_metre, header.up_axis};
    while (!exchange->has_committed && clerk->told_component_count < header.schema.count) {
        const uint32_t index = clerk->told_component_count++;
        const struct store_component message = {MESSAGE_STORE_COMPONENT, index,
                                                header.schema.components[index]};
        line_send(&clerk->line, &message, sizeof message, -1);
    }
}

static void give_failure(struct store_reply *reply, const struct failure *failure) {
    reply->refusal = failure->refusal;
    reply->bad_row = failure->row;
    reply->needed_bytes = failure->needed_bytes;
    (void)snprintf(reply->text, sizeof reply->text, "%s", failure->problem.text);
}

static struct store_limits limits_of(const struct store_config *config) {
    return (struct store_limits){.entities = config->entities,
                                 .memory_bytes = (uint64_t)config->memory_mib << 20,
                                 .import_bytes = (uint64_t)config->import_mib << 20,
                                 .store_count = config->count};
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
    clerk->handle.limits = limits_of(&post->config);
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
