/* Plays one crowd twice: whole in a private world, and split at random among the members of a shared world.
 * Both must give the same results. Any difference or error fails the current test. */
#pragma once
#include "tests/support/test_level.h"

enum { SPLIT_CROWD_MAX_MEMBERS = 4 };

/* One handle on a world. */
struct split_client {
    jostle_world *world;
    jostle_level *level;
    jostle_frame *frame; /* the latest frame begun */
    uint64_t sequence;   /* of the latest submitted frame */
    const jostle_output *output;
};

struct split_crowd {
    struct game game;
    struct split_client whole; /* the private world, which is game.world */
    jostle_options options;
    uint32_t count;
    struct split_client members[SPLIT_CROWD_MAX_MEMBERS];
    struct agent_location {
        uint32_t member, index;
    } * locations; /* for each agent, its member and its index in that member's current frame */
    uint64_t seed;
    bool keeps_goal_ids; /* otherwise each member numbers the goals differently */
};

/* Sets the size and name in `options`, and creates the same level in both worlds. With max_goals the crowd
 * has orders. */
struct split_crowd split_crowd_open(uint32_t agent_count, uint32_t member_count, jostle_options options);
void split_crowd_close(struct split_crowd *crowd);

void split_crowd_join(struct split_crowd *crowd);
void split_crowd_leave(struct split_crowd *crowd, uint32_t member);

/* Submits a busy frame to the private world, and copies each of its records into a random member's frame. The
 * members' frames are left unsubmitted. */
void split_crowd_fill(struct split_crowd *crowd);
void split_client_submit(struct split_client *client);

/* Waits for all the outputs, compares the members' with the private world's, and applies the results. It
 * polls the handles in turn, because after a daemon restart each must reconnect before the shared frame can
 * be solved. */
void split_crowd_finish(struct split_crowd *crowd);

/* Calls split_crowd_fill, and submits every member's frame. */
void split_crowd_submit(struct split_crowd *crowd);
void split_crowd_play(struct split_crowd *crowd, uint32_t frame_count);
