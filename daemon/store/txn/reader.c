/* Merges the chunk cache and the file into consistent reads. */
#include "daemon/store/txn/reader.h"

#define NO_KEY UINT64_MAX

enum {
    /* In a range of up to this many chunks even the empty ones are cached, so that reading the range again
     * does not touch the file. */
    MAX_FULLY_CACHED_RANGE = 16384,
    IDS_PER_POLL = 65536 /* look-ups between checks for cancellation */
};

/* ---- Single chunks */

void release_chunk_refs(struct array *chunks) {
    const struct chunk_ref *items = chunks->items;
    for (size_t i = 0; i < chunks->count; i++) chain_release(items[i].chain);
    array_free(chunks);
}

static struct chunk_ref retain_chunk(const struct chunk *chunk) {
    return (struct chunk_ref){chunk->key, chunk->version, chain_retain(chunk->chain)};
}

static bool load_chunk(const struct store_handle *handle, const struct store_header *header, uint64_t key,
                       struct chunk_ref *chunk, struct error *error) {
    struct stored_chunk stored;
    *chunk = (struct chunk_ref){.key = key};
    if (!db_read_chunk(handle->db, header, key, &stored, error))
        return store_handle_read_error(handle->store, error);
    chunk->version = stored.version;
    if (stored.size_bytes == 0) return true;
    chunk->chain = chain_create(&handle->store->arena);
    if (chunk->chain && chain_append(chunk->chain, stored.bytes, stored.size_bytes)) {
        chunk->chain->entity_count = stored.entity_count;
        return true;
    }
    chain_release(chunk->chain);
    chunk->chain = NULL;
    return error_no_memory(error);
}

/* Caches a chunk that was read as of `commit`, unless it may be out of date. If it had changed since then, it
 * would either be in the cache or have raised max_evicted_version.  */
static void offer_to_cache(struct store *store, const struct chunk_ref *chunk, uint64_t commit) {
    struct cache *cache = &store->cache;
    pthread_mutex_lock(&store->lock);
    if (cache->max_evicted_version <= commit && !cache_find(cache, chunk->key))
        (void)cache_add(cache, chunk->key, chunk->version, chunk->chain);
    cache_trim(cache);
    pthread_mutex_unlock(&store->lock);
}

bool fetch_chunk(const struct store_handle *handle, uint64_t key, struct chunk_ref *chunk,
                 struct error *error) {
    struct store *store = handle->store;
    pthread_mutex_lock(&store->lock);
    const struct chunk *cached = cache_find(&store->cache, key);
    if (cached) *chunk = retain_chunk(cached);
    pthread_mutex_unlock(&store->lock);
    if (cached) return true;
    const bool loaded = load_chunk(handle, &store->header, key, chunk, error);
    db_end_read(handle->db);
    if (loaded) offer_to_cache(store, chunk, UINT64_MAX);
    return loaded;
}

/* ---- Taking a snapshot */

static bool add_cached(struct snapshot *snapshot, const struct chunk *chunk) {
    if (!chunk) return true;
    struct chunk_ref *ref = array_add(&snapshot->cached, sizeof *ref);
    if (ref) *ref = retain_chunk(chunk);
    return ref != NULL;
}

static bool gather_by_keys(struct snapshot *snapshot, struct cache *cache) {
    const struct chunk_range *range = &snapshot->range;
    for (uint64_t key = range_next_key(range, 0); key; key = range_next_key(range, key))
        if (!add_cached(snapshot, cache_find(cache, key))) return false;
    return true;
}

static bool gather_from_list(struct snapshot *snapshot, const struct chunk_list *chunks) {
    for (const struct chunk *chunk = TAILQ_FIRST(chunks); chunk; chunk = TAILQ_NEXT(chunk, link))
        if (range_contains(&snapshot->range, chunk->key) && !add_cached(snapshot, chunk)) return false;
    return true;
}

