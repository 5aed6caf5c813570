#include "daemon/store/saver.h"

#include <inttypes.h>

#include "daemon/store/budget.h"
#include "daemon/store/snapshot.h"
#include "daemon/store/waiting.h"

#define MOST_BEHIND_NS (800 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)
#define IDLE_NS NS_PER_S
#define TURN_NS (40 * NS_PER_MS)

/* They bound the memory of unsaved commits, however fast the disk has been. */
enum { FULL_BATCH_BYTES = 32 << 20, FULL_BATCH_IDS = 100000, BATCHES_PER_BUDGET = 32 };
enum { TURN_BYTES = 4 << 20 };

/* ---- The write turn. These are called under the lock, and let go of it while they wait. */

static void take_turn(struct store *store) {
    const uint64_t ticket = store->next_ticket++;
    while (store->present_ticket != ticket) pthread_cond_wait(&store->save_due, &store->lock);
}

static bool may_checkpoint(const struct store *store) {
    return !store->damage.refusal && !store->loss.refusal;
}

struct file_sizes {
    uint64_t page_bytes, free_bytes; /* of the main file, once it has taken in the log */
    uint64_t log_bytes, disk_bytes;
};

static uint64_t log_size(const struct writer *writer) {
    return path_size(path_with(writer->path.text, LOG_SUFFIX).text);
}

/* With the turn, and without the lock. */
static struct file_sizes measure_files(const struct writer *writer) {
    struct failure unused;
    struct file_sizes sizes = {.log_bytes = log_size(writer), .disk_bytes = paths_size(writer->path.text)};
    if (!file_measure(writer->file, &sizes.page_bytes, &sizes.free_bytes, &unused))
        sizes.page_bytes = path_size(writer->path.text);
    file_end_view(writer->file);
    return sizes;
}

static void note_sizes(struct store *store, const struct file_sizes *sizes) {
    store->file_bytes = sizes->disk_bytes;
    store->free_bytes = sizes->free_bytes;
    store->quota_bytes = sizes->page_bytes + store->held_log_bytes;
    store->passing_log_bytes = store->held_log_bytes > 0 ? 0 : sizes->log_bytes;
}

static void end_turn(struct store *store, enum checkpoint kind) {
    struct writer *writer = &store->writer;
    const bool checkpoints = may_checkpoint(store);
    const uint64_t allowed_log_bytes = store->allowed_log_bytes;
    pthread_mutex_unlock(&store->lock);
    if (checkpoints) writer_checkpoint(writer, log_size(writer) > allowed_log_bytes ? CHECKPOINT_ALL : kind);
    const struct file_sizes sizes = measure_files(writer);
    pthread_mutex_lock(&store->lock);
    store->held_log_bytes = sizes.log_bytes > allowed_log_bytes ? sizes.log_bytes : 0;
    note_sizes(store, &sizes);
    store->checkpoint_ns = writer->needs_checkpoint ? monotonic_ns() + IDLE_NS : UINT64_MAX;
    store->present_ticket++;
    pthread_cond_broadcast(&store->save_due);
    pthread_cond_broadcast(&store->changed);
}

bool saver_turn_is_over(uint64_t start_ns, uint64_t written_bytes) {
    return written_bytes >= TURN_BYTES || monotonic_ns() - start_ns >= TURN_NS;
}

void saver_note_failure(struct store *store, const struct failure *failure) {
    if (!store->save_failure.refusal)
        store->warn("cannot save a store, which takes no commits meanwhile: %s", failure->error.text);
    store->save_failure = *failure;
    store->save_failure.refusal = failure->refusal == JOSTLE_E_IN_DOUBT ? JOSTLE_E_STORAGE : failure->refusal;
    pthread_cond_broadcast(&store->save_due);
}

/* With the turn. Returns whether every commit that is written is saved too. */
static bool settle(struct store *store, struct failure *failure) {
    pthread_mutex_unlock(&store->lock);
    const bool is_settled = writer_settle(&store->writer, failure);
    pthread_mutex_lock(&store->lock);
    if (is_settled)
        store->saved_commit = store->written_commit;
    else
        saver_note_failure(store, failure);
    return is_settled;
}

