/* The saver thread, the writer lock, and write-through commits. */
#include "daemon/store/txn/saver.h"

#include "daemon/engine/port/thread.h"
#include "daemon/store/txn/reader.h"

/* New commits wait while one has been unsaved for this long, whatever the write throttle predicts. */
#define MAX_UNSAVED_AGE_NS (800 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)
#define IDLE_NS NS_PER_S
#define SLICE_NS (40 * NS_PER_MS)

/* These bound the memory of unsaved commits, however fast the disk has been. A "batch" in this file is the
 * set of commits that one transaction saves. */
enum { FULL_BATCH_BYTES = 32 << 20, FULL_BATCH_IDS = 100000, BATCHES_PER_BUDGET = 32 };

enum { SLICE_BYTES = 4 << 20 };
enum { STACK_BYTES = 512 << 10 };

/* ---- The writer lock. These need the store's lock, and drop it while they wait or do I/O. */

static void lock_writer(struct store *store) {
    const uint64_t ticket = store->next_ticket++;
    while (store->serving_ticket != ticket) pthread_cond_wait(&store->save_due, &store->lock);
}

static bool may_checkpoint(const struct store *store) { return !store->damage.status && !store->loss.status; }

struct file_sizes {
    uint64_t page_bytes, free_bytes; /* of the main file, as it will be after a checkpoint */
    uint64_t log_bytes, disk_bytes;
};

static uint64_t log_size(const struct writer *writer) {
    return path_size(path_with_suffix(writer->path.text, LOG_SUFFIX).text);
}

/* Needs the writer lock, and not the store's lock. */
static struct file_sizes measure_files(const struct writer *writer) {
    struct error unused;
    struct file_sizes sizes = {.log_bytes = log_size(writer),
                               .disk_bytes = store_files_size(writer->path.text)};
    if (!db_measure(writer->db, &sizes.page_bytes, &sizes.free_bytes, &unused))
        sizes.page_bytes = path_size(writer->path.text);
    db_end_read(writer->db);
    return sizes;
}

static void record_sizes(struct store *store, const struct file_sizes *sizes) {
    store->file_bytes = sizes->disk_bytes;
    store->free_bytes = sizes->free_bytes;
    store->disk_usage_bytes = sizes->page_bytes + store->pinned_log_bytes;
    store->transient_log_bytes = store->pinned_log_bytes > 0 ? 0 : sizes->log_bytes;
}

/* Checkpoints if that is due, and updates the file sizes, before it unlocks. */
static void unlock_writer(struct store *store, enum checkpoint kind) {
    struct writer *writer = &store->writer;
    const bool checkpoints = may_checkpoint(store);
    const uint64_t max_log_bytes = store->max_log_bytes;
    pthread_mutex_unlock(&store->lock);
    if (checkpoints) writer_checkpoint(writer, log_size(writer) > max_log_bytes ? CHECKPOINT_ALL : kind);
    const struct file_sizes sizes = measure_files(writer);
    pthread_mutex_lock(&store->lock);
    store->pinned_log_bytes = sizes.log_bytes > max_log_bytes ? sizes.log_bytes : 0;
    record_sizes(store, &sizes);
    store->checkpoint_ns = writer->needs_checkpoint ? monotonic_ns() + IDLE_NS : UINT64_MAX;
    store->serving_ticket++;
    pthread_cond_broadcast(&store->save_due);
    pthread_cond_broadcast(&store->changed);
}

bool saver_slice_is_over(uint64_t start_ns, uint64_t written_bytes) {
    return written_bytes >= SLICE_BYTES || monotonic_ns() - start_ns >= SLICE_NS;
}

/* Needs the writer lock. On success every commit that is written is also saved. */
static bool make_durable(struct store *store, struct error *error) {
    pthread_mutex_unlock(&store->lock);
    const bool is_durable = writer_make_durable(&store->writer, error);
    pthread_mutex_lock(&store->lock);
    if (is_durable)
        store->saved_commit = store->written_commit;
    else
        store_set_save_error(store, error);
    return is_durable;
}

/* ---- Writing a batch: every commit that the file lacks, optionally followed by a write-through commit */

