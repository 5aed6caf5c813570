/* Replaces the worker pool at link time. The thread that wakes a job runs it until it is idle, so an input
 * always takes the same path. Tasks run in reverse order, since their order must not matter. */
#include "tests/fuzz/inline_pool.h"

#include <stdlib.h>

#include "daemon/engine/sched/pool.h"
#include "shm/base/clock.h"

struct job {
    struct job_work work;
};

static uint64_t stop_ns;
static bool has_stopped;

void inline_pool_set_deadline(uint64_t deadline_ns) {
    stop_ns = deadline_ns;
    has_stopped = false;
}

bool inline_pool_has_stopped(void) { return has_stopped; }

struct job *pool_add_job(struct pool *pool, struct job_work work) {
    (void)pool;
    struct job *job = malloc(sizeof *job);
    if (job) job->work = work;
    return job;
}

void job_wake(struct job *job) {
    const struct job_work *work = &job->work;
    if (has_stopped) return;
    for (uint32_t left = work->next_pass(work->context); left > 0; left = work->next_pass(work->context))
        while (left > 0) {
            has_stopped = stop_ns != 0 && monotonic_ns() > stop_ns;
            if (has_stopped) return;
            work->run_task(work->context, --left);
        }
}

bool job_could_have_help(const struct job *job) {
    (void)job;
    return false;
}

void job_cancel(struct job *job) { (void)job; }

void job_remove(struct job *job) { free(job); }