void saver_prepare(struct store *store) {
    struct failure unused;
    pthread_mutex_lock(&store->lock);
    take_turn(store);
    if (!store->loss.refusal) (void)settle(store, &unused);
    end_turn(store, CHECKPOINT_IF_LONG);
    pthread_mutex_unlock(&store->lock);
}

/* ---- Writing a batch: all commits that the file lacks, and perhaps a direct one after them */

struct batch {
    const struct store *store;
    const struct direct_commit *direct; /* may be NULL */
    struct store_header header;         /* as planned */
    struct store_header written_header;
    struct array chunks; /* of struct held_chunk */
    uint64_t growth_bytes;
};

static bool write_chunks(struct store_file *file, const struct array *chunks, struct failure *failure) {
    const struct held_chunk *each = chunks->items;
    struct array bytes = {0};
    bool written = true;
    for (size_t i = 0; written && i < chunks->count; i++) {
        bytes.count = 0;
        written = chain_copy_out(each[i].chain, &bytes) ? file_write_chunk(file, each[i].key, each[i].version,
                                                                           bytes.items, bytes.count, failure)
                                                        : failed_for_memory(failure);
    }
    array_free(&bytes);
    return written;
}

/* In order, so that each page of the index is visited once. */
static bool write_ids(struct store_file *file, const struct map *ids, struct failure *failure) {
    struct array sorted = {0};
    bool written = map_sorted_keys(ids, &sorted) || failed_for_memory(failure);
    const uint64_t *each = sorted.items;
    for (size_t i = 0; written && i < sorted.count; i++)
        written = file_write_id(file, each[i], map_find(ids, each[i])->value, failure);
    array_free(&sorted);
    return written;
}

static bool write_batch(void *context, struct store_file *file, struct failure *failure) {
    struct batch *batch = context;
    const struct store *store = batch->store;
    const struct direct_commit *direct = batch->direct;
    struct store_header *header = &batch->written_header;
    *header = batch->header;
    return write_chunks(file, &batch->chunks, failure) && write_ids(file, &store->saving_ids, failure) &&
           (!direct || !direct->write || direct->write(direct->context, file, header, failure)) &&
           (header->commit == store->epochs.opened_commit ||
            file_write_epoch(file, store->epochs.present, header->commit, failure)) &&
           file_write_header(file, header, failure);
}

