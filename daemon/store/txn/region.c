/* Begins, resumes and commits regions. A commit first does everything that can fail, without changing the
 * store. It then takes effect by swapping chain pointers in the cache, under the store's lock. */
#include "daemon/store/txn/region.h"

#include "daemon/store/txn/reader.h"
#include "daemon/store/txn/region_locks.h"
#include "daemon/store/txn/saver.h"

/* ---- Reading chunks into rows */

struct region_reader {
    struct region *region;
    double apron_min[2], apron_max[2];
    uint64_t own_count;
    unsigned char scratch[MAX_RECORD_BYTES];
};
static bool check_request(const struct store_begin *request, const struct chunk_grid *grid,
                          struct error *error) {
    if (request->flags & ~(uint32_t)JOSTLE_REGION_OPTIMISTIC)
        return error_set(error, "flags has unknown bits");
    if (request->token >= CLAIM_TOKENS_END) return error_set(error, "the claim's token is too large");
    if (!(request->apron >= 0)) return error_set(error, "apron is %g; it must be 0 or more", request->apron);
    for (int side = 0; side < 2; side++) {
        const int axis = ground_axis(grid, side);
        const double min = request->min[axis], max = request->max[axis];
        if (!(min <= max))
            return error_set(error, "min[%d] is %g, and max[%d] is %g; min must not exceed max", axis, min,
                             axis, max);
        if (min > grid->limit || max < -grid->limit)
            return error_set(error, "the box is from %g to %g on axis %d, and the store only from %g to %g",
                             min, max, axis, -grid->limit, grid->limit);
    }
    return true;
}

static void set_ranges(struct region_reader *reading, const struct store_begin *request) {
    struct region *region = reading->region;
    const struct chunk_grid *grid = &region->grid;
    const double min[2] = {request->min[0], request->min[grid->second_axis]},
                 max[2] = {request->max[0], request->max[grid->second_axis]};
    region->own = range_of_box(grid, min, max);
    for (int side = 0; side < 2; side++) {
        reading->apron_min[side] = region->own.min[side] * grid->chunk_size - request->apron;
        reading->apron_max[side] = (region->own.max[side] + 1) * grid->chunk_size + request->apron;
    }
    region->read =
        request->apron > 0 ? range_of_box(grid, reading->apron_min, reading->apron_max) : region->own;
}

void region_bounds(const struct region *region, double min[3], double max[3]) {
    const struct chunk_grid *grid = &region->grid;
    min[1] = min[2] = -INFINITY;
    max[1] = max[2] = INFINITY;
    for (int side = 0; side < 2; side++) {
        min[ground_axis(grid, side)] = region->own.min[side] * grid->chunk_size;
        max[ground_axis(grid, side)] = (region->own.max[side] + 1) * grid->chunk_size;
    }
}

/* Each chunk takes at least one block, however few entities it has, so this limit bounds the daemon's memory
 * for a region. */
static bool check_chunk_count(size_t count, struct error *error) {
    return count <= JOSTLE_MAX_REGION_CHUNKS ||
           error_set_status(
               error, JOSTLE_E_CAPACITY,
               "the region's entities are in more than %d chunks; use smaller regions, or larger chunks",
               JOSTLE_MAX_REGION_CHUNKS);
}

static bool check_row_capacity(const struct region_reader *reading, uint32_t more, struct error *error) {
    const struct region *region = reading->region;
    return region->ghost_count + reading->own_count + more <= region->rows.max_entities ||
           error_set_status(error, JOSTLE_E_CAPACITY,
                            "the region and its apron have more than %u entities; begin a smaller one, or "
                            "raise max_entities",
                            region->rows.max_entities);
}

static bool is_in_apron(const struct region_reader *reading, struct record_body body) {
    for (int side = 0; side < 2; side++) {
        const double coordinate = record_coordinate(body, ground_axis(&reading->region->grid, side));
        if (coordinate < reading->apron_min[side] || coordinate > reading->apron_max[side]) return false;
    }
    return true;
}

/* Returns false if out of memory. */
static bool index_ghost(struct region *region, uint64_t id, uint32_t row) {
    if (id == 0) return true;
    if (!map_reserve(&region->ghost_rows, 1)) return false;
    map_put(&region->ghost_rows, id)->value = row;
    return true;
}

