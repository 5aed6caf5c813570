#include "daemon/store/catalog.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/waiting.h"

#define LOOK_UP_NS (50 * NS_PER_MS)
#define ROW_TIMEOUT_NS (2 * NS_PER_MS)

/* ---- The entries, under the depot's lock */

static struct depot_entry *entry_at(const struct depot *depot, size_t index) {
    return ((struct depot_entry **)depot->entries.items)[index];
}

/* The index of the first entry whose name is not before this one. */
static size_t place_of(const struct depot *depot, const char *name) {
    size_t low = 0, high = depot->entries.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (strcmp(entry_at(depot, middle)->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct depot_entry *find_entry(const struct depot *depot, const char *name) {
    const size_t at = place_of(depot, name);
    return at < depot->entries.count && strcmp(entry_at(depot, at)->name, name) == 0 ? entry_at(depot, at)
                                                                                     : NULL;
}

static struct depot_entry *add_entry(struct depot *depot, const char *name) {
    const size_t at = place_of(depot, name);
    struct depot_entry *entry = calloc(1, sizeof *entry);
    if (!entry || !array_add(&depot->entries, sizeof(struct depot_entry *))) {
        free(entry);
        return NULL;
    }
    struct depot_entry **each = depot->entries.items;
    memmove(each + at + 1, each + at, (depot->entries.count - 1 - at) * sizeof(struct depot_entry *));
    each[at] = entry;
    (void)snprintf(entry->name, sizeof entry->name, "%s", name);
    memcpy(entry->row.name, entry->name, sizeof entry->name);
    entry->row.owner = UNKNOWN_OWNER;
    return entry;
}

static void remove_entry(struct depot *depot, struct depot_entry *entry) {
    const size_t at = place_of(depot, entry->name);
    struct depot_entry **each = depot->entries.items;
    memmove(each + at, each + at + 1, (--depot->entries.count - at) * sizeof(struct depot_entry *));
    free(entry);
}

/* A thread of low priority may hold the store's lock for long. The row is then left as it was. */
static void renew_row(struct depot_entry *entry, uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    if (!entry->store || pthread_mutex_timedlock(&entry->store->lock, &deadline) != 0) return;
    store_fill_row(entry->store, &entry->row);
    entry->is_tentative = entry->store->header.flags & HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&entry->store->lock);
}

/* ---- An entry's files */

static void set_row(struct depot *depot, struct depot_entry *entry, const struct store_row *row,
                    bool exists) {
    pthread_mutex_lock(&depot->lock);
    entry->row = *row;
    entry->quota_bytes = row->file_bytes;
    entry->exists = exists;
    entry->is_tentative = false;
    pthread_mutex_unlock(&depot->lock);
}

static struct store_row empty_row(const struct depot_entry *entry) {
    struct store_row row = {.owner = UNKNOWN_OWNER, .conflict_count = entry->row.conflict_count};
    memcpy(row.name, entry->name, sizeof row.name);
    return row;
}

struct store_row entry_row(struct depot *depot, struct depot_entry *entry) {
    struct store_row row;
    if (!entry->store) return entry->row;
    pthread_mutex_lock(&entry->store->lock);
    store_fill_row(entry->store, &row);
    const bool is_tentative = entry->store->header.flags & HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&entry->store->lock);
    pthread_mutex_lock(&depot->lock);
    entry->row = row;
    entry->is_tentative = is_tentative;
    pthread_mutex_unlock(&depot->lock);
    return row;
}

/* The main file goes first, since without it the others mean nothing. */
bool entry_delete_files(struct depot *depot, struct depot_entry *entry, struct failure *failure) {
    const struct path link = folder_link_path(depot->folder, entry->name),
                      path = folder_path(depot->folder, entry->name);
    struct failure later;
    if (unlink(path.text) != 0 && errno != ENOENT) return failed_for_path(failure, "delete", path.text);
    const bool is_gone = path_sync_folder(path.text, &later);
    if (is_gone) paths_delete_companions(path.text);
    (void)unlink(link.text);
    const struct store_row row = empty_row(entry);
    set_row(depot, entry, &row, false);
    return is_gone || failed(failure, JOSTLE_E_IN_DOUBT,
                             "the store is deleted, but a power cut may undo that: %.400s", later.error.text);
}

/* Two entries for one file would each keep a cache of it. */
static bool check_unshared(struct depot *depot, struct depot_entry *entry, const char *path,
                           struct failure *failure) {
    struct stat status;
    bool is_shared = false;
    if (stat(path, &status) != 0) return failed_for_path(failure, "open", path);
    pthread_mutex_lock(&depot->lock);
    for (size_t i = 0; i < depot->entries.count; i++) {
        const struct depot_entry *other = entry_at(depot, i);
        is_shared |= other != entry && other->device == status.st_dev && other->inode == status.st_ino;
    }
    entry->device = status.st_dev;
    entry->inode = is_shared ? 0 : status.st_ino;
    pthread_mutex_unlock(&depot->lock);
    return !is_shared || failed(failure, JOSTLE_E_STORAGE,
                                "%s is open under another name; remove the link, or copy the file", path);
}

static void log_findings(const struct depot *depot, struct depot_entry *entry, const struct store_row *row,
                         const struct findings *findings, const char *path) {
    if (!row->is_unreadable && findings->has_crashed && !entry->has_logged_crash) {
        depot->warn("%s was not closed cleanly, and is recovered at commit %" PRIu64 "%s", path, row->commit,
                    findings->was_replaced ? " from a file that was put in its place" : "");
        entry->has_logged_crash = true;
    }
    if (row->error[0] && strcmp(row->error, entry->row.error) != 0) depot->warn("%s", row->error);
}

static void describe_closed_store(struct store_row *row, const struct writer *writer,
                                  const struct store_header *header, const struct findings *findings) {
    row->entity_count = header->entity_count;
    row->commit = row->saved_commit = header->commit;
    row->recovery_count = writer->control.recovery_count;
    row->flags = writer->control.is_recovered ? JOSTLE_STORE_RECOVERED : 0;
    describe_condition(row, &findings->loss, &findings->damage, &(struct failure){.refusal = JOSTLE_OK});
}

/* A store that is still tentative when it is closed has lost its import. */
bool entry_inspect(struct depot *depot, struct depot_entry *entry, struct failure *failure) {
    const struct path path = folder_path(depot->folder, entry->name);
    const struct failure none = {.refusal = JOSTLE_OK};
    struct store_row row = empty_row(entry);
    struct writer writer;
    struct store_header header;
    struct findings findings = {.owner = UNKNOWN_OWNER};
    const bool exists = path_exists(path.text),
               is_readable = exists && check_unshared(depot, entry, path.text, failure) &&
                             writer_open(&writer, path.text, &header, &findings, failure);
    if (is_readable) {
        writer_close(&writer, WRITER_UNTOUCHED);
        if (header.flags & HEADER_IS_TENTATIVE && !findings.loss.refusal)
            return entry_delete_files(depot, entry, failure);
        describe_closed_store(&row, &writer, &header, &findings);
    } else if (exists) {
        row.is_unreadable = 1;
        describe_condition(&row, &none, failure->is_damage ? failure : &none, failure);
    }
    row.owner = findings.owner;
    row.file_bytes = paths_size(path.text);
    log_findings(depot, entry, &row, &findings, path.text);
    set_row(depot, entry, &row, exists);
    return is_readable || !exists;
}

bool entry_open_store(struct depot *depot, struct depot_entry *entry, struct failure *failure) {
    const struct path path = folder_path(depot->folder, entry->name);
    const struct store_setup setup = {path.text, entry->name, depot->warn, &depot->is_stopping,
                                      entry->row.conflict_count};
    struct store *store =
        check_unshared(depot, entry, path.text, failure) ? store_open(&setup, failure) : NULL;
    pthread_mutex_lock(&depot->lock);
    entry->store = store;
    pthread_mutex_unlock(&depot->lock);
    (void)entry_row(depot, entry);
    return store != NULL;
}

void entry_close_store(struct depot *depot, struct depot_entry *entry) {
    struct store *store = entry->store;
    struct failure unused;
    (void)entry_row(depot, entry);
    pthread_mutex_lock(&depot->lock);
    entry->store = NULL;
    pthread_mutex_unlock(&depot->lock);
    if (!store_close(store) && depot->is_stopping) depot->has_lost_commits = true;
    (void)entry_inspect(depot, entry, &unused);
}

/* The next opening would bring back a transaction that is in doubt. A store whose files have been replaced
 * can never be saved again. */
static void close_if_unused(struct depot *depot, struct depot_entry *entry) {
    struct store *store = entry->store;
    struct failure unused;
    if (!store || entry_row(depot, entry).handle_count > 0) return;
    (void)store_sync(&(struct store_handle){.store = store, .onlooker = no_onlooker}, &unused);
    pthread_mutex_lock(&store->lock);
    const bool is_written =
        store->written_commit == store->header.commit && (!store->writer.is_in_doubt || store->loss.refusal);
    pthread_mutex_unlock(&store->lock);
    if (is_written || !writer_check_in_place(&store->writer, &unused)) entry_close_store(depot, entry);
}

/* ---- Holding */

bool catalog_enter(struct depot *depot, struct failure *failure) {
    pthread_mutex_lock(&depot->folder_lock);
    if (!folder_is_locked(depot->folder, depot->folder_fd)) {
        folder_unlock(depot->folder_fd);
        depot->folder_fd = folder_lock(depot->folder, depot->socket.text, failure);
        if (depot->folder_fd >= 0) folder_delete_drafts(depot->folder_fd);
    }
    const bool is_locked = depot->folder_fd >= 0;
    pthread_mutex_unlock(&depot->folder_lock);
    return is_locked;
}

/* With no onlooker it does not wait, and leaves a review to the holder. */
static struct depot_entry *take(struct depot *depot, const char *name, const struct onlooker *onlooker,
                                struct failure *failure) {
    struct depot_entry *entry = NULL;
    pthread_mutex_lock(&depot->lock);
    while ((entry = find_entry(depot, name)) && entry->is_held && onlooker &&
           may_go_on(onlooker, 0, 0, failure))
        wait_until(&depot->changed, &depot->lock, monotonic_ns() + LOOK_UP_NS);
    if (!entry && !(entry = add_entry(depot, name))) failed_for_memory(failure);
    const bool is_free = entry && !entry->is_held;
    if (entry) entry->is_held = entry->needs_review = true;
    pthread_mutex_unlock(&depot->lock);
    return is_free ? entry : NULL;
}

static void renew(struct depot *depot, struct depot_entry *entry, struct failure *unreadable) {
    close_if_unused(depot, entry);
    if (entry->store || entry_inspect(depot, entry, unreadable)) unreadable->refusal = JOSTLE_OK;
}

struct depot_entry *catalog_hold(struct depot *depot, const char *name, const struct onlooker *onlooker,
                                 struct failure *unreadable, struct failure *failure) {
    struct depot_entry *entry = catalog_enter(depot, failure) ? take(depot, name, onlooker, failure) : NULL;
    if (entry) renew(depot, entry, unreadable);
    return entry;
}

void catalog_release(struct depot *depot, struct depot_entry *entry) {
    pthread_mutex_lock(&depot->lock);
    while (entry->needs_review) {
        entry->needs_review = false;
        pthread_mutex_unlock(&depot->lock);
        close_if_unused(depot, entry);
        pthread_mutex_lock(&depot->lock);
    }
    entry->is_held = false;
    if (!entry->store) entry->inode = 0;
    if (!entry->store && !entry->exists) remove_entry(depot, entry);
    pthread_cond_broadcast(&depot->changed);
    pthread_mutex_unlock(&depot->lock);
}

void catalog_review(struct depot *depot, const char *name) {
    struct failure unused;
    struct depot_entry *entry = take(depot, name, NULL, &unused);
    if (entry) catalog_release(depot, entry);
}

void catalog_clear(struct depot *depot) {
    for (size_t i = 0; i < depot->entries.count; i++)
        if (entry_at(depot, i)->store) entry_close_store(depot, entry_at(depot, i));
    for (size_t i = 0; i < depot->entries.count; i++) free(entry_at(depot, i));
    array_free(&depot->entries);
}

/* ---- Scanning */

static bool is_listed(const struct array *names, size_t count, const char *name) {
    return count > 0 && bsearch(name, names->items, count, sizeof(struct store_name),
                                (int (*)(const void *, const void *))strcmp);
}

/* Adds the names of entries that have no file, and blanks those that need no reading. */
static bool choose_names(struct depot *depot, struct array *names, bool reads_all) {
    const size_t file_count = names->count;
    pthread_mutex_lock(&depot->lock);
    const bool has_memory =
        array_reserve(names, file_count + depot->entries.count, sizeof(struct store_name));
    struct store_name *each = names->items;
    for (size_t i = 0; has_memory && i < depot->entries.count; i++)
        if (!is_listed(names, file_count, entry_at(depot, i)->name))
            memcpy(each[names->count++].text, entry_at(depot, i)->name, sizeof each->text);
    for (size_t i = 0; each && !reads_all && i < file_count; i++)
        if (find_entry(depot, each[i].text)) each[i].text[0] = '\0';
    pthread_mutex_unlock(&depot->lock);
    return has_memory;
}

/* An entry that another thread holds is being brought up to date by that one. */
bool catalog_scan(struct depot *depot, bool reads_all, struct failure *failure) {
    struct array names = {0};
    const bool is_read = catalog_enter(depot, failure) && folder_list(depot->folder, &names, failure) &&
                         (choose_names(depot, &names, reads_all) || failed_for_memory(failure));
    const struct store_name *each = names.items;
    for (size_t i = 0; is_read && i < names.count && !depot->is_stopping; i++) {
        struct failure unused;
        struct depot_entry *entry = each[i].text[0] ? take(depot, each[i].text, NULL, &unused) : NULL;
        if (!entry) continue;
        renew(depot, entry, &unused);
        catalog_release(depot, entry);
    }
    array_free(&names);
    return is_read;
}

void catalog_await_first_scan(const struct depot *depot) {
    while (depot->is_scanning) (void)usleep(1000);
}

/* ---- Shares */

static bool check_counts(const struct depot *depot, uint32_t owner, const struct store_limits *limits,
                         struct failure *failure) {
    const uint32_t share = user_share(limits->user_store_count, limits->store_count, user_is_admin(owner));
    uint32_t count = 0, own_count = 0;
    for (size_t i = 0; i < depot->entries.count; i++) {
        count += entry_at(depot, i)->exists;
        own_count += entry_at(depot, i)->exists && entry_at(depot, i)->row.owner == owner;
    }
    if (count >= limits->store_count)
        return failed(failure, JOSTLE_E_CAPACITY, "the daemon has its limit of %u stores; raise store.count",
                      limits->store_count);
    return own_count < share ||
           failed(failure, JOSTLE_E_CAPACITY,
                  "user %u has its limit of %u stores; delete one, or raise per_user.stores", owner, share);
}

bool entry_reserve(struct depot *depot, struct depot_entry *entry, uint32_t owner,
                   const struct store_limits *limits, struct failure *failure) {
    catalog_await_first_scan(depot);
    if (!catalog_scan(depot, false, failure) || !catalog_check_quota(depot, limits, owner, 1, NULL, failure))
        return false;
    pthread_mutex_lock(&depot->lock);
    entry->exists = check_counts(depot, owner, limits, failure);
    entry->row.owner = owner;
    pthread_mutex_unlock(&depot->lock);
    return entry->exists;
}

static uint64_t bytes_of_owner(struct depot *depot, uint32_t owner, const char *excepted_name,
                               uint64_t *passing_log_bytes) {
    uint64_t size_bytes = 0;
    pthread_mutex_lock(&depot->lock);
    for (size_t i = 0; i < depot->entries.count; i++) {
        const struct depot_entry *entry = entry_at(depot, i);
        if (entry->row.owner != owner || (excepted_name && strcmp(entry->name, excepted_name) == 0)) continue;
        size_bytes += entry->store ? entry->store->quota_bytes : entry->quota_bytes;
        if (entry->store) *passing_log_bytes += entry->store->passing_log_bytes;
    }
    for (const struct restore *restore = LIST_FIRST(&depot->restores); restore;
         restore = LIST_NEXT(restore, link))
        if (restore->handle->caller.uid == owner) size_bytes += restore->draft_bytes;
    pthread_mutex_unlock(&depot->lock);
    return size_bytes;
}

static bool failed_for_share(uint32_t owner, uint64_t wanted_bytes, uint64_t share_bytes, uint64_t free_bytes,
                             struct failure *failure) {
    return failed(
        failure, JOSTLE_E_CAPACITY,
        "the stores of user %u would take %.1f MiB, and may take %.1f of a disk that has %.1f free; "
        "make room, remove entities or stores, or raise per_user.store_mib",
        owner, (double)wanted_bytes / (1 << 20), (double)share_bytes / (1 << 20),
        (double)free_bytes / (1 << 20));
}

static bool check_share(struct depot *depot, const struct store_limits *limits, uint32_t owner,
                        uint64_t added_bytes, const char *excepted_name, uint64_t *room_bytes,
                        struct failure *failure) {
    const bool is_auto = limits->user_store_mib == SHARE_AUTO;
    const uint64_t free_bytes = *room_bytes = path_free_bytes(path_with(depot->folder, "/.").text);
    if (limits->user_store_mib == UINT32_MAX || (is_auto && user_is_admin(owner))) return true;
    uint64_t log_bytes = 0;
    const uint64_t used_bytes = bytes_of_owner(depot, owner, excepted_name, &log_bytes);
    const uint64_t share_bytes =
        is_auto ? (used_bytes + free_bytes) / 4 * 3 : (uint64_t)limits->user_store_mib << 20;
    const uint64_t left_bytes =
        share_bytes > used_bytes + log_bytes ? share_bytes - used_bytes - log_bytes : 0;
    if (left_bytes < free_bytes) *room_bytes = left_bytes;
    return used_bytes + added_bytes <= share_bytes ||
           failed_for_share(owner, used_bytes + added_bytes, share_bytes, free_bytes, failure);
}

bool catalog_check_quota(struct depot *depot, const struct store_limits *limits, uint32_t owner,
                         uint64_t added_bytes, const char *excepted_name, struct failure *failure) {
    uint64_t unused = 0;
    return check_share(depot, limits, owner, added_bytes, excepted_name, &unused, failure);
}

/* ---- Handles */

static bool check_quota(const struct store_handle *handle, uint32_t owner, uint64_t added_bytes,
                        uint64_t *room_bytes, struct failure *failure) {
    return check_share(handle->depot, &handle->limits, owner, added_bytes, NULL, room_bytes, failure);
}

bool entry_attach(struct depot *depot, const struct depot_entry *entry, struct store_handle *handle,
                  struct failure *failure) {
    struct store *store = entry->store;
    handle->file = file_open(store->writer.path.text, failure);
    if (!handle->file) return false;
    handle->store = store;
    handle->depot = depot;
    handle->check_quota = check_quota;
    pthread_mutex_lock(&store->lock);
    TAILQ_INSERT_TAIL(&store->handles, handle, link);
    store->handle_count++;
    pthread_mutex_unlock(&store->lock);
    return true;
}

void entry_detach(struct store_handle *handle) {
    struct store *store = handle->store;
    file_close(handle->file);
    handle->file = NULL;
    handle->store = NULL;
    pthread_mutex_lock(&store->lock);
    TAILQ_REMOVE(&store->handles, handle, link);
    store->handle_count--;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->lock);
}

