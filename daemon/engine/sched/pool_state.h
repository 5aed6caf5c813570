/* What the three files of the pool share: pool.c (its life), job.c (a job's) and worker.c (the threads). */
#pragma once
#include <semaphore.h>

#include "daemon/engine/sched/pool.h"
#include "daemon/engine/sched/task_ranges.h"

enum { POOL_MAX_JOBS = 1 << 17, JOBS_PER_WORD = 64 };

enum {
    JOB_OWNED = 1 << 0, /* a pass is running, or some thread is asking for the next */
    JOB_WOKEN = 1 << 1, /* since next_pass was last begun */
    JOB_CANCELLED = 1 << 2,
};

/* A removed job is kept for reuse until the pool ends, so a worker can look at any job without holding it. */
struct job {
    alignas(CACHE_PAIR_BYTES) struct claims claims;
    _Atomic bool is_shared;     /* a pass has had several tasks since it last rested */
    _Atomic int64_t service_ns; /* its place in the queue: the worker time that it has been charged */

    alignas(CACHE_PAIR_BYTES) _Atomic uint32_t state;
    struct job_work work;
    struct pool *pool;
    uint32_t index;
    bool listed; /* the owner's */
    bool owned_when_cancelled;
    bool in_use;    /* under the pool's lock */
    sem_t released; /* posted once, by the owner of a cancelled job */
    struct task_range ranges[];
};

enum worker_state { WORKER_BUSY, WORKER_SEARCHING, WORKER_ASLEEP };

struct worker {
    alignas(CACHE_PAIR_BYTES) _Atomic uint32_t state;
    sem_t alarm;     /* posted by whoever else takes the state away from WORKER_ASLEEP */
    _Atomic int cpu; /* where it last found itself; -1 while it sleeps */

    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t steps; /* odd while it works on a job */
    uint64_t steps_seen;                              /* pool_made_progress's */
    const struct job *last_job;
    uint64_t cpu_ns, cpu_read_ns;    /* its processor time, and when that was read */
    uint64_t offer_ns;               /* when it next offers its core to others */
    uint64_t pause_ns, pause_end_ns; /* of its latest pause in those offers */
    uint64_t look_around_ns;         /* when it next looks whether another worker has its CPU */
    struct pool *pool;
    uint32_t index;
    pthread_t thread;
};

struct pool {
    uint32_t worker_count, started_count;
    struct worker *workers;
    _Atomic bool stopping, yielding;
    bool tasks_were_waiting; /* pool_made_progress's */

    pthread_mutex_t lock; /* only for adding and removing jobs */
    struct job **jobs;    /* an entry is written once, before job_count covers it */
    _Atomic uint32_t job_count;

    /* The service of the jobs that are being worked on now. */
    alignas(CACHE_PAIR_BYTES) _Atomic int64_t level_ns;
    /* A bit for each job that has passes on the workers. */
    alignas(CACHE_PAIR_BYTES) _Atomic uint64_t listed[POOL_MAX_JOBS / JOBS_PER_WORD];
};

/* For the worker that has finished a pass's last task. False if the job then rests. */
bool job_continue(struct job *job);

void *worker_main(void *argument);

/* Sees that so many workers will look for tasks, as far as there are any that are not busy. */
void workers_wake(struct pool *pool, uint32_t first_worker, uint32_t wanted_count);

bool pool_has_tasks(const struct pool *pool);
