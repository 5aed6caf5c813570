/* Every request that a client can make of a store, and the handler that dispatches them. To add one:
 *
 * 1. Add its message type to shm/protocol/store_protocol.h, with a struct if one number is not enough.
 * 2. Write its on_* function here, and list it in the table `commands`.
 * 3. Send it from client/lib/store: store.c or region.c for games, or store_admin.c for jostlectl, whose
 *    subcommands are in client/ctl/store. */
#include "daemon/store/handler/store_commands.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/store/store_management.h"
#include "daemon/store/txn/import.h"
#include "daemon/store/txn/reader.h"
#include "daemon/store/txn/region.h"
#include "daemon/store/txn/region_locks.h"
#include "daemon/store/txn/saver.h"
#include "daemon/store/txn/schema_change.h"

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)

struct store_handler {
    struct store_registry *registry;
    struct name_list shared_names;

    int socket;                   /* borrowed, and only for sending */
    _Atomic bool is_disconnected; /* set by the event loop */
    uint64_t last_progress_ns;    /* when the request arrived, or progress was last sent */

    struct store_handle handle;                 /* has no store until a hello has succeeded */
    char offline_name[JOSTLE_STORE_NAME_BYTES]; /* the store that a hello with STORE_HELLO_OFFLINE named */
    struct segment segment;                     /* the client's shared memory */
    struct row_memory memory;                   /* the same, as the handle sees it */
    uint64_t sent_schema_commit; /* the version of the schema that the client has; UINT64_MAX at first */
    bool has_claimed;            /* at any time, so the claims file may name this client */
    struct schema import_columns;

    /* At most one of these five operations is open at a time, and uses the shared memory. */
    struct region region;
    struct export *export;
    struct import *import;
    struct dump *dump;
    struct restore *restore;
    bool has_region;

    /* The request that is being served, and its outcome. */
    const struct store_handler_request *request;
    union {
        struct store_request plain;
        struct store_hello hello;
        struct store_component component;
        struct store_begin begin;
        struct store_resume resume;
        struct store_import import;
        struct store_alter alter;
    } in;
    struct store_reply reply;
    struct error error;
    int reply_fd;       /* to send with the reply, or -1 */
    bool has_committed; /* a region, which cannot be saved until the reply has been sent */
};

/* ---- Sending */

/* Shutting the socket down wakes the event loop, and tells the client that no reply will come. */
static void hang_up(const struct store_handler *handler) { (void)shutdown(handler->socket, SHUT_RDWR); }

/* Waits for space in the socket for as long as the connection lasts. */
static void send_with_fd(const struct store_handler *handler, const void *bytes, size_t size_bytes, int fd) {
    int err = 0;
    while ((err = message_send_optional_fd(handler->socket, bytes, size_bytes, fd)) == -EAGAIN &&
           !handler->is_disconnected)
        (void)poll(&(struct pollfd){.fd = handler->socket, .events = POLLOUT}, 1, CANCEL_POLL_NS / NS_PER_MS);
    if (err) hang_up(handler);
}

/* Sends a message ahead of the reply. */
static void handler_send(const struct store_handler *handler, const void *bytes, size_t size_bytes) {
    send_with_fd(handler, bytes, size_bytes, -1);
}

/* Called on any thread. Shutting down only the reading side makes the event loop close the connection, but
 * still lets the reply to the current request through. */
static void disconnect(void *context) {
    const struct store_handler *handler = context;
    (void)shutdown(handler->socket, SHUT_RD);
}

static bool send_progress(void *context, uint64_t done, uint64_t total) {
    struct store_handler *handler = context;
    const uint64_t now_ns = monotonic_ns();
    if (total > 0 && now_ns - handler->last_progress_ns >= PROGRESS_INTERVAL_NS) {
        const struct store_progress_message message = {
            .type = MESSAGE_STORE_PROGRESS, .done = done, .total = total};
        (void)message_send(handler->socket, &message, sizeof message);
        handler->last_progress_ns = now_ns;
    }
    return !handler->is_disconnected;
}

