/* Packs a region's rows and commits them. All that can fail is done first, beside the store; the commit
 * itself only exchanges chains. */
#include "daemon/store/claims.h"
#include "daemon/store/ghosts.h"
#include "daemon/store/ids.h"
#include "daemon/store/saver.h"
#include "shm/base/clock.h"

struct change {
    struct held_chunk old;
    struct chain *chain; /* held; NULL if the chunk is left empty */
    struct chunk *cached;
};

struct ending {
    struct region *region;
    const struct store_handle *handle;
    struct id_changes ids;
    struct array changes; /* of struct change */
    struct piles piles;
    uint64_t growth_bytes; /* about how much larger it makes the file */
};

/* ---- Packing, with no lock */

static bool note_row(struct id_changes *ids, const struct origin *origin, struct placement placement,
                     struct failure *failure) {
    if (placement.id == origin->id)
        return placement.key == origin->key || add_placement(&ids->moves, placement, failure);
    return (placement.id == 0 || add_placement(&ids->arrivals, placement, failure)) &&
           (origin->id == 0 ||
            add_placement(&ids->departures, (struct placement){origin->id, origin->key, 0}, failure));
}

static bool pack_rows(struct ending *ending, uint32_t row_count, struct failure *failure) {
    const struct region *region = ending->region;
    const struct origin *origins = region->origins.items, none = {0};
    if (row_count > region->rows.max_entities || row_count < region->ghost_count + region->origins.count)
        return failed(failure, JOSTLE_E_INVALID, "the region's count is %u, which cannot be", row_count);
    for (uint32_t row = region->ghost_count, own = 0; row < row_count; row++, own++) {
        struct placement placement;
        if (!piles_add_row(&ending->piles, &region->rows, row, &placement, failure) ||
            !check_chunk_count(ending->piles.chains.count, failure) ||
            !note_row(&ending->ids, own < region->origins.count ? &origins[own] : &none, placement, failure))
            return false;
    }
    return id_changes_settle(&ending->ids, failure);
}

/* A chunk that is as it was read keeps its version, and is not written again. Afterwards each pile is of a
 * chunk that changes. */
static bool drop_unchanged_piles(struct ending *ending, struct map *as_read, struct failure *failure) {
    const struct held_chunk *chunks = ending->region->chunks.items;
    if (!map_reserve(as_read, ending->region->chunks.count)) return failed_for_memory(failure);
    for (size_t i = 0; i < ending->region->chunks.count; i++) {
        const struct chain *pile = piles_get(&ending->piles, chunks[i].key);
        if (!pile) return failed_for_memory(failure);
        if (chain_equals(pile, chunks[i].chain))
            piles_drop(&ending->piles, chunks[i].key);
        else
            map_put(as_read, chunks[i].key)->pointer = chunks[i].chain;
    }
    return true;
}

/* ---- Under the commit lock */

/* Others can only have added to the end of a chunk since it was read, or the region has a conflict. So all
 * that follows what was read is kept. A chunk outside the region counts as read empty. */
static bool join_chunk(const struct ending *ending, struct change *change, struct chain *pile,
                       const struct chain *as_read, struct failure *failure) {
    const struct chain *present = change->old.chain;
    const bool is_own = range_has(&ending->region->own, change->old.key);
    change->chain = is_own || !present ? chain_hold(pile) : chain_create(&ending->handle->store->arena);
    if (!change->chain) return failed_for_memory(failure);
    const uint32_t count = chain_count(pile) + chain_count(present) - chain_count(as_read);
    if (!chain_append_rest(change->chain, present, chain_size(as_read)) ||
        (change->chain != pile && !chain_append_rest(change->chain, pile, 0)))
        return failed_for_memory(failure);
    change->chain->entity_count = count;
    if (count > 0)
        return packed_check_size(&ending->region->tiling, change->old.key, change->chain->size_bytes,
                                 failure);
    chain_release(change->chain);
    change->chain = NULL;
    return true;
}

