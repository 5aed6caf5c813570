/* Turns each administrative operation into requests on the handle's link. */
#include "client/lib/store/store_admin.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "client/lib/error.h"
#include "client/lib/store/store.h"
#include "shm/base/array.h"
#include "shm/base/text.h"

jostle_status store_open_as(const jostle_store_options *options, uint32_t hello_flags, jostle_store **store) {
    return open_store_handle(options, hello_flags, store);
}

/* ---- Listing stores and claims */

/* Builds an array from the messages of one type. Each item is the part of a message from `offset` on. */
struct collector {
    uint32_t type;
    size_t offset, item_bytes;
    struct array items;
    bool is_out_of_memory;
};

static void collect(void *context, const struct message *message) {
    struct collector *collector = context;
    if (!message) collector->items.count = 0;
    if (!message || message->type != collector->type ||
        message->size_bytes != collector->offset + collector->item_bytes)
        return;
    void *item = array_add(&collector->items, collector->item_bytes);
    if (item) memcpy(item, message->bytes + collector->offset, collector->item_bytes);
    collector->is_out_of_memory |= !item;
}

static jostle_status finish_collecting(struct collector *collector, jostle_status status) {
    if (status == JOSTLE_OK && collector->is_out_of_memory)
        status = client_fail(JOSTLE_E_SYSTEM, "out of memory");
    if (status != JOSTLE_OK) array_free(&collector->items);
    return status;
}

jostle_status store_list_fetch(const char *socket, struct store_list *list) {
    struct store_link link = {.hello = store_make_hello(MESSAGE_STORE_LIST)};
    struct collector rows = {.type = MESSAGE_STORE_ENTRY,
                             .offset = offsetof(struct store_entry_message, row),
                             .item_bytes = sizeof(struct store_status)};
    const struct store_call call = {
        .request = &link.hello, .size_bytes = sizeof link.hello, .on_message = collect, .context = &rows};
    jostle_status status = resolve_socket(socket, &link.path);
    if (status == JOSTLE_OK) status = store_link_open(&link, &call);
    if (status == JOSTLE_OK) store_link_close(&link);
    status = finish_collecting(&rows, status);
    if (status != JOSTLE_OK) return status;
    *list = (struct store_list){(uint32_t)rows.items.count, rows.items.items};
    for (uint32_t i = 0; i < list->count; i++) {
        list->entries[i].name[sizeof list->entries[i].name - 1] = '\0';
        make_printable(list->entries[i].error, sizeof list->entries[i].error);
    }
    return JOSTLE_OK;
}

void store_list_free(struct store_list *list) {
    free(list->entries);
    *list = (struct store_list){0};
}

jostle_status store_claims_fetch(jostle_store *store, struct claim_list *list) {
    const struct store_request request = {.type = MESSAGE_STORE_CLAIMS};
    struct collector claims = {.type = MESSAGE_STORE_CLAIM, .item_bytes = sizeof(struct store_claim_message)};
    const struct store_call call = {
        .request = &request, .size_bytes = sizeof request, .on_message = collect, .context = &claims};
    const jostle_status status = finish_collecting(&claims, store_link_call(&store->link, &call));
    if (status == JOSTLE_OK) *list = (struct claim_list){(uint32_t)claims.items.count, claims.items.items};
    return status;
}

jostle_status store_evict(jostle_store *store, uint64_t pid, uint32_t *count) {
    const struct store_request request = {.type = MESSAGE_STORE_EVICT, .value = pid};
    const jostle_status status = store_link_call(
        &store->link,
        &(struct store_call){.request = &request, .size_bytes = sizeof request, .effect = EFFECT_ONCE});
    if (status == JOSTLE_OK) *count = (uint32_t)store->link.reply.value;
    return status;
}

/* ---- Checking and backing up */

static void receive_progress(void *context, const struct message *message) {
    const struct store_progress *progress = context;
    struct store_progress_message received;
    if (!progress || !message || message->type != MESSAGE_STORE_PROGRESS) return;
    message_read(message, &received, sizeof received);
    progress->report(progress->context, received.done, received.total);
}

