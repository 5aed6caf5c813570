/* Grants, checks and takes away claims. */
#include "daemon/store/claims.h"

#include <inttypes.h>

#include "shm/base/clock.h"

static bool is_claim(const struct region *region) {
    return region->state == REGION_CLAIMED || region->state == REGION_ORPHANED;
}

/* Goes through the smaller of the two. */
static bool range_has_any(const struct tile_range *range, const struct map *keys) {
    if (range_size(range) <= keys->count) {
        uint64_t key = range_next_key(range, 0);
        while (key && !map_find(keys, key)) key = range_next_key(range, key);
        return key != 0;
    }
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(keys, &cursor));)
        if (range_has(range, slot->key)) return true;
    return false;
}

/* ---- Who is in whose way */

static const struct region *find_claim(const struct store *store, const struct region *region) {
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (other != region && is_claim(other) && ranges_meet(&other->own, &region->own)) return other;
    return NULL;
}

/* A thread that holds a claim would wait for ever behind a waiter that needs that claim too. */
static bool may_pass_waiters(const struct store *store, const struct claimant *claimant) {
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (claimant->waits_without_limit && is_claim(other) && other->claimant.pid == claimant->pid &&
            other->claimant.thread == claimant->thread)
            return true;
    return false;
}

static const struct region *find_obstacle(const struct store *store, const struct region *region) {
    const struct region *other = find_claim(store, region);
    if (other) return other;
    other = TAILQ_FIRST(&store->regions);
    while (other != region &&
           !(other->state == REGION_AWAITS_CLAIM && ranges_meet(&other->own, &region->own)))
        other = TAILQ_NEXT(other, link);
    return other == region || may_pass_waiters(store, &region->claimant) ? NULL : other;
}

static const struct region *find_reader_of_sources(const struct store *store) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (is_claim(region) && region->is_granted && range_has_any(&region->own, &store->import.sources))
            return region;
    return NULL;
}

static bool meets_locked_sources(const struct store *store, const struct region *region) {
    return store->import.source_lock == SOURCES_LOCKED && range_has_any(&region->own, &store->import.sources);
}

/* A thread that the update may be waiting for goes on, since it might need this claim to end its other. */
static bool must_wait_for_update(const struct store *store, const struct region *region) {
    if (store->import.source_lock != SOURCES_WANTED) return meets_locked_sources(store, region);
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link))
        if (is_claim(other) && other->is_granted && other->claimant.pid == region->claimant.pid &&
            other->claimant.thread == region->claimant.thread)
            return false;
    return range_has_any(&region->own, &store->import.sources);
}

static struct store_claim_message describe(const struct region *region) {
    const double size = region->tiling.chunk_size;
    const struct tile_range *own = &region->own;
    return (struct store_claim_message){.type = MESSAGE_STORE_CLAIM,
                                        .state = region->state == REGION_CLAIMED    ? CLAIM_HELD
                                                 : region->state == REGION_ORPHANED ? CLAIM_HOLDER_AWAY
                                                                                    : CLAIM_AWAITED,
                                        .pid = region->claimant.pid,
                                        .uid = region->claimant.uid,
                                        .age_ns = monotonic_ns() - region->claimant.since_ns,
                                        .min = {own->min[0] * size, own->min[1] * size},
                                        .max = {(own->max[0] + 1) * size, (own->max[1] + 1) * size}};
}

static bool failed_for_region(const struct region *obstacle, const char *advice, struct failure *failure) {
    const struct store_claim_message claim = describe(obstacle);
    return failed(failure, JOSTLE_E_CONFLICT,
                  "process %u has %s the chunks from (%g, %g) to (%g, %g) for %.1f s; %s", claim.pid,
                  is_claim(obstacle) ? "claimed" : "waited for", claim.min[0], claim.min[1], claim.max[0],
                  claim.max[1], (double)claim.age_ns / NS_PER_S, advice);
}

static bool failed_for_update(struct failure *failure) {
    return failed(failure, JOSTLE_E_CONFLICT, "an import is updating the region's entities; begin again");
}

