/* Restores, deletes and alters whole stores. */
#include <inttypes.h>

#include "daemon/server/access.h"
#include "daemon/store/alter.h"
#include "daemon/store/catalog.h"
#include "daemon/store/claims.h"
#include "daemon/store/saver.h"

enum existence { MAY_BE_ABSENT, MUST_EXIST };

static bool check_administrator(struct depot *depot, struct depot_entry *entry, enum existence existence,
                                const struct credentials *caller, struct failure *failure) {
    if (entry->exists)
        return credentials_administer(caller, entry_row(depot, entry).owner) || failed_for_non_owner(failure);
    if (existence == MUST_EXIST)
        return failed(failure, JOSTLE_E_NOT_FOUND, "there is no store \"%s\" in %s", entry->name,
                      depot->folder);
    return !caller->is_unmapped || failed(failure, JOSTLE_E_DENIED, UNMAPPED_CAUSE);
}

static struct depot_entry *hold(struct depot *depot, const char *name, const struct store_handle *handle,
                                enum existence existence, struct failure *failure) {
    struct failure unreadable;
    struct depot_entry *entry = catalog_hold(depot, name, &handle->onlooker, &unreadable, failure);
    if (!entry || check_administrator(depot, entry, existence, &handle->caller, failure)) return entry;
    catalog_release(depot, entry);
    return NULL;
}

/* Leaves the store with no claim, and with no handle but the given one, which need not be its own. */
static bool disconnect_others(struct store *store, const struct store_handle *own, struct failure *failure) {
    const struct store_handle waiter = {.store = store, .onlooker = own->onlooker};
    bool is_there = true;
    pthread_mutex_lock(&store->lock);
    for (const struct store_handle *other = TAILQ_FIRST(&store->handles); other;
         other = TAILQ_NEXT(other, link))
        if (other != own) other->disconnect(other->onlooker.context);
    while (is_there && store->handle_count > (own->store == store))
        is_there = store_wait(&waiter, UINT64_MAX, failure);
    pthread_mutex_unlock(&store->lock);
    if (is_there) (void)claims_evict(store, EVERY_PROCESS);
    return is_there;
}

static bool take_offline(struct depot *depot, struct depot_entry *entry, const struct store_handle *handle,
                         struct failure *failure) {
    if (!entry->store) return true;
    if (!disconnect_others(entry->store, handle, failure)) return false;
    entry_close_store(depot, entry);
    return true;
}

bool depot_inspect(struct depot *depot, const char *name, const struct store_handle *handle,
                   struct store_row *row, struct failure *failure) {
    struct depot_entry *entry = hold(depot, name, handle, MAY_BE_ABSENT, failure);
    if (!entry) return false;
    *row = entry->exists ? entry_row(depot, entry) : (struct store_row){.name = ""};
    catalog_release(depot, entry);
    return true;
}

bool depot_delete(struct depot *depot, const char *name, const struct store_handle *handle,
                  struct failure *failure) {
    struct depot_entry *entry = hold(depot, name, handle, MUST_EXIST, failure);
    if (!entry) return false;
    const bool is_deleted =
        take_offline(depot, entry, handle, failure) && entry_delete_files(depot, entry, failure);
    if (is_deleted) depot->warn("user %u has deleted the store \"%s\"", handle->caller.uid, name);
    catalog_release(depot, entry);
    return is_deleted;
}

/* ---- Altering */

static bool alter_alone(const struct store_handle *handle, const struct store_alter *request,
                        uint64_t *changed_count, struct failure *failure) {
    if (!alter_check(handle, request, failure) || !disconnect_others(handle->store, handle, failure))
        return false;
    pthread_mutex_lock(&handle->store->lock);
    const bool is_drained = saver_await_drained(handle, failure);
    pthread_mutex_unlock(&handle->store->lock);
    return is_drained && alter_component(handle, request, changed_count, failure);
}

bool depot_alter(struct depot *depot, const char *name, const struct store_handle *handle,
                 const struct store_alter *request, uint64_t *changed_count, struct failure *failure) {
    struct store_handle own = *handle;
    struct depot_entry *entry = hold(depot, name, handle, MUST_EXIST, failure);
    if (!entry) return false;
    const bool is_open = (entry->store || entry_open_store(depot, entry, failure)) &&
                         entry_attach(depot, entry, &own, failure);
    const bool is_altered = is_open && alter_alone(&own, request, changed_count, failure);
    if (is_open) entry_detach(&own);
    if (is_altered)
        depot->warn("user %u has altered the component \"%.63s\" of the store \"%s\"", handle->caller.uid,
                    request->name, name);
    catalog_release(depot, entry);
    return is_altered;
}

/* ---- Restoring */

/* A store keeps its owner. A new one is the caller's, unless an administrator restores it for whoever made
 * it. */
struct restore *depot_begin_restore(struct depot *depot, const char *name, const struct store_handle *handle,
                                    struct failure *failure) {
    struct store_row row;
    if (!depot_inspect(depot, name, handle, &row, failure)) return NULL;
    const uint32_t owner = row.name[0]               ? row.owner
                           : handle->caller.is_admin ? UNKNOWN_OWNER
                                                     : handle->caller.uid;
    struct restore *restore = restore_begin(handle, folder_path(depot->folder, name).text, owner, failure);
    if (!restore) return NULL;
    pthread_mutex_lock(&depot->lock);
    LIST_INSERT_HEAD(&depot->restores, restore, link);
    pthread_mutex_unlock(&depot->lock);
    return restore;
}

void depot_end_restore(struct depot *depot, struct restore *restore) {
    if (!restore) return;
    pthread_mutex_lock(&depot->lock);
    LIST_REMOVE(restore, link);
    pthread_mutex_unlock(&depot->lock);
    restore_end(restore);
}

/* An administrator may restore a store that has outgrown its owner's share. */
bool depot_restore_rows(struct depot *depot, const char *name, struct restore *restore, uint64_t size_bytes,
                        struct failure *failure) {
    const struct store_handle *handle = restore->handle;
    if (handle->caller.is_admin) return restore_rows(restore, size_bytes, failure);
    const uint64_t file_bytes = path_size(restore->draft.text), counted_bytes = restore->draft_bytes;
    restore->draft_bytes = (file_bytes > counted_bytes ? file_bytes : counted_bytes) + size_bytes;
    return catalog_check_quota(depot, &handle->limits, handle->caller.uid, 0, name, failure) &&
           restore_rows(restore, size_bytes, failure);
}

bool depot_restore(struct depot *depot, const char *name, const struct restore *restore,
                   struct failure *failure) {
    const struct store_handle *handle = restore->handle;
    const struct store_header *header = &restore->header;
    struct failure unused;
    struct depot_entry *entry = hold(depot, name, handle, MAY_BE_ABSENT, failure);
    if (!entry) return false;
    const bool is_restored =
        (entry->exists || entry_reserve(depot, entry, header->owner, &handle->limits, failure)) &&
        take_offline(depot, entry, handle, failure) &&
        replace_store_file(folder_path(depot->folder, name).text, restore->draft.text, restore->stamp,
                           header->owner, failure);
    if (is_restored)
        depot->warn("user %u has restored the store \"%s\" to commit %" PRIu64, handle->caller.uid, name,
                    header->commit);
    if (!entry->store) (void)entry_inspect(depot, entry, &unused);
    catalog_release(depot, entry);
    return is_restored;
}
