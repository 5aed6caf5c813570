/* A thread's scheduling policy. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

static inline bool is_realtime(int policy) {
    const int plain = policy & ~SCHED_RESET_ON_FORK;
    return plain == SCHED_FIFO || plain == SCHED_RR;
}

/* For a thread that does slow work, should it have inherited a real-time policy. */
static inline void leave_realtime(void) {
    if (is_realtime(sched_getscheduler(0)))
        (void)pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
}

/* For a thread whose work can wait. It gets about a tenth of a core that a worker also wants. With less,
 * games that wait for their level after a restart would starve beside those that have resumed. */
static inline void give_way_to_frames(void) {
    enum { NICENESS_ADDED = 10 };
    leave_realtime();
    (void)setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS_ADDED);
}