/* `progress` and `totals` may be NULL. */
static jostle_status request_totals(jostle_store *store, enum store_message_type type, enum effect effect,
                                    const struct store_progress *progress, struct store_totals *totals) {
    const struct store_request request = {.type = type};
    const struct store_reply *reply = &store->link.reply;
    const jostle_status status =
        store_link_call(&store->link, &(struct store_call){&request, sizeof request, effect, receive_progress,
                                                           (void *)progress});
    if (status == JOSTLE_OK && totals)
        *totals = (struct store_totals){reply->commit, reply->entity_count, reply->chunk_count};
    return status;
}

jostle_status store_check(jostle_store *store, const struct store_progress *progress,
                          struct store_totals *totals) {
    return request_totals(store, MESSAGE_STORE_CHECK, EFFECT_NONE, progress, totals);
}

jostle_status store_accept_loss(jostle_store *store, const struct store_progress *progress,
                                struct store_totals *totals) {
    return request_totals(store, MESSAGE_STORE_ACCEPT_LOSS, EFFECT_ONCE, progress, totals);
}

jostle_status store_backup_begin(jostle_store *store, const struct store_progress *progress,
                                 struct store_totals *totals) {
    jostle_status status = check_no_open_operation(store);
    if (status == JOSTLE_OK)
        status = request_totals(store, MESSAGE_STORE_BACKUP, EFFECT_NONE, progress, totals);
    if (status != JOSTLE_OK) return status;
    store->link.has_open_operation = true;
    store->link.operation_name = "the backup";
    return status;
}

jostle_status store_backup_next(jostle_store *store, const struct store_progress *progress,
                                struct dump_batch *batch) {
    struct store_link *link = &store->link;
    link->reply.is_complete = 0;
    jostle_status status = request_totals(store, MESSAGE_STORE_BACKUP_NEXT, EFFECT_NONE, progress, NULL);
    if (status == JOSTLE_OK && link->reply.value > link->memory.size_bytes)
        status = client_fail(JOSTLE_E_MISMATCH, "the daemon has sent rows that do not fit their memory");
    *batch = (struct dump_batch){link->memory.base, status == JOSTLE_OK ? link->reply.value : 0,
                                 link->reply.is_complete != 0};
    if (batch->size_bytes == 0) link->has_open_operation = false;
    return status;
}

void store_backup_abandon(jostle_store *store) { store_link_abandon(&store->link); }

/* ---- Exporting */

jostle_status store_export_begin(jostle_store *store, jostle_region **batch, struct store_totals *totals) {
    jostle_status status = check_no_open_operation(store);
    if (status == JOSTLE_OK) status = request_totals(store, MESSAGE_STORE_EXPORT, EFFECT_NONE, NULL, totals);
    if (status == JOSTLE_OK)
        status = open_rows(store, ROWS_OF_EXPORT, store->link.components, store->link.reply.column_count);
    if (status == JOSTLE_OK) *batch = &store->region;
    return status;
}

/* For when the daemon has already ended the export or import. */
static void end_batches(jostle_store *store) {
    store->link.has_open_operation = false;
    store->use = ROWS_UNUSED;
}

jostle_status store_export_next(jostle_region *batch) {
    jostle_store *store = store_of(batch);
    jostle_status status = check_rows_open(store, ROWS_OF_EXPORT);
    if (status != JOSTLE_OK) return status;
    status = store_link_request(&store->link, MESSAGE_STORE_EXPORT_NEXT, 0);
    batch->count = status == JOSTLE_OK ? store->link.reply.row_count : 0;
    if (batch->count == 0) end_batches(store);
    return status;
}

/* ---- Importing */

