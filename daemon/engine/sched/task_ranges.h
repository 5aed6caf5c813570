/* Hands out the tasks of one pass, each exactly once, without locks. Every worker has a contiguous range that
 * it takes from the front; one that runs out steals from the back of the others'.
 *
 * Threads: any may take and finish at any time. Only the one that owns the job, between passes, deals. */
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Processors fetch cache lines in pairs. */
enum { CACHE_PAIR_BYTES = 128 };

struct task_range {
    alignas(
        CACHE_PAIR_BYTES) _Atomic uint64_t bounds; /* the first task in the low half, the end in the high */
};

struct claims {
    _Atomic uint32_t unclaimed, unfinished;
    uint32_t worker_count;
    struct task_range *ranges; /* one for each worker; borrowed */
};

/* Once this returns, the pass may have run to its end on other threads. */
void claims_deal(struct claims *claims, uint32_t task_count);

static inline bool claims_available(const struct claims *claims) {
    return atomic_load(&claims->unclaimed) > 0;
}

bool claims_take(struct claims *claims, uint32_t worker, uint32_t *task);

/* True for the last task of the pass: the caller then sees all that the others wrote. */
bool claims_finish(struct claims *claims);
