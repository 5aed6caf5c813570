#include "daemon/engine/record/flight_log.h"

#include <pthread.h>
#include <string.h>

#include "shm/base/clock.h"

#define CATCH_UP_NS (5 * NS_PER_S)

/* A group takes at most this fraction of the memory, plus one frame. */
enum { GROUP_DIVISOR = 4 };

/* Beyond this, it drops frames to free their levels, before other recorders of the world would lose any. */
enum { MAX_KEPT_ORPHAN_BYTES = MAX_ORPHAN_BYTES / 2 };

struct extent {
    uint64_t size_bytes;
    double seconds;
};

struct flight_log {
    _Atomic uint32_t reference_count;
    struct extent limit;

    /* Only the recorder that fills it writes the rest, under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    struct frame_queue *queue;
    uint64_t frame_count; /* of all that were ever added */
    struct flight_block *first, *last;
    struct extent total;
    uint64_t newest_group_bytes;
};

static void release_block(struct flight_block *block) {
    if (atomic_fetch_sub(&block->reference_count, 1) > 1) return;
    blob_list_release(block->levels);
    free(block);
}

static void release_blocks(struct flight_block *block, const struct flight_block *end) {
    while (block != end) {
        struct flight_block *next = block->next;
        release_block(block);
        block = next;
    }
}

struct flight_log *flight_log_create(uint32_t seconds, uint32_t mib) {
    struct flight_log *log = malloc(sizeof *log);
    if (log)
        *log = (struct flight_log){1,
                                   {(uint64_t)mib << 20, seconds},
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .advanced = PTHREAD_COND_INITIALIZER};
    return log;
}

struct flight_log *flight_log_retain(struct flight_log *log) {
    if (log) atomic_fetch_add(&log->reference_count, 1);
    return log;
}

void flight_log_release(struct flight_log *log) {
    if (!log || atomic_fetch_sub(&log->reference_count, 1) > 1) return;
    release_blocks(log->first, NULL);
    pthread_cond_destroy(&log->advanced);
    free(log);
}

uint64_t flight_log_limit_bytes(const struct flight_log *log) { return log ? log->limit.size_bytes : 0; }

/* ---- Filling */

void flight_log_set_queue(struct flight_log *log, struct frame_queue *queue) {
    pthread_mutex_lock(&log->lock);
    log->queue = queue;
    pthread_cond_broadcast(&log->advanced);
    pthread_mutex_unlock(&log->lock);
}

/* Returns the first block that must stay, and takes the rest off the total. The newest group always stays.
 * `must_drop` takes at least one group, whose levels may be enough. */
static struct flight_block *drop_old_groups(struct flight_log *log, bool must_drop) {
    struct flight_block *kept = log->first;
    struct extent left = log->total;
    for (struct flight_block *block = kept; block; block = block->next) {
        if (block->is_key) {
            if (left.seconds < log->limit.seconds && log->total.size_bytes <= log->limit.size_bytes &&
                !(must_drop && kept == log->first))
                break;
            kept = block;
            log->total = left;
        }
        left = (struct extent){left.size_bytes - block->size_bytes - block->cost_bytes,
                               left.seconds - (double)block->dt};
    }
    return kept;
}

/* The frames of one level set share a list, so only the first of them counts it. */
static uint32_t cost_of(const struct flight_log *log, const struct blob_list *levels, bool is_key) {
    const bool has_new_list = levels && (is_key || levels != log->last->levels);
    return (uint32_t)(sizeof(struct flight_block) +
                      (has_new_list ? sizeof *levels + levels->count * sizeof(struct level_blob *) : 0));
}

bool flight_log_add(struct flight_log *log, const void *bytes, size_t size_bytes, struct blob_list *levels,
                    uint64_t orphan_bytes) {
    struct block_header header;
    struct recorded_frame head = {0};
    memcpy(&header, bytes, sizeof header);
    const bool is_frame = header.kind == BLOCK_FRAME;
    if (!is_frame && !(header.kind == BLOCK_GAP && log->last)) return true;
    if (is_frame) memcpy(&head, (const char *)bytes + sizeof header, sizeof head);
    if (!(head.flags & FRAME_HAS_LEVEL)) levels = NULL;

    struct flight_block *block = malloc(sizeof *block + size_bytes);
    if (!block) return false;
    const bool is_key = head.flags & FRAME_KEY;
    *block = (struct flight_block){
        NULL, 1, cost_of(log, levels, is_key), is_key, head.dt, blob_list_retain(levels), size_bytes};
    memcpy(block->bytes, bytes, size_bytes);

    pthread_mutex_lock(&log->lock);
    *(log->last ? &log->last->next : &log->first) = block;
    log->last = block;
    log->total = (struct extent){log->total.size_bytes + size_bytes + block->cost_bytes,
                                 log->total.seconds + (double)head.dt};
    log->newest_group_bytes = (is_key ? 0 : log->newest_group_bytes) + size_bytes + block->cost_bytes;
    log->frame_count += is_frame;
    struct flight_block *oldest = log->first;
    log->first = drop_old_groups(log, orphan_bytes > MAX_KEPT_ORPHAN_BYTES);
    pthread_cond_broadcast(&log->advanced);
    pthread_mutex_unlock(&log->lock);
    release_blocks(oldest, log->first);
    return true;
}

bool flight_log_wants_keyframe(const struct flight_log *log, uint64_t orphan_bytes) {
    return log->newest_group_bytes > log->limit.size_bytes / GROUP_DIVISOR ||
           orphan_bytes > MAX_KEPT_ORPHAN_BYTES;
}

/* ---- Reading */

bool flight_log_snapshot(struct flight_log *log, struct array *blocks) {
    const struct timespec deadline = timespec_from_ns(unix_ns() + CATCH_UP_NS);
    pthread_mutex_lock(&log->lock);
    const uint64_t wanted_count = log->queue ? frame_queue_accepted_count(log->queue) : 0;
    while (log->queue && log->frame_count < wanted_count &&
           pthread_cond_timedwait(&log->advanced, &log->lock, &deadline) == 0) {
    }
    bool has_memory = true;
    for (struct flight_block *block = log->first; block && has_memory; block = block->next) {
        struct flight_block **entry = array_add(blocks, sizeof(struct flight_block *));
        has_memory = entry != NULL;
        if (!entry) continue;
        atomic_fetch_add(&block->reference_count, 1);
        *entry = block;
    }
    pthread_mutex_unlock(&log->lock);
    return has_memory;
}

void flight_snapshot_free(struct array *blocks) {
    for (size_t i = 0; i < blocks->count; i++) release_block(((struct flight_block **)blocks->items)[i]);
    array_free(blocks);
}
