/* Checks who may do what to a store, and carries it out on the store's acquired registry entry. */
#include "daemon/store/store_management.h"

#include "daemon/store/txn/region_locks.h"
#include "daemon/store/txn/saver.h"
#include "daemon/store/txn/schema_change.h"

/* ---- Opening */

static bool check_access(const struct open_request *request, uint32_t owner, const struct credentials *caller,
                         struct error *error) {
    if (credentials_may_open(caller, request->name, owner, request->shared_names) ||
        (caller->is_admin && (request->flags & STORE_HELLO_OPERATOR || owner == UNKNOWN_OWNER)))
        return true;
    if (caller->is_unmapped)
        return error_set_status(error, JOSTLE_E_DENIED,
                                UNMAPPED_USER_TEXT "; map the user, or add \"%s\" to shared_names",
                                request->name);
    if (owner == UNKNOWN_OWNER)
        return error_set_status(
            error, JOSTLE_E_STORAGE,
            "the store \"%s\" cannot be read; `jostlectl store list` tells root and the daemon's user why",
            request->name);
    return error_set_status(error, JOSTLE_E_DENIED,
                            "the store \"%s\" belongs to another user; run as that user, or add its name to "
                            "shared_names in the daemon's configuration",
                            request->name);
}

static bool create_store(struct store_registry *registry, struct store_entry *entry,
                         const struct open_request *request, const struct store_handle *handle,
                         struct error *error) {
    const struct store_params *params = &request->params;
    struct error unused;
    struct store_header header = {.owner = handle->caller.uid,
                                  .up_axis = params->up_axis,
                                  .flags = request->flags & STORE_HELLO_TENTATIVE ? HEADER_IS_TENTATIVE : 0,
                                  .chunk_size = params->chunk_size,
                                  .units_per_metre =
                                      params->units_per_metre == 0 ? 1 : params->units_per_metre,
                                  .next_id = FIRST_AUTO_ID};
    if (header.chunk_size == 0) header.chunk_size = request->default_chunk_size_m * header.units_per_metre;
    if (!check_access(request, header.owner, &handle->caller, error) || !header_check_grid(&header, error) ||
        !entry_reserve(registry, entry, header.owner, &handle->limits, error))
        return false;
    if (db_create_store(state_dir_store_path(registry->directory, request->name).text, &header, error) &&
        entry_open_store(registry, entry, error))
        return true;
    (void)entry_delete_files(registry, entry, &unused);
    return false;
}

/* A tentative store, which was created for an import that has not committed, does not count as existing. */
static bool open_or_create(struct store_registry *registry, struct store_entry *entry,
                           const struct open_request *request, const struct store_handle *handle,
                           const struct error *unreadable, struct error *error) {
    const uint32_t owner = entry_status(registry, entry).owner;
    if (request->flags & JOSTLE_STORE_MUST_EXIST && (!entry->exists || entry->is_tentative))
        return error_set_status(error, JOSTLE_E_NOT_FOUND, "there is no store \"%s\" in %s", request->name,
                                registry->directory);
    if (entry->exists && !check_access(request, owner, &handle->caller, error)) return false;
    if (unreadable->status) {
        *error = *unreadable;
        return false;
    }
    if (!entry->exists) return create_store(registry, entry, request, handle, error);
    return entry->store ? store_check_not_replaced(entry->store, error)
                        : entry_open_store(registry, entry, error);
}

static bool check_grid_matches(const struct store_header *header, const struct open_request *request,
                               struct error *error) {
    const struct store_params *requested = &request->params;
    const bool accepts_any_axes = request->flags & JOSTLE_STORE_ANY_AXES;
    const float units = requested->units_per_metre != 0 ? requested->units_per_metre
                        : accepts_any_axes              ? header->units_per_metre
                                                        : 1;
    if (units != header->units_per_metre)
        return error_set_status(error, JOSTLE_E_MISMATCH,
                                "units_per_metre is %g, and the store was created with %g", units,
                                header->units_per_metre);
    if (requested->up_axis != header->up_axis && !(accepts_any_axes && requested->up_axis == 0))
        return error_set_status(error, JOSTLE_E_MISMATCH,
                                "up_axis is %u, and the store was created with JOSTLE_UP_%s",
                                requested->up_axis, header->up_axis == JOSTLE_UP_Y ? "Y" : "Z");
    return requested->chunk_size == 0 || requested->chunk_size == header->chunk_size ||
           error_set_status(error, JOSTLE_E_MISMATCH, "chunk_size is %g, and the store was created with %g",
                            requested->chunk_size, header->chunk_size);
}

