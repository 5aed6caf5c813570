/* The games whose results the soak test checks. Each runs in its own process, and logs a hash of its whole
 * output in every frame. The first MEMBER_COUNT games share one world, and the others have private worlds.
 * The shared world and some private ones have goals and orders. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "jostle.h"

enum { MEMBER_COUNT = 3, CHECKED_GAME_COUNT = MEMBER_COUNT + 12, SHARED_AGENTS = 2400, MAX_FRAMES = 1 << 18 };

struct hash_log {
    _Atomic uint32_t length;
    _Atomic uint32_t planned_length; /* the game stops at this length */
    uint64_t hashes[MAX_FRAMES];
};

/* Mapped into the test and all its games. */
struct shared_state {
    _Atomic bool should_stop; /* asks every game to stop soon */
    pthread_barrier_t member_barrier;
    jostle_agent crowd[2][SHARED_AGENTS]; /* double-buffered, for passing agents between members */
    jostle_order orders[2][SHARED_AGENTS];
    struct hash_log logs[CHECKED_GAME_COUNT];
};

/* If `earlier` is not NULL, each game will play as many frames as it did in that run. */
struct shared_state *shared_state_create(const struct shared_state *earlier);
void shared_state_destroy(struct shared_state *shared);

void play_checked_game(struct shared_state *shared, uint32_t game);

/* Opens a world, retrying while the daemon is down. Sets options.size. */
jostle_world *open_with_retry(jostle_options options);
