/* Tracks an open store's health, disk quota and statistics. */
#include "daemon/store/store.h"

bool store_wait(const struct store_handle *handle, uint64_t deadline_ns, struct error *error) {
    const uint64_t poll_ns = monotonic_ns() + CANCEL_POLL_NS;
    condition_wait_until(&handle->store->changed, &handle->store->lock,
                         poll_ns < deadline_ns ? poll_ns : deadline_ns);
    return report_progress(&handle->progress, 0, 0, error);
}

/* ---- Health */

static const struct error *most_serious(const struct error *loss, const struct error *damage,
                                        const struct error *save_error) {
    return loss->status ? loss : damage->status ? damage : save_error;
}

bool store_check_writable(const struct store *store, struct error *error) {
    const struct error *cause = most_serious(&store->loss, &store->damage, &store->save_error);
    return !cause->status ||
           error_set_status(error, JOSTLE_E_STORAGE, "the store takes no commits: %.480s", cause->text);
}

void store_set_save_error(struct store *store, const struct error *error) {
    if (!store->save_error.status)
        store->warn("cannot save a store, which takes no commits meanwhile: %s", error->text);
    store->save_error = *error;
    pthread_cond_broadcast(&store->save_due);
}

void describe_health(struct store_status *row, const struct error *loss, const struct error *damage,
                     const struct error *save_error) {
    const struct error *cause = most_serious(loss, damage, save_error);
    row->flags |= (cause->status ? JOSTLE_STORE_UNWRITABLE : 0U) |
                  (damage->status ? JOSTLE_STORE_DAMAGED : 0U) |
                  (loss->status ? JOSTLE_STORE_INCOMPLETE : 0U);
    if (cause->status) (void)snprintf(row->error, sizeof row->error, "%s", cause->text);
}

bool store_check_not_replaced(struct store *store, struct error *error) {
    if (writer_check_not_replaced(&store->writer, error)) return true;
    pthread_mutex_lock(&store->lock);
    store_set_save_error(store, error);
    pthread_mutex_unlock(&store->lock);
    return false;
}

/* Bad data from a file that has been replaced is not a sign of damage. */
bool store_handle_read_error(struct store *store, const struct error *error) {
    struct error unused;
    if (error->status != STORE_E_DAMAGED || !store_check_not_replaced(store, &unused)) return false;
    pthread_mutex_lock(&store->lock);
    const bool is_new = !store->damage.status;
    if (is_new) store->damage = *error;
    pthread_mutex_unlock(&store->lock);
    if (!is_new) return false;
    store->warn("%s", error->text);
    damage_marker_write(store->writer.path.text, error);
    return false;
}

void store_clear_damage(struct store *store) {
    pthread_mutex_lock(&store->lock);
    const bool was_damaged = store->damage.status != JOSTLE_OK;
    store->damage.status = JOSTLE_OK;
    pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    if (!was_damaged) return;
    damage_marker_remove(store->writer.path.text);
    store->warn("%s has passed a check, and no longer counts as damaged", store->writer.path.text);
}

/* ---- The disk quota */

/* The disk must keep enough space to checkpoint the log into the main file. Otherwise the log could never be
 * truncated, and its space never freed. */
static bool check_pinned_log(const struct store *store, uint64_t log_bytes, bool is_within_quota,
                             struct error *error) {
    return (is_within_quota && path_free_bytes(store->writer.path.text) >= log_bytes / 3) ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "the store's log has grown to %.1f MiB, since an export or a backup is still "
                            "reading it; end that, make room on the disk, or raise per_user.store_mib",
                            (double)log_bytes / (1 << 20));
}

/* Growth uses the file's free pages first. A log that a reader has pinned grows with every commit, even one
 * that adds nothing. */
bool store_check_growth(const struct store_handle *handle, uint64_t size_bytes, struct error *error) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    const uint32_t owner = store->header.owner;
    const uint64_t wanted_bytes = size_bytes + store->unsaved_growth_bytes,
                   log_bytes = store->pinned_log_bytes;
    const uint64_t added_bytes = wanted_bytes > store->free_bytes ? wanted_bytes - store->free_bytes : 0;
    pthread_mutex_unlock(&store->lock);
    uint64_t available_bytes = 0;
    const bool is_within_quota = handle->check_quota(handle, owner, added_bytes, &available_bytes, error);
    pthread_mutex_lock(&store->lock);
    store->max_log_bytes = available_bytes / 4 < MAX_LOG_BYTES ? available_bytes / 4 : MAX_LOG_BYTES;
    pthread_mutex_unlock(&store->lock);
    if (log_bytes > 0) return check_pinned_log(store, log_bytes, is_within_quota, error);
    return is_within_quota || size_bytes == 0 || added_bytes == 0;
}

/* ---- Describing the store */

static uint32_t count_open_regions(const struct store *store) {
    uint32_t count = 0;
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        count += region->state == REGION_CLAIMED || region->state == REGION_ORPHANED ||
                 region->state == REGION_OPTIMISTIC;
    return count;
}

void store_get_status(const struct store *store, struct store_status *row) {
    const uint64_t since_ns = store->saving_since_ns ? store->saving_since_ns : store->unsaved_since_ns;
    *row = (struct store_status){.owner = store->header.owner,
                                 .flags = store->is_recovered ? JOSTLE_STORE_RECOVERED : 0,
                                 .handle_count = store->handle_count,
                                 .region_count = count_open_regions(store),
                                 .entity_count = store->header.entity_count,
                                 .commit = store->header.commit,
                                 .saved_commit = store->saved_commit,
                                 .file_bytes = store->file_bytes,
                                 .memory_bytes = store->cache.size_bytes,
                                 .unsaved_age_ns = since_ns ? monotonic_ns() - since_ns : 0,
                                 .conflict_count = store->conflict_count,
                                 .recovery_count = store->recovery_count};
    memcpy(row->name, store->name, sizeof row->name);
    describe_health(row, &store->loss, &store->damage, &store->save_error);
}

void store_describe(const struct store_handle *handle, struct store_header *header,
                    struct store_stats *stats) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    header_copy(header, &store->header);
    store->cache.limit_bytes = handle->limits.memory_bytes;
    if (stats) {
        *stats = (struct store_stats){.epochs = store->epochs,
                                      .entity_limit = handle->limits.entities,
                                      .chunk_count = header->chunk_count,
                                      .schema_commit = store->schema_commit,
                                      .component_count = header->schema.count};
        store_get_status(store, &stats->row);
    }
    pthread_mutex_unlock(&store->lock);
}

/* An epoch has no row in the file if it saved nothing, or if a restore has undone it. The previous epoch is
 * used then, but only up to the commit from which the client's epoch started: a restored file may continue
 * the previous epoch further, with commits that the client never saw. */
bool store_find_surviving_commit(const struct store_handle *handle, struct store_epochs epochs,
                                 uint64_t *commit, struct error *error) {
    *commit = UINT64_MAX;
    if (epochs.current == handle->store->epochs.current) return true;
    bool succeeded = db_find_epoch(handle->db, epochs.current, commit, error);
    if (succeeded && *commit == 0) {
        succeeded = db_find_epoch(handle->db, epochs.previous, commit, error);
        if (*commit > epochs.opened_commit) *commit = epochs.opened_commit;
    }
    db_end_read(handle->db);
    return succeeded;
}

bool store_check_administrator(const struct store_handle *handle, struct error *error) {
    pthread_mutex_lock(&handle->store->lock);
    const uint32_t owner = handle->store->header.owner;
    pthread_mutex_unlock(&handle->store->lock);
    return credentials_administer(&handle->caller, owner) || error_not_owner(error);
}
