/* Looks levels up by their digest, and builds missing ones within the cache's memory limit. */
#include "daemon/level/level_cache.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "shm/protocol/level_format.h"

void level_cache_init(struct level_cache *cache, struct work_queue *cleanup_queue, uint64_t limit_bytes) {
    *cache = (struct level_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .cleanup_queue = cleanup_queue,
                                  .usage.limit_bytes = limit_bytes,
                                  .versions.reference_count = 1};
#ifdef M_MMAP_THRESHOLD
    /* By default glibc raises this threshold after a large block is freed, and then never returns the memory
     * of later levels to the system. */
    (void)mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

void level_cache_set_limit(struct level_cache *cache, uint64_t limit_bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->usage.limit_bytes = limit_bytes;
    pthread_mutex_unlock(&cache->lock);
}

static struct cached_level *find_and_reference(struct level_cache *cache, const struct digest *digest) {
    pthread_mutex_lock(&cache->lock);
    struct cached_level *cached = LIST_FIRST(&cache->levels);
    while (cached && memcmp(&cached->digest, digest, sizeof *digest) != 0) cached = LIST_NEXT(cached, link);
    if (cached) cached->reference_count++;
    pthread_mutex_unlock(&cache->lock);
    return cached;
}

/* Resizes a reservation of memory, or leaves it unchanged if the new size does not fit. */
static bool reserve(struct level_cache *cache, uint64_t *reserved_bytes, uint64_t wanted_bytes,
                    struct error *error) {
    pthread_mutex_lock(&cache->lock);
    const uint64_t limit_bytes = cache->usage.limit_bytes;
    const uint64_t others_bytes = cache->usage.used_bytes - *reserved_bytes;
    const uint64_t taken_bytes = others_bytes + byte_counter_read(&cache->versions);
    const uint64_t left_bytes = taken_bytes < limit_bytes ? limit_bytes - taken_bytes : 0;
    const bool fits = wanted_bytes <= left_bytes;
    if (fits) *reserved_bytes = wanted_bytes;
    cache->usage.used_bytes = others_bytes + *reserved_bytes;
    pthread_mutex_unlock(&cache->lock);
    return fits ||
           error_set_status(
               error, JOSTLE_E_CAPACITY,
               "the level needs at least %.1f MiB, and the daemon has room for %.1f more of its %.0f; "
               "destroy a level, or raise capacity.level_mib",
               (double)wanted_bytes / BYTES_PER_MIB, (double)left_bytes / BYTES_PER_MIB,
               (double)limit_bytes / BYTES_PER_MIB);
}

struct reservation {
    struct level_cache *cache;
    uint64_t size_bytes;
    bool is_over_limit;
};

static bool grow_reservation(void *context, uint64_t size_bytes, struct error *error) {
    struct reservation *reservation = context;
    reservation->is_over_limit = size_bytes > reservation->size_bytes &&
                                 !reserve(reservation->cache, &reservation->size_bytes, size_bytes, error);
    return !reservation->is_over_limit;
}

static struct level *build_within_limit(struct level_cache *cache, const struct level_source *source,
                                        const jostle_geometry *geometry, struct error *error) {
    struct reservation reservation = {.cache = cache};
    /* The estimate is a lower bound. If it could exceed the final size, levels that fit in one order could
     * fail in another, such as after a restart. */
    if (!grow_reservation(&reservation, level_build_estimate(geometry), error)) return NULL;
    errno = 0;
    struct level *level = level_build_within(geometry, source->units_per_metre, source->up_axis,
                                             &(struct level_budget){grow_reservation, &reservation}, error);
    if (level && reserve(cache, &reservation.size_bytes, level->size_bytes, error)) return level;
    error->status = level || reservation.is_over_limit ? JOSTLE_E_CAPACITY
                    : errno == ENOMEM                  ? JOSTLE_E_SYSTEM
                                                       : JOSTLE_E_INVALID;
    level_free(level);
    (void)reserve(cache, &reservation.size_bytes, 0, error);
    return NULL;
}

static struct level *build(struct level_cache *cache, const struct level_source *source,
                           struct error *error) {
    if (atomic_load(source->is_cancelled)) {
        error_set_status(error, JOSTLE_E_UNAVAILABLE, "the upload of the level was cancelled");
        return NULL;
    }
    jostle_geometry geometry;
    if (!level_unpack(source->blob, source->size_bytes, &geometry, error)) return NULL;
    struct level *level = build_within_limit(cache, source, &geometry, error);
    level_unpack_release(&geometry);
    return level;
}

static void destroy(void *context) {
    struct cached_level *cached = context;
    level_free(cached->level);
    free(cached);
}

struct cached_level *level_cache_acquire(struct level_cache *cache, const struct level_source *source,
                                         struct error *error) {
    const struct digest digest =
        level_digest(source->blob, source->size_bytes, source->units_per_metre, source->up_axis);
    struct cached_level *cached = find_and_reference(cache, &digest);
    if (cached) return cached;
    cached = malloc(sizeof *cached);
    if (!cached) {
        error_set_status(error, JOSTLE_E_SYSTEM, "the daemon is out of memory");
        return NULL;
    }
    *cached = (struct cached_level){.level = build(cache, source, error),
                                    .digest = digest,
                                    .reference_count = 1,
                                    .cleanup = {.run = destroy, .context = cached}};
    if (!cached->level) {
        free(cached);
        return NULL;
    }
    pthread_mutex_lock(&cache->lock);
    LIST_INSERT_HEAD(&cache->levels, cached, link);
    cache->usage.level_count++;
    pthread_mutex_unlock(&cache->lock);
    return cached;
}

void level_cache_release(struct level_cache *cache, struct cached_level *cached) {
    pthread_mutex_lock(&cache->lock);
    const bool was_last = --cached->reference_count == 0;
    if (was_last) {
        LIST_REMOVE(cached, link);
        cache->usage.level_count--;
        cache->usage.used_bytes -= cached->level->size_bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    if (was_last) work_queue_add(cache->cleanup_queue, &cached->cleanup);
}

struct level_cache_usage level_cache_usage(struct level_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    struct level_cache_usage usage = cache->usage;
    pthread_mutex_unlock(&cache->lock);
    usage.used_bytes += byte_counter_read(&cache->versions);
    return usage;
}