#define BEGIN_AGAIN "begin again once it has ended, or run `jostlectl store evict` if it is stuck"

/* ---- Granting */

static void grant(struct region *region) {
    region->state = REGION_CLAIMED;
    region->claimant.since_ns = monotonic_ns();
}

/* Those that wait are served when a claim ends, so that a process which begins again at once cannot starve
 * them. Nothing is granted while the daemon stops, since the claims that end then go on with the next. */
static void serve_waiters(struct store *store) {
    if (*store->is_stopping) return;
    if (store->import.source_lock == SOURCES_WANTED && !find_reader_of_sources(store)) {
        store->import.source_lock = SOURCES_LOCKED;
        pthread_cond_broadcast(&store->changed);
    }
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link)) {
        if (region->state != REGION_AWAITS_CLAIM || find_obstacle(store, region)) continue;
        grant(region);
        pthread_cond_broadcast(&store->changed);
    }
}

static void drop_orphan(struct store *store, struct region *orphan) {
    TAILQ_REMOVE(&store->regions, orphan, link);
    store->orphan_count--;
}

/* Nothing says when a holder that has not come back dies, so it is asked whenever its claim could matter. */
static void reap_orphans(struct store *store) {
    const uint32_t count = store->orphan_count;
    for (struct region *region = TAILQ_FIRST(&store->regions), *next; count > 0 && region; region = next) {
        next = TAILQ_NEXT(region, link);
        if (region->state == REGION_ORPHANED && !claims_is_token_locked(store, region->claimant.token))
            drop_orphan(store, region);
    }
    if (store->orphan_count < count) serve_waiters(store);
}

static bool await_claim(struct region *region, const struct store_handle *handle, int32_t timeout_ms,
                        struct failure *failure) {
    struct store *store = handle->store;
    const uint64_t deadline_ns =
        timeout_ms < 0 ? UINT64_MAX : monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    for (reap_orphans(store); region->state == REGION_AWAITS_CLAIM; reap_orphans(store)) {
        const struct region *obstacle = find_obstacle(store, region);
        if (*store->is_stopping) return failed_for_stopping(failure);
        if (!obstacle)
            grant(region);
        else if (monotonic_ns() >= deadline_ns)
            return failed_for_region(obstacle, BEGIN_AGAIN, failure);
        else if (!store_wait(handle, deadline_ns, failure))
            return false;
    }
    while (must_wait_for_update(store, region)) {
        if (monotonic_ns() >= deadline_ns) return failed_for_update(failure);
        if (!store_wait(handle, deadline_ns, failure)) return false;
    }
    return true;
}

static void list_region(struct region *region, const struct store_handle *handle,
                        const struct store_begin *request, enum region_state state) {
    region->state = state;
    region->is_granted = false;
    region->claimant = (struct claimant){.pid = handle->caller.pid,
                                         .uid = handle->caller.uid,
                                         .thread = request->thread,
                                         .waits_without_limit = request->timeout_ms < 0,
                                         .token = request->token,
                                         .since_ns = monotonic_ns()};
    TAILQ_INSERT_TAIL(&handle->store->regions, region, link);
}

bool enter_region(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct failure *failure) {
    const bool is_optimistic = request->flags & JOSTLE_REGION_OPTIMISTIC;
    list_region(region, handle, request, is_optimistic ? REGION_OPTIMISTIC : REGION_AWAITS_CLAIM);
    region->is_granted = is_optimistic || await_claim(region, handle, request->timeout_ms, failure);
    return region->is_granted;
}

bool adopt_claim(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                 struct failure *failure) {
    for (struct region *orphan = TAILQ_FIRST(&handle->store->regions); orphan;
         orphan = TAILQ_NEXT(orphan, link)) {
        if (orphan->state != REGION_ORPHANED || orphan->claimant.token != request->token ||
            orphan->claimant.uid != handle->caller.uid ||
            memcmp(&orphan->own, &region->own, sizeof region->own) != 0)
            continue;
        drop_orphan(handle->store, orphan);
        list_region(region, handle, request, REGION_CLAIMED);
        region->is_granted = true;
        return true;
    }
    return failed(failure, JOSTLE_E_CONFLICT, "the store no longer has its claim");
}