/* ---- Starting and ending */

struct store_handler *store_handler_create(struct store_registry *registry, int socket,
                                           const struct credentials *caller,
                                           const struct name_list *shared_names) {
    struct store_handler *handler = calloc(1, sizeof *handler);
    if (!handler) return NULL;
    handler->registry = registry;
    handler->socket = socket;
    handler->shared_names = *shared_names;
    handler->sent_schema_commit = UINT64_MAX;
    handler->handle.caller = *caller;
    handler->handle.progress = (struct progress_callback){send_progress, handler};
    handler->handle.memory = &handler->memory;
    handler->handle.disconnect = disconnect;
    return handler;
}

void store_handler_abandon(struct store_handler *handler) {
    if (handler->has_region) region_close(&handler->region, &handler->handle);
    export_end(handler->export);
    import_end(handler->import);
    dump_end(handler->dump);
    offline_end_restore(handler->registry, handler->restore);
    handler->has_region = false;
    handler->export = NULL;
    handler->import = NULL;
    handler->dump = NULL;
    handler->restore = NULL;
}

void store_handler_finish(struct store_handler *handler) {
    store_handler_abandon(handler);
    region_free(&handler->region);
    if (handler->has_claimed) (void)claims_file_update(handler->handle.store);
    if (handler->handle.store) store_close(&handler->handle);
    segment_release(&handler->segment);
}

void store_handler_cancel(struct store_handler *handler) { handler->is_disconnected = true; }

bool store_handler_is_streaming(const struct store_handler *handler) {
    return handler->export || handler->dump;
}

/* ---- Helpers for the commands. A command that returns false has set the handler's error. */

static uint32_t requested_row_count(const struct store_handler *handler) {
    return handler->in.plain.value > UINT32_MAX ? UINT32_MAX : (uint32_t)handler->in.plain.value;
}

static void reply_with_totals(struct store_handler *handler, const struct store_header *header) {
    handler->reply.commit = header->commit;
    handler->reply.entity_count = header->entity_count;
    handler->reply.chunk_count = header->chunk_count;
    handler->reply.column_count = header->schema.count;
}

/* An operation that spans several requests is abandoned at its first failure, unless the failure only asks
 * the client for more memory. Returns `succeeded`. */
static bool abandon_on_failure(struct store_handler *handler, bool succeeded) {
    if (!succeeded && handler->memory.needed_bytes == 0) store_handler_abandon(handler);
    return succeeded;
}

/* ---- Opening and listing */

static bool open_store(struct store_handler *handler, const struct store_hello *hello) {
    const struct open_request request = {hello->name, hello->flags, hello->params,
                                         handler->request->config.chunk_size, &handler->shared_names};
    if (!store_open(handler->registry, &request, &handler->handle, &handler->error)) return false;
    handler->reply_fd = claims_file_open_for_client(handler->handle.store);
    /* A client that reconnects names the opening of the store that it last used, and learns what survived. */
    return hello->epochs.current == 0 || store_find_surviving_commit(&handler->handle, hello->epochs,
                                                                     &handler->reply.value, &handler->error);
}

static bool on_hello(struct store_handler *handler) {
    const struct store_hello *hello = &handler->in.hello;
    struct store_handle *handle = &handler->handle;
    if (!hello->name[0] || hello->name[sizeof hello->name - 1])
        return error_set(&handler->error, "a store's name must have 1 to %d bytes",
                         JOSTLE_STORE_NAME_BYTES - 1);
    if (hello->params.max_entities > JOSTLE_MAX_REGION_ENTITIES)
        return error_set_status(&handler->error, JOSTLE_E_CAPACITY,
                                "max_entities is %u; a region may have at most %d",
                                hello->params.max_entities, JOSTLE_MAX_REGION_ENTITIES);
    handler->memory.max_entities =
        hello->params.max_entities ? hello->params.max_entities : handler->request->config.region_entities;
    if (handle->caller.pid == 0) handle->caller.pid = hello->pid;
    if (!(hello->flags & STORE_HELLO_OFFLINE)) return open_store(handler, hello);
    if (!offline_inspect(handler->registry, hello->name, handle, &handler->reply.stats.row, &handler->error))
        return false;
    memcpy(handler->offline_name, hello->name, sizeof hello->name);
    return true;
}

