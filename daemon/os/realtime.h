/* Runs the threads that frames wait for at a real-time priority: the workers, and the event loop.
 *
 * They share one priority and give way to each other after each piece of work. Below the workers the loop
 * would not hear of a small frame until a large one had ended. Above them, clients that flood it could hold a
 * pinned worker off its CPU in the middle of a task.
 *
 * Threads: the event loop's. */
#pragma once
#include <sched.h>

#include "daemon/engine/sched/pool.h"
#include "daemon/os/loop.h"

struct scheduling {
    int policy;
    struct sched_param parameters;
};

struct realtime {
    struct loop *loop;
    struct pool *pool;
    uint32_t worker_count;
    struct scheduling inherited; /* which is real-time too under chrt */
};

struct realtime realtime_start(struct loop *loop, struct pool *pool, uint32_t worker_count);

/* 0 goes back to what the daemon was started with. A refusal changes nothing, and is only worth a warning. */
void realtime_set(const struct realtime *realtime, uint32_t priority);
