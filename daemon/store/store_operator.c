/* Answers the requests with which jostlectl looks after stores. */
#include <inttypes.h>

#include "daemon/store/claims.h"
#include "daemon/store/saver.h"
#include "daemon/store/store_clerk.h"

static void give_totals(struct exchange *exchange, const struct store_header *header) {
    exchange->reply.commit = header->commit;
    exchange->reply.entity_count = header->entity_count;
    exchange->reply.chunk_count = header->chunk_count;
    exchange->reply.column_count = header->schema.count;
}

/* Work in batches is given up at its first failure, unless that only asks for more memory. */
static bool go_on_if(const struct exchange *exchange, bool succeeded) {
    if (!succeeded && exchange->failure.needed_bytes == 0) clerk_abandon(exchange->clerk);
    return succeeded;
}

/* ---- Looking */

static bool on_list(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct array rows = {0};
    const bool listed =
        depot_list(clerk->depot, &clerk->handle, &clerk->shared_names, &rows, &exchange->failure);
    for (size_t i = 0; listed && i < rows.count; i++) {
        const struct store_entry_message message = {.type = MESSAGE_STORE_ENTRY,
                                                    .row = ((const struct store_row *)rows.items)[i]};
        line_send(&clerk->line, &message, sizeof message, -1);
    }
    array_free(&rows);
    return listed;
}

static bool on_claims(struct exchange *exchange) {
    struct array claims = {0};
    const bool listed = claims_list(exchange->clerk->handle.store, &claims, &exchange->failure);
    const struct store_claim_message *each = claims.items;
    for (size_t i = 0; listed && i < claims.count; i++)
        line_send(&exchange->clerk->line, &each[i], sizeof *each, -1);
    array_free(&claims);
    return listed;
}

/* ---- Checking, and mending while games go on */

/* A file can be sound and still lack commits. */
static bool check_saved(struct exchange *exchange, const struct store_header *header) {
    const struct store_handle *handle = &exchange->clerk->handle;
    struct store_header present;
    struct store_figures figures;
    store_describe(handle, &present, &figures);
    const struct store_row *row = &figures.row;
    if (row->flags & JOSTLE_STORE_INCOMPLETE)
        return failed(&exchange->failure, JOSTLE_E_STORAGE, "%s", row->error);
    return row->saved_commit >= header->commit || !row->error[0] ||
           failed(&exchange->failure, JOSTLE_E_STORAGE,
                  "commits %" PRIu64 " to %" PRIu64 " are not saved: %.440s", row->saved_commit + 1,
                  row->commit, row->error);
}

static bool on_check(struct exchange *exchange) {
    struct store_header header;
    if (!dump_check_store(&exchange->clerk->handle, &header, &exchange->failure)) return false;
    give_totals(exchange, &header);
    return check_saved(exchange, &header);
}

/* What is left of a damaged log may not fit the main file, so that is checked first. */
static bool on_accept_loss(struct exchange *exchange) {
    const struct store_handle *handle = &exchange->clerk->handle;
    struct store_header header;
    if (!store_check_administrator(handle, &exchange->failure) ||
        !dump_check_store(handle, &header, &exchange->failure))
        return false;
    give_totals(exchange, &header);
    return saver_accept_loss(handle->store, &exchange->failure);
}

static bool on_evict(struct exchange *exchange) {
    const struct store_handle *handle = &exchange->clerk->handle;
    if (!store_check_administrator(handle, &exchange->failure)) return false;
    exchange->reply.value = claims_evict(handle->store, exchange->value);
    if (exchange->reply.value > 0)
        handle->store->warn("user %u has evicted %" PRIu64 " of the claims on the store \"%s\"",
                            handle->caller.uid, exchange->reply.value, handle->store->name);
    return true;
}

/* ---- Backups and exports */

static bool on_backup(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    clerk->dump = dump_begin(&clerk->handle, &exchange->failure);
    if (clerk->dump) give_totals(exchange, dump_header(clerk->dump));
    return clerk->dump != NULL;
}

