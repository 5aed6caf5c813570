/* The agents of a scene file: their starting formations, and the game logic that sends them past their
 * waypoints to their goals. */
#pragma once
#include "config/scene/scene_file.h"
#include "jostle.h"

/* A horizontal displacement, in metres. */
struct offset {
    double x, y;
};

struct scene_agents {
    /* These have one item for each agent, with the groups in the order of the file. An agent's profile is the
     * index of its group. */
    jostle_agent *records;
    struct offset *offsets; /* from the group's position, at the start */
    uint8_t *passed_counts; /* how many of its group's waypoints the agent has passed */

    /* The waypoints and then the goals of each group that has pathfinding. A group's goals share one id. */
    jostle_goal *goals;
    uint32_t goal_count, first_goals[SCENE_MAX_GROUPS];
};

static inline uint32_t group_point_count(const struct scene_group *group) {
    return group->waypoints.count + group->goals.count;
}

/* The points are the waypoints, followed by the goals. */
static inline const struct scene_vector *group_point(const struct scene_group *group, uint32_t index) {
    return index < group->waypoints.count ? &group->waypoints.points[index]
                                          : &group->goals.points[index - group->waypoints.count];
}

jostle_profile group_profile(const struct scene_file *file, uint32_t index);

/* Writes the offset of each of a group's agents from the group's position. The seed determines the jitter. */
void formation_offsets(const struct scene_group *group, uint64_t seed, struct offset *offsets);

/* Puts the agents in formation. They and the goals are at height 0. Call agents_free afterward, even after a
 * failure. */
bool agents_create(const struct scene_file *file, struct scene_agents *agents, struct error *error);
void agents_free(const struct scene_agents *agents);

/* Disables the agents that are below `min_height`, which have fallen off the level. */
void agents_remove_fallen(const struct scene_file *file, struct scene_agents *agents, double min_height);

/* Writes a frame's profiles, handoffs, goals and orders. `previous` is NULL for the first frame. */
void agents_steer(const struct scene_file *file, struct scene_agents *agents, uint32_t frame_index,
                  const jostle_output *previous, jostle_frame *frame);

struct arrivals {
    uint32_t ordered_count; /* the agents that have pathfinding, and have not fallen off the level */
    uint32_t arrived_count, no_route_count;
};

/* An agent that has reached only a waypoint has not arrived. */
struct arrivals agents_count_arrivals(const struct scene_file *file, const struct scene_agents *agents,
                                      const jostle_result *results);

/* Prints how many have arrived and how many have no route, unless no group has pathfinding. */
void agents_report_arrivals(const struct scene_file *file, const struct scene_agents *agents,
                            const jostle_result *results);

/* Prints a line for each group, which says where the group is and how far it has come. */
void agents_report_groups(const struct scene_file *file, const struct scene_agents *agents,
                          const jostle_result *results);