static void clear_stale_marks(const struct region *region) {
    const struct region_metadata *metadata = &region->rows.metadata;
    metadata->flags->has_stale_ghosts = 0;
    for (uint32_t row = 0; row < region->ghost_count; row++)
        atomic_store_explicit(&metadata->stale_ghosts[row], 0, memory_order_relaxed);
}

static bool add_ghosts(struct region_reader *reading, const struct chain *chain, struct error *error) {
    struct region *region = reading->region;
    struct chain_reader reader = chain_reader_of(chain);
    for (uint32_t i = 0; i < chain->entity_count; i++) {
        const struct record_body body = record_from_chain(&reader, reading->scratch);
        if (!is_in_apron(reading, body)) continue;
        if (!check_row_capacity(reading, 1, error)) return false;
        if (!index_ghost(region, record_id(body), region->ghost_count)) return error_no_memory(error);
        rows_unpack(&region->rows, region->ghost_count++, body, JOSTLE_AGENT_GHOST);
    }
    return true;
}

static bool keep_chunk(struct region_reader *reading, const struct chunk_ref *chunk, struct error *error) {
    if (!check_row_capacity(reading, chunk->chain->entity_count, error) ||
        !check_chunk_count(reading->region->chunks.count + 1, error) ||
        !append_or_error(&reading->region->chunks, chunk, sizeof *chunk, error))
        return false;
    chain_retain(chunk->chain);
    reading->own_count += chunk->chain->entity_count;
    return true;
}

/* Ghosts occupy the first rows, so they are decoded now, and the region's own chunks are kept for later. */
static bool read_chunks(struct region_reader *reading, struct snapshot *snapshot, struct error *error) {
    for (;;) {
        struct chunk_ref chunk;
        if (!snapshot_next(snapshot, &chunk, error)) return false;
        if (chunk.key == 0) return true;
        const bool taken = range_contains(&reading->region->own, chunk.key)
                               ? keep_chunk(reading, &chunk, error)
                               : add_ghosts(reading, chunk.chain, error);
        chain_release(chunk.chain);
        if (!taken) return false;
    }
}

/* Records where each of the region's own entities comes from, and decodes it, unless the region is being
 * resumed and so has its rows already. */
static bool read_own_entities(struct region_reader *reading, bool fills_rows, struct error *error) {
    struct region *region = reading->region;
    if (!array_reserve(&region->loaded_rows, reading->own_count, sizeof(struct loaded_row)))
        return error_no_memory(error);
    struct loaded_row *loaded_rows = region->loaded_rows.items;
    const struct chunk_ref *chunks = region->chunks.items;
    uint32_t count = 0;
    for (size_t at = 0; at < region->chunks.count; at++) {
        struct chain_reader reader = chain_reader_of(chunks[at].chain);
        region->rows.metadata.chunks[at] =
            (struct chunk_extent){chunks[at].key, chunks[at].chain->entity_count};
        for (uint32_t left = chunks[at].chain->entity_count; left > 0; left--, count++) {
            const struct record_body body = record_from_chain(&reader, reading->scratch);
            loaded_rows[count] = (struct loaded_row){record_id(body), chunks[at].key};
            if (fills_rows) rows_unpack(&region->rows, region->ghost_count + count, body, 0);
        }
    }
    region->loaded_rows.count = count;
    return true;
}

/* ---- Beginning */

static bool lay_out(struct region *region, const struct store_handle *handle, uint32_t column_count,
                    struct error *error) {
    return rows_lay_out(&region->rows, handle->memory, handle->store->header.schema.components, NULL,
                        column_count, error);
}

static bool prepare(struct region_reader *reading, const struct store_handle *handle,
                    const struct store_begin *request, struct error *error) {
    struct region *region = reading->region;
    region->grid = header_grid(&handle->store->header);
    region->ghost_count = 0;
    if (!check_request(request, &region->grid, error)) return false;
    set_ranges(reading, request);
    return true;
}

/* The rows are also laid out before the wait, so that a client does not win its claim only to be told that
 * its memory is too small. The schema may change during the wait. */
