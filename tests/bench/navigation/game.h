/* A game for the navigation studies: one world in a daemon of its own, with the arrays that the game keeps
 * from frame to frame. A study writes the arrays between frames. */
#pragma once
#include "client/ctl/bench/runner.h"
#include "tests/bench/plan.h"

struct game_setup {
    const char *name;
    uint32_t agent_count, max_goals, max_obstacles;
    uint32_t substeps; /* 0 for the daemon's; --substeps overrides it */
    uint32_t up_axis;
    float dt, max_acceleration;
    const jostle_geometry *geometry; /* NULL for the endless floor */
};

/* It must not be moved while it is open. */
struct game {
    struct private_daemon daemon;
    struct scene_runner runner; /* has the agents, the latest output and the frame times */
    jostle_profile profile;     /* of every agent; initially the default */
    jostle_handoff *handoffs;
    jostle_order *orders;
    jostle_goal *goals;
    jostle_obstacle *obstacles;
    uint32_t goal_count, obstacle_count;
};

/* The arrays start zeroed, except for each handoff's max_acceleration. */
bool game_open(struct game *game, const struct plan *plan, const struct game_setup *setup,
               struct error *error);

/* Fails if the daemon had crashed. */
bool game_close(const struct game *game, struct error *error);

/* Plays a frame, and copies its results into the agents and the orders. */
bool game_step(struct game *game, struct error *error);

static inline double game_latest_ms(const struct game *game) {
    return duration_window_latest_ms(&game->runner.frames);
}
