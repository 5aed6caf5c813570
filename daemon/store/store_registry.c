/* Keeps the list of stores, opens and closes them, and enforces the limits on their number and size. */
#include "daemon/store/store_registry.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/daemon/config.h"
#include "daemon/engine/port/thread.h"
#include "daemon/os/scheduling.h"
#include "daemon/store/txn/backup.h"
#include "daemon/store/txn/region_locks.h"
#include "daemon/store/txn/saver.h"
#include "shm/base/entropy.h"

#define STATUS_TIMEOUT_NS (2 * NS_PER_MS)

/* Charged to the memory budget for each open store, besides its chunks. */
enum { OPEN_STORE_BYTES = 512 << 10 };

/* ---- Opening and closing one store. The caller has made sure that nobody else has its files open. */

static void init_store(struct store *store, struct store_registry *registry,
                       const struct store_entry *entry) {
    pthread_mutex_t *const locks[] = {&store->commit_lock, &store->claims_lock, &store->lock};
    for (size_t i = 0; i < sizeof locks / sizeof locks[0]; i++) pthread_mutex_init(locks[i], NULL);
    pthread_cond_init(&store->changed, NULL);
    pthread_cond_init(&store->save_due, NULL);
    chain_arena_init(&store->arena);
    cache_init(&store->cache);
    TAILQ_INIT(&store->handles);
    TAILQ_INIT(&store->regions);
    memcpy(store->name, entry->name, sizeof store->name);
    store->warn = registry->warn;
    store->is_stopping = &registry->is_stopping;
    store->conflict_count = entry->row.conflict_count;
    store->claims_fd = -1;
    store->max_log_bytes = MAX_LOG_BYTES;
}

static void free_store(struct store *store) {
    claims_file_close(store);
    map_free(&store->unsaved_ids);
    map_free(&store->saving_ids);
    cache_destroy(&store->cache);
    chain_arena_destroy(&store->arena);
    pthread_cond_destroy(&store->changed);
    pthread_cond_destroy(&store->save_due);
    free(store);
    budget_release(OPEN_STORE_BYTES);
}

static void apply_open_report(struct store *store, const struct open_report *report) {
    store->epochs =
        (struct store_epochs){random_number() >> 1 | 1, report->newest_epoch, store->header.commit};
    store->saving_commit = store->written_commit = store->header.commit;
    store->saved_commit = report->durable_commit;
    store->written_flags = store->header.flags;
    store->has_staged_rows = report->has_staged_rows || store->header.flags & HEADER_HAS_COMMITTED_IMPORT;
    store->is_recovered = store->writer.control.is_recovered;
    store->recovery_count = store->writer.control.recovery_count;
    store->loss = report->loss;
    store->damage = report->damage;
}

static bool open_files(struct store *store, const char *path, struct error *error) {
    struct open_report report;
    if (!writer_open(&store->writer, path, &store->header, &report, error)) return false;
    apply_open_report(store, &report);
    if (writer_start(&store->writer, error) && claims_file_open(store, error) && saver_start(store, error))
        return true;
    writer_close(&store->writer, WRITER_UNTOUCHED);
    return false;
}

static struct store *open_store(struct store_registry *registry, const struct store_entry *entry,
                                const char *path, struct error *error) {
    struct store *store = calloc(1, sizeof *store);
    if (!store || !budget_reserve(OPEN_STORE_BYTES)) {
        free(store);
        error_no_memory(error);
        return NULL;
    }
    init_store(store, registry, entry);
    if (open_files(store, path, error)) return store;
    free_store(store);
    return NULL;
}

/* Returns false if commits are lost. The files are then left as a crash would leave them, so that the next
 * daemon to open the store reports a recovery. */
static bool close_store(struct store *store) {
    saver_stop(store);
    const bool is_saved = store->written_commit == store->header.commit;
    if (!is_saved)
        store->warn("%s lost from %s: %s",
                    describe_commits(store->written_commit + 1, store->header.commit).text,
                    store->writer.path.text, store->save_error.text);
    writer_close(&store->writer, !is_saved || store->loss.status ? WRITER_UNTOUCHED
                                 : store->damage.status          ? WRITER_NO_CHECKPOINT
                                                                 : WRITER_CLEAN);
    free_store(store);
    return is_saved;
}

