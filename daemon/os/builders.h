/* Threads of low priority for work that takes too long for the event loop, and that no frame should wait
 * behind. Each takes errands of one range of sizes in the order of their coming, so a small one never waits
 * for a huge one.
 *
 * Threads: the event loop's. */
#pragma once
#include <pthread.h>
#include <sched.h>
#include <sys/queue.h>

#include "daemon/os/loop.h"

enum { BUILDER_COUNT = 3 };

struct errand {
    void (*run)(void *context);    /* on a builder */
    void (*finish)(void *context); /* then on the event loop; it may free the errand */
    void *context;

    /* The builders' own. */
    TAILQ_ENTRY(errand) link;
    struct builder *queued_at;
};

TAILQ_HEAD(errand_list, errand);

struct builder {
    struct builders *all;
    pthread_t thread;
    pthread_cond_t changed;
    struct errand_list queue;
};

struct builders {
    struct loop *loop;
    int bell; /* an eventfd that only they can ring */
    pthread_mutex_t lock;
    struct builder each[BUILDER_COUNT];
    uint32_t started_count;
    struct errand_list done;
    bool stopping;
};

bool builders_start(struct builders *builders, struct loop *loop, const cpu_set_t *cpus, struct error *error);

/* Runs and finishes every errand first. */
void builders_stop(struct builders *builders);

void builders_add(struct builders *builders, struct errand *errand, uint64_t size_bytes);

/* Takes back an errand that has not begun. After false it will be finished as usual. */
bool builders_recall(struct builders *builders, struct errand *errand);
