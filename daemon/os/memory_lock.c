#include "daemon/os/memory_lock.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/os/log.h"
#include "daemon/os/soft_limit.h"

/* The kernel counts whole mappings against the limit, touched or not, and fails those that pass it. So under
 * any limit worlds would one day fail to open. Only trying tells whether a capability lifts it, since one
 * held in a user namespace does not. */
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