/* ---- The sorted list of entries. These need the registry's lock. */

static struct store_entry *entry_at(const struct store_registry *registry, size_t index) {
    return ((struct store_entry **)registry->entries.items)[index];
}

/* The index of the first entry whose name is not less than this one. */
static size_t lower_bound(const struct store_registry *registry, const char *name) {
    size_t low = 0, high = registry->entries.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (strcmp(entry_at(registry, middle)->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct store_entry *find_entry(const struct store_registry *registry, const char *name) {
    const size_t at = lower_bound(registry, name);
    return at < registry->entries.count && strcmp(entry_at(registry, at)->name, name) == 0
               ? entry_at(registry, at)
               : NULL;
}

static struct store_entry *add_entry(struct store_registry *registry, const char *name) {
    const size_t at = lower_bound(registry, name);
    struct store_entry *entry = calloc(1, sizeof *entry);
    if (!entry || !array_add(&registry->entries, sizeof(struct store_entry *))) {
        free(entry);
        return NULL;
    }
    struct store_entry **items = registry->entries.items;
    memmove(items + at + 1, items + at, (registry->entries.count - 1 - at) * sizeof(struct store_entry *));
    items[at] = entry;
    (void)snprintf(entry->name, sizeof entry->name, "%s", name);
    memcpy(entry->row.name, entry->name, sizeof entry->name);
    entry->row.owner = UNKNOWN_OWNER;
    return entry;
}

static void remove_entry(struct store_registry *registry, struct store_entry *entry) {
    const size_t at = lower_bound(registry, entry->name);
    struct store_entry **items = registry->entries.items;
    memmove(items + at, items + at + 1, (--registry->entries.count - at) * sizeof(struct store_entry *));
    free(entry);
}

/* A low-priority thread may hold the store's lock for a long time. The status then stays as it was. */
static void try_refresh_status(struct store_entry *entry, uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    if (!entry->store || pthread_mutex_timedlock(&entry->store->lock, &deadline) != 0) return;
    store_get_status(entry->store, &entry->row);
    entry->is_tentative = entry->store->header.flags & HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&entry->store->lock);
}

/* ---- An entry's files */

static void set_status(struct store_registry *registry, struct store_entry *entry,
                       const struct store_status *row, bool exists) {
    pthread_mutex_lock(&registry->lock);
    entry->row = *row;
    entry->disk_usage_bytes = row->file_bytes;
    entry->exists = exists;
    entry->is_tentative = false;
    pthread_mutex_unlock(&registry->lock);
}

static struct store_status empty_status(const struct store_entry *entry) {
    struct store_status row = {.owner = UNKNOWN_OWNER, .conflict_count = entry->row.conflict_count};
    memcpy(row.name, entry->name, sizeof row.name);
    return row;
}

struct store_status entry_status(struct store_registry *registry, struct store_entry *entry) {
    struct store_status row;
    if (!entry->store) return entry->row;
    pthread_mutex_lock(&entry->store->lock);
    store_get_status(entry->store, &row);
    const bool is_tentative = entry->store->header.flags & HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&entry->store->lock);
    pthread_mutex_lock(&registry->lock);
    entry->row = row;
    entry->is_tentative = is_tentative;
    pthread_mutex_unlock(&registry->lock);
    return row;
}

/* The main file is deleted first, because the others mean nothing without it. */
bool entry_delete_files(struct store_registry *registry, struct store_entry *entry, struct error *error) {
    const struct path link = state_dir_link_path(registry->directory, entry->name),
                      path = state_dir_store_path(registry->directory, entry->name);
    struct error secondary;
    if (unlink(path.text) != 0 && errno != ENOENT) return error_from_errno(error, "delete", path.text);
    const bool is_gone = path_sync_directory(path.text, &secondary);
    if (is_gone) store_files_delete_companions(path.text);
    (void)unlink(link.text);
    const struct store_status row = empty_status(entry);
    set_status(registry, entry, &row, false);
    return is_gone ||
           error_set_status(error, JOSTLE_E_IN_DOUBT,
                            "the store is deleted, but a power cut may undo that: %.400s", secondary.text);
}

/* Fails if a link makes this the same file as another entry's, since each entry would keep its own cache. */
static bool check_not_aliased(struct store_registry *registry, struct store_entry *entry, const char *path,
                              struct error *error) {
    struct stat status;
    bool is_shared = false;
    if (stat(path, &status) != 0) return error_from_errno(error, "open", path);
    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < registry->entries.count; i++) {
        const struct store_entry *other = entry_at(registry, i);
        is_shared |= other != entry && other->device == status.st_dev && other->inode == status.st_ino;
    }
    entry->device = status.st_dev;
    entry->inode = is_shared ? 0 : status.st_ino;
    pthread_mutex_unlock(&registry->lock);
    return !is_shared ||
           error_set_status(error, JOSTLE_E_STORAGE,
                            "%s is open under another name; remove the link, or copy the file", path);
}

