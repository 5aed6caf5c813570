/* Puts into words why the solver rejected an agent. The solver itself checks many agents at once, and keeps
 * only the verdict. */
#pragma once
#include "jostle/records.h"
#include "shm/base/error.h"

enum {
    KNOWN_AGENT_FLAGS = JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING | JOSTLE_AGENT_DISABLED |
                        JOSTLE_AGENT_OWN_FLOOR | JOSTLE_AGENT_GHOST
};

/* For an agent that was rejected. A frame with no profiles counts as having one. */
void explain_rejection(const jostle_agent *agent, const jostle_handoff *handoff, uint32_t profile_count,
                       float units_per_metre, struct error *reason);