/* A game that opens a tentative store makes it permanent, whatever happens to the import. */
static bool attach_handle(struct store_registry *registry, const struct store_entry *entry,
                          const struct open_request *request, struct store_handle *handle,
                          struct error *error) {
    struct store *store = entry->store;
    pthread_mutex_lock(&store->lock);
    const bool matches = check_grid_matches(&store->header, request, error),
               makes_permanent = matches && store->header.flags & HEADER_IS_TENTATIVE &&
                                 !(request->flags & STORE_HELLO_TENTATIVE);
    if (makes_permanent) store->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&store->lock);
    return matches &&
           (!makes_permanent ||
            store_sync(&(struct store_handle){.store = store, .progress = handle->progress}, error)) &&
           entry_attach(registry, entry, handle, error);
}

bool store_open(struct store_registry *registry, const struct open_request *request,
                struct store_handle *handle, struct error *error) {
    struct error unreadable;
    struct store_entry *entry =
        store_registry_acquire(registry, request->name, &handle->progress, &unreadable, error);
    if (!entry) return false;
    const bool is_open = open_or_create(registry, entry, request, handle, &unreadable, error) &&
                         attach_handle(registry, entry, request, handle, error);
    store_registry_release(registry, entry);
    return is_open;
}

/* The name is copied, because another thread may close the store as soon as the handle is detached. */
void store_close(struct store_handle *handle) {
    struct store_name name;
    memcpy(name.text, handle->store->name, sizeof name.text);
    entry_detach(handle);
    store_registry_close_if_unused(handle->registry, name.text);
}

/* ---- Listing */

/* Error texts contain paths, so users who only share a store do not get them. */
bool store_list_all(struct store_registry *registry, const struct store_handle *handle,
                    const struct name_list *shared_names, struct array *rows, struct error *error) {
    const struct credentials everyone = {.is_admin = true}, *caller = &handle->caller;
    struct store_status row = {.name = ""};
    if (!store_registry_scan(registry, true, error)) return false;
    store_registry_await_first_scan(registry);
    for (struct store_status last = row;
         store_registry_list_page(registry, &everyone, last.name, &row, 1) == 1; last = row) {
        const bool administers = credentials_administer(caller, row.owner);
        if (!administers && !credentials_may_open(caller, row.name, row.owner, shared_names)) continue;
        if (!administers) memset(row.error, 0, sizeof row.error);
        if (!append_or_error(rows, &row, sizeof row, error)) return false;
    }
    return true;
}

/* ---- Taking a store offline */

enum existence { MAY_BE_ABSENT, MUST_EXIST };

static bool check_administrator(struct store_registry *registry, struct store_entry *entry,
                                enum existence existence, const struct credentials *caller,
                                struct error *error) {
    if (entry->exists)
        return credentials_administer(caller, entry_status(registry, entry).owner) || error_not_owner(error);
    if (existence == MUST_EXIST)
        return error_set_status(error, JOSTLE_E_NOT_FOUND, "there is no store \"%s\" in %s", entry->name,
                                registry->directory);
    return !caller->is_unmapped || error_set_status(error, JOSTLE_E_DENIED, UNMAPPED_USER_TEXT);
}

static struct store_entry *acquire_as_administrator(struct store_registry *registry, const char *name,
                                                    const struct store_handle *handle,
                                                    enum existence existence, struct error *error) {
    struct error unreadable;
    struct store_entry *entry = store_registry_acquire(registry, name, &handle->progress, &unreadable, error);
    if (!entry || check_administrator(registry, entry, existence, &handle->caller, error)) return entry;
    store_registry_release(registry, entry);
    return NULL;
}

/* Revokes every claim, and closes every handle except `own`, which need not be attached to this store. */
static bool disconnect_others(struct store *store, const struct store_handle *own, struct error *error) {
    const struct store_handle waiter = {.store = store, .progress = own->progress};
    bool is_connected = true;
    pthread_mutex_lock(&store->lock);
    for (const struct store_handle *other = TAILQ_FIRST(&store->handles); other;
         other = TAILQ_NEXT(other, link))
        if (other != own) other->disconnect(other->progress.context);
    while (is_connected && store->handle_count > (own->store == store))
        is_connected = store_wait(&waiter, UINT64_MAX, error);
    pthread_mutex_unlock(&store->lock);
    if (is_connected) (void)claims_evict(store, EVERY_PROCESS);
    return is_connected;
}

static bool take_offline(struct store_registry *registry, struct store_entry *entry,
                         const struct store_handle *handle, struct error *error) {
    if (!entry->store) return true;
    if (!disconnect_others(entry->store, handle, error)) return false;
    entry_close_store(registry, entry);
    return true;
}

bool offline_inspect(struct store_registry *registry, const char *name, const struct store_handle *handle,
                     struct store_status *row, struct error *error) {
    struct store_entry *entry = acquire_as_administrator(registry, name, handle, MAY_BE_ABSENT, error);
    if (!entry) return false;
    *row = entry->exists ? entry_status(registry, entry) : (struct store_status){.name = ""};
    store_registry_release(registry, entry);
    return true;
}

