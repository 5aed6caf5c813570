/* A group of games that start together, each in its own process, and log the times of their frames in shared
 * memory. A game plays two warm-up frames before the start, and keeps its world open after its last frame. */
#pragma once
#include <stdatomic.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/runner.h"
#include "tests/bench/plan.h"

#define TICK_NS (NS_PER_S / SCENE_FRAMES_PER_S)

enum { GAME_GROUP_MAX_GAMES = 40 };

struct game {
    struct run_spec spec; /* a game with no agents only sleeps between ticks */
    bool is_paced;        /* one frame per 60 Hz tick, rather than back to back */
    uint64_t offset_ns;   /* delay of its ticks after the group's start */
    bool is_endless;      /* plays on, but logs only trial.frame_count frames */
    bool starts_cold;     /* skips the warm-up, because one frame may take minutes */
    bool is_piled;        /* puts all agents on one spot and one team in every frame */
};

struct frame_record {
    uint64_t due_ns, done_ns; /* when the frame was due, and when its results had been applied */
    double frame_ms;          /* from before the submit to the return of the wait */
    double solve_ms;
};

struct game_log {
    _Atomic bool is_ready;
    _Atomic uint32_t frame_count;
    uint64_t hash; /* of the latest frame */
    struct error error;
    struct frame_record frames[];
};

struct game_group {
    uint32_t count;
    struct game games[GAME_GROUP_MAX_GAMES];

    pid_t pids[GAME_GROUP_MAX_GAMES];
    struct game_log *logs[GAME_GROUP_MAX_GAMES]; /* in memory shared with the games */
    _Atomic uint64_t *start_ns;                  /* also shared; 0 until every game is ready */
};

/* Set only `count` and `games` beforehand. Call game_group_end afterwards, even if this fails. */
bool game_group_start(struct game_group *group, const char *socket, struct error *error);

/* Waits until every game that is not endless has played its last frame. */
bool game_group_await_end(struct game_group *group, struct error *error);

/* Waits until every game has finished a frame later than `after_ns`. */
bool game_group_await_frame(struct game_group *group, uint64_t after_ns, struct error *error);

void game_group_end(struct game_group *group);

/* Describes a game of the swarm scene. `agent_count` is for a full-size run, and shrinks in proportion to
 * --agents. */
struct game scaled_swarm_game(const struct plan *plan, uint32_t agent_count);

/* Shrinks a count for a full-size run in proportion to --frames. The result is at least 1. */
uint32_t scale_to_frames(const struct plan *plan, uint32_t count);
