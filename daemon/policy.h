/* A thread's scheduling policy. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

static inline bool is_realtime(int policy) {
    const int plain = policy & ~SCHED_RESET_ON_FORK;
    return plain == SCHED_FIFO || plain == SCHED_RR;
}

/* For a thread that does slow work, should it have inherited a real-time policy. */
static inline void leave_realtime(void) {
    if (is_realtime(sched_getscheduler(0)))
        (void)pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
}
