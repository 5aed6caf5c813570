/* A ghost is solved as a kinematic agent at rest, with no handoff. Its own velocity waits in the handoff's
 * desired one, which has the same range and which a kinematic agent ignores. */
#pragma once
#include <string.h>

#include "daemon/engine/physics/crowd.h"

static inline bool is_ghost(const struct staged *staged) { return staged->agent.flags & JOSTLE_AGENT_GHOST; }

static inline void still_ghost(struct staged *staged) {
    jostle_agent *agent = &staged->agent;
    staged->handoff =
        (jostle_handoff){.desired_velocity = {agent->velocity[0], agent->velocity[1], agent->velocity[2]}};
    memset(agent->velocity, 0, sizeof agent->velocity);
    agent->flags = (uint16_t)((agent->flags | JOSTLE_AGENT_KINEMATIC) & ~JOSTLE_AGENT_OWN_FLOOR);
}

/* With the velocity that the game gave it. */
static inline jostle_agent agent_as_given(const struct staged *staged) {
    jostle_agent agent = staged->agent;
    if (is_ghost(staged)) memcpy(agent.velocity, staged->handoff.desired_velocity, sizeof agent.velocity);
    return agent;
}
