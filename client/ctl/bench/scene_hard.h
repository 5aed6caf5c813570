/* What churn, sizes, clumps and flyers change about swarm. Only scene.c calls these. */
#pragma once
#include "client/ctl/bench/scene.h"
#include "client/ctl/bench/scene_draw.h"

/* Each takes the agents as swarm places them. */
void hard_place_sizes(jostle_agent *agents, uint32_t count);
void hard_place_clumps(jostle_agent *agents, uint32_t count);
void hard_place_flyers(jostle_agent *agents, uint32_t count);

struct point hard_clump_centre(uint32_t index, uint32_t count);

void hard_churn(jostle_agent *agents, uint32_t count, uint32_t frames_done);
void hard_drive_flyers(jostle_agent *agents, uint32_t count, uint32_t frames_done);