static bool lock_and_snapshot(struct region_reader *reading, const struct store_handle *handle,
                              const struct store_begin *request, struct snapshot *snapshot,
                              struct error *error) {
    struct region *region = reading->region;
    const struct store_header *header = &handle->store->header;
    if (!prepare(reading, handle, request, error) || !lay_out(region, handle, header->schema.count, error) ||
        !region_lock_acquire(region, handle, request, error) ||
        !snapshot_take(snapshot, handle, &region->read, SNAPSHOT_CACHED, error))
        return false;
    region->commit = region->newest_version = header->commit;
    region->may_have_stale_ghosts = false;
    return lay_out(region, handle, header->schema.count, error);
}

bool region_begin(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct error *error) {
    struct region_reader reading = {.region = region};
    struct snapshot snapshot = {.handle = NULL};
    pthread_mutex_lock(&handle->store->lock);
    bool succeeded = lock_and_snapshot(&reading, handle, request, &snapshot, error);
    pthread_mutex_unlock(&handle->store->lock);
    succeeded = succeeded && read_chunks(&reading, &snapshot, error);
    snapshot_release(&snapshot);
    succeeded = succeeded && read_own_entities(&reading, true, error);
    if (succeeded) clear_stale_marks(region);
    succeeded = succeeded && region_accept_notifications(region, handle, error);
    if (succeeded && !(request->flags & JOSTLE_REGION_OPTIMISTIC))
        succeeded = claims_file_update(handle->store) || error_shutting_down(error);
    if (!succeeded) region_close(region, handle);
    return succeeded;
}

/* ---- Resuming after a restart */

static bool error_chunks_changed(struct error *error) {
    return error_set_status(error, JOSTLE_E_CONFLICT, "the region's chunks are not as it read them");
}

/* Other commits can only have appended to a claimed chunk, so its first entities are the ones that the region
 * read. */
static bool keep_first_entities(struct region_reader *reading, const struct store_handle *handle,
                                const struct chunk_ref *chunk, uint64_t entity_count, struct error *error) {
    if (entity_count == 0 || entity_count > chain_count(chunk->chain)) return error_chunks_changed(error);
    const struct chunk_ref first = {chunk->key, chunk->version, chain_create(&handle->store->arena)};
    struct chain_reader reader = chain_reader_of(chunk->chain);
    bool is_copied = first.chain != NULL;
    for (uint64_t i = 0; is_copied && i < entity_count; i++)
        is_copied = record_append(first.chain, record_from_chain(&reader, reading->scratch));
    const bool is_kept = is_copied ? keep_chunk(reading, &first, error) : error_no_memory(error);
    chain_release(first.chain);
    return is_kept;
}

static bool read_chunks_again(struct region_reader *reading, struct snapshot *snapshot, uint32_t chunk_count,
                              struct error *error) {
    const volatile struct chunk_extent *extents = reading->region->rows.metadata.chunks;
    for (uint32_t done = 0; done < chunk_count;) {
        struct chunk_ref chunk;
        if (!snapshot_next(snapshot, &chunk, error)) return false;
        if (chunk.key == 0) return error_chunks_changed(error);
        const bool is_taken =
            chunk.key != extents[done].key ||
            keep_first_entities(reading, snapshot->handle, &chunk, extents[done++].entity_count, error);
        chain_release(chunk.chain);
        if (!is_taken) return false;
    }
    return true;
}

static bool adopt_and_snapshot(struct region_reader *reading, const struct store_handle *handle,
                               const struct store_resume *request, struct snapshot *snapshot,
                               struct error *error) {
    struct region *region = reading->region;
    const uint32_t max_entities = handle->memory->max_entities;
    if (request->column_count > handle->store->header.schema.count || request->ghost_count > max_entities ||
        request->chunk_count > max_entities || request->chunk_count > JOSTLE_MAX_REGION_CHUNKS)
        return error_set(error, "the region to resume has more rows, chunks or columns than are possible");
    if (!prepare(reading, handle, &request->begin, error) ||
        !lay_out(region, handle, request->column_count, error) ||
        !region_lock_adopt(region, handle, &request->begin, error))
        return false;
    region->ghost_count = request->ghost_count;
    region->may_have_stale_ghosts = true;
    return snapshot_take(snapshot, handle, &region->own, SNAPSHOT_CACHED, error);
}

