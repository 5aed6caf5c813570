/* Keeps regions out of each other's way. A claim is a range, so it covers chunks that do not exist yet. */
#include <inttypes.h>

#include "daemon/store/region.h"
#include "shm/clock.h"

static const struct region *find_claim(const struct store *store, const struct region *region) {
    const struct region *other = TAILQ_FIRST(&store->regions);
    while (other &&
           (other == region || other->state != REGION_CLAIMED || !ranges_meet(&other->own, &region->own)))
        other = TAILQ_NEXT(other, link);
    return other;
}

static bool failed_for_claim(const struct region *claim, struct failure *failure) {
    const double size = claim->tiling.chunk_size;
    return failed(
        failure, REFUSAL_CONFLICT,
        "another region has claimed the chunks from (%g, %g) to (%g, %g); begin again once it has ended",
        claim->own.min[0] * size, claim->own.min[1] * size, (claim->own.max[0] + 1) * size,
        (claim->own.max[1] + 1) * size);
}

static bool await_claim(struct region *region, const struct store_handle *handle, int32_t timeout_ms,
                        struct failure *failure) {
    const uint64_t deadline_ns =
        timeout_ms < 0 ? UINT64_MAX : monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    for (const struct region *claim;
         region->state != REGION_CLAIMED && (claim = find_claim(handle->store, region));) {
        if (monotonic_ns() >= deadline_ns) return failed_for_claim(claim, failure);
        if (!store_wait(handle, deadline_ns, failure)) return false;
    }
    region->state = REGION_CLAIMED;
    return true;
}

bool enter_region(struct region *region, const struct store_handle *handle, const struct store_begin *request,
                  struct failure *failure) {
    region->state = request->flags & JOSTLE_REGION_OPTIMISTIC ? REGION_OPTIMISTIC : REGION_AWAITS_CLAIM;
    TAILQ_INSERT_TAIL(&handle->store->regions, region, link);
    return region->state == REGION_OPTIMISTIC || await_claim(region, handle, request->timeout_ms, failure);
}

/* Those that wait are served here, so that a process which begins again at once cannot starve them. */
void leave_region(struct region *region, struct store *store) {
    TAILQ_REMOVE(&store->regions, region, link);
    region->state = REGION_CLOSED;
    for (struct region *other = TAILQ_FIRST(&store->regions); other; other = TAILQ_NEXT(other, link)) {
        if (other->state != REGION_AWAITS_CLAIM || find_claim(store, other)) continue;
        other->state = REGION_CLAIMED;
        pthread_cond_broadcast(&store->changed);
    }
}

bool check_region(const struct region *region, const struct store *store, struct failure *failure) {
    if (region->state != REGION_OPTIMISTIC) return true;
    if (region->newest_version > region->commit)
        return failed(failure, REFUSAL_CONFLICT,
                      "the region was read at commit %" PRIu64 ", and commit %" PRIu64
                      " has changed a chunk of it or of its apron; begin again",
                      region->commit, region->newest_version);
    const struct region *claim = find_claim(store, region);
    return !claim || failed_for_claim(claim, failure);
}

void tell_regions(struct store *store, uint64_t key, uint64_t version) {
    for (struct region *region = TAILQ_FIRST(&store->regions); region; region = TAILQ_NEXT(region, link))
        if (range_has(&region->read, key)) region->newest_version = version;
}

uint32_t count_open_regions(const struct store *store) {
    uint32_t count = 0;
    for (const struct region *region = TAILQ_FIRST(&store->regions); region;
         region = TAILQ_NEXT(region, link))
        count += region->state != REGION_AWAITS_CLAIM;
    return count;
}
