#include "daemon/store/saver.h"

#include <stdio.h>

#include "daemon/store/piles.h"
#include "daemon/store/snapshot.h"
#include "daemon/store/waiting.h"

#define MOST_BEHIND_NS (800 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)

/* They bound the memory of unsaved commits, however fast the disk has been. */
enum { FULL_BATCH_BYTES = 32 << 20, FULL_BATCH_IDS = 100000 };

struct batch {
    struct store_header header;
    struct list chunks; /* of struct held_chunk */
};

/* ---- Writing */

static bool write_chain(struct store_file *file, uint64_t key, uint64_t version, const struct chain *chain,
                        struct list *scratch, struct failure *failure) {
    const size_t size_bytes = chain_size(chain);
    if (!list_reserve(scratch, size_bytes, 1)) return failed_for_memory(failure);
    if (chain) chain_copy_out(chain, scratch->items);
    return file_write_chunk(file, key, version, scratch->items, size_bytes, failure);
}

static bool write_chunks(struct store_file *file, const struct list *chunks, struct failure *failure) {
    const struct held_chunk *each = chunks->items;
    struct list scratch = {0};
    bool written = true;
    for (size_t i = 0; written && i < chunks->count; i++)
        written = write_chain(file, each[i].key, each[i].version, each[i].chain, &scratch, failure);
    list_free(&scratch);
    return written;
}

/* In order, so that each page of the index is visited once. */
static bool write_ids(struct store_file *file, const struct map *ids, struct failure *failure) {
    struct list sorted = {0};
    if (!list_reserve(&sorted, ids->count, sizeof(struct placement))) return failed_for_memory(failure);
    struct placement *each = sorted.items;
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(ids, &cursor));)
        each[sorted.count++] = (struct placement){.id = slot->key, .key = slot->value};
    list_sort(&sorted, sizeof *each, compare_placements);
    bool written = true;
    for (size_t i = 0; written && i < sorted.count; i++)
        written = file_write_id(file, each[i].id, each[i].key, failure);
    list_free(&sorted);
    return written;
}

static bool write_batch(struct store *store, const struct batch *batch, struct failure *failure) {
    struct store_file *file = store->writer;
    pthread_mutex_lock(&store->write_lock);
    const bool written = file_check_in_place(file, failure) && file_begin_writing(file, failure) &&
                         write_chunks(file, &batch->chunks, failure) &&
                         write_ids(file, &store->saving_ids, failure) &&
                         file_commit(file, &batch->header, store->epoch, failure);
    if (!written) file_roll_back(file);
    pthread_mutex_unlock(&store->write_lock);
    return written || store_note_failure(store, failure);
}

/* ---- Under the lock */

/* After a failure the ids that were being saved are still there, and the newer ones go over them. */
static bool take_ids(struct store *store) {
    if (store->saving_ids.count == 0) {
        map_free(&store->saving_ids);
        store->saving_ids = store->unsaved_ids;
        store->unsaved_ids = (struct map){0};
        return true;
    }
    if (!map_reserve(&store->saving_ids, store->unsaved_ids.count)) return false;
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(&store->unsaved_ids, &cursor));)
        map_put(&store->saving_ids, slot->key)->value = slot->value;
    map_free(&store->unsaved_ids);
    return true;
}