static bool reindex_ghosts(struct region *region, struct error *error) {
    for (uint32_t row = 0; row < region->ghost_count; row++)
        if (!index_ghost(region, region->rows.agents[row].id, row)) return error_no_memory(error);
    return true;
}

bool region_resume(struct region *region, const struct store_handle *handle,
                   const struct store_resume *request, struct error *error) {
    struct region_reader reading = {.region = region};
    struct snapshot snapshot = {.handle = NULL};
    pthread_mutex_lock(&handle->store->lock);
    bool succeeded = adopt_and_snapshot(&reading, handle, request, &snapshot, error);
    pthread_mutex_unlock(&handle->store->lock);
    succeeded = succeeded && read_chunks_again(&reading, &snapshot, request->chunk_count, error);
    snapshot_release(&snapshot);
    if (succeeded && read_own_entities(&reading, false, error) && reindex_ghosts(region, error) &&
        region_accept_notifications(region, handle, error))
        return true;
    region_close(region, handle);
    return false;
}

/* ---- Closing */

void region_close(struct region *region, const struct store_handle *handle) {
    pthread_mutex_lock(&handle->store->lock);
    if (region->state != REGION_CLOSED) region_lock_release(region, handle->store);
    pthread_mutex_unlock(&handle->store->lock);
    release_chunk_refs(&region->chunks);
    map_free(&region->ghost_rows);
    region->loaded_rows.count = 0;
}

void region_free(struct region *region) { array_free(&region->loaded_rows); }

/* ---- Committing, step 1: encode the rows. No lock is held. */

/* What a commit changes in the id index. Each array is of struct placement. A row that has kept its id and
 * its chunk is in none of them. */
struct id_changes {
    struct array moves;   /* updates of the index; a key of 0 removes the id */
    struct array added;   /* ids in rows that had another id, or none, when the region began */
    struct array dropped; /* ids that their rows no longer have, with their old chunks */
    uint64_t removed_count;
};

struct chunk_change {
    struct chunk_ref old;
    struct chain *chain; /* the new contents, retained; NULL if the chunk becomes empty */
    struct chunk *cached;
};

struct pending_commit {
    struct region *region;
    const struct store_handle *handle;
    struct id_changes ids;
    struct array changes; /* of struct chunk_change */
    struct chunk_batches batches;
    uint64_t growth_bytes; /* an estimate of how much the commit enlarges the file */
};

static bool compare_with_loaded_row(struct id_changes *ids, const struct loaded_row *loaded,
                                    struct placement placement, struct error *error) {
    if (placement.id == loaded->id)
        return placement.key == loaded->key || placements_add(&ids->moves, placement, error);
    return (placement.id == 0 || placements_add(&ids->added, placement, error)) &&
           (loaded->id == 0 ||
            placements_add(&ids->dropped, (struct placement){loaded->id, loaded->key, 0}, error));
}

/* Merges the two sorted lists, and cancels out the entities that have only changed rows. Afterwards `added`
 * holds just the new entities, sorted by id, and `moves` is complete. */
static bool resolve_id_changes(struct id_changes *changes, struct error *error) {
    placements_sort(&changes->added);
    if (!placements_check_distinct(&changes->added, NULL, error)) return false;
    placements_sort(&changes->dropped);
    if (!array_reserve(&changes->moves, changes->moves.count + changes->added.count + changes->dropped.count,
                       sizeof(struct placement)))
        return error_no_memory(error);
    struct placement *added = changes->added.items, *moves = changes->moves.items;
    const struct placement *dropped = changes->dropped.items;
    size_t in = 0, out = 0, new_count = 0;
    while (in < changes->added.count || out < changes->dropped.count) {
        const int order = in == changes->added.count      ? 1
                          : out == changes->dropped.count ? -1
                                                          : ORDER_OF(added[in].id, dropped[out].id);
        if (order > 0) {
            moves[changes->moves.count++] = (struct placement){.id = dropped[out].id};
            changes->removed_count++;
        } else if (order < 0 || added[in].key != dropped[out].key) {
            moves[changes->moves.count++] = added[in];
        }
        if (order < 0) added[new_count++] = added[in];
        in += order <= 0;
        out += order >= 0;
    }
    changes->added.count = new_count;
    return true;
}

