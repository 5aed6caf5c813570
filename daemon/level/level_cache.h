/* Builds levels, and keeps one copy of each for all the worlds that use it, within a limit on their memory.
 *
 * Threads: any. The lock is never held while a level is hashed, built or freed. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "daemon/engine/level_blob.h"
#include "daemon/engine/physics/geometry/level.h"
#include "daemon/os/work_queue.h"
#include "shm/protocol/protocol.h"

#define BYTES_PER_MIB 1048576.0

struct cached_level {
    struct level *level;
    struct digest digest; /* of the blob, the units and the up axis */
    uint64_t quota_mark;  /* lets a quota check count a level once, however many clients hold it */

    /* The cache manages these. */
    LIST_ENTRY(cached_level) link;
    uint32_t reference_count;
    struct work_item cleanup;
};

struct level_cache_usage {
    uint32_t level_count;
    uint64_t used_bytes; /* includes versions, and the reservations of levels that are being built */
    uint64_t limit_bytes;
};

struct level_cache {
    pthread_mutex_t lock;
    struct work_queue *cleanup_queue;
    LIST_HEAD(level_list, cached_level) levels;
    struct level_cache_usage usage; /* without the versions */
    struct byte_counter versions;   /* the parent of the clients' counters; it is never freed */
};

struct level_source {
    const void *blob; /* as for level_unpack */
    uint64_t size_bytes;
    float units_per_metre;
    uint32_t up_axis;
    const _Atomic bool *is_cancelled; /* once this is set, no build is started */
};

/* Each size class of blobs is built on its own thread. A small level then never waits for a huge one, and two
 * uploads of the same level are never built at once. */
enum { LEVEL_SIZE_CLASS_COUNT = 3 };
static inline uint32_t level_size_class(uint64_t size_bytes) {
    return size_bytes <= 1 << 20 ? 0 : size_bytes <= 16 << 20 ? 1 : 2;
}

/* Once every level has been released the cache owns nothing, so there is no function to destroy it. */
void level_cache_init(struct level_cache *cache, struct work_queue *cleanup_queue, uint64_t limit_bytes);

/* Lowering the limit evicts no level. */
void level_cache_set_limit(struct level_cache *cache, uint64_t limit_bytes);

/* Returns a reference to the level, or NULL. A level that is not cached is built, which can take seconds.
 * Concurrent calls for the same level would each build it, which level_size_class prevents. */
struct cached_level *level_cache_acquire(struct level_cache *cache, const struct level_source *source,
                                         struct error *error);

/* After the last release the level stops counting against the limit at once, and is freed in the background.
 */
void level_cache_release(struct level_cache *cache, struct cached_level *cached);

struct level_cache_usage level_cache_usage(struct level_cache *cache);
