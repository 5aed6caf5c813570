#include "daemon/os/realtime.h"

#include <errno.h>
#include <string.h>

#include "daemon/os/log.h"
#include "daemon/os/policy.h"
#include "daemon/os/soft_limit.h"

static void take_turns(const struct realtime *realtime, const struct scheduling *scheduling) {
    loop_set_yielding(realtime->loop, is_realtime(scheduling->policy));
    pool_set_yielding(realtime->pool, is_realtime(scheduling->policy));
}

struct realtime realtime_start(struct loop *loop, struct pool *pool, uint32_t worker_count) {
    struct realtime realtime = {.loop = loop, .pool = pool, .worker_count = worker_count};
    (void)pthread_getschedparam(pthread_self(), &realtime.inherited.policy, &realtime.inherited.parameters);
    take_turns(&realtime, &realtime.inherited);
    return realtime;
}

/* Gives an errno. What permits it for one thread permits it for all. */
static int schedule(const struct realtime *realtime, const struct scheduling *scheduling) {
    const int policy = scheduling->policy;
    int err = pthread_setschedparam(pthread_self(), policy, &scheduling->parameters);
    if (!err) take_turns(realtime, scheduling);
    for (uint32_t i = 0; !err && i < realtime->worker_count; i++)
        err = pthread_setschedparam(pool_thread(realtime->pool, i), policy, &scheduling->parameters);
    return err;
}

void realtime_set(const struct realtime *realtime, uint32_t priority) {
    const struct scheduling wanted = {.policy = SCHED_FIFO, .parameters.sched_priority = (int)priority};
    (void)raise_soft_limit(RLIMIT_RTPRIO);
    const int err = schedule(realtime, priority ? &wanted : &realtime->inherited);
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
