/* Moves a job from pass to pass. Between passes exactly one thread owns it: the one that woke it from rest,
 * or the one that finished the last task. */
#include "daemon/engine/sched/pool_state.h"
#include "shm/base/clock.h"

/* About what a sleeping worker takes to get going. */
#define WAKER_BUDGET_NS (50 * NS_PER_US)

static void set_listed(struct job *job, bool listed) {
    if (job->listed == listed) return;
    job->listed = listed;
    atomic_fetch_xor(&job->pool->listed[job->index / JOBS_PER_WORD], UINT64_C(1)
                                                                         << job->index % JOBS_PER_WORD);
}

/* Fails if the job has been woken since its owner last asked for a pass. */
static bool try_release(struct job *job) {
    set_listed(job, false);
    atomic_store_explicit(&job->is_shared, false, memory_order_relaxed);
    uint32_t state = atomic_load(&job->state);
    while (!(state & JOB_WOKEN)) {
        if (!atomic_compare_exchange_weak(&job->state, &state, state & ~(uint32_t)JOB_OWNED)) continue;
        if (state & JOB_CANCELLED) sem_post(&job->released);
        return true;
    }
    return false;
}

/* After 0 the caller no longer owns the job. */
static uint32_t next_pass_or_release(struct job *job) {
    do {
        /* Workers read this line for every task, so it is written only when it must be. */
        uint32_t state = atomic_load(&job->state);
        if (state & JOB_WOKEN) state = atomic_fetch_and(&job->state, ~(uint32_t)JOB_WOKEN);
        const uint32_t task_count = state & JOB_CANCELLED ? 0 : job->work.next_pass(job->work.context);
        if (task_count > 0) return task_count;
    } while (!try_release(job));
    return 0;
}

static void publish(struct job *job, uint32_t task_count, uint32_t wanted_workers) {
    set_listed(job, true);
    if (task_count > 1) atomic_store_explicit(&job->is_shared, true, memory_order_relaxed);
    claims_deal(&job->claims, task_count);
    /* Each job asks its own workers first, so that small ones spread out and find their caches warm. */
    workers_wake(job->pool, job->index % job->pool->worker_count, wanted_workers);
}

bool job_continue(struct job *job) {
    const uint32_t task_count = next_pass_or_release(job);
    if (task_count > 0) publish(job, task_count, task_count - 1);
    return task_count > 0;
}

static bool is_short(const struct job *job) {
    return !job->work.is_short || job->work.is_short(job->work.context);
}

void job_wake(struct job *job) {
    if (atomic_fetch_or(&job->state, JOB_OWNED | JOB_WOKEN) & JOB_OWNED) return;
    const uint64_t budget_end_ns = monotonic_ns() + WAKER_BUDGET_NS;
    uint32_t task_count = next_pass_or_release(job);
    while (task_count == 1 && is_short(job) && monotonic_ns() < budget_end_ns) {
        job->work.run_task(job->work.context, 0);
        task_count = next_pass_or_release(job);
    }
    /* One worker to spare, in case another's core is taken. */
    if (task_count > 0) publish(job, task_count, task_count + 1);
}

bool job_could_have_help(const struct job *job) {
    const struct pool *pool = job->pool;
    for (uint32_t i = 0; i < pool->worker_count; i++)
        if (atomic_load_explicit(&pool->workers[i].state, memory_order_relaxed) != WORKER_BUSY) return true;
    return false;
}

void job_cancel(struct job *job) {
    job->owned_when_cancelled = (atomic_fetch_or(&job->state, JOB_CANCELLED) & JOB_OWNED) != 0;
}
