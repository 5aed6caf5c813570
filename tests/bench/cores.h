#pragma once
#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>

#include "shm/base/error.h"

/* The set of just one of the allowed cores; empty if there are too few. */
static inline cpu_set_t nth_core(const cpu_set_t *allowed, int index) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && index-- == 0) CPU_SET(cpu, &set);
    return set;
}

/* Keeps this thread, and all that it starts, to the first of its cores. Gives the cores that it had. */
static inline bool keep_to_one_core(cpu_set_t *allowed, struct error *error) {
    if (sched_getaffinity(0, sizeof *allowed, allowed) < 0)
        return error_set(error, "cannot read the cores: %s", strerror(errno));
    const cpu_set_t one = nth_core(allowed, 0);
    return sched_setaffinity(0, sizeof one, &one) == 0 ||
           error_set(error, "cannot keep to one core: %s", strerror(errno));
}
