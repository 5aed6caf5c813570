#pragma once
#include <sys/resource.h>

/* Raises one of the process's limits as far as it may, and gives the limit then in force. */
static inline rlim_t raise_soft_limit(unsigned resource) {
    struct rlimit limit = {0};
    (void)getrlimit(resource, &limit);
    const struct rlimit raised = {.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
    return setrlimit(resource, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
