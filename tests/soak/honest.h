/* The games that must come through the soak unharmed. Each is a process, and writes down a hash of all that
 * it gets back in each frame. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "jostle.h"

enum { MEMBER_COUNT = 3, HONEST_COUNT = MEMBER_COUNT + 12, SHARED_AGENTS = 2400, MOST_FRAMES = 1 << 18 };

struct stream {
    _Atomic uint32_t length;
    _Atomic uint32_t planned_length; /* the game stops there */
    uint64_t hashes[MOST_FRAMES];
};

/* In memory that all the processes share. */
struct logbook {
    _Atomic bool ending; /* each game should plan to stop soon */
    pthread_barrier_t members_met;
    jostle_agent crowd[2][SHARED_AGENTS]; /* by the frame's parity; this is how agents change hands */
    struct stream streams[HONEST_COUNT];  /* the members' come first */
};

/* With a model, each game plans as many frames as it played there. */
struct logbook *logbook_create(const struct logbook *model);
void logbook_destroy(struct logbook *logbook);

void play_honestly(struct logbook *logbook, uint32_t game);

/* Tries again for as long as no daemon answers. The options need no size. */
jostle_world *open_persistently(jostle_options options);