static bool plan_changes(struct ending *ending, const struct map *as_read, struct failure *failure) {
    size_t cursor = 0;
    for (const struct map_slot *pile; (pile = map_next(&ending->piles.chains, &cursor));) {
        struct change *change = array_add(&ending->changes, sizeof *change);
        if (!change) return failed_for_memory(failure);
        *change = (struct change){.chain = NULL};
        const struct map_slot *read = map_find(as_read, pile->key);
        if (!fetch_chunk(ending->handle, pile->key, &change->old, failure) ||
            !join_chunk(ending, change, pile->pointer, read ? read->pointer : NULL, failure))
            return false;
    }
    return true;
}

static bool check_commit(const struct ending *ending, struct failure *failure) {
    struct store *store = ending->handle->store;
    const uint64_t added = ending->ids.arrivals.count, removed = ending->ids.removed_count;
    return check_region(ending->region, store, failure) &&
           (ending->piles.chains.count == 0 || store_check_writable(store, failure)) &&
           header_check_room(&store->header, added > removed ? added - removed : 0,
                             ending->handle->limits.entities, failure);
}

static bool check_commit_now(const struct ending *ending, struct failure *failure) {
    pthread_mutex_lock(&ending->handle->store->lock);
    const bool may = check_commit(ending, failure);
    pthread_mutex_unlock(&ending->handle->store->lock);
    return may;
}

static bool check_growth(struct ending *ending, struct failure *failure) {
    const struct change *changes = ending->changes.items;
    uint64_t added_bytes = ending->ids.arrivals.count * STORED_ID_BYTES,
             removed_bytes = ending->ids.removed_count * STORED_ID_BYTES;
    for (size_t i = 0; i < ending->changes.count; i++) {
        added_bytes += chain_size(changes[i].chain);
        removed_bytes += chain_size(changes[i].old.chain);
    }
    ending->growth_bytes = added_bytes > removed_bytes ? added_bytes - removed_bytes : 0;
    return ending->changes.count == 0 || store_check_growth(ending->handle, ending->growth_bytes, failure);
}

/* ---- Under both locks */

static bool make_room(const struct ending *ending, struct failure *failure) {
    struct store *store = ending->handle->store;
    struct change *changes = ending->changes.items;
    for (size_t i = 0; i < ending->changes.count; i++) {
        const struct held_chunk *old = &changes[i].old;
        changes[i].cached = cache_find(&store->cache, old->key);
        if (!changes[i].cached)
            changes[i].cached = cache_add(&store->cache, old->key, old->version, old->chain);
        if (!changes[i].cached) return failed_for_memory(failure);
    }
    return map_reserve(&store->unsaved_ids, ending->ids.moves.count) || failed_for_memory(failure);
}

static void apply(const struct ending *ending) {
    struct store *store = ending->handle->store;
    struct store_header *header = &store->header;
    const struct change *changes = ending->changes.items;
    const struct placement *moves = ending->ids.moves.items, *arrivals = ending->ids.arrivals.items;
    const uint64_t now_ns = monotonic_ns();
    store_count_commit(store);
    store->is_recovered = false;
    store->unsaved_growth_bytes += ending->growth_bytes;
    store->unannounced_count++;
    ending->region->unannounced_commit = header->commit;
    for (size_t i = 0; i < ending->changes.count; i++) {
        if (changes[i].chain) header->chunk_count++;
        if (changes[i].old.chain) header->chunk_count--;
        const bool was_waiting =
            changes[i].cached->is_unsaved && changes[i].cached->version > store->taken_commit;
        const size_t counted_bytes = was_waiting ? chain_size(changes[i].old.chain) : 0,
                     size_bytes = chain_size(changes[i].chain);
        pace_add(&store->pace, now_ns, !was_waiting,
                 size_bytes > counted_bytes ? size_bytes - counted_bytes : 0, 0);
        cache_change(&store->cache, changes[i].cached, header->commit, changes[i].chain);
        tell_regions(store, changes[i].old.key, header->commit);
        import_watch_note_chunk(&store->import, changes[i].old.key);
    }
    tell_of_moves(store, &ending->ids.moves);
    import_watch_note_arrivals(&store->import, &ending->ids.arrivals);
    const size_t id_count = store->unsaved_ids.count;
    for (size_t i = 0; i < ending->ids.moves.count; i++)
        map_put(&store->unsaved_ids, moves[i].id)->value = moves[i].key;
    pace_add(&store->pace, now_ns, 0, 0, store->unsaved_ids.count - id_count);
    for (size_t i = 0; i < ending->ids.arrivals.count; i++) header_note_id(header, arrivals[i].id);
    header->entity_count += ending->ids.arrivals.count - ending->ids.removed_count;
    cache_trim(&store->cache);
}