/* After a failure the ids that were being saved are still there, and the newer ones go over them. */
static bool take_ids(struct store *store) {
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

static bool take_batch(struct store *store, struct batch *batch, struct failure *failure) {
    if (store->saving_since_ns == 0) store->saving_since_ns = store->unsaved_since_ns;
    store->unsaved_since_ns = 0;
    store->writer.control.is_recovered = store->is_recovered;
    batch->growth_bytes = store->unsaved_growth_bytes;
    for (const struct chunk *chunk = TAILQ_FIRST(&store->cache.unsaved); chunk;
         chunk = TAILQ_NEXT(chunk, link)) {
        struct held_chunk *held = array_add(&batch->chunks, sizeof *held);
        if (!held) return failed_for_memory(failure);
        *held = (struct held_chunk){chunk->key, chunk->version, chain_hold(chunk->chain)};
    }
    return take_ids(store) || failed_for_memory(failure);
}

/* A commit must not reach the disk before its client has been sent the answer. Otherwise a client that lost
 * its daemon could not tell whether it had committed. Later commits are not waited for, since among busy
 * clients there is always one. */
static void await_announcements(struct store *store) {
    store->taken_commit = store->header.commit;
    store->saving_unannounced_count = store->unannounced_count;
    store->unannounced_count = 0;
    while (store->saving_unannounced_count > 0) pthread_cond_wait(&store->save_due, &store->lock);
}

static void note_written(struct store *store, const struct batch *batch) {
    store->written_commit = batch->written_header.commit;
    store->written_flags = batch->written_header.flags;
    store->unsaved_growth_bytes -= batch->growth_bytes;
    map_free(&store->saving_ids);
    cache_mark_saved(&store->cache, store->written_commit);
    cache_trim(&store->cache);
}

/* Under the lock, with the turn. The batch has its header. */
static bool write_commits(struct store *store, struct batch *batch, struct failure *failure) {
    bool written = take_batch(store, batch, failure);
    await_announcements(store);
    pthread_mutex_unlock(&store->lock);
    written = written && (writer_run(&store->writer, write_batch, batch, batch->header.commit, failure) ||
                          store_note_failure(store, failure));
    release_held_chunks(&batch->chunks);
    const struct file_sizes sizes = measure_files(&store->writer);
    pthread_mutex_lock(&store->lock);
    note_sizes(store, &sizes);
    if (written) note_written(store, batch);
    return written;
}

static void note_saved(struct store *store) {
    if (store->save_failure.refusal) store->warn("%s is being saved again", store->writer.path.text);
    store->save_failure.refusal = JOSTLE_OK;
    store->saving_since_ns = 0;
}

/* ---- Writing for others */

/* Ids may have been leased while the transaction ran. */
static void publish(struct store *store, const struct batch *batch) {
    const uint64_t next_id = store->header.next_id;
    if (!schema_equals(&store->header.schema, &batch->written_header.schema))
        store->schema_commit = batch->written_header.commit;
    store->header = batch->written_header;
    store->taken_commit = store->header.commit;
    pace_skip(&store->pace);
    if (next_id > store->header.next_id) store->header.next_id = next_id;
    if (batch->direct->publish) batch->direct->publish(batch->direct->context);
}

static bool plan_and_write(struct store *store, struct batch *batch, struct failure *failure) {
    if (!store_check_writable(store, failure)) return false;
    batch->header = store->header;
    batch->header.commit++;
    batch->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    pthread_mutex_unlock(&store->lock);
    const bool is_planned = batch->direct->plan(batch->direct->context, &batch->header, failure);
    pthread_mutex_lock(&store->lock);
    store->is_committing_directly = true;
    const bool is_committed = is_planned && write_commits(store, batch, failure);
    if (is_committed) publish(store, batch);
    store->is_committing_directly = false;
    pthread_cond_broadcast(&store->changed);
    return is_committed;
}

/* The turn is taken first, so that other commits do not wait while this waits for a save. */
bool saver_commit(struct store *store, const struct direct_commit *commit, struct failure *failure) {
    struct batch batch = {.store = store, .direct = commit};
    struct failure later;
    pthread_mutex_lock(&store->lock);
    take_turn(store);
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_lock(&store->commit_lock);
    pthread_mutex_lock(&store->lock);
    const bool is_committed = plan_and_write(store, &batch, failure);
    pthread_mutex_unlock(&store->commit_lock);
    if (!store->loss.refusal && settle(store, &later) && is_committed) note_saved(store);
    end_turn(store, is_committed ? CHECKPOINT_IF_LONG : CHECKPOINT_ALL);
    pthread_mutex_unlock(&store->lock);
    if (!is_committed && failure->refusal == JOSTLE_E_IN_DOUBT) {
        later = *failure;
        failed(failure, JOSTLE_E_IN_DOUBT,
               "the change has failed, but a crash before the disk works again may "
               "bring it back: %.400s",
               later.error.text);
    }
    return is_committed;
}

/* Under the lock. Nobody sees such a transaction, so it does no harm if a crash brings back one that has
 * failed. */
static bool run_in_turn(struct store *store, transaction *write, void *context, struct failure *failure) {
    struct failure later;
    take_turn(store);
    const uint64_t commit = store->written_commit;
    const bool is_writable = store_check_writable(store, failure);
    pthread_mutex_unlock(&store->lock);
    const bool has_run = is_writable && (writer_run(&store->writer, write, context, commit, failure) ||
                                         store_note_failure(store, failure));
    if (!has_run && failure->refusal == JOSTLE_E_IN_DOUBT) failure->refusal = JOSTLE_E_STORAGE;
    pthread_mutex_lock(&store->lock);
    if (is_writable) (void)settle(store, &later);
    end_turn(store, has_run ? CHECKPOINT_IF_LONG : CHECKPOINT_ALL);
    return has_run;
}

bool saver_run(struct store *store, transaction *write, void *context, struct failure *failure) {
    pthread_mutex_lock(&store->lock);
    const bool has_run = run_in_turn(store, write, context, failure);
    pthread_mutex_unlock(&store->lock);
    return has_run;
}

/* The checkpoint also cuts off the part of the log that SQLite has dropped. */
bool saver_accept_loss(struct store *store, struct failure *failure) {
    pthread_mutex_lock(&store->lock);
    take_turn(store);
    const bool is_accepted = !store->loss.refusal || settle(store, failure);
    if (is_accepted && store->loss.refusal) {
        store->warn("%s goes on from commit %" PRIu64
                    ", since an operator has accepted the loss of later ones",
                    store->writer.path.text, store->header.commit);
        store->loss.refusal = JOSTLE_OK;
    }
    end_turn(store, CHECKPOINT_ALL);
    pthread_mutex_unlock(&store->lock);
    return is_accepted;
}

/* ---- The thread. These are called under the lock. */

static bool has_unwritten(const struct store *store) {
    return store->written_commit < store->header.commit || store->written_flags != store->header.flags;
}

static void save(struct store *store) {
    struct failure failure;
    take_turn(store);
    struct batch batch = {.store = store, .header = store->header};
    store->is_sync_wanted = false;
    pace_start(&store->pace, monotonic_ns());
    pthread_cond_broadcast(&store->changed);
    if (has_unwritten(store) && !write_commits(store, &batch, &failure))
        saver_note_failure(store, &failure);
    else if (settle(store, &failure))
        note_saved(store);
    store->attempt_count++;
    pthread_cond_broadcast(&store->changed);
    end_turn(store, CHECKPOINT_IF_LONG);
    pace_finish(&store->pace, monotonic_ns(), !store->save_failure.refusal);
}

static bool drain_for_a_turn(void *is_empty, struct store_file *file, struct failure *failure) {
    const uint64_t start_ns = monotonic_ns();
    uint64_t total_bytes = 0, step_bytes = 0;
    do {
        if (!file_drain_staged_rows(file, &step_bytes, failure)) return false;
        total_bytes += step_bytes;
    } while (step_bytes > 0 && !saver_turn_is_over(start_ns, total_bytes));
    *(bool *)is_empty = step_bytes == 0;
    return true;
}

/* The header may be changed only between direct commits, which hold the turn while they have a copy of it. */
static bool drain(struct store *store) {
    struct failure failure;
    bool is_empty = false;
    store->is_drain_wanted = false;
    if (!run_in_turn(store, drain_for_a_turn, &is_empty, &failure)) {
        store->drain_failure = failure;
        store->drain_failure_count++;
        return false;
    }
    if (!is_empty) return true;
    take_turn(store);
    store->has_staged_rows = false;
    store->header.flags &= ~(uint32_t)HEADER_HAS_IMPORT_ROWS;
    end_turn(store, CHECKPOINT_IF_LONG);
    return true;
}

/* The writer is settled first, since the record of an earlier checkpoint may have failed. */
static void checkpoint(struct store *store) {
    struct failure unused;
    take_turn(store);
    (void)settle(store, &unused);
    end_turn(store, CHECKPOINT_ALL);
}

static bool is_batch_full(const struct store *store, uint32_t times) {
    const uint64_t budgeted_bytes = budget_limit() / BATCHES_PER_BUDGET;
    return store->cache.unsaved_bytes >=
               times * (budgeted_bytes < FULL_BATCH_BYTES ? budgeted_bytes : FULL_BATCH_BYTES) ||
           store->unsaved_ids.count >= (size_t)times * FULL_BATCH_IDS;
}

static uint64_t next_save_ns(const struct store *store, uint64_t retry_ns) {
    if (store->loss.refusal || !(has_unwritten(store) || store->save_failure.refusal)) return UINT64_MAX;
    if (store->is_sync_wanted) return 0;
    if (store->save_failure.refusal) return retry_ns;
    if (store->saving_since_ns || is_batch_full(store, 1)) return 0;
    return store->unsaved_since_ns + pace_delay_ns(&store->pace);
}

static uint64_t earlier(uint64_t a, uint64_t b) { return a < b ? a : b; }

void *saver_main(void *argument) {
    struct store *store = argument;
    uint64_t retry_ns = 0, drain_again_ns = 0;
    pthread_mutex_lock(&store->lock);
    while (!store->is_closing) {
        if (store->is_drain_wanted) drain_again_ns = 0;
        const bool is_idle = may_checkpoint(store) && !store->save_failure.refusal;
        const uint64_t now_ns = monotonic_ns(), save_ns = next_save_ns(store, retry_ns),
                       drain_ns = is_idle && store->has_staged_rows ? drain_again_ns : UINT64_MAX,
                       checkpoint_ns = is_idle && !has_unwritten(store) ? store->checkpoint_ns : UINT64_MAX;
        if (save_ns <= now_ns) {
            save(store);
            retry_ns = monotonic_ns() + RETRY_NS;
        } else if (drain_ns <= now_ns) {
            drain_again_ns = drain(store) ? 0 : monotonic_ns() + RETRY_NS;
        } else if (checkpoint_ns <= now_ns) {
            checkpoint(store);
        } else {
            wait_until(&store->save_due, &store->lock, earlier(save_ns, earlier(drain_ns, checkpoint_ns)));
        }
    }
    if (has_unwritten(store) && !store->loss.refusal) save(store);
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* ---- For handles */

static bool is_far_behind(const struct store *store) {
    const uint64_t since_ns = store->saving_since_ns ? store->saving_since_ns : store->unsaved_since_ns;
    const uint64_t now_ns = monotonic_ns();
    return !store->save_failure.refusal &&
           (!pace_has_room(&store->pace, now_ns) ||
            (since_ns != 0 && (now_ns - since_ns > MOST_BEHIND_NS || is_batch_full(store, 3))));
}

bool saver_has_room(struct store *store) {
    pthread_mutex_lock(&store->lock);
    const bool has_room = !is_far_behind(store);
    pthread_mutex_unlock(&store->lock);
    return has_room;
}

bool saver_await_room(const struct store_handle *handle, struct failure *failure) {
    struct store *store = handle->store;
    bool is_there = true;
    pthread_mutex_lock(&store->lock);
    while (is_there && is_far_behind(store)) is_there = store_wait(handle, UINT64_MAX, failure);
    pthread_mutex_unlock(&store->lock);
    return is_there;
}

/* An attempt that was under way when it was asked may fail for a cause that has gone, so a second is awaited.
 */
bool saver_await_drained(const struct store_handle *handle, struct failure *failure) {
    struct store *store = handle->store;
    const uint64_t last_failure = store->drain_failure_count + 2;
    while (store->has_staged_rows || store->written_flags & HEADER_HAS_IMPORT_ROWS) {
        if (store->drain_failure_count >= last_failure) {
            *failure = store->drain_failure;
            return false;
        }
        store->is_drain_wanted = true;
        pthread_cond_broadcast(&store->save_due);
        if (!store_check_writable(store, failure) || !store_wait(handle, UINT64_MAX, failure)) return false;
    }
    return true;
}

/* As above, a second attempt is awaited. */
static bool await_saved(const struct store_handle *handle, struct failure *failure) {
    struct store *store = handle->store;
    const uint64_t commit = store->header.commit, last_attempt = store->attempt_count + 2;
    if (store->loss.refusal) return store_check_writable(store, failure);
    while (store->saved_commit < commit || store->written_flags != store->header.flags ||
           store->save_failure.refusal) {
        if (store->attempt_count >= last_attempt) {
            *failure = store->save_failure;
            return !failure->refusal;
        }
        store->is_sync_wanted = true;
        pthread_cond_broadcast(&store->save_due);
        if (!store_wait(handle, UINT64_MAX, failure)) return false;
    }
    return true;
}

bool store_sync(const struct store_handle *handle, struct failure *failure) {
    struct store *store = handle->store;
    if (!store_check_in_place(store, failure)) return false;
    pthread_mutex_lock(&store->lock);
    const bool is_saved = await_saved(handle, failure);
    pthread_mutex_unlock(&store->lock);
    return is_saved;
}