static void log_open_report(const struct store_registry *registry, struct store_entry *entry,
                            const struct store_status *row, const struct open_report *report,
                            const char *path) {
    if (!row->is_unreadable && report->has_crashed && !entry->has_logged_crash) {
        registry->warn("%s was not closed cleanly, and is recovered at commit %" PRIu64 "%s", path,
                       row->commit, report->was_replaced ? " from a file that was put in its place" : "");
        entry->has_logged_crash = true;
    }
    if (row->error[0] && strcmp(row->error, entry->row.error) != 0) registry->warn("%s", row->error);
}

static void describe_closed_store(struct store_status *row, const struct writer *writer,
                                  const struct store_header *header, const struct open_report *report) {
    row->entity_count = header->entity_count;
    row->commit = row->saved_commit = header->commit;
    row->recovery_count = writer->control.recovery_count;
    row->flags = writer->control.is_recovered ? JOSTLE_STORE_RECOVERED : 0;
    describe_health(row, &report->loss, &report->damage, &(struct error){.status = JOSTLE_OK});
}

/* A store that is still tentative when closed was created for an import that failed, and is deleted. */
bool entry_inspect(struct store_registry *registry, struct store_entry *entry, struct error *error) {
    const struct path path = state_dir_store_path(registry->directory, entry->name);
    const struct error none = {.status = JOSTLE_OK};
    struct store_status row = empty_status(entry);
    struct writer writer;
    struct store_header header;
    struct open_report report = {.owner = UNKNOWN_OWNER};
    const bool exists = path_exists(path.text),
               is_readable = exists && check_not_aliased(registry, entry, path.text, error) &&
                             writer_open(&writer, path.text, &header, &report, error);
    if (is_readable) {
        writer_close(&writer, WRITER_UNTOUCHED);
        if (header.flags & HEADER_IS_TENTATIVE && !report.loss.status)
            return entry_delete_files(registry, entry, error);
        describe_closed_store(&row, &writer, &header, &report);
    } else if (exists) {
        row.is_unreadable = 1;
        describe_health(&row, &none, error->status == STORE_E_DAMAGED ? error : &none, error);
    }
    row.owner = report.owner;
    row.file_bytes = store_files_size(path.text);
    log_open_report(registry, entry, &row, &report, path.text);
    set_status(registry, entry, &row, exists);
    return is_readable || !exists;
}

bool entry_open_store(struct store_registry *registry, struct store_entry *entry, struct error *error) {
    const struct path path = state_dir_store_path(registry->directory, entry->name);
    struct store *store = check_not_aliased(registry, entry, path.text, error)
                              ? open_store(registry, entry, path.text, error)
                              : NULL;
    pthread_mutex_lock(&registry->lock);
    entry->store = store;
    pthread_mutex_unlock(&registry->lock);
    (void)entry_status(registry, entry);
    return store != NULL;
}

