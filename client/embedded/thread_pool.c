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

void backend_set_threads(uint32_t count) { atomic_store(&requested_count, count); }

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

static jostle_status start_pool(uint32_t thread_count) {
    struct thread_pool *threads = malloc(sizeof *threads);
    if (!threads) return client_fail_errno("allocate a world");
    *threads = (struct thread_pool){.pool = pool_create("jostle", thread_count, ENGINE_STACK_BYTES),
                                    .thread_count = thread_count,
                                    .process = getpid()};
    if (!threads->pool) {
        const jostle_status status =
            client_fail(JOSTLE_E_SYSTEM, "cannot start %u threads: %s", thread_count, strerror(errno));
        free(threads);
        return status;
    }
    newest = threads;
    return JOSTLE_OK;
}

jostle_status thread_pool_acquire(struct thread_pool **threads) {
    uint32_t thread_count = 0;
    jostle_status status = choose_thread_count(&thread_count);
    if (status != JOSTLE_OK) return status;
    pthread_mutex_lock(&lock);
    if (!newest || newest->thread_count != thread_count) status = start_pool(thread_count);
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
