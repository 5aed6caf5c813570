#include "client/embedded/crew.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/embedded/system.h"
#include "client/lib/error.h"
#include "client/lib/threads.h"
#include "daemon/engine/physics/solver.h"

enum { STACK_BYTES = 2 * SOLVER_STACK_BYTES };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct crew *newest;

static jostle_status read_thread_count(const char *text, uint32_t *count) {
    const unsigned long value = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] != '\0' || value > MAX_THREADS)
        return client_fail(JOSTLE_E_INVALID,
                           "JOSTLE_THREADS is \"%.32s\"; it must be from 1 to %d, or 0 for one on each CPU",
                           text, MAX_THREADS);
    *count = (uint32_t)value;
    return JOSTLE_OK;
}

static jostle_status choose_thread_count(uint32_t *count) {
    *count = threads_wanted();
    const char *text = getenv("JOSTLE_THREADS");
    const jostle_status status = *count == 0 && text ? read_thread_count(text, count) : JOSTLE_OK;
    if (*count == 0) *count = system_cpu_count();
    if (*count > MAX_THREADS) *count = MAX_THREADS;
    return status;
}

struct launch {
    struct crew *crew;
    int err;
};

static void start_pool(void *context) {
    struct launch *launch = context;
    launch->crew->pool = pool_create(launch->crew->thread_count, STACK_BYTES);
    launch->err = launch->crew->pool ? 0 : errno;
}

static jostle_status start_crew(uint32_t thread_count) {
    struct crew *crew = malloc(sizeof *crew);
    if (!crew) return client_fail_errno("allocate a world");
    *crew = (struct crew){.thread_count = thread_count, .process = getpid()};
    struct launch launch = {.crew = crew};
    system_without_signals(start_pool, &launch);
    if (!crew->pool) {
        free(crew);
        return client_fail(JOSTLE_E_SYSTEM, "cannot start %u threads: %s", thread_count,
                           strerror(launch.err));
    }
    for (uint32_t i = 0; i < thread_count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "jostle-%u", (uint8_t)i);
        system_name_thread(pool_thread(crew->pool, i), name);
    }
    newest = crew;
    return JOSTLE_OK;
}

jostle_status crew_join(struct crew **crew) {
    uint32_t thread_count = 0;
    jostle_status status = choose_thread_count(&thread_count);
    if (status != JOSTLE_OK) return status;
    pthread_mutex_lock(&lock);
    if (!newest || newest->thread_count != thread_count || !crew_is_here(newest))
        status = start_crew(thread_count);
    if (status == JOSTLE_OK) {
        newest->world_count++;
        *crew = newest;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void crew_leave(struct crew *crew) {
    if (!crew_is_here(crew)) return;
    pthread_mutex_lock(&lock);
    const bool was_last = --crew->world_count == 0;
    if (was_last && crew == newest) newest = NULL;
    pthread_mutex_unlock(&lock);
    if (!was_last) return;
    pool_destroy(crew->pool);
    free(crew);
}

bool crew_is_here(const struct crew *crew) { return crew->process == getpid(); }

struct aside {
    void *(*run)(void *context);
    void *context;
    pthread_t thread;
    int err;
};

static void start_aside(void *context) {
    struct aside *aside = context;
    pthread_attr_t attributes;
    aside->err = pthread_attr_init(&attributes);
    if (aside->err) return;
    aside->err = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (!aside->err) aside->err = pthread_create(&aside->thread, &attributes, aside->run, aside->context);
    pthread_attr_destroy(&attributes);
}

int crew_start_aside(void *(*run)(void *context), void *context, pthread_t *thread) {
    struct aside aside = {.run = run, .context = context};
    system_without_signals(start_aside, &aside);
    *thread = aside.thread;
    return aside.err;
}

int crew_run_aside(void *(*run)(void *context), void *context) {
    pthread_t thread;
    const int err = crew_start_aside(run, context, &thread);
    return err ? err : pthread_join(thread, NULL);
}