void entry_close_store(struct store_registry *registry, struct store_entry *entry) {
    struct store *store = entry->store;
    struct error unused;
    (void)entry_status(registry, entry);
    pthread_mutex_lock(&registry->lock);
    entry->store = NULL;
    pthread_mutex_unlock(&registry->lock);
    if (!close_store(store) && registry->is_stopping) registry->has_lost_commits = true;
    (void)entry_inspect(registry, entry, &unused);
}

/* A store stays open while it has unsaved commits, or a transaction in doubt, which reopening would bring
 * back. But one whose files have been replaced can never be saved, and so is closed regardless. */
static void close_if_unused(struct store_registry *registry, struct store_entry *entry) {
    struct store *store = entry->store;
    struct error unused;
    if (!store || entry_status(registry, entry).handle_count > 0) return;
    (void)store_sync(&(struct store_handle){.store = store}, &unused);
    pthread_mutex_lock(&store->lock);
    const bool is_written =
        store->written_commit == store->header.commit && (!store->writer.is_in_doubt || store->loss.status);
    pthread_mutex_unlock(&store->lock);
    if (is_written || !writer_check_not_replaced(&store->writer, &unused)) entry_close_store(registry, entry);
}

/* ---- Acquiring entries */

static bool ensure_directory_locked(struct store_registry *registry, struct error *error) {
    pthread_mutex_lock(&registry->directory_lock);
    if (!state_dir_is_locked(registry->directory, registry->directory_fd)) {
        state_dir_unlock(registry->directory_fd);
        registry->directory_fd = state_dir_lock(registry->directory, registry->socket.text, error);
        if (registry->directory_fd >= 0) state_dir_delete_temporaries(registry->directory_fd);
    }
    const bool is_locked = registry->directory_fd >= 0;
    pthread_mutex_unlock(&registry->directory_lock);
    return is_locked;
}

/* With a NULL progress callback this does not wait. If the entry is taken, it returns NULL, and leaves the
 * other thread to check whether the store should close. */
static struct store_entry *acquire_entry(struct store_registry *registry, const char *name,
                                         const struct progress_callback *progress, struct error *error) {
    struct store_entry *entry = NULL;
    pthread_mutex_lock(&registry->lock);
    while ((entry = find_entry(registry, name)) && entry->is_acquired && progress &&
           report_progress(progress, 0, 0, error))
        condition_wait_until(&registry->changed, &registry->lock, monotonic_ns() + CANCEL_POLL_NS);
    if (!entry && !(entry = add_entry(registry, name))) error_no_memory(error);
    const bool is_free = entry && !entry->is_acquired;
    if (entry) entry->is_acquired = entry->needs_close_check = true;
    pthread_mutex_unlock(&registry->lock);
    return is_free ? entry : NULL;
}

static void refresh_entry(struct store_registry *registry, struct store_entry *entry,
                          struct error *unreadable) {
    close_if_unused(registry, entry);
    if (entry->store || entry_inspect(registry, entry, unreadable)) unreadable->status = JOSTLE_OK;
}

struct store_entry *store_registry_acquire(struct store_registry *registry, const char *name,
                                           const struct progress_callback *progress, struct error *unreadable,
                                           struct error *error) {
    struct store_entry *entry =
        ensure_directory_locked(registry, error) ? acquire_entry(registry, name, progress, error) : NULL;
    if (entry) refresh_entry(registry, entry, unreadable);
    return entry;
}

void store_registry_release(struct store_registry *registry, struct store_entry *entry) {
    pthread_mutex_lock(&registry->lock);
    while (entry->needs_close_check) {
        entry->needs_close_check = false;
        pthread_mutex_unlock(&registry->lock);
        close_if_unused(registry, entry);
        pthread_mutex_lock(&registry->lock);
    }
    entry->is_acquired = false;
    if (!entry->store) entry->inode = 0;
    if (!entry->store && !entry->exists) remove_entry(registry, entry);
    pthread_cond_broadcast(&registry->changed);
    pthread_mutex_unlock(&registry->lock);
}

void store_registry_close_if_unused(struct store_registry *registry, const char *name) {
    struct error unused;
    struct store_entry *entry = acquire_entry(registry, name, NULL, &unused);
    if (entry) store_registry_release(registry, entry);
}

