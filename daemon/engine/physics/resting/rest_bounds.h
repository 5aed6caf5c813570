/* How far an agent's result can depend on other agents, in coarse units. */
#pragma once
#include "daemon/engine/navigation/avoidance/steering_constants.h"
#include "daemon/engine/navigation/navigation_state.h"
#include "daemon/engine/physics/crowd.h"

/* An agent whose reach is more than this many times the usual one never rests. */
#define MAX_RESTING_REACHES 32.0f

/* Whether the agent may avoid others, or look for who blocks its way. */
static inline bool may_look(const struct crowd *crowd, uint32_t index) {
    if (!looks_at_neighbours(crowd)) return false;
    return (crowd->profiles[crowd->input.staged[index].agent.profile].surface.flags &
            JOSTLE_PROFILE_AVOIDS) ||
           (crowd->has.orders && crowd->navigation->orders[index].order.goal != 0);
}

/* An agent of this radius sees only footprints that come within the returned distance of its centre. */
static inline float sight_of(const struct crowd *crowd, float radius) {
    const float sight =
        minf(SIGHT_RADII * radius,
             MAX_SIGHT_M * crowd->params.metre * crowd->params.coarse_per_unit + SIGHT_GROWTH * radius);
    return (radius + maxf(sight, MIN_IDLE_SIGHT_RADII * radius)) * 1.001f + REACH_PADDING;
}

static inline float sight_of_agent(const struct crowd *crowd, uint32_t index) {
    return maxf(sight_of(crowd, crowd->input.staged[index].agent.radius * crowd->params.coarse_per_unit),
                crowd->input.footprints.reach[index]);
}
