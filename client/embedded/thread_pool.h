/* The workers that a process's worlds share: threads, or tasks in the game's job system. They start with the
 * first world and end with the last, so a game may unload the library once it has closed its worlds.
 *
 * Threads: any. */
#pragma once
#include <sys/types.h>

#include "daemon/engine/sched/pool.h"
#include "jostle.h"

struct thread_pool {
    struct pool *pool;
    jostle_job_system workers; /* for threads, only worker_count is set */
    uint32_t world_count;
    pid_t process;
};

/* Starts a new pool if there is none, or if the game now wants other workers. */
jostle_status thread_pool_acquire(struct thread_pool **threads);
void thread_pool_release(struct thread_pool *threads);

static inline bool thread_pool_is_lent(const struct thread_pool *threads) {
    return threads->workers.enqueue != NULL;
}

/* Whether this process is a forked child of the one that has the threads. */
bool thread_pool_is_inherited(const struct thread_pool *threads);
