/* The threads that a process's worlds share. They start with the first world and end with the last, so a game
 * may unload the library once it has closed its worlds.
 *
 * Threads: any. */
#pragma once
#include <sys/types.h>

#include "daemon/engine/sched/pool.h"
#include "jostle.h"

struct crew {
    struct pool *pool;
    uint32_t thread_count, world_count;
    pid_t process;
};

/* Starts a new crew if the game now wants another number of threads. */
jostle_status crew_join(struct crew **crew);
void crew_leave(struct crew *crew);

/* False in a forked child, which has none of the threads. */
bool crew_is_here(const struct crew *crew);

/* These give work a thread of its own, with a large stack and none of the game's signals. The second waits
 * for its end. They return an errno. */
int crew_start_aside(void *(*run)(void *context), void *context, pthread_t *thread);
int crew_run_aside(void *(*run)(void *context), void *context);
