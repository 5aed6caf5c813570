/* Games, each in a process of its own, that start together and note the times of their frames. A game plays
 * two frames before the start, and keeps its world open after its last. */
#pragma once
#include <stdatomic.h>

#include "client/ctl/bench/play.h"

#define TICK_NS (NS_PER_S / SCENE_FRAMES_PER_S)

enum { TROUPE_MAX_GAMES = 40 };

struct game {
    struct trial trial; /* with no agents it only sleeps from tick to tick */
    bool is_paced;      /* a frame at each tick of 60 Hz; otherwise back to back */
    uint64_t offset_ns; /* of its ticks */
    bool is_endless;    /* then frame_count only says how many frames are noted */
    bool starts_cold;   /* it plays no frame before the start, since one might take minutes */
    bool is_piled;      /* in each frame all its agents stand on one spot, and are of one team */
};

struct lap {
    uint64_t due_ns, done_ns; /* its tick, and when its results had been applied */
    double frame_ms;          /* from before the submit to the return of the wait */
    double solve_ms;
};

struct diary {
    _Atomic bool is_ready;
    _Atomic uint32_t lap_count;
    uint64_t hash; /* of the latest frame */
    struct error error;
    struct lap laps[];
};

struct troupe {
    uint32_t count;
    struct game games[TROUPE_MAX_GAMES];

    pid_t pids[TROUPE_MAX_GAMES];
    struct diary *diaries[TROUPE_MAX_GAMES]; /* shared with the games */
    _Atomic uint64_t *start_ns;              /* likewise */
};

/* The troupe is zero but for its games. Whatever happens, troupe_end must follow. */
bool troupe_start(struct troupe *troupe, const char *socket, struct error *error);

/* Until every game that has an end has reached it. */
bool troupe_await_end(struct troupe *troupe, struct error *error);

/* Until every game has finished a frame after that moment. */
bool troupe_await_frame(struct troupe *troupe, uint64_t after_ns, struct error *error);

void troupe_end(struct troupe *troupe);
