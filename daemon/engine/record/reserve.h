/* Stops a recording before it fills its file system, or the memory of its writer's cgroup.
 *
 * Threads: the writer's. */
#pragma once
#include "daemon/engine/record/outlet.h"

/* It starts all zero. */
struct reserve {
    uint64_t credit_bytes; /* that may be written before the free space is measured again */
    const char *shortage;  /* NULL, or why the recording must stop */
};

/* Asked before each block. It refuses once, with ENOSPC, and allows the next block so that the recording can
 * be given its end. */
bool reserve_allows(struct reserve *reserve, const struct outlet *outlet, size_t size_bytes);
