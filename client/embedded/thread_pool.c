#include "client/embedded/thread_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/backend.h"
#include "client/lib/error.h"
#include "daemon/engine/frame_runner.h"
#include "daemon/engine/port/port.h"

static _Atomic uint32_t requested_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread_pool *newest;
static jostle_job_system requested_jobs; /* guarded by the lock; all zero for none */

void backend_set_threads(uint32_t count) { atomic_store(&requested_count, count); }

void backend_set_job_system(const jostle_job_system *jobs) {
    pthread_mutex_lock(&lock);
    requested_jobs = *jobs;
    pthread_mutex_unlock(&lock);
}

static jostle_status choose_thread_count(uint32_t *count) {
    *count = atomic_load(&requested_count);
    const char *text = getenv("JOSTLE_THREADS");
    if (*count == 0 && text) {
        const unsigned long value = strtoul(text, NULL, 10);
        if (text[strspn(text, "0123456789")] != '\0' || value > MAX_THREADS)
            return client_fail(
                JOSTLE_E_INVALID,
                "JOSTLE_THREADS is \"%.32s\"; it must be from 1 to %d, or 0 for one on each CPU", text,
                MAX_THREADS);
        *count = (uint32_t)value;
    }
    if (*count == 0) *count = port_cpu_count();
    if (*count > MAX_THREADS) *count = MAX_THREADS;
    return JOSTLE_OK;
}

/* A child that was forked while another thread held the lock would inherit it locked, with no thread to
 * unlock it. The child has only one thread, and none of the pools' workers, so it can simply start afresh.
 * Windows has no fork, and its pthread_atfork is a macro that ignores the handler. */
__attribute__((unused)) static void reset_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    newest = NULL;
}

__attribute__((constructor)) static void register_fork_handler(void) {
    (void)pthread_atfork(NULL, NULL, reset_in_child);
}

static jostle_status fail_to_start(const jostle_job_system *workers) {
    const uint32_t count = workers->worker_count;
    return workers->enqueue
               ? client_fail(JOSTLE_E_SYSTEM, "cannot allocate stacks for %u workers", count)
               : client_fail(JOSTLE_E_SYSTEM, "cannot start %u threads: %s", count, strerror(errno));
}

static jostle_status start_pool(const jostle_job_system *workers) {
    struct thread_pool *threads = malloc(sizeof *threads);
    if (!threads) return client_fail_errno("allocate a world");
    const struct lender lender = {workers->enqueue, workers->context};
    *threads = (struct thread_pool){.workers = *workers, .process = getpid()};
    threads->pool = lender.enqueue ? pool_create_lent(lender, workers->worker_count, ENGINE_STACK_BYTES)
                                   : pool_create("jostle", workers->worker_count, ENGINE_STACK_BYTES);
    if (!threads->pool) {
        const jostle_status status = fail_to_start(workers);
        free(threads);
        return status;
    }
    newest = threads;
    return JOSTLE_OK;
}

static bool are_same(const jostle_job_system *a, const jostle_job_system *b) {
    return a->worker_count == b->worker_count && a->enqueue == b->enqueue && a->context == b->context;
}

jostle_status thread_pool_acquire(struct thread_pool **threads) {
    pthread_mutex_lock(&lock);
    jostle_job_system workers = requested_jobs;
    jostle_status status = workers.enqueue ? JOSTLE_OK : choose_thread_count(&workers.worker_count);
    if (status == JOSTLE_OK && !(newest && are_same(&newest->workers, &workers)))
        status = start_pool(&workers);
    if (status == JOSTLE_OK) {
        newest->world_count++;
        *threads = newest;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void thread_pool_release(struct thread_pool *threads) {
    if (thread_pool_is_inherited(threads)) return;
    pthread_mutex_lock(&lock);
    const bool was_last = --threads->world_count == 0;
    if (was_last && threads == newest) newest = NULL;
    pthread_mutex_unlock(&lock);
    if (!was_last) return;
    pool_destroy(threads->pool);
    free(threads);
}

bool thread_pool_is_inherited(const struct thread_pool *threads) { return threads->process != getpid(); }