static bool on_list(struct store_handler *handler) {
    struct array rows = {0};
    const bool listed =
        store_list_all(handler->registry, &handler->handle, &handler->shared_names, &rows, &handler->error);
    for (size_t i = 0; listed && i < rows.count; i++) {
        const struct store_entry_message message = {.type = MESSAGE_STORE_ENTRY,
                                                    .row = ((const struct store_status *)rows.items)[i]};
        handler_send(handler, &message, sizeof message);
    }
    array_free(&rows);
    return listed;
}

/* ---- Components and single entities */

/* The statistics that every reply carries are the whole answer. */
static bool on_describe(struct store_handler *handler) {
    (void)handler;
    return true;
}

static bool on_define(struct store_handler *handler) {
    uint32_t index = 0;
    const bool defined =
        store_define(&handler->handle, &handler->in.component.component, &index, &handler->error);
    handler->reply.value = index;
    return defined;
}

static void send_components(const struct store_handler *handler, const struct found_entity *entity) {
    struct store_values_message message = {.type = MESSAGE_STORE_VALUES};
    for (size_t done = 0; done < entity->components_bytes; done += message.size_bytes) {
        const size_t left = entity->components_bytes - done;
        message.size_bytes = (uint32_t)(left < sizeof message.bytes ? left : sizeof message.bytes);
        memcpy(message.bytes, entity->components + done, message.size_bytes);
        handler_send(handler, &message, offsetof(struct store_values_message, bytes) + message.size_bytes);
    }
}

static bool on_find(struct store_handler *handler) {
    struct found_entity entity;
    if (!store_find(&handler->handle, handler->in.plain.value, &entity, &handler->error)) return false;
    handler->reply.agent = entity.agent;
    handler->reply.commit = entity.commit;
    handler->reply.value = entity.components_bytes;
    if (handler->request->message.type == MESSAGE_STORE_GET) send_components(handler, &entity);
    return true;
}

static bool on_sync(struct store_handler *handler) { return store_sync(&handler->handle, &handler->error); }

/* ---- Regions */

static bool on_memory(struct store_handler *handler) {
    segment_release(&handler->segment);
    handler->segment = handler->request->memory;
    handler->memory.base = handler->segment.base;
    handler->memory.size_bytes = handler->segment.size_bytes;
    return true;
}

static bool count_conflict(const struct store_handler *handler) {
    struct store *store = handler->handle.store;
    pthread_mutex_lock(&store->lock);
    store->conflict_count += handler->error.status == JOSTLE_E_CONFLICT;
    pthread_mutex_unlock(&store->lock);
    return false;
}

static bool on_begin(struct store_handler *handler) {
    const struct region *region = &handler->region;
    struct store_reply *reply = &handler->reply;
    handler->has_region =
        region_begin(&handler->region, &handler->handle, &handler->in.begin, &handler->error);
    if (!handler->has_region) return count_conflict(handler);
    handler->has_claimed |= !(handler->in.begin.flags & JOSTLE_REGION_OPTIMISTIC);
    reply->commit = region->commit;
    reply->ghost_count = region->ghost_count;
    reply->row_count = region->ghost_count + (uint32_t)region->loaded_rows.count;
    reply->chunk_count = region->chunks.count;
    reply->column_count = region->rows.column_count;
    region_bounds(region, reply->min, reply->max);
    return true;
}

static bool on_resume(struct store_handler *handler) {
    handler->has_claimed = true;
    handler->has_region =
        region_resume(&handler->region, &handler->handle, &handler->in.resume, &handler->error);
    return handler->has_region;
}

