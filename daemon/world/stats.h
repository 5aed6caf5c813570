/* Timing and error statistics of a world's frames, for the daemon's status.
 *
 * Threads: one adds frames, while any may read. */
#pragma once
#include <pthread.h>

#include "daemon/engine/frame_runner.h"
#include "shm/protocol/status.h"

enum { RECENT_FRAMES = 512 };

/* It starts zeroed, with an initialised lock. */
struct world_stats {
    pthread_mutex_t lock;
    struct world_status row; /* only its fields about frames are used */
    uint64_t recent_ns[RECENT_FRAMES];
};

struct frame_stats {
    uint64_t tick, member_wait_ns;
    const struct frame *solved; /* NULL if the frame was not solved */
    const struct frame_outcome *outcome;
    bool is_partial, has_failed_member;
    const struct error *error; /* why a member failed or an agent was rejected; may be NULL */
};

void stats_add_frame(struct world_stats *stats, const struct frame_stats *frame);
void stats_set_awaited(struct world_stats *stats, uint32_t count, uint32_t pid);

/* Returns a row with only its fields about frames filled in. */
struct world_status stats_read(struct world_stats *stats);
