#include "daemon/store/snapshot.h"

#define NO_KEY UINT64_MAX

/* In a range up to this size even the empty chunks are cached, so that it is next read without the file. */
enum { MOST_REMEMBERED_TILES = 16384 };

void release_held_chunks(struct array *chunks) {
    const struct held_chunk *each = chunks->items;
    for (size_t i = 0; i < chunks->count; i++) chain_release(each[i].chain);
    array_free(chunks);
}

static struct held_chunk hold(const struct chunk *chunk) {
    return (struct held_chunk){chunk->key, chunk->version, chain_hold(chunk->chain)};
}

static bool load_chunk(const struct store_handle *handle, const struct store_header *header, uint64_t key,
                       struct held_chunk *chunk, struct failure *failure) {
    struct stored_chunk stored;
    if (!file_read_chunk(handle->file, header, key, &stored, failure))
        return store_note_failure(handle->store, failure);
    *chunk = (struct held_chunk){.key = key, .version = stored.version};
    if (stored.size_bytes == 0) return true;
    chunk->chain = chain_create(&handle->store->arena);
    if (chunk->chain && chain_append(chunk->chain, stored.bytes, stored.size_bytes)) {
        chunk->chain->entity_count = stored.entity_count;
        return true;
    }
    chain_release(chunk->chain);
    chunk->chain = NULL;
    return failed_for_memory(failure);
}

/* Under the lock. Had the chunk changed since that commit, it would be in the cache or have been evicted. */
static void offer_to_cache(struct cache *cache, const struct held_chunk *chunk, uint64_t commit) {
    if (cache->newest_evicted <= commit && !cache_find(cache, chunk->key))
        (void)cache_add(cache, chunk->key, chunk->version, chunk->chain);
    cache_trim(cache);
}

bool fetch_chunk(const struct store_handle *handle, uint64_t key, struct held_chunk *chunk,
                 struct failure *failure) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    const struct chunk *cached = cache_find(&store->cache, key);
    if (cached) *chunk = hold(cached);
    pthread_mutex_unlock(&store->lock);
    if (cached) return true;
    const bool loaded = load_chunk(handle, &store->header, key, chunk, failure);
    file_end_view(handle->file);
    if (!loaded) return false;
    pthread_mutex_lock(&store->lock);
    offer_to_cache(&store->cache, chunk, UINT64_MAX);
    pthread_mutex_unlock(&store->lock);
    return true;
}

/* ---- Taking one */

static bool add_cached(struct snapshot *snapshot, const struct chunk *chunk) {
    if (!chunk) return true;
    struct held_chunk *held = array_add(&snapshot->cached, sizeof *held);
    if (held) *held = hold(chunk);
    return held != NULL;
}

static bool gather_by_tiles(struct snapshot *snapshot, struct cache *cache) {
    const struct tile_range *range = &snapshot->range;
    for (uint64_t key = range_next_key(range, 0); key; key = range_next_key(range, key))
        if (!add_cached(snapshot, cache_find(cache, key))) return false;
    return true;
}

static bool gather_from_list(struct snapshot *snapshot, const struct chunk_list *chunks) {
    for (const struct chunk *chunk = TAILQ_FIRST(chunks); chunk; chunk = TAILQ_NEXT(chunk, link))
        if (range_has(&snapshot->range, chunk->key) && !add_cached(snapshot, chunk)) return false;
    return true;
}

static int compare_keys(const void *left, const void *right) {
    const struct held_chunk *a = left, *b = right;
    return ORDER_OF(a->key, b->key);
}

static bool gather(struct snapshot *snapshot, struct cache *cache) {
    const bool keeps = snapshot->use == SNAPSHOT_TO_KEEP;
    if (keeps && range_size(&snapshot->range) <= cache->chunks.count) return gather_by_tiles(snapshot, cache);
    snapshot->is_unsorted = true;
    return gather_from_list(snapshot, &cache->unsaved) &&
           (!keeps || gather_from_list(snapshot, &cache->saved));
}

/* The file is ahead of the cache from the end of a direct commit's transaction until that is published. */
static bool renew_view(const struct store_handle *handle, uint64_t *view_commit, struct failure *failure) {
    struct store *store = handle->store;
    const uint64_t least_commit = store->written_commit;
    pthread_mutex_unlock(&store->lock);
    file_end_view(handle->file);
    bool has_view = file_begin_view(handle->file, view_commit, failure) || store_note_failure(store, failure);
    pthread_mutex_lock(&store->lock);
    while (has_view && *view_commit > store->header.commit && store->is_committing_directly)
        has_view = store_wait(handle, UINT64_MAX, failure);
    return has_view && ((*view_commit >= least_commit && *view_commit <= store->header.commit) ||
                        failed_for_replacement(store->writer.path.text, failure));
}