static bool on_lease(struct store_handler *handler) {
    if (handler->in.plain.value > MAX_LEASED_IDS)
        return error_set(&handler->error, "a lease has at most %d ids", MAX_LEASED_IDS);
    return store_lease_ids(&handler->handle, (uint32_t)handler->in.plain.value, &handler->reply.value,
                           &handler->error);
}

static bool on_end(struct store_handler *handler) {
    handler->has_committed = region_end(&handler->region, &handler->handle, requested_row_count(handler),
                                        &handler->reply.commit, &handler->error);
    handler->has_region = !handler->has_committed && handler->error.status != JOSTLE_E_CONFLICT;
    return handler->has_committed || count_conflict(handler);
}

static bool on_abandon(struct store_handler *handler) {
    store_handler_abandon(handler);
    return true;
}

/* ---- Claims */

static bool on_claims(struct store_handler *handler) {
    struct array claims = {0};
    const bool listed = claims_list(handler->handle.store, &claims, &handler->error);
    const struct store_claim_message *items = claims.items;
    for (size_t i = 0; listed && i < claims.count; i++) handler_send(handler, &items[i], sizeof *items);
    array_free(&claims);
    return listed;
}

static bool on_evict(struct store_handler *handler) {
    const struct store_handle *handle = &handler->handle;
    if (!store_check_administrator(handle, &handler->error)) return false;
    handler->reply.value = claims_evict(handle->store, handler->in.plain.value);
    if (handler->reply.value > 0)
        handle->store->warn("user %u has evicted %" PRIu64 " of the claims on the store \"%s\"",
                            handle->caller.uid, handler->reply.value, handle->store->name);
    return true;
}

/* ---- Checks and repairs */

/* A file can pass its integrity check and still lack commits. */
static bool check_saved(struct store_handler *handler, const struct store_header *header) {
    const struct store_handle *handle = &handler->handle;
    struct store_header current;
    struct store_stats stats;
    store_describe(handle, &current, &stats);
    const struct store_status *row = &stats.row;
    if (row->flags & JOSTLE_STORE_INCOMPLETE)
        return error_set_status(&handler->error, JOSTLE_E_STORAGE, "%s", row->error);
    return row->saved_commit >= header->commit || !row->error[0] ||
           error_set_status(&handler->error, JOSTLE_E_STORAGE, "%s not saved: %.440s",
                            describe_commits(row->saved_commit + 1, row->commit).text, row->error);
}

static bool on_check(struct store_handler *handler) {
    struct store_header header;
    if (!store_check_integrity(&handler->handle, &header, &handler->error)) return false;
    reply_with_totals(handler, &header);
    return check_saved(handler, &header);
}

/* What remains of a damaged log may be inconsistent with the main file, so the store is checked first. */
static bool on_accept_loss(struct store_handler *handler) {
    const struct store_handle *handle = &handler->handle;
    struct store_header header;
    if (!store_check_administrator(handle, &handler->error) ||
        !store_check_integrity(handle, &header, &handler->error))
        return false;
    reply_with_totals(handler, &header);
    return saver_accept_loss(handle->store, &handler->error);
}

/* ---- Backups and exports */

static bool on_backup(struct store_handler *handler) {
    handler->dump = dump_begin(&handler->handle, &handler->error);
    if (handler->dump) reply_with_totals(handler, dump_header(handler->dump));
    return handler->dump != NULL;
}

/* The last reply can carry an error even though the backup is complete: the store has unsaved or lost
 * commits. */
static bool on_backup_next(struct store_handler *handler) {
    if (!abandon_on_failure(handler, dump_next(handler->dump, &handler->reply.value, &handler->error)))
        return false;
    if (handler->reply.value > 0) return true;
    const bool is_saved = check_saved(handler, dump_header(handler->dump));
    handler->reply.is_complete = 1;
    store_handler_abandon(handler);
    return is_saved;
}