/* ---- Scanning the directory */

static bool is_listed(const struct array *names, size_t count, const char *name) {
    return count > 0 && bsearch(name, names->items, count, sizeof(struct store_name),
                                (int (*)(const void *, const void *))strcmp);
}

/* Turns the directory's list of names into the list to refresh: adds the entries whose file has gone, and
 * blanks the names that need no reading. */
static bool choose_names(struct store_registry *registry, struct array *names, bool reads_all) {
    const size_t file_count = names->count;
    pthread_mutex_lock(&registry->lock);
    const bool has_memory =
        array_reserve(names, file_count + registry->entries.count, sizeof(struct store_name));
    struct store_name *items = names->items;
    for (size_t i = 0; has_memory && i < registry->entries.count; i++)
        if (!is_listed(names, file_count, entry_at(registry, i)->name))
            memcpy(items[names->count++].text, entry_at(registry, i)->name, sizeof items->text);
    for (size_t i = 0; items && !reads_all && i < file_count; i++)
        if (find_entry(registry, items[i].text)) items[i].text[0] = '\0';
    pthread_mutex_unlock(&registry->lock);
    return has_memory;
}

/* An entry that another thread has acquired is skipped, since that thread refreshes it. */
bool store_registry_scan(struct store_registry *registry, bool reads_all, struct error *error) {
    struct array names = {0};
    const bool is_read = ensure_directory_locked(registry, error) &&
                         state_dir_list(registry->directory, &names, error) &&
                         (choose_names(registry, &names, reads_all) || error_no_memory(error));
    const struct store_name *items = names.items;
    for (size_t i = 0; is_read && i < names.count && !registry->is_stopping; i++) {
        struct error unused;
        struct store_entry *entry =
            items[i].text[0] ? acquire_entry(registry, items[i].text, NULL, &unused) : NULL;
        if (!entry) continue;
        refresh_entry(registry, entry, &unused);
        store_registry_release(registry, entry);
    }
    array_free(&names);
    return is_read;
}

void store_registry_await_first_scan(const struct store_registry *registry) {
    while (registry->is_scanning) (void)usleep(1000);
}

/* ---- Starting and stopping */

static void *scan_main(void *argument) {
    struct store_registry *registry = argument;
    struct error unused;
    leave_realtime();
    (void)store_registry_scan(registry, true, &unused);
    registry->is_scanning = false;
    return NULL;
}

/* A daemon that cannot lock its directory still serves worlds, and retries when a store is requested. */
void store_registry_start(struct store_registry *registry, const char *directory, const char *socket,
                          warning_callback *warn) {
    struct error error;
    struct array names = {0};
    *registry = (struct store_registry){.warn = warn,
                                        .directory_lock = PTHREAD_MUTEX_INITIALIZER,
                                        .directory_fd = -1,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_cond_init(&registry->changed, NULL);
    (void)snprintf(registry->directory, sizeof registry->directory, "%s", directory);
    (void)snprintf(registry->socket.text, sizeof registry->socket.text, "%s", socket);
    if (!directory[0]) return;
    if (!ensure_directory_locked(registry, &error) || !state_dir_list(directory, &names, &error))
        warn("%s", error.text);
    registry->is_scanning = names.count > 0;
    registry->has_scanner = registry->is_scanning &&
                            thread_start(&registry->scanner, "store-scanner", 0, scan_main, registry) == 0;
    if (!registry->has_scanner) registry->is_scanning = false;
    array_free(&names);
}

void store_registry_begin_shutdown(struct store_registry *registry) { registry->is_stopping = true; }

bool store_registry_stop(struct store_registry *registry) {
    store_registry_begin_shutdown(registry);
    if (registry->has_scanner) pthread_join(registry->scanner, NULL);
    for (size_t i = 0; i < registry->entries.count; i++)
        if (entry_at(registry, i)->store) entry_close_store(registry, entry_at(registry, i));
    for (size_t i = 0; i < registry->entries.count; i++) free(entry_at(registry, i));
    array_free(&registry->entries);
    state_dir_unlock(registry->directory_fd);
    pthread_cond_destroy(&registry->changed);
    return !registry->has_lost_commits;
}

/* ---- Limits and quotas */

static bool check_counts(const struct store_registry *registry, uint32_t owner,
                         const struct store_limits *limits, struct error *error) {
    const uint32_t max_count =
        user_share(limits->user_store_count, limits->store_count, user_is_admin(owner));
    uint32_t count = 0, own_count = 0;
    for (size_t i = 0; i < registry->entries.count; i++) {
        count += entry_at(registry, i)->exists;
        own_count += entry_at(registry, i)->exists && entry_at(registry, i)->row.owner == owner;
    }
    if (count >= limits->store_count)
        return error_set_status(error, JOSTLE_E_CAPACITY,
                                "the daemon has its limit of %u stores; raise store.count",
                                limits->store_count);
    return own_count < max_count ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "user %u has its limit of %u stores; delete one, or raise per_user.stores", owner,
                            max_count);
}