static bool take_batch(struct store *store, struct batch *batch, struct failure *failure) {
    batch->header = store->header;
    if (store->saving_since_ns == 0) store->saving_since_ns = store->unsaved_since_ns;
    store->unsaved_since_ns = 0;
    store->is_sync_wanted = false;
    for (const struct chunk *chunk = TAILQ_FIRST(&store->cache.unsaved); chunk;
         chunk = TAILQ_NEXT(chunk, link)) {
        struct held_chunk *held = list_add(&batch->chunks, sizeof *held);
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

static void note_saved(struct store *store, uint64_t commit) {
    store->saved_commit = commit;
    store->saving_since_ns = 0;
    store->save_failure.refusal = REFUSAL_NONE;
    map_free(&store->saving_ids);
    cache_mark_saved(&store->cache, commit);
    cache_trim(&store->cache);
}

static void tell_of_change(const struct store *store, bool saved, const struct failure *failure) {
    char text[sizeof failure->problem.text + PATH_MAX];
    if (saved)
        (void)snprintf(text, sizeof text, "%s is being saved again", store->path);
    else
        (void)snprintf(text, sizeof text, "cannot save a store, which takes no commits meanwhile: %s",
                       failure->problem.text);
    store->warn(text);
}

static void save(struct store *store) {
    struct batch batch = {.chunks = {0}};
    struct failure failure = {.refusal = REFUSAL_NONE};
    const bool had_failed = store->save_failure.refusal != REFUSAL_NONE;
    bool saved = take_batch(store, &batch, &failure);
    await_announcements(store);
    pthread_mutex_unlock(&store->lock);
    saved = saved && write_batch(store, &batch, &failure);
    release_held_chunks(&batch.chunks);
    if (saved == had_failed) tell_of_change(store, saved, &failure);

    pthread_mutex_lock(&store->lock);
    if (saved)
        note_saved(store, batch.header.commit);
    else
        store->save_failure = failure;
    store->attempt_count++;
    pthread_cond_broadcast(&store->changed);
}

static void tidy(struct store *store) {
    if (store->damage.refusal || store->save_failure.refusal) return;
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_lock(&store->write_lock);
    file_tidy(store->writer);
    pthread_mutex_unlock(&store->write_lock);
    pthread_mutex_lock(&store->lock);
}

static bool is_batch_full(const struct store *store, uint32_t times) {
    return store->cache.unsaved_bytes >= (uint64_t)times * FULL_BATCH_BYTES ||
           store->unsaved_ids.count >= (size_t)times * FULL_BATCH_IDS;
}

static uint64_t next_save_ns(const struct store *store, uint64_t retry_ns) {
    if (store->saved_commit == store->header.commit) return UINT64_MAX;
    if (store->is_sync_wanted) return 0;
    if (store->save_failure.refusal) return retry_ns;
    return is_batch_full(store, 1) ? 0 : store->unsaved_since_ns + pace_delay_ns(&store->pace);
}

void *saver_main(void *argument) {
    struct store *store = argument;
    uint64_t retry_ns = 0;
    pthread_mutex_lock(&store->lock);
    while (!store->is_closing) {
        const uint64_t due_ns = next_save_ns(store, retry_ns);
        if (due_ns > monotonic_ns()) {
            wait_until(&store->save_due, &store->lock, due_ns);
            continue;
        }
        pace_start(&store->pace, monotonic_ns());
        pthread_cond_broadcast(&store->changed);
        save(store);
        tidy(store);
        pace_finish(&store->pace, monotonic_ns(), !store->save_failure.refusal);
        pthread_cond_broadcast(&store->changed);
        retry_ns = monotonic_ns() + RETRY_NS;
    }
    if (store->saved_commit < store->header.commit) save(store);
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

/* A save that was under way when it was asked may fail for a cause that has gone, so a second is awaited. */
bool store_sync(const struct store_handle *handle, struct failure *failure) {
    struct store *store = handle->store;
    bool succeeded = true;
    pthread_mutex_lock(&store->lock);
    const uint64_t commit = store->header.commit, last_attempt = store->attempt_count + 2;
    while (succeeded && store->saved_commit < commit) {
        if (store->attempt_count >= last_attempt) {
            *failure = store->save_failure;
            succeeded = false;
            break;
        }
        store->is_sync_wanted = true;
        pthread_cond_signal(&store->save_due);
        succeeded = store_wait(handle, UINT64_MAX, failure);
    }
    pthread_mutex_unlock(&store->lock);
    return succeeded;
}