static bool on_export(struct store_handler *handler) {
    handler->export = export_begin(&handler->handle, &handler->error);
    if (handler->export) reply_with_totals(handler, &handler->export->snapshot.header);
    return handler->export != NULL;
}

static bool on_export_next(struct store_handler *handler) {
    const bool succeeded = export_next(handler->export, &handler->reply.row_count, &handler->error);
    if (!succeeded || handler->reply.row_count == 0) store_handler_abandon(handler);
    return succeeded;
}

/* ---- Imports */

static bool on_import_column(struct store_handler *handler) {
    struct schema *columns = &handler->import_columns;
    if (handler->in.component.index > columns->count || handler->in.component.index == JOSTLE_MAX_COMPONENTS)
        return error_set_status(&handler->error, JOSTLE_E_CAPACITY,
                                "an import may have %d components, given in order", JOSTLE_MAX_COMPONENTS);
    columns->components[handler->in.component.index] = handler->in.component.component;
    columns->count = handler->in.component.index + 1;
    return true;
}

static bool on_import(struct store_handler *handler) {
    if (handler->in.import.column_count > handler->import_columns.count)
        return error_set(&handler->error, "the import's components have not been given");
    handler->import =
        import_begin(&handler->handle, handler->import_columns.components, handler->in.import.column_count,
                     handler->in.import.updated_fields, &handler->error);
    return handler->import != NULL;
}

static bool on_import_rows(struct store_handler *handler) {
    struct import *import = handler->import;
    const bool succeeded = import_rows(import, requested_row_count(handler), &handler->error);
    handler->reply.bad_row = import_bad_row(import);
    return abandon_on_failure(handler, succeeded);
}

static bool on_import_commit(struct store_handler *handler) {
    const bool committed = import_commit(handler->import, &handler->reply.value, &handler->error);
    if (committed) reply_with_totals(handler, import_header(handler->import));
    handler->reply.bad_row = import_bad_row(handler->import);
    store_handler_abandon(handler);
    return committed;
}

/* ---- Offline operations */

static bool on_delete(struct store_handler *handler) {
    return offline_delete(handler->registry, handler->offline_name, &handler->handle, &handler->error);
}

static bool on_alter(struct store_handler *handler) {
    return offline_alter(handler->registry, handler->offline_name, &handler->handle, &handler->in.alter,
                         &handler->reply.value, &handler->error);
}

static bool on_restore(struct store_handler *handler) {
    handler->restore =
        offline_begin_restore(handler->registry, handler->offline_name, &handler->handle, &handler->error);
    return handler->restore != NULL;
}

static bool on_restore_rows(struct store_handler *handler) {
    return abandon_on_failure(handler,
                              offline_restore_rows(handler->registry, handler->offline_name, handler->restore,
                                                   handler->in.plain.value, &handler->error));
}

/* The reply describes the existing store again, since games may have changed it in the meantime. */
static bool on_restore_check(struct store_handler *handler) {
    if (!abandon_on_failure(handler, restore_finish(handler->restore, &handler->error))) return false;
    reply_with_totals(handler, &handler->restore->header);
    return offline_inspect(handler->registry, handler->offline_name, &handler->handle,
                           &handler->reply.stats.row, &handler->error);
}

static bool on_restore_commit(struct store_handler *handler) {
    const bool is_restored =
        offline_commit_restore(handler->registry, handler->offline_name, handler->restore, &handler->error);
    store_handler_abandon(handler);
    return is_restored;
}

/* ---- Dispatching */

enum handler_state {
    STATE_NO_STORE = 1 << 0,
    STATE_IDLE = 1 << 1,
    STATE_IN_REGION = 1 << 2,
    STATE_EXPORTING = 1 << 3,
    STATE_IMPORTING = 1 << 4,
    STATE_BACKING_UP = 1 << 5,
    STATE_OFFLINE = 1 << 6,
    STATE_RESTORING = 1 << 7,
    STATE_RESTORE_CHECKED = 1 << 8,
    STATE_HAS_STORE = STATE_IDLE | STATE_IN_REGION | STATE_EXPORTING | STATE_IMPORTING | STATE_BACKING_UP
};