bool entry_reserve(struct store_registry *registry, struct store_entry *entry, uint32_t owner,
                   const struct store_limits *limits, struct error *error) {
    store_registry_await_first_scan(registry);
    if (!store_registry_scan(registry, false, error) ||
        !store_registry_check_quota(registry, limits, owner, 1, NULL, error))
        return false;
    pthread_mutex_lock(&registry->lock);
    entry->exists = check_counts(registry, owner, limits, error);
    entry->row.owner = owner;
    pthread_mutex_unlock(&registry->lock);
    return entry->exists;
}

static uint64_t disk_usage_of_owner(struct store_registry *registry, uint32_t owner,
                                    const char *excluded_name, uint64_t *transient_log_bytes) {
    uint64_t size_bytes = 0;
    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < registry->entries.count; i++) {
        const struct store_entry *entry = entry_at(registry, i);
        if (entry->row.owner != owner || (excluded_name && strcmp(entry->name, excluded_name) == 0)) continue;
        size_bytes += entry->store ? entry->store->disk_usage_bytes : entry->disk_usage_bytes;
        if (entry->store) *transient_log_bytes += entry->store->transient_log_bytes;
    }
    for (const struct restore *restore = LIST_FIRST(&registry->restores); restore;
         restore = LIST_NEXT(restore, link))
        if (restore->handle->caller.uid == owner) size_bytes += restore->disk_usage_bytes;
    pthread_mutex_unlock(&registry->lock);
    return size_bytes;
}

static bool error_over_quota(uint32_t owner, uint64_t wanted_bytes, uint64_t quota_bytes, uint64_t free_bytes,
                             struct error *error) {
    return error_set_status(error, JOSTLE_E_CAPACITY,
                            "the stores of user %u would take %.1f MiB, and may take %.1f of a disk that has "
                            "%.1f free; make room, remove entities or stores, or raise per_user.store_mib",
                            owner, (double)wanted_bytes / (1 << 20), (double)quota_bytes / (1 << 20),
                            (double)free_bytes / (1 << 20));
}

/* By default an ordinary user may use 3/4 of the sum of their own stores' size and the disk's free space. */
static bool check_disk_quota(struct store_registry *registry, const struct store_limits *limits,
                             uint32_t owner, uint64_t added_bytes, const char *excluded_name,
                             uint64_t *available_bytes, struct error *error) {
    const bool is_auto = limits->user_store_mib == SHARE_AUTO;
    const uint64_t free_bytes = *available_bytes =
        path_free_bytes(path_with_suffix(registry->directory, "/.").text);
    if (limits->user_store_mib == UINT32_MAX || (is_auto && user_is_admin(owner))) return true;
    uint64_t log_bytes = 0;
    const uint64_t used_bytes = disk_usage_of_owner(registry, owner, excluded_name, &log_bytes);
    const uint64_t quota_bytes =
        is_auto ? (used_bytes + free_bytes) / 4 * 3 : (uint64_t)limits->user_store_mib << 20;
    const uint64_t left_bytes =
        quota_bytes > used_bytes + log_bytes ? quota_bytes - used_bytes - log_bytes : 0;
    if (left_bytes < free_bytes) *available_bytes = left_bytes;
    return used_bytes + added_bytes <= quota_bytes ||
           error_over_quota(owner, used_bytes + added_bytes, quota_bytes, free_bytes, error);
}

