/* What the solver reads of one agent, for comparing or hashing two frames' inputs. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "jostle/navigation.h"
#include "jostle/records.h"

/* It has no padding. Its profile's index is the game's, which two equal frames need not agree on. */
struct agent_input {
    jostle_agent agent;
    jostle_handoff handoff;
    jostle_order order;
};

/* Zeroes the fields that the solver ignores. The order must be all zero if the frame has no goals. */
static inline void clear_unread_fields(struct agent_input *input) {
    const bool is_ghost = input->agent.flags & JOSTLE_AGENT_GHOST;
    if (is_ghost) input->handoff = (jostle_handoff){.max_acceleration = 0.0f};
    if (is_ghost || input->order.goal == 0) input->order = (jostle_order){.goal = 0};
    if (!(input->agent.flags & JOSTLE_AGENT_OWN_FLOOR)) input->handoff.floor_height = 0.0f;
    if (input->order.goal != 0)
        memset(input->handoff.desired_velocity, 0, sizeof input->handoff.desired_velocity);
}
