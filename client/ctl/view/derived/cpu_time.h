/* The clock for the limits on finding routes and walkable ground. */
#pragma once
#include <time.h>

#include "shm/base/clock.h"

/* Unlike the wall clock, this does not make a busy machine leave more out of a page. */
static inline uint64_t thread_time_ns(void) {
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}
