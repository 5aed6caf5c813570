#include "daemon/store/ghosts.h"

#include "daemon/store/ids.h"

bool ghosts_add(struct region *region, uint64_t id, uint32_t row) {
    if (id == 0) return true;
    if (!map_reserve(&region->ghost_rows, 1)) return false;
    map_put(&region->ghost_rows, id)->value = row;
    return true;
}

void ghosts_clear_marks(const struct region *region) {
    const struct region_trailer *trailer = &region->rows.trailer;
    trailer->notices->has_stale_ghosts = 0;
    for (uint32_t row = 0; row < region->ghost_count; row++)
        atomic_store_explicit(&trailer->stale_ghosts[row], 0, memory_order_relaxed);
}

static bool is_out_of_sight(const struct region *region, uint64_t key) {
    return key == 0 || !range_has(&region->read, key);
}

static void mark(const struct region *region, uint64_t row) {
    atomic_store_explicit(&region->rows.trailer.stale_ghosts[row], 1, memory_order_relaxed);
    atomic_store_explicit(&region->rows.trailer.notices->has_stale_ghosts, 1, memory_order_release);
}

static bool check_every_ghost(const struct region *region, const struct store_handle *handle,
                              struct failure *failure) {
    struct id_lookup lookup = {0};
    size_t cursor = 0;
    bool succeeded = true;
    for (const struct map_slot *ghost; succeeded && (ghost = map_next(&region->ghost_rows, &cursor));) {
        uint64_t key = 0;
        succeeded = locate_id(handle, &lookup, ghost->key, &key, failure);
        if (succeeded && is_out_of_sight(region, key)) mark(region, ghost->value);
    }
    file_end_view(handle->file);
    return succeeded;
}

bool start_notices(struct region *region, const struct store_handle *handle, struct failure *failure) {
    pthread_mutex_lock(&handle->store->lock);
    region->takes_notices = true;
    region->rows.trailer.notices->is_evicted = region->state == REGION_EVICTED;
    const bool has_missed_some = region->may_have_stale_ghosts;
    pthread_mutex_unlock(&handle->store->lock);
    return !has_missed_some || check_every_ghost(region, handle, failure);
}

static void tell_region(const struct region *region, const struct array *moves) {
    const struct placement *each = moves->items;
    for (size_t i = 0; region->ghost_rows.count > 0 && i < moves->count; i++) {
        const struct map_slot *ghost = map_find(&region->ghost_rows, each[i].id);
        if (ghost && is_out_of_sight(region, each[i].key)) mark(region, ghost->value);
    }
}

void tell_of_moves(struct store *store, const struct array *moves) {
    for (struct region *region = TAILQ_FIRST(&store->regions); moves->count > 0 && region;
         region = TAILQ_NEXT(region, link)) {
        if (region->newest_version != store->header.commit) continue;
        if (region->takes_notices)
            tell_region(region, moves);
        else
            region->may_have_stale_ghosts = true;
    }
}
