/* Implements resource limits and memory locking. */
#include "daemon/os/resource_limits.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/os/log.h"

rlim_t raise_soft_limit(unsigned resource) {
    struct rlimit limit = {0};
    (void)getrlimit(resource, &limit);
    const struct rlimit raised = {.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
    return setrlimit(resource, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

/* The kernel counts whole mappings against the limit, touched or not, and fails a mapping that exceeds it.
 * Under any finite limit, worlds would eventually fail to open. CAP_IPC_LOCK lifts the limit, but not if it
 * is held in a user namespace, so a trial mapping is the only reliable test. */
static bool is_unlimited(rlim_t limit_bytes) {
    if (limit_bytes >= PTRDIFF_MAX) return true;
    const size_t size_bytes = (size_t)limit_bytes + 1;
    void *trial = mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial == MAP_FAILED) return false;
    munmap(trial, size_bytes);
    return true;
}

static void lock_all(void) {
    const char *reason = NULL;
    if (!is_unlimited(raise_soft_limit(RLIMIT_MEMLOCK)))
        reason = "locked memory is limited";
    else if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0)
        reason = strerror(errno);
    if (reason)
        log_line(LEVEL_WARNING,
                 "lock_memory is not permitted (%s); give the service LimitMEMLOCK=infinity, or the process "
                 "\"ulimit -l unlimited\" or CAP_IPC_LOCK",
                 reason);
    else
        log_line(LEVEL_INFO, "memory is locked");
}

void memory_lock_set(bool locked) {
    if (locked)
        lock_all();
    else
        (void)munlockall();
}
