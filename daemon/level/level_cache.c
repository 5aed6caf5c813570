#include "daemon/level/level_cache.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/level_blob.h"
#include "shm/protocol/level_format.h"

void shelf_init(struct shelf *shelf, struct janitor *janitor, uint64_t limit_bytes) {
    *shelf = (struct shelf){
        .lock = PTHREAD_MUTEX_INITIALIZER, .janitor = janitor, .usage.limit_bytes = limit_bytes};
#ifdef M_MMAP_THRESHOLD
    /* Left to itself glibc raises this after a large block is freed, and then keeps later levels' memory. */
    (void)mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

void shelf_set_limit(struct shelf *shelf, uint64_t limit_bytes) {
    pthread_mutex_lock(&shelf->lock);
    shelf->usage.limit_bytes = limit_bytes;
    pthread_mutex_unlock(&shelf->lock);
}

static struct shared_level *find_and_hold(struct shelf *shelf, const struct digest *digest) {
    pthread_mutex_lock(&shelf->lock);
    struct shared_level *shared = LIST_FIRST(&shelf->levels);
    while (shared && memcmp(&shared->digest, digest, sizeof *digest) != 0) shared = LIST_NEXT(shared, link);
    if (shared) shared->holder_count++;
    pthread_mutex_unlock(&shelf->lock);
    return shared;
}

/* Changes a reservation, which stays as it was if the new one does not fit. */
static bool reserve(struct shelf *shelf, uint64_t *reserved_bytes, uint64_t wanted_bytes,
                    struct error *error) {
    pthread_mutex_lock(&shelf->lock);
    const uint64_t limit_bytes = shelf->usage.limit_bytes;
    const uint64_t others_bytes = shelf->usage.used_bytes - *reserved_bytes;
    const uint64_t left_bytes = others_bytes < limit_bytes ? limit_bytes - others_bytes : 0;
    const bool fits = wanted_bytes <= left_bytes;
    if (fits) *reserved_bytes = wanted_bytes;
    shelf->usage.used_bytes = others_bytes + *reserved_bytes;
    pthread_mutex_unlock(&shelf->lock);
    return fits ||
           error_set(error,
                     "the level needs at least %.1f MiB, and the daemon has room for %.1f more of its %.0f; "
                     "destroy a level, or raise capacity.level_mib",
                     (double)wanted_bytes / BYTES_PER_MIB, (double)left_bytes / BYTES_PER_MIB,
                     (double)limit_bytes / BYTES_PER_MIB);
}

struct reservation {
    struct shelf *shelf;
    uint64_t size_bytes;
    bool was_refused;
};

static bool grow_reservation(void *context, uint64_t size_bytes, struct error *error) {
    struct reservation *reservation = context;
    reservation->was_refused = size_bytes > reservation->size_bytes &&
                               !reserve(reservation->shelf, &reservation->size_bytes, size_bytes, error);
    return !reservation->was_refused;
}

static jostle_status build_within_limit(struct shelf *shelf, const struct level_source *source,
                                        const jostle_geometry *geometry, struct level **level,
                                        struct error *error) {
    struct reservation reservation = {.shelf = shelf};
    /* Reserving more than the level will keep would make levels that fit in one order fail in another, as
     * after a restart. */
    if (!grow_reservation(&reservation, level_build_estimate(geometry), error)) return JOSTLE_E_CAPACITY;
    errno = 0;
    *level = level_build_within(geometry, source->units_per_metre, source->up_axis,
                                &(struct level_budget){grow_reservation, &reservation}, error);
    const jostle_status refusal = *level || reservation.was_refused ? JOSTLE_E_CAPACITY
                                  : errno == ENOMEM                 ? JOSTLE_E_SYSTEM
                                                                    : JOSTLE_E_INVALID;
    if (*level && reserve(shelf, &reservation.size_bytes, (*level)->size_bytes, error)) return JOSTLE_OK;
    level_free(*level);
    (void)reserve(shelf, &reservation.size_bytes, 0, error);
    return refusal;
}

static jostle_status build(struct shelf *shelf, const struct level_source *source, struct level **level,
                           struct error *error) {
    if (atomic_load(source->abandoned)) {
        error_set(error, "nobody wants the level any more");
        return JOSTLE_E_UNAVAILABLE;
    }
    jostle_geometry geometry;
    if (!level_unpack(source->blob, source->size_bytes, &geometry, error)) return error->status;
    const jostle_status refusal = build_within_limit(shelf, source, &geometry, level, error);
    level_unpack_release(&geometry);
    return refusal;
}

static void discard(void *context) {
    struct shared_level *shared = context;
    level_free(shared->level);
    free(shared);
}

static jostle_status add(struct shelf *shelf, const struct level_source *source, const struct digest *digest,
                         struct shared_level **added, struct error *error) {
    struct shared_level *shared = malloc(sizeof *shared);
    if (!shared) {
        error_set(error, "the daemon is out of memory");
        return JOSTLE_E_SYSTEM;
    }
    *shared = (struct shared_level){
        .digest = *digest, .holder_count = 1, .ending = {.run = discard, .context = shared}};
    const jostle_status refusal = build(shelf, source, &shared->level, error);
    if (refusal) {
        free(shared);
        return refusal;
    }
    pthread_mutex_lock(&shelf->lock);
    LIST_INSERT_HEAD(&shelf->levels, shared, link);
    shelf->usage.level_count++;
    pthread_mutex_unlock(&shelf->lock);
    *added = shared;
    return JOSTLE_OK;
}

jostle_status shelf_obtain(struct shelf *shelf, const struct level_source *source,
                           struct shared_level **shared, struct error *error) {
    const struct digest digest =
        level_digest(source->blob, source->size_bytes, source->units_per_metre, source->up_axis);
    struct shared_level *found = find_and_hold(shelf, &digest);
    if (!found) return add(shelf, source, &digest, shared, error);
    *shared = found;
    return JOSTLE_OK;
}

void shelf_release(struct shelf *shelf, struct shared_level *shared) {
    pthread_mutex_lock(&shelf->lock);
    const bool was_last = --shared->holder_count == 0;
    if (was_last) {
        LIST_REMOVE(shared, link);
        shelf->usage.level_count--;
        shelf->usage.used_bytes -= shared->level->size_bytes;
    }
    pthread_mutex_unlock(&shelf->lock);
    if (was_last) janitor_add(shelf->janitor, &shared->ending);
}

struct shelf_usage shelf_usage(struct shelf *shelf) {
    pthread_mutex_lock(&shelf->lock);
    const struct shelf_usage usage = shelf->usage;
    pthread_mutex_unlock(&shelf->lock);
    return usage;
}