struct batch {
    const struct store *store;
    const struct write_through_commit *write_through; /* may be NULL */
    struct store_header header; /* before the write-through commit's write callback has run */
    struct store_header written_header;
    struct array chunks; /* of struct chunk_ref */
    uint64_t growth_bytes;
    bool is_in_doubt; /* the transaction has ended with WRITE_IN_DOUBT */
};

static bool write_chunks(struct store_db *db, const struct array *chunks, struct error *error) {
    const struct chunk_ref *items = chunks->items;
    struct array bytes = {0};
    bool written = true;
    for (size_t i = 0; written && i < chunks->count; i++) {
        bytes.count = 0;
        written = chain_copy_out(items[i].chain, &bytes)
                      ? db_write_chunk(db, items[i].key, items[i].version, bytes.items, bytes.count, error)
                      : error_no_memory(error);
    }
    array_free(&bytes);
    return written;
}

/* Writes in order of ids, so that each page of the index is visited once. */
static bool write_ids(struct store_db *db, const struct map *ids, struct error *error) {
    struct array sorted = {0};
    bool written = map_sorted_keys(ids, &sorted) || error_no_memory(error);
    const uint64_t *items = sorted.items;
    for (size_t i = 0; written && i < sorted.count; i++)
        written = db_write_id(db, items[i], map_find(ids, items[i])->value, error);
    array_free(&sorted);
    return written;
}

static bool write_batch(void *context, struct store_db *db, struct error *error) {
    struct batch *batch = context;
    const struct store *store = batch->store;
    const struct write_through_commit *write_through = batch->write_through;
    struct store_header *header = &batch->written_header;
    *header = batch->header;
    return write_chunks(db, &batch->chunks, error) && write_ids(db, &store->saving_ids, error) &&
           (!write_through || !write_through->write ||
            write_through->write(write_through->context, db, header, error)) &&
           (header->commit == store->epochs.opened_commit ||
            db_write_epoch(db, store->epochs.current, header->commit, error)) &&
           db_write_header(db, header, error);
}

/* After a failed save, saving_ids still holds its ids, and the newer changes overwrite them. */
static bool collect_ids(struct store *store) {
    if (store->saving_ids.count == 0) {
        map_free(&store->saving_ids);
        store->saving_ids = store->unsaved_ids;
        store->unsaved_ids = (struct map){0};
        return true;
    }
    if (!map_put_all(&store->saving_ids, &store->unsaved_ids)) return false;
    map_free(&store->unsaved_ids);
    return true;
}

static bool collect_batch(struct store *store, struct batch *batch, struct error *error) {
    if (store->saving_since_ns == 0) store->saving_since_ns = store->unsaved_since_ns;
    store->unsaved_since_ns = 0;
    store->writer.control.is_recovered = store->is_recovered;
    batch->growth_bytes = store->unsaved_growth_bytes;
    for (const struct chunk *chunk = TAILQ_FIRST(&store->cache.unsaved); chunk;
         chunk = TAILQ_NEXT(chunk, link)) {
        struct chunk_ref *ref = array_add(&batch->chunks, sizeof *ref);
        if (!ref) return error_no_memory(error);
        *ref = (struct chunk_ref){chunk->key, chunk->version, chain_retain(chunk->chain)};
    }
    return collect_ids(store) || error_no_memory(error);
}

/* A commit must not reach the disk before its reply has been sent. That way a client whose daemon dies
 * without replying knows that its commit did not survive, and can safely send it again. Commits after this
 * batch are not waited for, because with busy clients there is always another. */
static void await_replies(struct store *store) {
    store->saving_commit = store->header.commit;
    store->saving_unreplied_count = store->unreplied_count;
    store->unreplied_count = 0;
    while (store->saving_unreplied_count > 0) pthread_cond_wait(&store->save_due, &store->lock);
}

static void finish_write(struct store *store, const struct batch *batch) {
    store->written_commit = batch->written_header.commit;
    store->written_flags = batch->written_header.flags;
    store->unsaved_growth_bytes -= batch->growth_bytes;
    map_free(&store->saving_ids);
    cache_mark_saved(&store->cache, store->written_commit);
    cache_trim(&store->cache);
}

