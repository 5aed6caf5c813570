/* The benchmark's queries: in every frame, each agent asks for its nearest enemy. */
#pragma once
#include "jostle/gameplay.h"
#include "jostle/records.h"

#define SCENE_SIGHT_M 5.0f

static inline jostle_query scene_query(const jostle_agent *agent) {
    const double *feet = agent->position;
    return (jostle_query){.position = {feet[0], feet[1], feet[2] + (double)agent->height / 2.0},
                          .distance = SCENE_SIGHT_M,
                          .filter = {.team = agent->team, .team_rule = JOSTLE_TEAM_ENEMIES},
                          .kind = JOSTLE_QUERY_NEAREST,
                          .max_hits = 1};
}
