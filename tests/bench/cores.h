#pragma once
#include <sched.h>
#include <stddef.h>

/* The set of just one of the allowed cores; empty if there are too few. */
static inline cpu_set_t nth_core(const cpu_set_t *allowed, int index) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && index-- == 0) CPU_SET(cpu, &set);
    return set;
}