static const struct command {
    enum store_message_type type;
    uint32_t states; /* in which the request is valid */
    bool (*run)(struct store_handler *handler);
} commands[] = {
    /* Requests that games make, the most frequent first. */
    {MESSAGE_STORE_BEGIN, STATE_IDLE, on_begin},
    {MESSAGE_STORE_END, STATE_IN_REGION, on_end},
    {MESSAGE_STORE_HELLO, STATE_NO_STORE, on_hello},
    {MESSAGE_STORE_DESCRIBE, STATE_HAS_STORE, on_describe},
    {MESSAGE_STORE_ABANDON, STATE_HAS_STORE, on_abandon},
    {MESSAGE_STORE_DEFINE, STATE_IDLE | STATE_IN_REGION, on_define},
    {MESSAGE_STORE_FIND, STATE_IDLE | STATE_IN_REGION, on_find},
    {MESSAGE_STORE_GET, STATE_IDLE | STATE_IN_REGION, on_find},
    {MESSAGE_STORE_SYNC, STATE_IDLE | STATE_IN_REGION, on_sync},
    {MESSAGE_STORE_MEMORY, STATE_IDLE | STATE_BACKING_UP | STATE_RESTORING, on_memory},
    {MESSAGE_STORE_RESUME, STATE_IDLE, on_resume},
    {MESSAGE_STORE_LEASE, STATE_IN_REGION, on_lease},

    /* Requests that only jostlectl makes. */
    {MESSAGE_STORE_LIST, STATE_NO_STORE, on_list},
    {MESSAGE_STORE_CLAIMS, STATE_IDLE | STATE_IN_REGION, on_claims},
    {MESSAGE_STORE_EVICT, STATE_IDLE, on_evict},
    {MESSAGE_STORE_CHECK, STATE_IDLE, on_check},
    {MESSAGE_STORE_ACCEPT_LOSS, STATE_IDLE, on_accept_loss},
    {MESSAGE_STORE_BACKUP, STATE_IDLE, on_backup},
    {MESSAGE_STORE_BACKUP_NEXT, STATE_BACKING_UP, on_backup_next},
    {MESSAGE_STORE_EXPORT, STATE_IDLE, on_export},
    {MESSAGE_STORE_EXPORT_NEXT, STATE_EXPORTING, on_export_next},
    {MESSAGE_STORE_COMPONENT, STATE_IDLE, on_import_column},
    {MESSAGE_STORE_IMPORT, STATE_IDLE, on_import},
    {MESSAGE_STORE_IMPORT_ROWS, STATE_IMPORTING, on_import_rows},
    {MESSAGE_STORE_IMPORT_COMMIT, STATE_IMPORTING, on_import_commit},
    {MESSAGE_STORE_DELETE, STATE_OFFLINE, on_delete},
    {MESSAGE_STORE_ALTER, STATE_OFFLINE, on_alter},
    {MESSAGE_STORE_RESTORE, STATE_OFFLINE, on_restore},
    {MESSAGE_STORE_RESTORE_ROWS, STATE_RESTORING, on_restore_rows},
    {MESSAGE_STORE_RESTORE_CHECK, STATE_RESTORING, on_restore_check},
    {MESSAGE_STORE_RESTORE_COMMIT, STATE_RESTORE_CHECKED, on_restore_commit},
};

static enum handler_state state_of(const struct store_handler *handler) {
    if (handler->restore) return handler->restore->db ? STATE_RESTORING : STATE_RESTORE_CHECKED;
    if (!handler->handle.store) return handler->offline_name[0] ? STATE_OFFLINE : STATE_NO_STORE;
    if (handler->has_region) return STATE_IN_REGION;
    return handler->export   ? STATE_EXPORTING
           : handler->import ? STATE_IMPORTING
           : handler->dump   ? STATE_BACKING_UP
                             : STATE_IDLE;
}

