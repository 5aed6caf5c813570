/* All that libjostle-embedded needs beyond C and POSIX threads. A port is one more file with these functions,
 * with arena_reserve and arena_release of daemon/engine/port/arena.h, with those of
 * daemon/engine/record/outlet.h, and with the last two of client/lib/record_file.h. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/sched/pool.h"

/* That this process may use. At least 1. */
uint32_t system_cpu_count(void);

/* Runs `start`, so that the threads which it makes take none of the game's signals. */
void system_without_signals(void (*start)(void *context), void *context);

/* For debuggers and profilers. */
void system_name_thread(pthread_t thread, const char *name);

/* From now on this thread takes no core from another when it wakes. It keeps its share of them. */
void system_stay_behind(void);

/* Wakes a game from another thread. Once rung, it rings until it is cleared. */
struct bell {
    int fd; /* readable while it rings; -1 on a system without descriptors */
    void *handle;
};

/* False, with errno, on failure. */
bool bell_open(struct bell *bell);
void bell_close(const struct bell *bell);
void bell_ring(const struct bell *bell);
void bell_clear(const struct bell *bell);

/* Returns when it rings, at the deadline, or earlier. UINT64_MAX is no deadline. */
void bell_await(const struct bell *bell, uint64_t deadline_ns);
