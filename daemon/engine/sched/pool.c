#include "daemon/engine/sched/pool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/port/thread.h"
#include "daemon/engine/sched/pool_state.h"

/* The size is a multiple of the alignment, as that of every struct here is. */
static void *allocate_aligned(size_t size_bytes) {
    void *memory = aligned_alloc(CACHE_PAIR_BYTES, size_bytes);
    return memory ? memset(memory, 0, size_bytes) : NULL;
}

static int start_workers(struct pool *pool, const char *name, size_t stack_bytes) {
    for (; pool->started_count < pool->worker_count; pool->started_count++) {
        struct worker *worker = &pool->workers[pool->started_count];
        worker->pool = pool;
        worker->index = pool->started_count;
        sem_init(&worker->alarm, 0, 0);
        char numbered[16];
        (void)snprintf(numbered, sizeof numbered, "%.9s-%u", name, (uint16_t)worker->index);
        const int err = thread_start(&worker->thread, numbered, stack_bytes, worker_main, worker);
        if (err) return err;
    }
    return 0;
}

struct pool *pool_create(const char *name, uint32_t worker_count, size_t stack_bytes) {
    struct pool *pool = allocate_aligned(sizeof *pool);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pool->worker_count = worker_count;
    pool->workers = allocate_aligned(worker_count * sizeof *pool->workers);
    pool->jobs = calloc(POOL_MAX_JOBS, sizeof(struct job *));
    const int err = pool->workers && pool->jobs ? start_workers(pool, name, stack_bytes) : ENOMEM;
    if (!err) return pool;
    pool_destroy(pool);
    errno = err;
    return NULL;
}

void pool_destroy(struct pool *pool) {
    atomic_store(&pool->stopping, true);
    for (uint32_t i = 0; i < pool->started_count; i++) sem_post(&pool->workers[i].alarm);
    for (uint32_t i = 0; i < pool->started_count; i++) pthread_join(pool->workers[i].thread, NULL);
    for (uint32_t i = 0; i < pool->started_count; i++) sem_destroy(&pool->workers[i].alarm);
    for (uint32_t i = 0; pool->jobs && i < atomic_load(&pool->job_count); i++) {
        sem_destroy(&pool->jobs[i]->released);
        free(pool->jobs[i]);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool->jobs);
    free(pool->workers);
    free(pool);
}

pthread_t pool_thread(const struct pool *pool, uint32_t worker) { return pool->workers[worker].thread; }

void pool_set_yielding(struct pool *pool, bool yielding) { atomic_store(&pool->yielding, yielding); }

/* The lowest free one, which keeps the workers' scan of the list short. */
static struct job *find_free_job(struct pool *pool) {
    const uint32_t job_count = atomic_load(&pool->job_count);
    for (uint32_t i = 0; i < job_count; i++)
        if (!pool->jobs[i]->in_use) return pool->jobs[i];
    if (job_count == POOL_MAX_JOBS) return NULL;

    struct job *job = allocate_aligned(sizeof *job + pool->worker_count * sizeof *job->ranges);
    if (!job) return NULL;
    job->pool = pool;
    job->index = job_count;
    job->claims.worker_count = pool->worker_count;
    job->claims.ranges = job->ranges;
    sem_init(&job->released, 0, 0);
    pool->jobs[job_count] = job;
    atomic_store(&pool->job_count, job_count + 1);
    return job;
}

struct job *pool_add_job(struct pool *pool, struct job_work work) {
    pthread_mutex_lock(&pool->lock);
    struct job *job = find_free_job(pool);
    if (job) {
        job->in_use = true;
        job->work = work;
        atomic_store(&job->state, 0);
    }
    pthread_mutex_unlock(&pool->lock);
    return job;
}

void job_remove(struct job *job) {
    if (job->owned_when_cancelled)
        while (sem_wait(&job->released) < 0 && errno == EINTR) {
        }
    struct pool *pool = job->pool;
    pthread_mutex_lock(&pool->lock);
    job->in_use = false;
    pthread_mutex_unlock(&pool->lock);
}

bool pool_made_progress(struct pool *pool) {
    bool one_is_stuck = false, one_moved = false;
    for (uint32_t i = 0; i < pool->worker_count; i++) {
        struct worker *worker = &pool->workers[i];
        const uint64_t steps = atomic_load_explicit(&worker->steps, memory_order_relaxed);
        if (steps != worker->steps_seen)
            one_moved = true;
        else if (steps % 2)
            one_is_stuck = true;
        worker->steps_seen = steps;
    }
    const bool tasks_were_left = pool->tasks_were_waiting && !one_moved;
    pool->tasks_were_waiting = pool_has_tasks(pool);
    return !one_is_stuck && !tasks_were_left;
}
