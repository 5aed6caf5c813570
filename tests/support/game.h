/* A minimal game for the tests: a deterministic crowd whose agents all steer toward the origin.
 * Any error in these functions fails the current test. */
#pragma once
#include <stdint.h>

#include "daemon/engine/physics/solver.h"
#include "jostle.h"

struct game {
    jostle_world *world;
    uint32_t agent_count;
    jostle_agent *agents;
    jostle_order *orders;   /* one for each agent; NULL in a world without max_goals */
    uint32_t applied_count; /* of frames */
    uint64_t hash;          /* of the last frame applied */
};

/* Returns agents at random places in a square, with ids from 1. The caller frees the array. */
jostle_agent *make_crowd(uint32_t agent_count);

/* Returns orders to goals 1 to CROWD_GOAL_IDS. Some agents have no goal, and some have a place in a
 * formation. The caller frees the array. */
enum { CROWD_GOAL_IDS = 3 };
jostle_order *make_orders(uint32_t agent_count);

/* Opens a world and makes its crowd, with orders if options.max_goals is set. Sets options.size, and
 * max_agents too if that is 0. */
struct game game_open(uint32_t agent_count, jostle_options options);
void game_close(struct game *game);

/* game_fill begins a frame and writes the crowd and its orders into it, but no goals. game_submit also
 * submits it, and returns its sequence. */
jostle_frame *game_fill(const struct game *game);
uint64_t game_submit(const struct game *game);
void game_apply(struct game *game, const jostle_output *output);

/* Waits for the frame, and applies its results. */
void game_finish(struct game *game, uint64_t sequence);
void game_play(struct game *game, uint32_t frame_count);

/* Waits as a game with an event loop would: it calls jostle_wait only when `fd` is readable. */
jostle_status wait_by_descriptor(const struct game *game, int fd, uint64_t sequence);

/* Solves a frame on this thread, without a daemon. */
struct solver_report solve_in_process(struct solver *solver, const struct frame *frame);

/* The hash that a game must have after `frame_count` frames with default settings, computed in this process.
 */
uint64_t expected_hash(uint32_t agent_count, uint32_t frame_count);

/* Checks that the daemon works: opens a world, plays two frames and checks the hash. */
void assert_daemon_serves(void);

/* Opens and closes a world, and returns the status of jostle_open. Sets options.size. */
jostle_status try_open(jostle_options options);
