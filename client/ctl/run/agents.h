/* The agents of a scene file: their starting formations, and the game logic that steers them along their
 * routes. */
#pragma once
#include "config/scene/scene_file.h"
#include "jostle.h"

/* A horizontal displacement, in metres. */
struct offset {
    double x, y;
};

/* Each array has one item for each agent, with the groups in the order of the file. An agent's profile is the
 * index of its group. */
struct scene_agents {
    jostle_agent *records;
    struct offset *offsets; /* from the group's position, at the start */
    uint8_t *next_points;   /* the index in the group's route of the point that the agent is heading for */
};

/* Writes the offset of each of a group's agents from the group's position. The seed determines the jitter. */
void formation_offsets(const struct scene_group *group, uint64_t seed, struct offset *offsets);

/* Puts the agents in formation, at height 0. Call agents_free afterward, even after a failure. */
bool agents_create(const struct scene_file *file, struct scene_agents *agents, struct error *error);
void agents_free(const struct scene_agents *agents);

/* Writes a frame's handoffs and profiles. Agents below `min_height` have fallen off the level, and are
 * disabled. */
void agents_steer(const struct scene_file *file, struct scene_agents *agents, uint32_t frame_index,
                  double min_height, jostle_frame *frame);

/* Prints a line for each group, which says where the group is and how far it has come. */
void agents_report(const struct scene_file *file, const struct scene_agents *agents);