static bool encode_rows(struct pending_commit *pending, uint32_t row_count, struct error *error) {
    const struct region *region = pending->region;
    const struct loaded_row *loaded_rows = region->loaded_rows.items, none = {0};
    if (row_count > region->rows.max_entities || row_count < region->ghost_count + region->loaded_rows.count)
        return error_set(error, "the region's count is %u, which is out of range", row_count);
    for (uint32_t row = region->ghost_count, own = 0; row < row_count; row++, own++) {
        struct placement placement;
        if (!chunk_batches_add_row(&pending->batches, &region->rows, row, &placement, error) ||
            !check_chunk_count(pending->batches.chains.count, error) ||
            !compare_with_loaded_row(
                &pending->ids, own < region->loaded_rows.count ? &loaded_rows[own] : &none, placement, error))
            return false;
    }
    return resolve_id_changes(&pending->ids, error);
}

/* A chunk whose bytes are unchanged keeps its version, and is not saved again. Afterwards every remaining
 * batch is of a chunk that changes, and `as_read` maps the region's own ones to their old contents. */
static bool drop_unchanged_batches(struct pending_commit *pending, struct map *as_read, struct error *error) {
    const struct chunk_ref *chunks = pending->region->chunks.items;
    if (!map_reserve(as_read, pending->region->chunks.count)) return error_no_memory(error);
    for (size_t i = 0; i < pending->region->chunks.count; i++) {
        const struct chain *batch = chunk_batches_get(&pending->batches, chunks[i].key);
        if (!batch) return error_no_memory(error);
        if (chain_equals(batch, chunks[i].chain))
            chunk_batches_remove(&pending->batches, chunks[i].key);
        else
            map_put(as_read, chunks[i].key)->pointer = chunks[i].chain;
    }
    return true;
}

/* ---- Committing, step 2: build the new chunks, under the commit lock */

/* Since the region read a chunk, other commits can only have appended to it; anything else is a conflict. So
 * the new chunk is the region's batch plus whatever follows the part that was read. A chunk outside the
 * region counts as read empty, and the batch goes after its contents, as a claim on that chunk expects. */
static bool build_chunk(const struct pending_commit *pending, struct chunk_change *change,
                        struct chain *batch, const struct chain *as_read, struct error *error) {
    const struct chain *current = change->old.chain;
    const bool is_own = range_contains(&pending->region->own, change->old.key);
    change->chain = is_own || !current ? chain_retain(batch) : chain_create(&pending->handle->store->arena);
    if (!change->chain) return error_no_memory(error);
    const uint32_t count = chain_count(batch) + chain_count(current) - chain_count(as_read);
    if (!chain_append_chain(change->chain, current, chain_size(as_read)) ||
        (change->chain != batch && !chain_append_chain(change->chain, batch, 0)))
        return error_no_memory(error);
    change->chain->entity_count = count;
    if (count > 0)
        return chunk_check_size(&pending->region->grid, change->old.key, change->chain->size_bytes, error);
    chain_release(change->chain);
    change->chain = NULL;
    return true;
}

static bool plan_changes(struct pending_commit *pending, const struct map *as_read, struct error *error) {
    size_t cursor = 0;
    for (const struct map_slot *batch; (batch = map_next(&pending->batches.chains, &cursor));) {
        struct chunk_change *change = array_add(&pending->changes, sizeof *change);
        if (!change) return error_no_memory(error);
        *change = (struct chunk_change){.chain = NULL};
        const struct map_slot *read = map_find(as_read, batch->key);
        if (!fetch_chunk(pending->handle, batch->key, &change->old, error) ||
            !build_chunk(pending, change, batch->pointer, read ? read->pointer : NULL, error))
            return false;
    }
    return true;
}

static bool check_commit(const struct pending_commit *pending, struct error *error) {
    struct store *store = pending->handle->store;
    const uint64_t added = pending->ids.added.count, removed = pending->ids.removed_count;
    return region_lock_validate(pending->region, store, error) &&
           (pending->batches.chains.count == 0 || store_check_writable(store, error)) &&
           header_check_capacity(&store->header, added > removed ? added - removed : 0,
                                 pending->handle->limits.entities, error);
}