/* Needs the store's lock and the writer lock. The caller has set the batch's header. */
static bool write_commits(struct store *store, struct batch *batch, struct error *error) {
    bool written = collect_batch(store, batch, error);
    await_replies(store);
    pthread_mutex_unlock(&store->lock);
    if (written) {
        const enum write_result result =
            writer_run(&store->writer, write_batch, batch, batch->header.commit, error);
        batch->is_in_doubt = result == WRITE_IN_DOUBT;
        written = result == WRITE_COMMITTED || store_handle_read_error(store, error);
    }
    release_chunk_refs(&batch->chunks);
    const struct file_sizes sizes = measure_files(&store->writer);
    pthread_mutex_lock(&store->lock);
    record_sizes(store, &sizes);
    if (written) finish_write(store, batch);
    return written;
}

static void finish_save(struct store *store) {
    if (store->save_error.status) store->warn("%s is being saved again", store->writer.path.text);
    store->save_error.status = JOSTLE_OK;
    store->saving_since_ns = 0;
}

/* ---- Transactions that handles run */

/* next_id never goes back, because ids may have been leased while the transaction ran. */
static void publish(struct store *store, const struct batch *batch) {
    const uint64_t next_id = store->header.next_id;
    if (!schema_equals(&store->header.schema, &batch->written_header.schema))
        store->schema_commit = batch->written_header.commit;
    store->header = batch->written_header;
    store->saving_commit = store->header.commit;
    throttle_discard_pending(&store->throttle);
    if (next_id > store->header.next_id) store->header.next_id = next_id;
    if (batch->write_through->publish) batch->write_through->publish(batch->write_through->context);
}

static bool plan_and_write(struct store *store, struct batch *batch, struct error *error) {
    if (!store_check_writable(store, error)) return false;
    batch->header = store->header;
    batch->header.commit++;
    batch->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&store->lock);
    const bool is_planned = batch->write_through->plan(batch->write_through->context, &batch->header, error);
    pthread_mutex_lock(&store->lock);
    store->is_writing_through = true;
    const bool is_committed = is_planned && write_commits(store, batch, error);
    if (is_committed) publish(store, batch);
    store->is_writing_through = false;
    pthread_cond_broadcast(&store->changed);
    return is_committed;
}

/* The writer lock is taken before the commit lock, so that regions can commit while this waits for a save. */
bool saver_commit_write_through(struct store *store, const struct write_through_commit *commit,
                                struct error *error) {
    struct batch batch = {.store = store, .write_through = commit};
    struct error secondary;
    pthread_mutex_lock(&store->lock);
    lock_writer(store);
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_lock(&store->commit_lock);
    pthread_mutex_lock(&store->lock);
    const bool is_committed = plan_and_write(store, &batch, error);
    pthread_mutex_unlock(&store->commit_lock);
    if (!store->loss.status && make_durable(store, &secondary) && is_committed) finish_save(store);
    unlock_writer(store, is_committed ? CHECKPOINT_IF_LONG : CHECKPOINT_ALL);
    pthread_mutex_unlock(&store->lock);
    if (batch.is_in_doubt) {
        secondary = *error;
        error_set_status(
            error, JOSTLE_E_IN_DOUBT,
            "the change has failed, but a crash before the disk works again may bring it back: %.400s",
            secondary.text);
    }
    return is_committed;
}

/* Needs the store's lock. Such a transaction is invisible to readers, so it is harmless if a crash brings
 * back one that has failed. */
static bool run_transaction(struct store *store, transaction_body *write, void *context,
                            struct error *error) {
    struct error secondary;
    lock_writer(store);
    const uint64_t commit = store->written_commit;
    const bool is_writable = store_check_writable(store, error);
    pthread_mutex_unlock(&store->lock);
    const bool has_run =
        is_writable && (writer_run(&store->writer, write, context, commit, error) == WRITE_COMMITTED ||
                        store_handle_read_error(store, error));
    pthread_mutex_lock(&store->lock);
    if (is_writable) (void)make_durable(store, &secondary);
    unlock_writer(store, has_run ? CHECKPOINT_IF_LONG : CHECKPOINT_ALL);
    return has_run;
}

bool saver_run_invisible_transaction(struct store *store, transaction_body *write, void *context,
                                     struct error *error) {
    pthread_mutex_lock(&store->lock);
    const bool has_run = run_transaction(store, write, context, error);
    pthread_mutex_unlock(&store->lock);
    return has_run;
}

