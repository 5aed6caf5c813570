/* A game's job system: one queue, and threads that are as awkward as a game's can be. They have small stacks,
 * round toward zero and flush denormals, and on Windows every second one is a fiber. It needs only
 * <jostle.h> and POSIX threads. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "jostle.h"

enum { JOB_QUEUE_SLOTS = 512, JOB_QUEUE_THREADS = 8 };

struct job_queue {
    /* Set these two before job_queue_start. */
    uint32_t capacity; /* jostle's tasks find the queue full when it has this many */
    enum { WHEN_FULL_REFUSE, WHEN_FULL_RUN, WHEN_FULL_RUN_AND_RETURN_0 } when_full;

    _Atomic uint32_t enqueue_count, peak_count;
    _Atomic(const char *) fault; /* NULL, or the last promise that jostle broke */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct queued_job {
        jostle_task task;
        void *argument;
        bool is_the_games;
    } jobs[JOB_QUEUE_SLOTS];
    uint32_t first, count;
    bool is_stopping;
    pthread_t threads[JOB_QUEUE_THREADS];
    uint32_t thread_count;
    _Atomic uint32_t started_count;
};

/* Without threads, jobs run only in job_queue_run_one and job_queue_stop. */
void job_queue_start(struct job_queue *queue, uint32_t thread_count);

/* Runs the jobs that are left, and ends the threads. */
void job_queue_stop(struct job_queue *queue);

/* Calls jostle_set_job_system. */
void job_queue_lend(struct job_queue *queue, uint32_t worker_count);

/* Queues a job of the game's own, whatever the capacity. */
void job_queue_add(struct job_queue *queue, jostle_task task, void *argument);

/* Runs the oldest job on this thread. Returns false if there is none. */
bool job_queue_run_one(struct job_queue *queue);
