/* A thread for the slow end of a connection, so that the event loop never waits: for a world's last tasks,
 * for gigabytes to be unmapped, or for a descriptor that a client has chosen to be slow to close.
 *
 * There is one to a process, since it takes over SIGALRM, which every other thread must block. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

/* Lives in what is to be cleared away, so that handing it over cannot fail. It must put up with EINTR. */
struct chore {
    void (*run)(void *context);
    void *context;
    struct chore *next;
};

struct janitor {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chore *first, *last;
    uint32_t backlog; /* counts the one being done */
    bool stopping;
};

bool janitor_start(struct janitor *janitor, struct error *error);

/* Finishes every chore first. */
void janitor_stop(struct janitor *janitor);

void janitor_add(struct janitor *janitor, struct chore *chore);
uint32_t janitor_backlog(struct janitor *janitor);
