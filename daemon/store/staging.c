#include "daemon/store/staging.h"

#include <inttypes.h>

#include "daemon/store/claims.h"
#include "daemon/store/ghosts.h"
#include "daemon/store/saver.h"
#include "shm/base/clock.h"

enum { CATCH_UP_ROUNDS = 3, ROW_BYTES = 64 /* what a row counts for in a turn, beside its blob */ };

/* The log takes a turn's rows, then the main file does, and then the log must have room to move them. */
enum { ROOM_PER_BYTE = 3 };

bool staging_begin(struct staging *staging, struct failure *failure) {
    struct store *store = staging->handle->store;
    pthread_mutex_lock(&store->lock);
    bool may_begin = saver_await_drained(staging->handle, failure);
    while (may_begin && store->import.placements)
        may_begin =
            store_wait(staging->handle, UINT64_MAX, failure) && saver_await_drained(staging->handle, failure);
    staging->has_begun = may_begin && store_check_writable(store, failure);
    if (staging->has_begun) store->import.placements = staging->placements;
    pthread_mutex_unlock(&store->lock);
    return staging->has_begun;
}

/* ---- One chunk. The write turn keeps the file from changing, so it has what the cache lacks. */

static bool read_present(struct staging *staging, struct store_file *file, const struct store_header *header,
                         uint64_t key, struct failure *failure) {
    struct store *store = staging->handle->store;
    struct stored_chunk stored;
    pthread_mutex_lock(&store->lock);
    const struct chunk *cached = cache_find(&store->cache, key);
    struct chain *chain = cached ? chain_hold(cached->chain) : NULL;
    pthread_mutex_unlock(&store->lock);
    staging->bytes.count = 0;
    if (cached) {
        const bool is_copied = chain_copy_out(chain, &staging->bytes);
        chain_release(chain);
        return is_copied || failed_for_memory(failure);
    }
    if (!file_read_chunk(file, header, key, &stored, failure)) return false;
    unsigned char *copy = array_add_bytes(&staging->bytes, stored.size_bytes);
    if (copy && stored.size_bytes > 0) memcpy(copy, stored.bytes, stored.size_bytes);
    return copy || failed_for_memory(failure);
}

static void remove_updated_entities(struct staging *staging) {
    unsigned char *start = staging->bytes.items, *kept_end = start;
    for (const unsigned char *cursor = start; cursor < start + staging->bytes.count;) {
        const unsigned char *record = cursor;
        if (find_placement(staging->placements, body_id(body_from_bytes(&cursor)))) continue;
        memmove(kept_end, record, (size_t)(cursor - record));
        kept_end += cursor - record;
    }
    staging->bytes.count = (size_t)(kept_end - start);
}

/* The new entities go at the end, as a claim that holds the chunk expects. */
static bool stage_chunk(struct staging *staging, struct store_file *file, const struct store_header *header,
                        uint64_t key, struct failure *failure) {
    const struct tiling tiling = header_tiling(header);
    const struct map_slot *pile = map_find(staging->piles, key);
    struct array *bytes = &staging->bytes;
    if (!read_present(staging, file, header, key, failure)) return false;
    const bool was_empty = bytes->count == 0;
    if (map_find(&staging->handle->store->import.sources, key)) remove_updated_entities(staging);
    if (pile && !chain_copy_out(pile->pointer, bytes)) return failed_for_memory(failure);
    uint64_t *added = &map_put(&staging->chunk_counts, key)->value;
    staging->added_chunks -= *added;
    *added = (uint64_t)was_empty - (bytes->count == 0);
    staging->added_chunks += *added;
    return packed_check_size(&tiling, key, bytes->count, failure) &&
           file_stage_chunk(file, key, header->commit, bytes->items, bytes->count, failure);
}

/* ---- Turns */

/* An import must not be what fills the disk, since even deleting its rows takes room in the log. */
static bool check_room(const struct staging *staging, uint64_t size_bytes, uint64_t disk_bytes,
                       struct failure *failure) {
    struct store *store = staging->handle->store;
    pthread_mutex_lock(&store->lock);
    const uint64_t inside_bytes = store->free_bytes < size_bytes ? store->free_bytes : size_bytes;
    pthread_mutex_unlock(&store->lock);
    const uint64_t free_bytes = path_free_bytes(store->writer.path.text);
    if (disk_bytes - inside_bytes > free_bytes)
        return failed(
            failure, JOSTLE_E_STORAGE,
            "the disk is too full: the import needs %.1f MiB more, and %.1f are free; make room for %s",
            (double)(disk_bytes - inside_bytes) / (1 << 20), (double)free_bytes / (1 << 20),
            store->writer.path.text);
    return store_check_growth(staging->handle, size_bytes, failure);
}

struct turn {
    struct staging *staging;
    size_t first, end; /* of the keys or the placements */
};

static bool write_chunks(void *context, struct store_file *file, struct failure *failure) {
    struct turn *turn = context;
    struct staging *staging = turn->staging;
    const uint64_t *keys = staging->keys.items, start_ns = monotonic_ns();
    struct store_header header;
    struct store_figures unused;
    uint64_t size_bytes = 0;
    store_describe(staging->handle, &header, &unused);
    turn->end = turn->first;
    do {
        if (!stage_chunk(staging, file, &header, keys[turn->end++], failure)) return false;
        size_bytes += staging->bytes.count + ROW_BYTES;
    } while (turn->end < staging->keys.count && !saver_turn_is_over(start_ns, size_bytes));
    return check_room(staging, size_bytes, ROOM_PER_BYTE * size_bytes, failure);
}

