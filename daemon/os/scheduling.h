/* Sets the scheduling policy and priority of the daemon's threads. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "daemon/engine/sched/pool.h"
#include "daemon/os/loop.h"

/* ---- The calling thread */

static inline bool is_realtime(int policy) {
    const int base_policy = policy & ~SCHED_RESET_ON_FORK;
    return base_policy == SCHED_FIFO || base_policy == SCHED_RR;
}

/* A thread that does slow work calls this, in case it has inherited a real-time policy. */
static inline void leave_realtime(void) {
    if (is_realtime(sched_getscheduler(0)))
        (void)pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
}

/* Leaves the thread about a tenth of a CPU that a worker also wants. With a smaller share, games that wait
 * for their level after a restart would be starved by games that have already resumed. */
static inline void lower_thread_priority(void) {
    enum { NICENESS_ADDED = 10 };
    leave_realtime();
    (void)setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS_ADDED);
}

/* Lets the thread preempt others on its CPU when it wakes, without raising its share of that CPU. This needs
 * no privilege. It has no effect before Linux 6.12, or under a real-time policy. */
void shorten_time_slice(void);

/* ---- The threads that frames wait for: the workers and the event loop
 *
 * Under a real-time policy they share one priority, and yield to each other after each piece of work. With a
 * lower priority, the event loop would not see a small frame until a large one had finished. With a higher
 * one, clients that flood the event loop could keep a pinned worker off its CPU in the middle of a task.
 *
 * Call these functions on the event loop's thread. */

struct thread_policy {
    int policy;
    struct sched_param parameters;
};

struct realtime {
    struct loop *loop;
    struct pool *pool;
    uint32_t worker_count;
    struct thread_policy inherited; /* already real-time if the daemon was started with chrt */
};

struct realtime realtime_start(struct loop *loop, struct pool *pool, uint32_t worker_count);

/* A priority of 0 restores the inherited policy. A failure changes nothing, and is logged as a warning. */
void realtime_set(const struct realtime *realtime, uint32_t priority);