static bool lock_and_check_commit(const struct pending_commit *pending, struct error *error) {
    pthread_mutex_lock(&pending->handle->store->lock);
    const bool is_allowed = check_commit(pending, error);
    pthread_mutex_unlock(&pending->handle->store->lock);
    return is_allowed;
}

static bool check_growth(struct pending_commit *pending, struct error *error) {
    const struct chunk_change *changes = pending->changes.items;
    uint64_t added_bytes = pending->ids.added.count * STORED_ID_BYTES,
             removed_bytes = pending->ids.removed_count * STORED_ID_BYTES;
    for (size_t i = 0; i < pending->changes.count; i++) {
        added_bytes += chain_size(changes[i].chain);
        removed_bytes += chain_size(changes[i].old.chain);
    }
    pending->growth_bytes = added_bytes > removed_bytes ? added_bytes - removed_bytes : 0;
    return pending->changes.count == 0 || store_check_growth(pending->handle, pending->growth_bytes, error);
}

/* ---- Committing, step 3: publish, under the commit lock and the store's lock */

/* Makes every allocation that apply_commit needs, so that it cannot fail. */
static bool reserve_cache_entries(const struct pending_commit *pending, struct error *error) {
    struct store *store = pending->handle->store;
    struct chunk_change *changes = pending->changes.items;
    for (size_t i = 0; i < pending->changes.count; i++) {
        const struct chunk_ref *old = &changes[i].old;
        changes[i].cached = cache_find(&store->cache, old->key);
        if (!changes[i].cached)
            changes[i].cached = cache_add(&store->cache, old->key, old->version, old->chain);
        if (!changes[i].cached) return error_no_memory(error);
    }
    return map_reserve(&store->unsaved_ids, pending->ids.moves.count) || error_no_memory(error);
}

/* Assigns the next commit number, and wakes the saver. */
static void advance_commit(struct store *store) {
    store->header.commit++;
    store->header.flags &= ~(uint32_t)HEADER_IS_TENTATIVE;
    if (store->unsaved_since_ns == 0) store->unsaved_since_ns = monotonic_ns();
    pthread_cond_broadcast(&store->save_due);
}

static void notify_import_of_chunk(struct import_watch *watch, uint64_t key) {
    struct map_slot *slot = map_find(&watch->watched_chunks, key);
    if (!slot || slot->value) return;
    slot->value = 1;
    ((uint64_t *)watch->changed.items)[watch->changed.count++] = key;
}

static void notify_import_of_ids(struct import_watch *watch, const struct array *added) {
    const struct placement *items = added->items;
    for (size_t i = 0; watch->placements && !watch->collision && i < added->count; i++)
        watch->collision = placements_find(watch->placements, items[i].id);
}

static void apply_commit(const struct pending_commit *pending) {
    struct store *store = pending->handle->store;
    struct store_header *header = &store->header;
    const struct chunk_change *changes = pending->changes.items;
    const struct placement *moves = pending->ids.moves.items, *added = pending->ids.added.items;
    const uint64_t now_ns = monotonic_ns();
    advance_commit(store);
    store->is_recovered = false;
    store->unsaved_growth_bytes += pending->growth_bytes;
    store->unreplied_count++;
    pending->region->unreplied_commit = header->commit;
    for (size_t i = 0; i < pending->changes.count; i++) {
        if (changes[i].chain) header->chunk_count++;
        if (changes[i].old.chain) header->chunk_count--;
        const bool was_pending =
            changes[i].cached->is_unsaved && changes[i].cached->version > store->saving_commit;
        const size_t counted_bytes = was_pending ? chain_size(changes[i].old.chain) : 0,
                     size_bytes = chain_size(changes[i].chain);
        throttle_add(&store->throttle, now_ns, !was_pending,
                     size_bytes > counted_bytes ? size_bytes - counted_bytes : 0, 0);
        cache_update(&store->cache, changes[i].cached, header->commit, changes[i].chain);
        notify_chunk_changed(store, changes[i].old.key, header->commit);
        notify_import_of_chunk(&store->import, changes[i].old.key);
    }
    notify_entities_moved(store, &pending->ids.moves);
    notify_import_of_ids(&store->import, &pending->ids.added);
    const size_t id_count = store->unsaved_ids.count;
    for (size_t i = 0; i < pending->ids.moves.count; i++)
        map_put(&store->unsaved_ids, moves[i].id)->value = moves[i].key;
    throttle_add(&store->throttle, now_ns, 0, 0, store->unsaved_ids.count - id_count);
    for (size_t i = 0; i < pending->ids.added.count; i++) header_track_id(header, added[i].id);
    header->entity_count += pending->ids.added.count - pending->ids.removed_count;
    cache_trim(&store->cache);
}