static bool dispatch(struct store_handler *handler) {
    const uint32_t type = handler->request->message.type, state = state_of(handler);
    const size_t size_bytes = handler->request->message.size_bytes;
    const bool has_right_size = size_bytes == store_request_size(type);
    for (size_t i = 0; has_right_size && i < sizeof commands / sizeof *commands; i++)
        if (commands[i].type == type && commands[i].states & state) return commands[i].run(handler);
    struct segment unused = handler->request->memory;
    segment_release(&unused);
    if (!has_right_size)
        return error_set_status(&handler->error, JOSTLE_E_MISMATCH,
                                "a message of type %u cannot have %zu bytes", type, size_bytes);
    if (type == MESSAGE_STORE_EXPORT_NEXT || type == MESSAGE_STORE_BACKUP_NEXT)
        return error_set(&handler->error,
                         "the export or backup has ended, or was left unread for ten minutes");
    return error_set_status(&handler->error, JOSTLE_E_MISMATCH,
                            "a message of type %u is unknown, or not valid at this point", type);
}

/* Every reply carries the store's statistics. If the schema has changed, its components are sent first,
 * except ahead of a commit's reply, which must not wait for the socket. */
static void describe_store(struct store_handler *handler) {
    struct store_header header;
    store_describe(&handler->handle, &header, &handler->reply.stats);
    handler->reply.params = (struct store_params){handler->memory.max_entities, header.chunk_size,
                                                  header.units_per_metre, header.up_axis};
    if (handler->has_committed || handler->sent_schema_commit == handler->reply.stats.schema_commit) return;
    handler->sent_schema_commit = handler->reply.stats.schema_commit;
    for (uint32_t index = 0; index < header.schema.count; index++) {
        const struct store_component message = {MESSAGE_STORE_COMPONENT, index,
                                                header.schema.components[index]};
        handler_send(handler, &message, sizeof message);
    }
}

static void put_error_in_reply(struct store_handler *handler) {
    const struct error *error = &handler->error;
    handler->reply.status = error->status == STORE_E_DAMAGED ? JOSTLE_E_STORAGE : error->status;
    handler->reply.needed_bytes = handler->memory.needed_bytes;
    (void)snprintf(handler->reply.text, sizeof handler->reply.text, "%s", error->text);
}

static void apply_config(struct store_handler *handler, const struct store_handler_request *request) {
    const struct store_config *config = &request->config;
    budget_set_limit(config->total_mib == UINT32_MAX ? NO_BUDGET_LIMIT : (uint64_t)config->total_mib << 20);
    handler->handle.limits = (struct store_limits){.entities = config->entities,
                                                   .memory_bytes = (uint64_t)config->memory_mib << 20,
                                                   .import_bytes = (uint64_t)config->import_mib << 20,
                                                   .store_count = config->count,
                                                   .user_store_count = request->per_user.stores,
                                                   .user_store_mib = request->per_user.store_mib};
}

void store_handler_serve(struct store_handler *handler, const struct store_handler_request *request) {
    handler->request = request;
    (void)message_read(&request->message, &handler->in, sizeof handler->in);
    handler->reply = (struct store_reply){.type = MESSAGE_STORE_REPLY, .bad_row = NO_BAD_ROW};
    handler->reply_fd = -1;
    handler->has_committed = false;
    handler->last_progress_ns = monotonic_ns();
    handler->memory.needed_bytes = 0;
    apply_config(handler, request);
    if (!dispatch(handler)) put_error_in_reply(handler);
    if (handler->handle.store) describe_store(handler);
    if (handler->has_committed) {
        /* The saver is waiting for this reply, so a client whose socket is full is disconnected. */
        if (message_send(handler->socket, &handler->reply, sizeof handler->reply) != 0) hang_up(handler);
        region_reply_sent(&handler->region, &handler->handle);
        return;
    }
    send_with_fd(handler, &handler->reply, sizeof handler->reply, handler->reply_fd);
    if (handler->reply_fd >= 0) close(handler->reply_fd);
}
