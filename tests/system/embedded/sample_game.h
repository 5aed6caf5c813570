/* A deterministic game that uses every kind of record: a crowd on rough ground beside a wall, a pillar and a
 * ramp, with a moving obstacle, pushes, a blast, events and queries. If max_goals is set, it also has goals,
 * orders, an area and avoidance. It needs only <jostle.h> and standard C, so it runs on either library and on
 * Windows. Any failed call exits the program. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle.h"

enum { GROUND_SAMPLES = 33 };

/* A level's geometry and its arrays. It holds pointers to its own members, so it must not be copied. */
struct sample_geometry {
    jostle_geometry geometry;
    jostle_obstacle pillar;
    jostle_plane wall;
    jostle_heightfield ground;
    jostle_mesh ramp;
    float heights[GROUND_SAMPLES * GROUND_SAMPLES], vertices[4 * 3];
    uint8_t holes[(GROUND_SAMPLES - 1) * (GROUND_SAMPLES - 1)];
    uint32_t indices[3 * 3];
};

struct sample_game {
    jostle_world *world;
    jostle_level *level;
    jostle_agent *agents;
    jostle_order *orders; /* all zero in a world without max_goals */
    uint32_t agent_count;
    uint64_t random;
};

void require_ok(jostle_status status);

/* Sets options.size and max_agents. The last agent is invalid, so that every frame has a rejected one. */
struct sample_game sample_game_open(jostle_options options, uint32_t agent_count, uint64_t seed);
void sample_game_close(const struct sample_game *game);

void sample_game_make_geometry(struct sample_game *game, struct sample_geometry *sample);

jostle_frame *sample_game_fill(struct sample_game *game);
uint64_t sample_game_submit(struct sample_game *game);

/* Waits for the frame, and applies its results. */
const jostle_output *sample_game_finish(struct sample_game *game, uint64_t sequence);

/* Hashes every result, order, event, answer and hit. */
uint64_t digest_output(const jostle_output *output);

/* Opens a game, plays it and closes it. Returns the digest of the last frame. */
uint64_t sample_game_play(jostle_options options, uint32_t agent_count, uint32_t frame_count);