static int compare_keys(const void *left, const void *right) {
    const struct chunk_ref *a = left, *b = right;
    return ORDER_OF(a->key, b->key);
}

/* Collects the cached chunks of the range, by looking up each key or by scanning the cache, whichever is less
 * work. A streamed snapshot needs only the unsaved ones. */
static bool gather_cached(struct snapshot *snapshot, struct cache *cache) {
    const bool uses_cache = snapshot->mode == SNAPSHOT_CACHED;
    if (uses_cache && range_size(&snapshot->range) <= cache->chunks.count)
        return gather_by_keys(snapshot, cache);
    snapshot->is_unsorted = true;
    return gather_from_list(snapshot, &cache->unsaved) &&
           (!uses_cache || gather_from_list(snapshot, &cache->saved));
}

/* Opens a new read transaction. The file is ahead of the cache from the end of a write-through commit's
 * transaction (see txn/saver.h) until that commit is published, so this waits for the publication. */
static bool restart_read(const struct store_handle *handle, uint64_t *read_commit, struct error *error) {
    struct store *store = handle->store;
    const uint64_t min_commit = store->written_commit;
    pthread_mutex_unlock(&store->lock);
    db_end_read(handle->db);
    bool is_reading = db_begin_read(handle->db, read_commit, error) || store_handle_read_error(store, error);
    pthread_mutex_lock(&store->lock);
    while (is_reading && *read_commit > store->header.commit && store->is_writing_through)
        is_reading = store_wait(handle, UINT64_MAX, error);
    return is_reading && ((*read_commit >= min_commit && *read_commit <= store->header.commit) ||
                          error_file_replaced(store->writer.path.text, error));
}

/* The cache has every chunk that has changed since written_commit, so a read transaction at that commit or
 * any later one completes the snapshot. */
bool snapshot_take(struct snapshot *snapshot, const struct store_handle *handle,
                   const struct chunk_range *range, enum snapshot_mode mode, struct error *error) {
    struct store *store = handle->store;
    uint64_t read_commit = 0;
    for (bool is_reading = false;; is_reading = true) {
        *snapshot =
            (struct snapshot){.handle = handle, .mode = mode, .range = *range, .header = store->header};
        if (!gather_cached(snapshot, &store->cache)) return error_no_memory(error);
        const bool needs_file = snapshot->cached.count < range_size(range);
        snapshot->next_stored = needs_file ? 0 : NO_KEY;
        if (!needs_file || (is_reading && read_commit >= store->written_commit)) return true;
        release_chunk_refs(&snapshot->cached);
        if (!restart_read(handle, &read_commit, error)) return false;
    }
}

bool snapshot_take_all(struct snapshot *snapshot, const struct store_handle *handle, struct error *error) {
    const struct chunk_grid grid = header_grid(&handle->store->header);
    const struct chunk_range all =
        range_of_box(&grid, (double[]){-INFINITY, -INFINITY}, (double[]){INFINITY, INFINITY});
    return snapshot_take(snapshot, handle, &all, SNAPSHOT_STREAMED, error);
}

/* ---- Reading a snapshot */

/* Finds the file's next key in the range. Each query skips ahead to a key that exists, so the cost does not
 * depend on how many empty chunks the range has. */
static bool seek_stored(struct snapshot *snapshot, uint64_t min_key, struct error *error) {
    const struct chunk_range *range = &snapshot->range;
    uint64_t key = range_lower_bound(range, min_key);
    while (key) {
        if (!db_next_key(snapshot->handle->db, key, &key, error))
            return store_handle_read_error(snapshot->handle->store, error);
        if (!key || range_contains(range, key)) break;
        key = range_lower_bound(range, key);
    }
    snapshot->next_stored = key ? key : NO_KEY;
    return true;
}

