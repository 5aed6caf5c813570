/* Waiting for a condition, by the clock of shm/base/clock.h. */
#pragma once
#include <pthread.h>

#include "shm/base/clock.h"

static inline void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* UINT64_MAX is no deadline. */
static inline void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns) {
    const struct timespec deadline = timespec_from_ns(deadline_ns);
    (void)(deadline_ns == UINT64_MAX ? pthread_cond_wait(condition, lock)
                                     : pthread_cond_timedwait(condition, lock, &deadline));
}
