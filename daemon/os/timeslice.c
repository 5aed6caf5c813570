#include "daemon/os/timeslice.h"

#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct sched_attr, whose header clashes with glibc's. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

/* So that a real-time policy which another thread sets meanwhile is not undone. */
enum { KEEP_POLICY = 0x08 };

enum { SHORTEST_SLICE_NS = 100000 };

void timeslice_shorten(void) {
    struct scheduling scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) < 0 ||
        scheduling.policy != SCHED_OTHER)
        return;
    scheduling.flags |= KEEP_POLICY;
    scheduling.runtime_ns = SHORTEST_SLICE_NS;
    (void)syscall(SYS_sched_setattr, 0, &scheduling, 0);
}
