/* Raises the process's resource limits, and locks its memory if RLIMIT_MEMLOCK allows. */
#pragma once
#include <stdbool.h>
#include <sys/resource.h>

/* Raises a soft limit to its hard limit, and returns the limit that then applies. */
rlim_t raise_soft_limit(unsigned resource);

/* Keeps every page that the daemon has touched in RAM, including those of the games' rings. Address space
 * that is only reserved stays uncommitted. A failure leaves nothing locked, and is logged as a warning. */
void memory_lock_set(bool locked);