/* The checks are repeated because another region may have been granted a claim in the meantime. */
static bool publish(const struct pending_commit *pending, uint64_t *commit, struct error *error) {
    struct store *store = pending->handle->store;
    pthread_mutex_lock(&store->lock);
    const bool is_allowed = check_commit(pending, error) && reserve_cache_entries(pending, error);
    if (is_allowed) {
        region_lock_release(pending->region, store);
        if (pending->changes.count > 0) apply_commit(pending);
        *commit = store->header.commit;
    }
    pthread_mutex_unlock(&store->lock);
    return is_allowed;
}

/* ---- Committing: the steps together */

/* Takes the commit lock once the write throttle admits a commit. All throttled threads wake together, and the
 * first may use up the allowance, so each checks again under the lock. */
static bool lock_when_admitted(const struct pending_commit *pending, struct error *error) {
    struct store *store = pending->handle->store;
    for (;;) {
        pthread_mutex_lock(&store->commit_lock);
        if (pending->batches.chains.count == 0 || saver_admits_commit(store)) return true;
        pthread_mutex_unlock(&store->commit_lock);
        if (!saver_await_admission(pending->handle, error)) return false;
    }
}

static bool commit_rows(struct pending_commit *pending, uint32_t row_count, uint64_t *commit,
                        struct error *error) {
    const struct store_handle *handle = pending->handle;
    struct map as_read = {0};
    bool succeeded = encode_rows(pending, row_count, error) &&
                     drop_unchanged_batches(pending, &as_read, error) &&
                     (pending->batches.chains.count == 0 || store_check_not_replaced(handle->store, error)) &&
                     lock_when_admitted(pending, error);
    if (succeeded) {
        succeeded = lock_and_check_commit(pending, error) &&
                    check_ids_unused(handle, &pending->ids.added, NULL, error) &&
                    plan_changes(pending, &as_read, error) && check_growth(pending, error) &&
                    publish(pending, commit, error);
        pthread_mutex_unlock(&handle->store->commit_lock);
    }
    map_free(&as_read);
    return succeeded;
}

static void free_pending_commit(struct pending_commit *pending) {
    const struct chunk_change *changes = pending->changes.items;
    for (size_t i = 0; i < pending->changes.count; i++) {
        chain_release(changes[i].old.chain);
        chain_release(changes[i].chain);
    }
    array_free(&pending->changes);
    array_free(&pending->ids.moves);
    array_free(&pending->ids.added);
    array_free(&pending->ids.dropped);
    chunk_batches_clear(&pending->batches);
}

bool region_end(struct region *region, const struct store_handle *handle, uint32_t row_count,
                uint64_t *commit, struct error *error) {
    struct pending_commit pending = {.region = region, .handle = handle};
    chunk_batches_init(&pending.batches, &handle->store->arena, &region->grid);
    const bool succeeded = commit_rows(&pending, row_count, commit, error);
    free_pending_commit(&pending);
    if (succeeded || error->status == JOSTLE_E_CONFLICT) region_close(region, handle);
    return succeeded;
}

void region_reply_sent(struct region *region, const struct store_handle *handle) {
    struct store *store = handle->store;
    if (region->unreplied_commit == 0) return;
    pthread_mutex_lock(&store->lock);
    if (region->unreplied_commit > store->saving_commit)
        store->unreplied_count--;
    else if (--store->saving_unreplied_count == 0)
        pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    region->unreplied_commit = 0;
}