jostle_status store_import_begin(jostle_store *store, const jostle_component *components,
                                 uint32_t component_count, uint32_t updated_fields, jostle_region **batch) {
    const struct store_import request = {MESSAGE_STORE_IMPORT, component_count, updated_fields};
    jostle_status status = check_no_open_operation(store);
    for (uint32_t i = 0; status == JOSTLE_OK && i < component_count; i++) {
        const struct store_component column = {MESSAGE_STORE_COMPONENT, i, components[i]};
        status = store_link_call(&store->link,
                                 &(struct store_call){.request = &column, .size_bytes = sizeof column});
    }
    if (status == JOSTLE_OK)
        status = store_link_call(&store->link,
                                 &(struct store_call){.request = &request, .size_bytes = sizeof request});
    if (status == JOSTLE_OK) status = open_rows(store, ROWS_OF_IMPORT, components, component_count);
    if (status == JOSTLE_OK) *batch = &store->region;
    return status;
}

static uint64_t bad_row_of(const jostle_store *store, jostle_status status) {
    return status == JOSTLE_E_INVALID ? store->link.reply.bad_row : NO_BAD_ROW;
}

jostle_status store_import_send(jostle_region *batch, uint64_t *bad_row) {
    jostle_store *store = store_of(batch);
    *bad_row = NO_BAD_ROW;
    jostle_status status = check_rows_open(store, ROWS_OF_IMPORT);
    if (status != JOSTLE_OK) return status;
    status = store_link_request(&store->link, MESSAGE_STORE_IMPORT_ROWS, batch->count);
    batch->count = 0;
    *bad_row = bad_row_of(store, status);
    if (status != JOSTLE_OK) end_batches(store);
    return status;
}

jostle_status store_import_commit(jostle_region *batch, const struct store_progress *progress,
                                  struct import_outcome *outcome) {
    jostle_store *store = store_of(batch);
    jostle_status status = store_import_send(batch, &outcome->bad_row);
    if (status != JOSTLE_OK) return status;
    status = request_totals(store, MESSAGE_STORE_IMPORT_COMMIT, EFFECT_ONCE, progress, &outcome->totals);
    outcome->updated_count = store->link.reply.value;
    outcome->bad_row = bad_row_of(store, status);
    end_batches(store);
    return status;
}

/* ---- Offline operations */

const struct store_status *store_offline_status(const jostle_store *store) {
    const struct store_status *row = &store->link.reply.stats.row;
    return row->name[0] ? row : NULL;
}

jostle_status store_delete(jostle_store *store) {
    return request_totals(store, MESSAGE_STORE_DELETE, EFFECT_ONCE, NULL, NULL);
}

jostle_status store_alter(jostle_store *store, const struct store_alter *request,
                          const struct store_progress *progress, uint64_t *changed_count) {
    const jostle_status status =
        store_link_call(&store->link, &(struct store_call){request, sizeof *request, EFFECT_ONCE,
                                                           receive_progress, (void *)progress});
    if (status == JOSTLE_OK) *changed_count = store->link.reply.value;
    return status;
}

jostle_status store_restore_begin(jostle_store *store) {
    const jostle_status status = store_link_request(&store->link, MESSAGE_STORE_RESTORE, 0);
    store->link.has_open_operation = status == JOSTLE_OK;
    store->link.operation_name = "the unfinished restore";
    return status;
}

jostle_status store_restore_send(jostle_store *store, struct dump_batch *batch, uint64_t capacity_bytes) {
    struct store_link *link = &store->link;
    jostle_status status = batch->size_bytes > 0
                               ? store_link_request(link, MESSAGE_STORE_RESTORE_ROWS, batch->size_bytes)
                               : JOSTLE_OK;
    if (status == JOSTLE_OK && capacity_bytes > link->memory.size_bytes)
        status = store_link_offer_memory(link, capacity_bytes);
    *batch = (struct dump_batch){.bytes = link->memory.base};
    return status;
}

jostle_status store_restore_check(jostle_store *store, struct store_totals *totals) {
    return request_totals(store, MESSAGE_STORE_RESTORE_CHECK, EFFECT_NONE, NULL, totals);
}

jostle_status store_restore_commit(jostle_store *store) {
    return request_totals(store, MESSAGE_STORE_RESTORE_COMMIT, EFFECT_ONCE, NULL, NULL);
}