/* The checkpoint also removes the damaged end of the log, which SQLite has been ignoring. */
bool saver_accept_loss(struct store *store, struct error *error) {
    pthread_mutex_lock(&store->lock);
    lock_writer(store);
    const bool is_accepted = !store->loss.status || make_durable(store, error);
    if (is_accepted && store->loss.status) {
        store->warn("%s goes on from commit %" PRIu64
                    ", since an operator has accepted the loss of later ones",
                    store->writer.path.text, store->header.commit);
        store->loss.status = JOSTLE_OK;
    }
    unlock_writer(store, CHECKPOINT_ALL);
    pthread_mutex_unlock(&store->lock);
    return is_accepted;
}

/* ---- The thread, which holds the store's lock except while it waits or does I/O */

static bool has_unwritten(const struct store *store) {
    return store->written_commit < store->header.commit || store->written_flags != store->header.flags;
}

static void save(struct store *store) {
    struct error error;
    lock_writer(store);
    struct batch batch = {.store = store, .header = store->header};
    store->is_sync_wanted = false;
    throttle_start_save(&store->throttle, monotonic_ns());
    pthread_cond_broadcast(&store->changed);
    if (has_unwritten(store) && !write_commits(store, &batch, &error))
        store_set_save_error(store, &error);
    else if (make_durable(store, &error))
        finish_save(store);
    store->attempt_count++;
    pthread_cond_broadcast(&store->changed);
    unlock_writer(store, CHECKPOINT_IF_LONG);
    throttle_finish_save(&store->throttle, monotonic_ns(), !store->save_error.status);
}

static bool drain_one_slice(void *is_empty, struct store_db *db, struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    uint64_t total_bytes = 0, step_bytes = 0;
    do {
        if (!db_drain_staged_rows(db, &step_bytes, error)) return false;
        total_bytes += step_bytes;
    } while (step_bytes > 0 && !saver_slice_is_over(start_ns, total_bytes));
    *(bool *)is_empty = step_bytes == 0;
    return true;
}

/* The header's flags are changed under the writer lock, because a write-through commit works on a copy of the
 * header while it holds that lock, and would overwrite the change. */
static bool drain(struct store *store) {
    struct error error;
    bool is_empty = false;
    store->is_drain_wanted = false;
    if (!run_transaction(store, drain_one_slice, &is_empty, &error)) {
        store->drain_error = error;
        store->drain_failure_count++;
        return false;
    }
    if (!is_empty) return true;
    lock_writer(store);
    store->has_staged_rows = false;
    store->header.flags &= ~(uint32_t)HEADER_HAS_COMMITTED_IMPORT;
    unlock_writer(store, CHECKPOINT_IF_LONG);
    return true;
}

/* The control file is brought up to date first, in case recording an earlier checkpoint has failed. */
static void checkpoint_when_idle(struct store *store) {
    struct error unused;
    lock_writer(store);
    (void)make_durable(store, &unused);
    unlock_writer(store, CHECKPOINT_ALL);
}

static bool is_batch_full(const struct store *store, uint32_t multiple) {
    const uint64_t budgeted_bytes = budget_limit() / BATCHES_PER_BUDGET;
    return store->cache.unsaved_bytes >=
               multiple * (budgeted_bytes < FULL_BATCH_BYTES ? budgeted_bytes : FULL_BATCH_BYTES) ||
           store->unsaved_ids.count >= (size_t)multiple * FULL_BATCH_IDS;
}

static uint64_t next_save_ns(const struct store *store, uint64_t retry_ns) {
    if (store->loss.status || !(has_unwritten(store) || store->save_error.status)) return UINT64_MAX;
    if (store->is_sync_wanted) return 0;
    if (store->save_error.status) return retry_ns;
    if (store->saving_since_ns || is_batch_full(store, 1)) return 0;
    return store->unsaved_since_ns + throttle_save_delay_ns(&store->throttle);
}