bool offline_delete(struct store_registry *registry, const char *name, const struct store_handle *handle,
                    struct error *error) {
    struct store_entry *entry = acquire_as_administrator(registry, name, handle, MUST_EXIST, error);
    if (!entry) return false;
    const bool is_deleted =
        take_offline(registry, entry, handle, error) && entry_delete_files(registry, entry, error);
    if (is_deleted) registry->warn("user %u has deleted the store \"%s\"", handle->caller.uid, name);
    store_registry_release(registry, entry);
    return is_deleted;
}

/* ---- Altering */

static bool alter_exclusively(const struct store_handle *handle, const struct store_alter *request,
                              uint64_t *changed_count, struct error *error) {
    if (!alter_check(handle, request, error) || !disconnect_others(handle->store, handle, error))
        return false;
    pthread_mutex_lock(&handle->store->lock);
    const bool is_drained = saver_await_staging_empty(handle, error);
    pthread_mutex_unlock(&handle->store->lock);
    return is_drained && alter_component(handle, request, changed_count, error);
}

bool offline_alter(struct store_registry *registry, const char *name, const struct store_handle *handle,
                   const struct store_alter *request, uint64_t *changed_count, struct error *error) {
    struct store_handle own = *handle;
    struct store_entry *entry = acquire_as_administrator(registry, name, handle, MUST_EXIST, error);
    if (!entry) return false;
    const bool is_open = (entry->store || entry_open_store(registry, entry, error)) &&
                         entry_attach(registry, entry, &own, error);
    const bool is_altered = is_open && alter_exclusively(&own, request, changed_count, error);
    if (is_open) entry_detach(&own);
    if (is_altered)
        registry->warn("user %u has altered the component \"%.63s\" of the store \"%s\"", handle->caller.uid,
                       request->name, name);
    store_registry_release(registry, entry);
    return is_altered;
}

/* ---- Restoring */

/* An existing store keeps its owner. A new one belongs to the caller, unless the caller is root or the
 * daemon's user, in which case it keeps the owner that the backup names. */
struct restore *offline_begin_restore(struct store_registry *registry, const char *name,
                                      const struct store_handle *handle, struct error *error) {
    struct store_status row;
    if (!offline_inspect(registry, name, handle, &row, error)) return NULL;
    const uint32_t owner = row.name[0]               ? row.owner
                           : handle->caller.is_admin ? UNKNOWN_OWNER
                                                     : handle->caller.uid;
    struct restore *restore =
        restore_begin(handle, state_dir_store_path(registry->directory, name).text, owner, error);
    if (!restore) return NULL;
    pthread_mutex_lock(&registry->lock);
    LIST_INSERT_HEAD(&registry->restores, restore, link);
    pthread_mutex_unlock(&registry->lock);
    return restore;
}

void offline_end_restore(struct store_registry *registry, struct restore *restore) {
    if (!restore) return;
    pthread_mutex_lock(&registry->lock);
    LIST_REMOVE(restore, link);
    pthread_mutex_unlock(&registry->lock);
    restore_end(restore);
}

/* Root and the daemon's user may restore a store that has outgrown its owner's quota. */
bool offline_restore_rows(struct store_registry *registry, const char *name, struct restore *restore,
                          uint64_t size_bytes, struct error *error) {
    const struct store_handle *handle = restore->handle;
    if (handle->caller.is_admin) return restore_rows(restore, size_bytes, error);
    const uint64_t file_bytes = path_size(restore->temp_path.text), counted_bytes = restore->disk_usage_bytes;
    restore->disk_usage_bytes = (file_bytes > counted_bytes ? file_bytes : counted_bytes) + size_bytes;
    return store_registry_check_quota(registry, &handle->limits, handle->caller.uid, 0, name, error) &&
           restore_rows(restore, size_bytes, error);
}

bool offline_commit_restore(struct store_registry *registry, const char *name, const struct restore *restore,
                            struct error *error) {
    const struct store_handle *handle = restore->handle;
    const struct store_header *header = &restore->header;
    struct error unused;
    struct store_entry *entry = acquire_as_administrator(registry, name, handle, MAY_BE_ABSENT, error);
    if (!entry) return false;
    const bool is_restored =
        (entry->exists || entry_reserve(registry, entry, header->owner, &handle->limits, error)) &&
        take_offline(registry, entry, handle, error) &&
        replace_store_file(state_dir_store_path(registry->directory, name).text, restore->temp_path.text,
                           restore->stamp, header->owner, error);
    if (is_restored)
        registry->warn("user %u has restored the store \"%s\" to commit %" PRIu64, handle->caller.uid, name,
                       header->commit);
    if (!entry->store) (void)entry_inspect(registry, entry, &unused);
    store_registry_release(registry, entry);
    return is_restored;
}