/* It is checked again, since a claim may have been made meanwhile. */
static bool publish(const struct ending *ending, uint64_t *commit, struct failure *failure) {
    struct store *store = ending->handle->store;
    pthread_mutex_lock(&store->lock);
    const bool may = check_commit(ending, failure) && make_room(ending, failure);
    if (may) {
        leave_region(ending->region, store);
        if (ending->changes.count > 0) apply(ending);
        *commit = store->header.commit;
    }
    pthread_mutex_unlock(&store->lock);
    return may;
}

/* ---- The whole */

/* Takes the commit lock. All who waited for room wake at once, and the first may use it up. */
static bool lock_with_room(const struct ending *ending, struct failure *failure) {
    struct store *store = ending->handle->store;
    for (;;) {
        pthread_mutex_lock(&store->commit_lock);
        if (ending->piles.chains.count == 0 || saver_has_room(store)) return true;
        pthread_mutex_unlock(&store->commit_lock);
        if (!saver_await_room(ending->handle, failure)) return false;
    }
}

static bool commit_rows(struct ending *ending, uint32_t row_count, uint64_t *commit,
                        struct failure *failure) {
    const struct store_handle *handle = ending->handle;
    struct map as_read = {0};
    bool succeeded = pack_rows(ending, row_count, failure) &&
                     drop_unchanged_piles(ending, &as_read, failure) &&
                     (ending->piles.chains.count == 0 || store_check_in_place(handle->store, failure)) &&
                     lock_with_room(ending, failure);
    if (succeeded) {
        succeeded = check_commit_now(ending, failure) &&
                    check_unused(handle, &ending->ids.arrivals, failure) &&
                    plan_changes(ending, &as_read, failure) && check_growth(ending, failure) &&
                    publish(ending, commit, failure);
        pthread_mutex_unlock(&handle->store->commit_lock);
    }
    map_free(&as_read);
    return succeeded;
}

static void clear(struct ending *ending) {
    const struct change *changes = ending->changes.items;
    for (size_t i = 0; i < ending->changes.count; i++) {
        chain_release(changes[i].old.chain);
        chain_release(changes[i].chain);
    }
    array_free(&ending->changes);
    id_changes_free(&ending->ids);
    piles_clear(&ending->piles);
}

bool region_end(struct region *region, const struct store_handle *handle, uint32_t row_count,
                uint64_t *commit, struct failure *failure) {
    struct ending ending = {.region = region, .handle = handle};
    piles_init(&ending.piles, &handle->store->arena, &region->tiling);
    const bool succeeded = commit_rows(&ending, row_count, commit, failure);
    clear(&ending);
    if (succeeded || failure->refusal == JOSTLE_E_CONFLICT) region_close(region, handle);
    return succeeded;
}

void region_announced(struct region *region, const struct store_handle *handle) {
    struct store *store = handle->store;
    if (region->unannounced_commit == 0) return;
    pthread_mutex_lock(&store->lock);
    if (region->unannounced_commit > store->taken_commit)
        store->unannounced_count--;
    else if (--store->saving_unannounced_count == 0)
        pthread_cond_broadcast(&store->save_due);
    pthread_mutex_unlock(&store->lock);
    region->unannounced_commit = 0;
}
