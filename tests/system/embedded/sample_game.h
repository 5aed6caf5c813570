/* A seeded game with every kind of record: a crowd on rough ground beside a wall, a pillar and a ramp, with a
 * moving obstacle, pushes, a blast, events and queries. It needs only <jostle.h> and C, so it runs on either
 * library and on Windows. Any failed call ends the program. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle.h"

enum { SKIRMISH_SAMPLES = 33 };

/* It points into itself. */
struct field_of_battle {
    jostle_geometry geometry;
    jostle_obstacle pillar;
    jostle_plane wall;
    jostle_heightfield ground;
    jostle_mesh ramp;
    float heights[SKIRMISH_SAMPLES * SKIRMISH_SAMPLES], vertices[4 * 3];
    uint8_t holes[(SKIRMISH_SAMPLES - 1) * (SKIRMISH_SAMPLES - 1)];
    uint32_t indices[3 * 3];
};

struct skirmish {
    jostle_world *world;
    jostle_level *level;
    jostle_agent *agents;
    uint32_t agent_count;
    uint64_t random;
};

void require_ok(jostle_status status);

/* The options need no size. The last agent is one that the solver rejects. */
struct skirmish skirmish_open(jostle_options options, uint32_t agent_count, uint64_t seed);
void skirmish_close(const struct skirmish *game);

void skirmish_lay_out(struct skirmish *game, struct field_of_battle *field);

jostle_frame *skirmish_fill(struct skirmish *game);
uint64_t skirmish_submit(struct skirmish *game);

/* Waits for the frame, and applies it. */
const jostle_output *skirmish_finish(struct skirmish *game, uint64_t sequence);

/* Of every result, event, answer and hit. */
uint64_t digest_output(const jostle_output *output);

/* Opens, plays and closes. Gives the digest of the last frame. */
uint64_t skirmish_play(jostle_options options, uint32_t agent_count, uint32_t frame_count);
