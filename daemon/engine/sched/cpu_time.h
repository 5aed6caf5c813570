/* Measures the processor time that a worker uses, and leaves some of it to other threads.
 *
 * Threads: only the worker's own. */
#pragma once
#include <sched.h>

#include "shm/base/clock.h"

enum { CPU_CLOCK_INTERVAL_NS = 250000 };

/* For yield_periodically. */
enum {
    YIELD_INTERVAL_NS = 200000,
    LONG_YIELD_NS = 1000000,
    MIN_BACKOFF_NS = 10000000,
    MAX_BACKOFF_NS = 640000000
};

/* Starts zeroed. */
struct cpu_time {
    uint64_t cpu_ns, cpu_read_ns; /* the thread's processor time, and when that was read */
    uint64_t next_yield_ns, backoff_ns, backoff_end_ns;
};

/* A job is not charged for time in which its worker was descheduled, or it would have to wait until every
 * other job had run for as long. The thread's CPU clock costs a system call, so it is read only now and then.
 */
static inline uint64_t time_to_charge(struct cpu_time *time, uint64_t start_ns, uint64_t end_ns) {
    const uint64_t elapsed_ns = end_ns - start_ns;
    struct timespec used;
    if (end_ns - time->cpu_read_ns < CPU_CLOCK_INTERVAL_NS ||
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) < 0)
        return elapsed_ns;
    const uint64_t cpu_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    const uint64_t ran_ns = cpu_ns - time->cpu_ns;
    time->cpu_ns = cpu_ns;
    time->cpu_read_ns = end_ns;
    return ran_ns < elapsed_ns ? ran_ns : elapsed_ns;
}

/* The backoff grows for as long as each one is soon followed by another long yield. */
static inline uint64_t next_backoff(struct cpu_time *time, uint64_t now_ns) {
    if (now_ns > time->backoff_end_ns + MIN_BACKOFF_NS)
        time->backoff_ns = MIN_BACKOFF_NS;
    else if (time->backoff_ns < MAX_BACKOFF_NS)
        time->backoff_ns *= 4;
    time->backoff_end_ns = now_ns + time->backoff_ns;
    return time->backoff_ns;
}

/* Without these yields, a game or the event loop that wakes on this CPU may wait milliseconds for the
 * kernel's next tick, and then preempt the worker in the middle of a task. The worker backs off after a long
 * yield, or a thread that never sleeps would get nearly all of the CPU. */
static inline void yield_periodically(struct cpu_time *time, uint64_t now_ns) {
    if (now_ns < time->next_yield_ns) return;
    (void)sched_yield();
    const uint64_t resumed_ns = monotonic_ns(), yielded_ns = resumed_ns - now_ns;
    time->next_yield_ns = resumed_ns + (yielded_ns < LONG_YIELD_NS ? YIELD_INTERVAL_NS + yielded_ns
                                                                   : next_backoff(time, resumed_ns));
}