bool store_registry_check_quota(struct store_registry *registry, const struct store_limits *limits,
                                uint32_t owner, uint64_t added_bytes, const char *excluded_name,
                                struct error *error) {
    uint64_t unused = 0;
    return check_disk_quota(registry, limits, owner, added_bytes, excluded_name, &unused, error);
}

/* ---- Handles */

static bool check_handle_quota(const struct store_handle *handle, uint32_t owner, uint64_t added_bytes,
                               uint64_t *available_bytes, struct error *error) {
    return check_disk_quota(handle->registry, &handle->limits, owner, added_bytes, NULL, available_bytes,
                            error);
}

bool entry_attach(struct store_registry *registry, const struct store_entry *entry,
                  struct store_handle *handle, struct error *error) {
    struct store *store = entry->store;
    handle->db = db_open(store->writer.path.text, error);
    if (!handle->db) return false;
    handle->store = store;
    handle->registry = registry;
    handle->check_quota = check_handle_quota;
    pthread_mutex_lock(&store->lock);
    TAILQ_INSERT_TAIL(&store->handles, handle, link);
    store->handle_count++;
    pthread_mutex_unlock(&store->lock);
    return true;
}

void entry_detach(struct store_handle *handle) {
    struct store *store = handle->store;
    db_close(handle->db);
    handle->db = NULL;
    handle->store = NULL;
    pthread_mutex_lock(&store->lock);
    TAILQ_REMOVE(&store->handles, handle, link);
    store->handle_count--;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

/* ---- Status */

static void add_to_totals(struct store_sums *sums, const struct store_status *row) {
    sums->stores.used++;
    sums->unwritable_count += (row->flags & JOSTLE_STORE_UNWRITABLE) != 0;
    sums->damaged_count += (row->flags & JOSTLE_STORE_DAMAGED) != 0;
    sums->incomplete_count += (row->flags & JOSTLE_STORE_INCOMPLETE) != 0;
    sums->recovered_count += (row->flags & JOSTLE_STORE_RECOVERED) != 0;
    sums->entity_count += row->entity_count;
    sums->file_bytes += row->file_bytes;
    sums->memory_bytes += row->memory_bytes;
    sums->conflict_count += row->conflict_count;
    sums->recovery_count += row->recovery_count;
    if (row->unsaved_age_ns > sums->unsaved_age_ns) sums->unsaved_age_ns = row->unsaved_age_ns;
}

struct store_sums store_registry_totals(struct store_registry *registry) {
    struct store_sums sums = {.is_scanning = registry->is_scanning};
    const uint64_t deadline_ns = unix_ns() + STATUS_TIMEOUT_NS;
    pthread_mutex_lock(&registry->lock);
    for (size_t i = 0; i < registry->entries.count; i++) {
        struct store_entry *entry = entry_at(registry, i);
        try_refresh_status(entry, deadline_ns);
        if (entry->exists) add_to_totals(&sums, &entry->row);
        sums.open_count += entry->store != NULL;
    }
    pthread_mutex_unlock(&registry->lock);
    return sums;
}

uint32_t store_registry_list_page(struct store_registry *registry, const struct credentials *caller,
                                  const char *after_name, struct store_status *rows, uint32_t max_rows) {
    const uint64_t deadline_ns = unix_ns() + STATUS_TIMEOUT_NS;
    uint32_t count = 0;
    pthread_mutex_lock(&registry->lock);
    for (size_t i = lower_bound(registry, after_name); i < registry->entries.count && count < max_rows; i++) {
        struct store_entry *entry = entry_at(registry, i);
        if (!entry->exists || !credentials_administer(caller, entry->row.owner)) continue;
        try_refresh_status(entry, deadline_ns);
        if (!entry->is_tentative && strcmp(entry->name, after_name) != 0) rows[count++] = entry->row;
    }
    pthread_mutex_unlock(&registry->lock);
    return count;
}