void leave_region(struct region *region, struct store *store) {
    TAILQ_REMOVE(&store->regions, region, link);
    region->state = REGION_CLOSED;
    region->takes_notices = false;
    serve_waiters(store);
}

bool lock_import_sources(const struct store_handle *handle, uint64_t deadline_ns, struct failure *failure) {
    struct store *store = handle->store;
    store->import.source_lock = SOURCES_WANTED;
    for (reap_orphans(store); store->import.source_lock == SOURCES_WANTED; reap_orphans(store)) {
        const struct region *reader = find_reader_of_sources(store);
        if (*store->is_stopping) return failed_for_stopping(failure);
        if (!reader)
            store->import.source_lock = SOURCES_LOCKED;
        else if (monotonic_ns() >= deadline_ns)
            return failed_for_region(reader, "some of the entities to update are there; import again later",
                                     failure);
        else if (!store_wait(handle, deadline_ns, failure))
            return false;
    }
    return true;
}

/* ---- Committing */

bool check_region(const struct region *region, struct store *store, struct failure *failure) {
    if (region->state == REGION_EVICTED)
        return failed(failure, JOSTLE_E_CONFLICT, "an operator has evicted the region's claim; begin again");
    if (region->state != REGION_OPTIMISTIC) return true;
    if (region->newest_version > region->commit)
        return failed(failure, JOSTLE_E_CONFLICT,
                      "the region was read at commit %" PRIu64 ", and commit %" PRIu64
                      " has changed a chunk of it or of its apron; begin again",
                      region->commit, region->newest_version);
    if (meets_locked_sources(store, region)) return failed_for_update(failure);
    /* The claims that a stopping daemon has closed go on with the next. */
    if (*store->is_stopping) return failed_for_stopping(failure);
    reap_orphans(store);
    const struct region *claim = find_claim(store, region);
    return !claim || failed_for_region(claim, BEGIN_AGAIN, failure);
}

void tell_regions(struct store *store, uint64_t key, uint64_t version) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (range_has(&region->read, key)) region->newest_version = version;
}

void tell_regions_of_all(struct store *store, const struct map *keys, uint64_t version) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (range_has_any(&region->read, keys)) region->newest_version = version;
}

/* ---- For operators */

uint32_t count_open_regions(const struct store *store) {
    uint32_t count = 0;
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        count += is_claim(region) || region->state == REGION_OPTIMISTIC;
    return count;
}

bool claims_list(struct store *store, struct array *claims, struct failure *failure) {
    bool has_memory = true;
    pthread_mutex_lock(&store->lock);
    reap_orphans(store);
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link)) {
        if (!is_claim(region) && region->state != REGION_AWAITS_CLAIM) continue;
        struct store_claim_message *added = array_add(claims, sizeof *added);
        if (added) *added = describe(region);
        has_memory &= added != NULL;
    }
    pthread_mutex_unlock(&store->lock);
    return has_memory || failed_for_memory(failure);
}

static void evict(struct store *store, struct region *region) {
    if (region->state == REGION_ORPHANED) {
        drop_orphan(store, region);
        return;
    }
    region->state = REGION_EVICTED;
    if (region->takes_notices) region->rows.trailer.notices->is_evicted = 1;
}

uint32_t claims_evict(struct store *store, uint64_t pid) {
    uint32_t count = 0;
    pthread_mutex_lock(&store->lock);
    for (struct region *region = TAILQ_FIRST(&store->regions), *next; region; region = next) {
        next = TAILQ_NEXT(region, link);
        if (!is_claim(region) || (pid != EVERY_PROCESS && pid != region->claimant.pid)) continue;
        evict(store, region);
        count++;
    }
    serve_waiters(store);
    pthread_mutex_unlock(&store->lock);
    (void)claims_record(store);
    return count;
}