/* Caches as empty the chunks between the last key that was read and `end_key`. */
static void cache_empty_chunks(const struct snapshot *snapshot, uint64_t end_key) {
    const struct chunk_range *range = &snapshot->range;
    struct store *store = snapshot->handle->store;
    if (snapshot->mode != SNAPSHOT_CACHED || range_size(range) > MAX_FULLY_CACHED_RANGE) return;
    for (uint64_t key = range_next_key(range, snapshot->last_key); key && key < end_key;
         key = range_next_key(range, key))
        offer_to_cache(store, &(struct chunk_ref){.key = key}, snapshot->header.commit);
}

/* Merges the cached chunks with the file's, preferring the cache. May output an empty chunk. */
static bool next_chunk_or_empty(struct snapshot *snapshot, struct chunk_ref *chunk, struct error *error) {
    *chunk = (struct chunk_ref){0};
    if (snapshot->next_stored <= snapshot->last_key && !seek_stored(snapshot, snapshot->last_key + 1, error))
        return false;
    struct chunk_ref *cached = snapshot->cached.items;
    if (snapshot->next_cached < snapshot->cached.count &&
        cached[snapshot->next_cached].key <= snapshot->next_stored) {
        *chunk = cached[snapshot->next_cached];
        cached[snapshot->next_cached++].chain = NULL;
    } else if (snapshot->next_stored != NO_KEY) {
        if (!load_chunk(snapshot->handle, &snapshot->header, snapshot->next_stored, chunk, error))
            return false;
        if (snapshot->mode == SNAPSHOT_CACHED)
            offer_to_cache(snapshot->handle->store, chunk, snapshot->header.commit);
    }
    cache_empty_chunks(snapshot, chunk->key ? chunk->key : NO_KEY);
    if (chunk->key) snapshot->last_key = chunk->key;
    return true;
}

bool snapshot_next(struct snapshot *snapshot, struct chunk_ref *chunk, struct error *error) {
    if (snapshot->is_unsorted) array_sort(&snapshot->cached, sizeof(struct chunk_ref), compare_keys);
    snapshot->is_unsorted = false;
    do {
        if (!next_chunk_or_empty(snapshot, chunk, error)) return false;
    } while (chunk->key && !chunk->chain);
    return true;
}

void snapshot_release(struct snapshot *snapshot) {
    release_chunk_refs(&snapshot->cached);
    if (snapshot->handle) db_end_read(snapshot->handle->db);
    snapshot->handle = NULL;
}

/* ---- Finding entities by id */

/* Returns false if only the file can answer. */
static bool find_in_memory(struct store *store, uint64_t id, uint64_t *key, uint64_t *written_commit) {
    pthread_mutex_lock(&store->lock);
    const struct map_slot *slot = map_find(&store->unsaved_ids, id);
    if (!slot) slot = map_find(&store->saving_ids, id);
    const bool is_known = slot || id == 0 || id > store->header.highest_id;
    *key = slot ? slot->value : 0;
    *written_commit = store->written_commit;
    pthread_mutex_unlock(&store->lock);
    return is_known;
}

/* The read transaction is reused until the saver has moved more ids from memory into the file. */
bool locate_id(const struct store_handle *handle, struct id_lookup *lookup, uint64_t id, uint64_t *key,
               struct error *error) {
    uint64_t written_commit = 0;
    if (++lookup->count % IDS_PER_POLL == 0 && !report_progress(&handle->progress, 0, 1, error)) return false;
    if (find_in_memory(handle->store, id, key, &written_commit)) return true;
    if (written_commit != lookup->read_commit) db_end_read(handle->db);
    lookup->read_commit = written_commit;
    return db_find_id(handle->db, id, key, error) || store_handle_read_error(handle->store, error);
}

bool error_id_in_use(const struct placement *placement, uint64_t *bad_row, struct error *error) {
    if (bad_row) *bad_row = placement->row;
    return error_set(error, "id %" PRIu64 " is in use by another entity of the store", placement->id);
}