/* The last reply may refuse although the rows are complete. */
static bool on_backup_next(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    if (!go_on_if(exchange, dump_next(clerk->dump, &exchange->reply.value, &exchange->failure))) return false;
    if (exchange->reply.value > 0) return true;
    const bool is_saved = check_saved(exchange, dump_header(clerk->dump));
    exchange->reply.is_complete = 1;
    clerk_abandon(clerk);
    return is_saved;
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

/* ---- Imports */

static bool on_import_column(struct exchange *exchange) {
    struct schema *columns = &exchange->clerk->import_columns;
    struct store_component request;
    message_read(&exchange->post->message, &request, sizeof request);
    if (request.index > columns->count || request.index == JOSTLE_MAX_COMPONENTS)
        return failed(&exchange->failure, JOSTLE_E_CAPACITY,
                      "an import may have %d components, given in order", JOSTLE_MAX_COMPONENTS);
    columns->components[request.index] = request.component;
    columns->count = request.index + 1;
    return true;
}

static bool on_import(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_import request;
    message_read(&exchange->post->message, &request, sizeof request);
    if (request.column_count > clerk->import_columns.count)
        return failed(&exchange->failure, JOSTLE_E_INVALID, "the import's components have not been given");
    clerk->import = import_begin(&clerk->handle, clerk->import_columns.components, request.column_count,
                                 request.updated_fields, &exchange->failure);
    return clerk->import != NULL;
}

static bool on_import_rows(struct exchange *exchange) {
    return go_on_if(exchange,
                    import_rows(exchange->clerk->import, exchange_row_count(exchange), &exchange->failure));
}

static bool on_import_commit(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    const bool committed = import_commit(clerk->import, &exchange->reply.value, &exchange->failure);
    if (committed) give_totals(exchange, import_header(clerk->import));
    clerk_abandon(clerk);
    return committed;
}

/* ---- Offline work */

static bool on_delete(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    return depot_delete(clerk->depot, clerk->offline_name, &clerk->handle, &exchange->failure);
}

static bool on_alter(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    struct store_alter request;
    message_read(&exchange->post->message, &request, sizeof request);
    return depot_alter(clerk->depot, clerk->offline_name, &clerk->handle, &request, &exchange->reply.value,
                       &exchange->failure);
}

static bool on_restore(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    clerk->restore =
        depot_begin_restore(clerk->depot, clerk->offline_name, &clerk->handle, &exchange->failure);
    return clerk->restore != NULL;
}

static bool on_restore_rows(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    return go_on_if(exchange, depot_restore_rows(clerk->depot, clerk->offline_name, clerk->restore,
                                                 exchange->value, &exchange->failure));
}

/* The store is described again, since games may have gone on while the backup was read. */
static bool on_restore_check(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    if (!go_on_if(exchange, restore_finish(clerk->restore, &exchange->failure))) return false;
    give_totals(exchange, &clerk->restore->header);
    return depot_inspect(clerk->depot, clerk->offline_name, &clerk->handle, &exchange->reply.figures.row,
                         &exchange->failure);
}

static bool on_restore_commit(struct exchange *exchange) {
    struct clerk *clerk = exchange->clerk;
    const bool is_restored =
        depot_restore(clerk->depot, clerk->offline_name, clerk->restore, &exchange->failure);
    clerk_abandon(clerk);
    return is_restored;
}

const struct store_route operator_routes[] = {
    {MESSAGE_STORE_LIST, HAS_NO_STORE, on_list},
    {MESSAGE_STORE_CLAIMS, IS_IDLE | HAS_REGION, on_claims},
    {MESSAGE_STORE_EVICT, IS_IDLE, on_evict},
    {MESSAGE_STORE_CHECK, IS_IDLE, on_check},
    {MESSAGE_STORE_ACCEPT_LOSS, IS_IDLE, on_accept_loss},
    {MESSAGE_STORE_BACKUP, IS_IDLE, on_backup},
    {MESSAGE_STORE_BACKUP_NEXT, BACKS_UP, on_backup_next},
    {MESSAGE_STORE_EXPORT, IS_IDLE, on_export},
    {MESSAGE_STORE_EXPORT_NEXT, EXPORTS, on_export_next},
    {MESSAGE_STORE_COMPONENT, IS_IDLE, on_import_column},
    {MESSAGE_STORE_IMPORT, IS_IDLE, on_import},
    {MESSAGE_STORE_IMPORT_ROWS, IMPORTS, on_import_rows},
    {MESSAGE_STORE_IMPORT_COMMIT, IMPORTS, on_import_commit},
    {MESSAGE_STORE_DELETE, IS_OFFLINE, on_delete},
    {MESSAGE_STORE_ALTER, IS_OFFLINE, on_alter},
    {MESSAGE_STORE_RESTORE, IS_OFFLINE, on_restore},
    {MESSAGE_STORE_RESTORE_ROWS, RESTORES, on_restore_rows},
    {MESSAGE_STORE_RESTORE_CHECK, RESTORES, on_restore_check},
    {MESSAGE_STORE_RESTORE_COMMIT, HAS_RESTORED_DRAFT, on_restore_commit},
    {0},
};
