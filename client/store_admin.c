#include "client/store_admin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/error.h"
#include "client/status.h"
#include "client/store.h"
#include "shm/text.h"

enum { COPY_STEP_BYTES = 1 << 16 };

/* ---- Listing */

struct listing_tally {
    struct store_list list;
    bool is_short_of_memory;
};

/* The daemon's sign of life starts each attempt. */
static void take_entry(void *context, const struct message *message) {
    struct listing_tally *tally = context;
    struct store_list *list = &tally->list;
    if (message->type == MESSAGE_STORE_PROGRESS) list->count = 0;
    if (message->type != MESSAGE_STORE_ENTRY) return;
    struct store_entry *entries = reallocarray(list->entries, list->count + 1, sizeof *entries);
    tally->is_short_of_memory |= !entries;
    if (!entries) return;
    struct store_entry_message given;
    message_read(message, &given, sizeof given);
    struct store_entry *entry = &(list->entries = entries)[list->count++];
    *entry = (struct store_entry){.owner = given.owner,
                                  .handle_count = given.handle_count,
                                  .entity_count = given.entity_count,
                                  .commit = given.commit,
                                  .file_bytes = given.file_bytes};
    memcpy(entry->name, given.name, sizeof entry->name - 1);
    memcpy(entry->problem, given.problem, sizeof entry->problem);
    make_printable(entry->problem, sizeof entry->problem);
}

jostle_status store_list_fetch(const char *socket, struct store_list *list) {
    struct store_link link = {.hello = first_store_message(MESSAGE_STORE_LIST)};
    struct listing_tally tally = {.list = {0}};
    const struct store_call call = {
        .request = &link.hello, .size_bytes = sizeof link.hello, .listen = take_entry, .context = &tally};
    jostle_status status = resolve_socket(socket, &link.path);
    if (status == JOSTLE_OK) status = store_link_open(&link, &call);
    if (status == JOSTLE_OK) store_link_close(&link);
    if (status == JOSTLE_OK && tally.is_short_of_memory)
        status = client_fail(JOSTLE_E_SYSTEM, "out of memory");
    if (status == JOSTLE_OK)
        *list = tally.list;
    else
        store_list_free(&tally.list);
    return status;
}

void store_list_free(struct store_list *list) {
    free(list->entries);
    *list = (struct store_list){0};
}

/* ---- Checking and copying */

static void pass_on_progress(void *context, const struct message *message) {
    const struct store_progress *progress = context;
    struct store_progress_message given;
    message_read(message, &given, sizeof given);
    if (progress && given.type == MESSAGE_STORE_PROGRESS)
        progress->report(progress->context, given.done, given.total);
}

static jostle_status ask_for_totals(jostle_store *store, enum store_message_type type,
                                    const struct store_progress *progress, struct store_totals *totals,
                                    int *received_fd) {
    const struct store_request request = {.type = type};
    const struct store_reply *reply = &store->link.reply;
    const jostle_status status =
        store_link_call(&store->link, &(struct store_call){&request, sizeof request, pass_on_progress,
                                                           (void *)progress, received_fd});
    if (status == JOSTLE_OK)
        *totals = (struct store_totals){reply->commit, reply->entity_count, reply->chunk_count};
    return status;
}

jostle_status store_check(jostle_store *store, const struct store_progress *progress,
                          struct store_totals *totals) {
    return ask_for_totals(store, MESSAGE_STORE_CHECK, progress, totals, NULL);
}

static jostle_status copy_file(int from, int to) {
    unsigned char bytes[COPY_STEP_BYTES];
    for (off_t done = 0;;) {
        const ssize_t size_bytes = pread(from, bytes, sizeof bytes, done);
        if (size_bytes <= 0) return size_bytes == 0 ? JOSTLE_OK : client_fail_errno("read the daemon's copy");
        const ssize_t written = write(to, bytes, (size_t)size_bytes);
        if (written < 0 && errno != EINTR) return client_fail_errno("write the backup");
        if (written > 0) done += written;
    }
}

