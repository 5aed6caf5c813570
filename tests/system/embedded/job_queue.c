#include "tests/system/embedded/job_queue.h"

#include <fenv.h>
#include <limits.h>
#include <stdlib.h>
#ifdef _WIN32
#include <windows.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "tests/system/embedded/sample_game.h"

/* A sanitizer keeps its own state on each thread's stack, and needs far more of it. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define STACK_BYTES (1 << 20)
#elif defined(__has_feature)
#define STACK_BYTES (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ? 1 << 20 : 65536)
#else
#define STACK_BYTES 65536
#endif

/* What a task must leave as it found it. */
static uint64_t thread_state(void) {
    uint64_t state = (uint32_t)(fegetround() << 8 | fetestexcept(FE_ALL_EXCEPT));
#ifdef __x86_64__
    state |= (uint64_t)_mm_getcsr() << 32;
#endif
#ifdef _WIN32
    state |= (uint64_t)IsThreadAFiber() << 63;
#endif
    return state;
}

/* These are set while a thread runs one of jostle's tasks. */
static _Thread_local uintptr_t task_frame;
static _Thread_local uint64_t task_state;

static void run_job(struct job_queue *queue, struct queued_job job) {
    if (job.is_the_games) {
        job.task(job.argument);
        return;
    }
    task_frame = (uintptr_t)__builtin_frame_address(0);
    task_state = thread_state();
    job.task(job.argument);
    if (thread_state() != task_state) queue->fault = "a task changed its thread's mode";
    task_frame = 0;
}

static bool take(struct job_queue *queue, bool waits, struct queued_job *job) {
    pthread_mutex_lock(&queue->lock);
    while (waits && queue->count == 0 && !queue->is_stopping)
        pthread_cond_wait(&queue->changed, &queue->lock);
    const bool has_job = queue->count > 0;
    if (has_job) {
        *job = queue->jobs[queue->first++ % JOB_QUEUE_SLOTS];
        queue->count--;
    }
    pthread_mutex_unlock(&queue->lock);
    return has_job;
}

static bool put(struct job_queue *queue, struct queued_job job, uint32_t capacity) {
    pthread_mutex_lock(&queue->lock);
    const bool has_room = queue->count < capacity;
    if (has_room) queue->jobs[(queue->first + queue->count++) % JOB_QUEUE_SLOTS] = job;
    if (queue->count > queue->peak_count) queue->peak_count = queue->count;
    pthread_mutex_unlock(&queue->lock);
    if (has_room) pthread_cond_signal(&queue->changed);
    return has_room;
}

static void *work(void *context) {
    struct job_queue *queue = context;
#ifdef _WIN32
    if (queue->started_count++ % 2 && !ConvertThreadToFiber(NULL)) abort();
#endif
    fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
    for (struct queued_job job; take(queue, true, &job);) run_job(queue, job);
    return NULL;
}

void job_queue_start(struct job_queue *queue, uint32_t thread_count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    size_t stack_bytes = STACK_BYTES;
#ifndef _WIN32
    if (stack_bytes < (size_t)PTHREAD_STACK_MIN) stack_bytes = (size_t)PTHREAD_STACK_MIN;
    /* A large frame would step over the default guard. */
    pthread_attr_setguardsize(&attributes, 2 << 20);
#endif
    if (thread_count > JOB_QUEUE_THREADS || pthread_attr_setstacksize(&attributes, stack_bytes)) abort();
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->thread_count = thread_count;
    for (uint32_t i = 0; i < thread_count; i++)
        if (pthread_create(&queue->threads[i], &attributes, work, queue)) abort();
    pthread_attr_destroy(&attributes);
}

void job_queue_stop(struct job_queue *queue) {
    const uint32_t enqueue_count = queue->enqueue_count;
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    for (uint32_t i = 0; i < queue->thread_count; i++) pthread_join(queue->threads[i], NULL);
    while (job_queue_run_one(queue)) continue;
    if (queue->enqueue_count != enqueue_count) queue->fault = "enqueue was called after the last close";
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
}

static int enqueue(jostle_task task, void *argument, void *context) {
    struct job_queue *queue = context;
    queue->enqueue_count++;
    if (task_frame && task_frame - (uintptr_t)__builtin_frame_address(0) > 16384)
        queue->fault = "a task called enqueue on another stack, or far down its own";
    if (task_frame && thread_state() != task_state) queue->fault = "a task called enqueue in another mode";
    if (put(queue, (struct queued_job){.task = task, .argument = argument}, queue->capacity)) return 1;
    if (queue->when_full != WHEN_FULL_REFUSE) task(argument);
    return queue->when_full == WHEN_FULL_RUN;
}

void job_queue_lend(struct job_queue *queue, uint32_t worker_count) {
    require_ok(
        jostle_set_job_system(&(jostle_job_system){sizeof(jostle_job_system), worker_count, enqueue, queue}));
}

void job_queue_add(struct job_queue *queue, jostle_task task, void *argument) {
    if (!put(queue, (struct queued_job){task, argument, .is_the_games = true}, JOB_QUEUE_SLOTS)) abort();
}

bool job_queue_run_one(struct job_queue *queue) {
    struct queued_job job;
    if (!take(queue, false, &job)) return false;
    run_job(queue, job);
    return true;
}