bool check_ids_unused(const struct store_handle *handle, const struct array *placements, uint64_t *bad_row,
                      struct error *error) {
    const struct placement *items = placements->items, *first_used = NULL;
    struct id_lookup lookup = {0};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < placements->count; i++) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, items[i].id, &key, error);
        if (key && (!first_used || items[i].row < first_used->row)) first_used = &items[i];
    }
    db_end_read(handle->db);
    return succeeded && (!first_used || error_id_in_use(first_used, bad_row, error));
}

static bool find_in_chain(const struct chain *chain, uint64_t id, struct found_entity *entity) {
    struct chain_reader reader = chain_reader_of(chain);
    for (uint32_t i = 0; i < chain_count(chain); i++) {
        const struct record_body body = record_from_chain(&reader, entity->components);
        if (record_id(body) != id) continue;
        const size_t at = record_read_agent(body, 0, &entity->agent);
        entity->components_bytes = body.size_bytes - at;
        memmove(entity->components, body.bytes + at, entity->components_bytes);
        return true;
    }
    return false;
}

static bool find_entity(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                        struct error *error) {
    uint64_t key = 0;
    struct chunk_ref chunk;
    const bool located = locate_id(handle, &(struct id_lookup){0}, id, &key, error);
    db_end_read(handle->db);
    if (!located) return false;
    if (key == 0) return error_set_status(error, JOSTLE_E_NOT_FOUND, "the store has no entity %" PRIu64, id);
    if (!fetch_chunk(handle, key, &chunk, error)) return false;
    const bool found = find_in_chain(chunk.chain, id, entity);
    chain_release(chunk.chain);
    return found || db_damaged(handle->db, error, "entity %" PRIu64 " is not where its index says", id);
}

/* The id index has no checksums, so a mismatch is read a second time before it is believed to be damage. */
bool store_find(const struct store_handle *handle, uint64_t id, struct found_entity *entity,
                struct error *error) {
    pthread_mutex_lock(&handle->store->commit_lock);
    bool found = find_entity(handle, id, entity, error);
    if (!found && error->status == STORE_E_DAMAGED) {
        db_drop_page_cache(handle->db);
        found = find_entity(handle, id, entity, error);
    }
    entity->commit = handle->store->header.commit;
    pthread_mutex_unlock(&handle->store->commit_lock);
    return found || store_handle_read_error(handle->store, error);
}

/* ---- Exports */

struct export *export_begin(const struct store_handle *handle, struct error *error) {
    struct export *export = alloc_or_error(sizeof *export, error);
    if (!export) return NULL;
    pthread_mutex_lock(&handle->store->lock);
    const bool is_taken = snapshot_take_all(&export->snapshot, handle, error);
    pthread_mutex_unlock(&handle->store->lock);
    const struct schema *schema = &export->snapshot.header.schema;
    if (is_taken &&
        rows_lay_out(&export->rows, handle->memory, schema->components, NULL, schema->count, error))
        return export;
    export_end(export);
    return NULL;
}

static bool export_next_chunk(struct export *export, struct error *error) {
    chain_release(export->chunk.chain);
    if (!snapshot_next(&export->snapshot, &export->chunk, error)) return false;
    export->reader = chain_reader_of(export->chunk.chain);
    export->left_in_chunk = chain_count(export->chunk.chain);
    return true;
}

bool export_next(struct export *export, uint32_t *row_count, struct error *error) {
    for (*row_count = 0; *row_count < export->rows.max_entities; export->left_in_chunk--) {
        if (export->left_in_chunk == 0 && !export_next_chunk(export, error)) return false;
        if (export->left_in_chunk == 0) break;
        rows_unpack(&export->rows, (*row_count)++, record_from_chain(&export->reader, export->scratch), 0);
    }
    return true;
}

void export_end(struct export *export) {
    if (!export) return;
    chain_release(export->chunk.chain);
    snapshot_release(&export->snapshot);
    free(export);
}