/* The cache has every chunk that has changed since the written commit, so any view from then on will do. */
bool snapshot_take(struct snapshot *snapshot, const struct store_handle *handle,
                   const struct tile_range *range, enum snapshot_use use, struct failure *failure) {
    struct store *store = handle->store;
    uint64_t view_commit = 0;
    for (bool has_view = false;; has_view = true) {
        *snapshot = (struct snapshot){.handle = handle, .use = use, .range = *range, .header = store->header};
        if (!gather(snapshot, &store->cache)) return failed_for_memory(failure);
        const bool needs_file = snapshot->cached.count < range_size(range);
        snapshot->next_stored = needs_file ? 0 : NO_KEY;
        if (!needs_file || (has_view && view_commit >= store->written_commit)) return true;
        release_held_chunks(&snapshot->cached);
        if (!renew_view(handle, &view_commit, failure)) return false;
    }
}

bool snapshot_take_all(struct snapshot *snapshot, const struct store_handle *handle,
                       struct failure *failure) {
    const struct tiling tiling = header_tiling(&handle->store->header);
    const struct tile_range all =
        range_of_box(&tiling, (double[]){-INFINITY, -INFINITY}, (double[]){INFINITY, INFINITY});
    return snapshot_take(snapshot, handle, &all, SNAPSHOT_TO_PASS, failure);
}

/* ---- Reading it */

/* Skips from each column of chunks that the file has to the next, so the range may be of any size. */
static bool seek_stored(struct snapshot *snapshot, uint64_t least_key, struct failure *failure) {
    const struct tile_range *range = &snapshot->range;
    uint64_t key = range_key_from(range, least_key);
    while (key) {
        if (!file_next_key(snapshot->handle->file, key, &key, failure))
            return store_note_failure(snapshot->handle->store, failure);
        if (!key || range_has(range, key)) break;
        key = range_key_from(range, key);
    }
    snapshot->next_stored = key ? key : NO_KEY;
    return true;
}

/* The chunks between the last and this one are empty. */
static void remember_gap(const struct snapshot *snapshot, uint64_t end_key) {
    const struct tile_range *range = &snapshot->range;
    struct store *store = snapshot->handle->store;
    if (snapshot->use != SNAPSHOT_TO_KEEP || range_size(range) > MOST_REMEMBERED_TILES) return;
    for (uint64_t key = range_next_key(range, snapshot->last_key); key && key < end_key;
         key = range_next_key(range, key)) {
        pthread_mutex_lock(&store->lock);
        offer_to_cache(&store->cache, &(struct held_chunk){.key = key}, snapshot->header.commit);
        pthread_mutex_unlock(&store->lock);
    }
}

static bool next_from_file(const struct snapshot *snapshot, struct held_chunk *chunk,
                           struct failure *failure) {
    struct store *store = snapshot->handle->store;
    if (!load_chunk(snapshot->handle, &snapshot->header, snapshot->next_stored, chunk, failure)) return false;
    if (snapshot->use != SNAPSHOT_TO_KEEP) return true;
    pthread_mutex_lock(&store->lock);
    offer_to_cache(&store->cache, chunk, snapshot->header.commit);
    pthread_mutex_unlock(&store->lock);
    return true;
}

/* Gives empty chunks too. */
static bool step(struct snapshot *snapshot, struct held_chunk *chunk, struct failure *failure) {
    *chunk = (struct held_chunk){0};
    if (snapshot->next_stored <= snapshot->last_key &&
        !seek_stored(snapshot, snapshot->last_key + 1, failure))
        return false;
    struct held_chunk *cached = snapshot->cached.items;
    if (snapshot->next_cached < snapshot->cached.count &&
        cached[snapshot->next_cached].key <= snapshot->next_stored) {
        *chunk = cached[snapshot->next_cached];
        cached[snapshot->next_cached++].chain = NULL;
    } else if (snapshot->next_stored != NO_KEY && !next_from_file(snapshot, chunk, failure)) {
        return false;
    }
    remember_gap(snapshot, chunk->key ? chunk->key : NO_KEY);
    if (chunk->key) snapshot->last_key = chunk->key;
    return true;
}

bool snapshot_next(struct snapshot *snapshot, struct held_chunk *chunk, struct failure *failure) {
    if (snapshot->is_unsorted) array_sort(&snapshot->cached, sizeof(struct held_chunk), compare_keys);
    snapshot->is_unsorted = false;
    do {
        if (!step(snapshot, chunk, failure)) return false;
    } while (chunk->key && !chunk->chain);
    return true;
}

void snapshot_release(struct snapshot *snapshot) {
    release_held_chunks(&snapshot->cached);
    if (snapshot->handle) file_end_view(snapshot->handle->file);
    snapshot->handle = NULL;
}