static bool write_ids(void *context, struct store_file *file, struct failure *failure) {
    struct turn *turn = context;
    const struct array *placements = turn->staging->placements;
    const struct placement *each = placements->items;
    const uint64_t start_ns = monotonic_ns();
    turn->end = turn->first;
    do {
        if (!file_stage_id(file, each[turn->end].id, each[turn->end].key, failure)) return false;
    } while (++turn->end < placements->count &&
             !saver_turn_is_over(start_ns, (turn->end - turn->first) * ROW_BYTES));
    const uint64_t size_bytes = (turn->end - turn->first) * STORED_ID_BYTES;
    return check_room(turn->staging, size_bytes, ROOM_PER_BYTE * size_bytes, failure);
}

/* Chunks are the first half of the progress, and ids the second. */
static bool write_in_turns(struct staging *staging, transaction *write, size_t count,
                           struct failure *failure) {
    const struct store_handle *handle = staging->handle;
    const uint64_t skipped = write == write_ids ? count : 0;
    for (struct turn turn = {.staging = staging}; turn.first < count; turn.first = turn.end) {
        staging->has_written = true;
        if (!saver_run(handle->store, write, &turn, failure) ||
            !may_go_on(&handle->onlooker, skipped + turn.end, 2 * count, failure))
            return false;
    }
    return true;
}

/* ---- Catching up */

static bool watch_chunks(struct staging *staging, struct failure *failure) {
    struct store *store = staging->handle->store;
    struct map staged = {0};
    struct array changed = {0};
    bool has_memory = map_put_all(&staged, staging->piles) && map_put_all(&staged, &store->import.sources);
    for (size_t i = 0; i < staged.slot_count; i++) staged.slots[i].value = 0;
    has_memory = has_memory && map_sorted_keys(&staged, &staging->keys) &&
                 array_reserve(&changed, staged.count, sizeof(uint64_t)) &&
                 map_reserve(&staging->chunk_counts, staged.count);
    pthread_mutex_lock(&store->lock);
    if (!has_memory) map_free(&staged);
    store->import.staged = staged;
    store->import.changed = changed;
    pthread_mutex_unlock(&store->lock);
    return has_memory || failed_for_memory(failure);
}

/* Both lists have room for every key, so they can change places. */
static const struct placement *take_changed_keys(struct staging *staging) {
    struct store *store = staging->handle->store;
    struct import_watch *watch = &store->import;
    pthread_mutex_lock(&store->lock);
    const struct array changed = watch->changed;
    watch->changed = (struct array){.items = staging->keys.items, .capacity = staging->keys.capacity};
    staging->keys = changed;
    for (size_t i = 0; i < changed.count; i++)
        map_find(&watch->staged, ((uint64_t *)changed.items)[i])->value = 0;
    const struct placement *collision = watch->collision;
    pthread_mutex_unlock(&store->lock);
    return collision;
}

static uint64_t measure(const struct staging *staging) {
    uint64_t size_bytes = staging->placements->count * STORED_ID_BYTES;
    size_t cursor = 0;
    for (const struct map_slot *pile; (pile = map_next(staging->piles, &cursor));)
        size_bytes += chain_size(pile->pointer);
    return size_bytes;
}

/* The sync leaves the import's commit little to save for others. */
bool staging_write(struct staging *staging, struct failure *failure) {
    const uint64_t size_bytes = measure(staging);
    if (!check_room(staging, size_bytes, size_bytes, failure) || !watch_chunks(staging, failure) ||
        !write_in_turns(staging, write_chunks, staging->keys.count, failure) ||
        !write_in_turns(staging, write_ids, staging->placements->count, failure))
        return false;
    for (int round = 0; round < CATCH_UP_ROUNDS && staging->keys.count > 0; round++) {
        (void)take_changed_keys(staging);
        if (!write_in_turns(staging, write_chunks, staging->keys.count, failure)) return false;
    }
    return store_sync(staging->handle, failure);
}

/* ---- Committing */

const struct placement *staging_plan(struct staging *staging, struct store_header *header) {
    header->flags |= HEADER_HAS_IMPORT_ROWS;
    staging->has_written = true;
    return take_changed_keys(staging);
}

bool staging_catch_up(struct staging *staging, struct store_file *file, struct store_header *header,
                      struct failure *failure) {
    const uint64_t *keys = staging->keys.items;
    for (size_t i = 0; i < staging->keys.count; i++)
        if (!stage_chunk(staging, file, header, keys[i], failure)) return false;
    header->chunk_count += staging->added_chunks;
    return true;
}

/* Every cached chunk is saved, so those that have changed can simply be evicted. */
void staging_publish(const struct staging *staging) {
    struct store *store = staging->handle->store;
    cache_evict_keys(&store->cache, &store->import.staged);
    store->cache.newest_evicted = store->header.commit;
    tell_regions_of_all(store, &store->import.staged, store->header.commit);
    if (store->import.sources.count > 0) tell_of_moves(store, staging->placements);
}

/* A store that was made for this import, and has not got it, is about to be deleted. */
void staging_end(struct staging *staging) {
    struct store *store = staging->handle->store;
    struct failure unused;
    map_free(&staging->chunk_counts);
    array_free(&staging->keys);
    array_free(&staging->bytes);
    if (!staging->has_begun) return;
    pthread_mutex_lock(&store->lock);
    struct import_watch watch = store->import;
    store->import = (struct import_watch){.placements = NULL};
    store->has_staged_rows = staging->has_written;
    pthread_cond_broadcast(&store->changed);
    pthread_cond_broadcast(&store->save_due);
    if (!(store->header.flags & HEADER_IS_TENTATIVE)) (void)saver_await_drained(staging->handle, &unused);
    pthread_mutex_unlock(&store->lock);
    map_free(&watch.staged);
    map_free(&watch.sources);
    array_free(&watch.changed);
}