/* ---- Figures */

static void add_row(struct store_sums *sums, const struct store_row *row) {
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

struct store_sums depot_sum_up(struct depot *depot) {
    struct store_sums sums = {.is_scanning = depot->is_scanning};
    const uint64_t deadline_ns = unix_ns() + ROW_TIMEOUT_NS;
    pthread_mutex_lock(&depot->lock);
    for (size_t i = 0; i < depot->entries.count; i++) {
        struct depot_entry *entry = entry_at(depot, i);
        renew_row(entry, deadline_ns);
        if (entry->exists) add_row(&sums, &entry->row);
        sums.open_count += entry->store != NULL;
    }
    pthread_mutex_unlock(&depot->lock);
    return sums;
}

uint32_t depot_rows(struct depot *depot, const struct credentials *caller, const char *after_name,
                    struct store_row *rows, uint32_t max_rows) {
    const uint64_t deadline_ns = unix_ns() + ROW_TIMEOUT_NS;
    uint32_t count = 0;
    pthread_mutex_lock(&depot->lock);
    for (size_t i = place_of(depot, after_name); i < depot->entries.count && count < max_rows; i++) {
        struct depot_entry *entry = entry_at(depot, i);
        if (!entry->exists || !credentials_administer(caller, entry->row.owner)) continue;
        renew_row(entry, deadline_ns);
        if (!entry->is_tentative && strcmp(entry->name, after_name) != 0) rows[count++] = entry->row;
    }
    pthread_mutex_unlock(&depot->lock);
    return count;
}
