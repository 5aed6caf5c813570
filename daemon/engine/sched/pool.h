/* A pool of worker threads that runs jobs. A job is a series of passes, and a pass is a set of independent
 * tasks. No thread blocks between passes: the thread that finishes a pass's last task asks the job for the
 * next pass. Before each task a worker chooses the job that has recently had the least processor time, so no
 * job can starve another.
 *
 * Threads: different jobs may be used from different threads. For one job, job_wake must not run at the same
 *          time as job_cancel. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool;
struct job;

struct job_work {
    /* Returns the next pass's task count, or 0 to idle until job_wake. No task of the job runs meanwhile. */
    uint32_t (*next_pass)(void *context);
    void (*run_task)(void *context, uint32_t task);
    void *context;
    /* Returns whether the current pass is certain to be short. NULL means that every pass is. */
    bool (*is_short)(void *context);
};

/* The threads are called NAME-0, NAME-1 and so on. Returns NULL, with errno, on failure. */
struct pool *pool_create(const char *name, uint32_t worker_count, size_t stack_bytes);

/* Every job must have been removed. */
void pool_destroy(struct pool *pool);

/* Returns a worker's thread, so that the caller can set its affinity or priority. */
pthread_t pool_thread(const struct pool *pool, uint32_t worker);

/* Makes the workers call sched_yield after each task, which real-time threads of equal priority need. */
void pool_set_yielding(struct pool *pool, bool yielding);

/* The job starts idle. Returns NULL without memory, or if the pool has its maximum number of jobs. */
struct job *pool_add_job(struct pool *pool, struct job_work work);

/* Guarantees a later call of next_pass, and never blocks. For a few microseconds the calling thread runs
 * short single-task passes itself, which is faster than waking a worker, so it needs as much stack as a
 * worker. */
void job_wake(struct job *job);

/* Returns whether some worker is idle. A job uses this to decide whether to split a pass into several tasks.
 */
bool job_could_have_help(const struct job *job);

/* Stops the job from starting further tasks, even in the middle of a pass. Never blocks. */
void job_cancel(struct job *job);

/* Call this after job_cancel. It waits for the running tasks, after which no callback is called again. */
void job_remove(struct job *job);

/* For a watchdog. Returns false if, for the whole time since the previous call, a worker has been inside one
 * task, or tasks have waited and no worker has run any. Always call it from the same thread. */
bool pool_made_progress(struct pool *pool);