static uint64_t earliest(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void *saver_main(void *argument) {
    struct store *store = argument;
    uint64_t retry_ns = 0, drain_again_ns = 0;
    pthread_mutex_lock(&store->lock);
    while (!store->is_closing) {
        if (store->is_drain_wanted) drain_again_ns = 0;
        const bool is_idle = may_checkpoint(store) && !store->save_error.status;
        const uint64_t now_ns = monotonic_ns(), save_ns = next_save_ns(store, retry_ns),
                       drain_ns = is_idle && store->has_staged_rows ? drain_again_ns : UINT64_MAX,
                       checkpoint_ns = is_idle && !has_unwritten(store) ? store->checkpoint_ns : UINT64_MAX;
        if (save_ns <= now_ns) {
            save(store);
            retry_ns = monotonic_ns() + RETRY_NS;
        } else if (drain_ns <= now_ns) {
            drain_again_ns = drain(store) ? 0 : monotonic_ns() + RETRY_NS;
        } else if (checkpoint_ns <= now_ns) {
            checkpoint_when_idle(store);
        } else {
            condition_wait_until(&store->save_due, &store->lock,
                                 earliest(save_ns, earliest(drain_ns, checkpoint_ns)));
        }
    }
    if (has_unwritten(store) && !store->loss.status) save(store);
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* The thread inherits its priority and its CPUs from the thread that opens the store. */
bool saver_start(struct store *store, struct error *error) {
    struct error unused;
    pthread_mutex_lock(&store->lock);
    lock_writer(store);
    if (!store->loss.status) (void)make_durable(store, &unused);
    unlock_writer(store, CHECKPOINT_IF_LONG);
    pthread_mutex_unlock(&store->lock);
    const int err = thread_start(&store->saver, "store-saver", STACK_BYTES, saver_main, store);
    return !err ||
           error_set_status(error, JOSTLE_E_SYSTEM, "the daemon cannot start a thread: %s", strerror(err));
}

void saver_stop(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->is_closing = true;
    pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->saver, NULL);
}

/* ---- Waiting for the thread */

static bool is_far_behind(const struct store *store) {
    const uint64_t since_ns = store->saving_since_ns ? store->saving_since_ns : store->unsaved_since_ns;
    const uint64_t now_ns = monotonic_ns();
    return !store->save_error.status &&
           (!throttle_admits(&store->throttle, now_ns) ||
            (since_ns != 0 && (now_ns - since_ns > MAX_UNSAVED_AGE_NS || is_batch_full(store, 3))));
}

bool saver_admits_commit(struct store *store) {
    pthread_mutex_lock(&store->lock);
    const bool admits = !is_far_behind(store);
    pthread_mutex_unlock(&store->lock);
    return admits;
}

bool saver_await_admission(const struct store_handle *handle, struct error *error) {
    struct store *store = handle->store;
    bool is_connected = true;
    pthread_mutex_lock(&store->lock);
    while (is_connected && is_far_behind(store)) is_connected = store_wait(handle, UINT64_MAX, error);
    pthread_mutex_unlock(&store->lock);
    return is_connected;
}

/* Gives up only after two failures. An attempt that was already running when this was called may fail for a
 * reason that no longer holds. */
bool saver_await_staging_empty(const struct store_handle *handle, struct error *error) {
    struct store *store = handle->store;
    const uint64_t last_failure = store->drain_failure_count + 2;
    while (store->has_staged_rows || store->written_flags & HEADER_HAS_COMMITTED_IMPORT) {
        if (store->drain_failure_count >= last_failure) {
            *error = store->drain_error;
            return false;
        }
        store->is_drain_wanted = true;
        pthread_cond_broadcast(&store->save_due);
        if (!store_check_writable(store, error) || !store_wait(handle, UINT64_MAX, error)) return false;
    }
    return true;
}

/* Waits for two attempts, for the same reason. */
static bool await_saved(const struct store_handle *handle, struct error *error) {
    struct store *store = handle->store;
    const uint64_t commit = store->header.commit, last_attempt = store->attempt_count + 2;
    if (store->loss.status) return store_check_writable(store, error);
    while (store->saved_commit < commit || store->written_flags != store->header.flags ||
           store->save_error.status) {
        if (store->attempt_count >= last_attempt) {
            *error = store->save_error;
            return !error->status;
        }
        store->is_sync_wanted = true;
        pthread_cond_broadcast(&store->save_due);
        if (!store_wait(handle, UINT64_MAX, error)) return false;
    }
    return true;
}

bool store_sync(const struct store_handle *handle, struct error *error) {
    struct store *store = handle->store;
    if (!store_check_not_replaced(store, error)) return false;
    pthread_mutex_lock(&store->lock);
    const bool is_saved = await_saved(handle, error);
    pthread_mutex_unlock(&store->lock);
    return is_saved;
}
