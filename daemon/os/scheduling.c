/* Applies real-time priorities and time slices. */
#include "daemon/os/scheduling.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/os/resource_limits.h"

/* The kernel's struct sched_attr, whose header conflicts with glibc's. */
struct kernel_sched_attr {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

/* SCHED_FLAG_KEEP_POLICY, which preserves a real-time policy that another thread sets between the two calls.
 */
enum { KEEP_POLICY = 0x08 };

enum { MIN_TIME_SLICE_NS = 100000 };

void shorten_time_slice(void) {
    struct kernel_sched_attr attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.flags |= KEEP_POLICY;
    attributes.runtime_ns = MIN_TIME_SLICE_NS;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void set_yielding(const struct realtime *realtime, int policy) {
    loop_set_yielding(realtime->loop, is_realtime(policy));
    pool_set_yielding(realtime->pool, is_realtime(policy));
}

struct realtime realtime_start(struct loop *loop, struct pool *pool, uint32_t worker_count) {
    struct realtime realtime = {.loop = loop, .pool = pool, .worker_count = worker_count};
    (void)pthread_getschedparam(pthread_self(), &realtime.inherited.policy, &realtime.inherited.parameters);
    set_yielding(&realtime, realtime.inherited.policy);
    return realtime;
}

/* Returns 0 or an errno value. All threads have the same permissions, so only the first call should fail. */
static int apply_policy(const struct realtime *realtime, const struct thread_policy *wanted) {
    int err = pthread_setschedparam(pthread_self(), wanted->policy, &wanted->parameters);
    if (!err) set_yielding(realtime, wanted->policy);
    for (uint32_t i = 0; !err && i < realtime->worker_count; i++)
        err = pthread_setschedparam(pool_thread(realtime->pool, i), wanted->policy, &wanted->parameters);
    return err;
}

void realtime_set(const struct realtime *realtime, uint32_t priority) {
    const struct thread_policy wanted = {.policy = SCHED_FIFO, .parameters.sched_priority = (int)priority};
    (void)raise_soft_limit(RLIMIT_RTPRIO);
    const int err = apply_policy(realtime, priority ? &wanted : &realtime->inherited);
    if (err && priority)
        log_line(LEVEL_WARNING,
                 "realtime_priority: %u is not permitted (%s); give the service LimitRTPRIO=%u and "
                 "RestrictRealtime=no, or the process \"ulimit -r %u\" or CAP_SYS_NICE",
                 priority, strerror(err), priority, priority);
    else if (err)
        log_line(LEVEL_WARNING, "realtime_priority: cannot switch it off: %s", strerror(err));
    else if (priority)
        log_line(LEVEL_INFO, "frames run at real-time priority %u", priority);
}
