/* A pool of worker threads that runs jobs. A job is a series of passes, and a pass is a set of independent
 * tasks. No thread blocks between passes: the thread that finishes a pass's last task asks the job for the
 * next pass. Before each task a worker chooses the job that has recently had the least processor time, so no
 * job can starve another.
 *
 * A lent pool has no threads. Where another pool would wake a worker, it queues a call with someone else's
 * scheduler, the lender. That call acts as the worker, and returns where a thread would sleep.
 *
 * Threads: different jobs may be used from different threads. For one job, job_wake must not run at the same
 *          time as job_cancel. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event;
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

struct lender {
    /* Has run(argument) called once, and returns nonzero; or refuses, and returns 0. A call that is made
     * inside `enqueue`, on its thread, does no work and counts as a refusal, whatever `enqueue` returns. */
    int (*enqueue)(void (*run)(void *argument), void *argument, void *context);
    void *context;
};

/* Tasks run on the pool's own stacks, and `enqueue` on that of its caller. Returns NULL without memory. */
struct pool *pool_create_lent(struct lender lender, uint32_t worker_count, size_t stack_bytes);

/* Every job must have been removed. A lent pool waits for the calls that have started, and queues no more.
 * Those that are still queued do nothing, except that the last frees the pool. */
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

/* ---- The jobs of a lent pool. The lender may refuse, or its only thread may be the one that waits for the
 * job, so the waiting thread must help. Only one thread at a time may wake, help or remove a job. */

/* Call this before job_wake. The event is signalled when the job becomes stranded, and to end the sleep of
 * job_help. It must last until job_remove has returned. */
void job_set_event(struct job *job, const struct event *event);

/* Returns whether the job has tasks to run, and the lender has no call that would run them. */
bool job_is_stranded(const struct job *job);

/* Runs the job's tasks until is_done returns true or the deadline passes. If it runs out of tasks, it sleeps
 * until the event is signalled, and returns. With a deadline in the past it never sleeps, and works only on a
 * job that stays stranded, for about a millisecond. */
void job_help(struct job *job, uint64_t deadline_ns, bool (*is_done)(void *context), void *context);

/* ---- Watching */

/* For a watchdog. Returns false if, for the whole time since the previous call, a worker has been inside one
 * task, or tasks have waited and no worker has run any. Always call it from the same thread. */
bool pool_made_progress(struct pool *pool);