jostle_status store_backup(jostle_store *store, int fd, const struct store_progress *progress,
                           struct store_totals *totals) {
    int copy = -1;
    jostle_status status = ask_for_totals(store, MESSAGE_STORE_BACKUP, progress, totals, &copy);
    if (status == JOSTLE_OK) status = copy_file(copy, fd);
    if (copy >= 0) close(copy);
    return status;
}

/* ---- Exporting */

jostle_status store_export_begin(jostle_store *store, jostle_region **batch, struct store_totals *totals) {
    jostle_status status = check_rows_unused(store);
    if (status == JOSTLE_OK) status = ask_for_totals(store, MESSAGE_STORE_EXPORT, NULL, totals, NULL);
    if (status == JOSTLE_OK)
        status = take_rows(store, ROWS_OF_EXPORT, store->link.components, store->link.reply.column_count);
    if (status == JOSTLE_OK) *batch = &store->region;
    return status;
}

/* The daemon has let go of them. */
static void end_batches(jostle_store *store) {
    store->link.holds_rows = false;
    store->use = ROWS_UNUSED;
}

jostle_status store_export_next(jostle_region *batch) {
    jostle_store *store = store_of(batch);
    jostle_status status = check_rows(store, ROWS_OF_EXPORT);
    if (status != JOSTLE_OK) return status;
    status = store_link_ask(&store->link, MESSAGE_STORE_EXPORT_NEXT, 0);
    batch->count = status == JOSTLE_OK ? store->link.reply.row_count : 0;
    if (batch->count == 0) end_batches(store);
    return status;
}

/* ---- Importing */

jostle_status store_open_for_import(const jostle_store_options *options, jostle_store **store) {
    return open_store(options, STORE_HELLO_TENTATIVE, store);
}

jostle_status store_import_begin(jostle_store *store, const jostle_component *components,
                                 uint32_t component_count, jostle_region **batch) {
    jostle_status status = check_rows_unused(store);
    for (uint32_t i = 0; status == JOSTLE_OK && i < component_count; i++) {
        const struct store_component column = {MESSAGE_STORE_COMPONENT, i, components[i]};
        status = store_link_call(&store->link,
                                 &(struct store_call){.request = &column, .size_bytes = sizeof column});
    }
    if (status == JOSTLE_OK) status = store_link_ask(&store->link, MESSAGE_STORE_IMPORT, component_count);
    if (status == JOSTLE_OK) status = take_rows(store, ROWS_OF_IMPORT, components, component_count);
    if (status == JOSTLE_OK) *batch = &store->region;
    return status;
}

static uint64_t bad_row_of(const jostle_store *store, jostle_status status) {
    return status == JOSTLE_E_INVALID ? store->link.reply.bad_row : NO_BAD_ROW;
}

jostle_status store_import_send(jostle_region *batch, uint64_t *bad_row) {
    jostle_store *store = store_of(batch);
    *bad_row = NO_BAD_ROW;
    jostle_status status = check_rows(store, ROWS_OF_IMPORT);
    if (status != JOSTLE_OK) return status;
    status = store_link_ask(&store->link, MESSAGE_STORE_IMPORT_ROWS, batch->count);
    batch->count = 0;
    *bad_row = bad_row_of(store, status);
    if (status != JOSTLE_OK) end_batches(store);
    return status;
}

jostle_status store_import_commit(jostle_region *batch, const struct store_progress *progress,
                                  struct store_totals *totals, uint64_t *bad_row) {
    jostle_store *store = store_of(batch);
    jostle_status status = store_import_send(batch, bad_row);
    if (status != JOSTLE_OK) return status;
    status = ask_for_totals(store, MESSAGE_STORE_IMPORT_COMMIT, progress, totals, NULL);
    *bad_row = bad_row_of(store, status);
    end_batches(store);
    if (status != JOSTLE_E_RESTARTED && status != JOSTLE_E_UNAVAILABLE) return status;
    return client_fail(status, "the daemon went away while it saved; the store has all of the rows or none, "
                               "as its count of entities will show");
}
