/* Runs jobs on worker threads. A job is a series of passes of independent tasks, and nothing waits between
 * them: the thread that finishes a pass's last task asks for the next pass. Before each task a worker turns
 * to the job that has had the least time of late, so no job can starve another.
 *
 * The pool knows nothing of worlds or sockets, and needs only POSIX threads.
 *
 * Threads: different jobs may be used from different threads. One job's wakes must not overlap its cancel. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool;
struct job;

struct job_work {
    /* Has the job to itself. Gives the next pass's task count, or 0 to rest until the next wake. */
    uint32_t (*next_pass)(void *context);
    void (*run_task)(void *context, uint32_t task);
    void *context;
    /* Whether the present pass is sure to be short. NULL: every pass is. */
    bool (*is_short)(void *context);
};

/* The threads are called NAME-0, NAME-1 and so on. Returns NULL, with errno, on failure. */
struct pool *pool_create(const char *name, uint32_t worker_count, size_t stack_bytes);

/* Every job must have been removed. */
void pool_destroy(struct pool *pool);

/* For pinning it to a CPU. */
pthread_t pool_thread(const struct pool *pool, uint32_t worker);

/* Has the workers offer their CPU to other threads after each task. */
void pool_set_yielding(struct pool *pool, bool yielding);

/* The job starts at rest. NULL if there is no memory or room. */
struct job *pool_add_job(struct pool *pool, struct job_work work);

/* Sees to it that next_pass is called after this moment. Never blocks. The caller runs short passes of a
 * single task itself for some microseconds, since waking a worker would take longer, so it needs a worker's
 * stack.
 */
void job_wake(struct job *job);

/* Whether some worker has nothing to do just now. For the job's own tasks to ask. */
bool job_could_have_help(const struct job *job);

/* Stops the job from beginning further tasks, even in the middle of a pass. Never blocks. */
void job_cancel(struct job *job);

/* Follows job_cancel. Waits for the tasks that had begun, after which the job's work is never called. */
void job_remove(struct job *job);

/* False if, ever since the call before, a worker has been inside one task or tasks have waited with no worker
 * moving. One thread only may ask. */
bool pool_made_progress(struct pool *pool);
