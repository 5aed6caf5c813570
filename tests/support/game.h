/* A small game for the tests: a seeded crowd that presses toward its middle. */
#pragma once
#include <stdint.h>

#include "daemon/engine/physics/solver.h"
#include "jostle.h"

struct game {
    jostle_world *world;
    uint32_t agent_count;
    jostle_agent *agents;
    uint64_t hash; /* of the last frame applied */
};

/* Their ids count from 1. The caller frees them. */
jostle_agent *make_crowd(uint32_t agent_count);

/* The options need no size, and max_agents follows the crowd unless it is given. */
struct game game_open(uint32_t agent_count, jostle_options options);
void game_close(struct game *game);

jostle_frame *game_fill(const struct game *game);
uint64_t game_submit(const struct game *game);
void game_apply(struct game *game, const jostle_output *output);

/* Waits for the frame, and applies it. */
void game_finish(struct game *game, uint64_t sequence);
void game_play(struct game *game, uint32_t frame_count);

/* Waits as a game with an event loop does: only when the descriptor is readable. */
jostle_status wait_by_descriptor(const struct game *game, int fd, uint64_t sequence);

struct solver_report solve_alone(struct solver *solver, const struct solver_frame *frame);

/* The game's hash after so many frames with default settings, from the solver alone. */
uint64_t expected_hash(uint32_t agent_count, uint32_t frame_count);

/* Opens a world, plays, checks the hash and closes. */
void assert_daemon_serves(void);

/* The outcome of opening a world with these options, which need no size. */
jostle_status try_open(jostle_options options);
