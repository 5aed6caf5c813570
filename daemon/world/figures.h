/* What a world's frames have cost and how they went, for the status.
 *
 * Threads: any. */
#pragma once
#include <pthread.h>

#include "daemon/world/round.h"

enum { RECENT_FRAMES = 512 };

struct figures {
    pthread_mutex_t lock;
    struct world_row row; /* its fields about frames */
    uint64_t recent_ns[RECENT_FRAMES];
};

struct frame_times {
    uint64_t solve_ns, member_wait_ns, worker_wait_ns;
};

void figures_init(struct figures *figures);

/* For a round that has ended. */
void figures_add_frame(struct figures *figures, const struct round *round, uint64_t tick,
                       struct frame_times times);
void figures_set_awaited(struct figures *figures, uint32_t count, uint32_t pid);

/* A row with only its fields about frames filled in. */
struct world_row figures_read(struct figures *figures);
