/* Navigation's part in a frame: its memory, and what its passes have in common. orders.h, path_queries.h and
 * avoidance_simd.c have the passes themselves. docs/internals/navigation.md gives an overview. */
#pragma once
#include "daemon/engine/navigation/navigation_state.h"
#include "daemon/engine/physics/crowd.h"

/* Returns 0 for a world without capacity for goals. */
size_t navigation_bytes(const struct solver_setup *setup);

/* Returns NULL for such a world. */
struct navigation *navigation_init(void *memory, const struct solver_setup *setup);

void navigation_begin_frame(struct navigation *navigation);

/* Copies and checks the frame's goals and areas, unless that has been done. A bad one fails the frame. */
void navigation_read_goals(struct crowd *crowd);

/* Plans the next stage of a pass whose items need routes. The items are used only at its first stage. */
uint32_t navigation_plan_stage(struct crowd *crowd, struct route_items items);
void navigation_run_task(struct crowd *crowd, uint32_t task);

/* Returns the size class of a valid agent. */
static inline struct walker_size size_class_of(const struct crowd *crowd, const jostle_agent *agent) {
    return walker_size_of(agent->radius, agent->height, agent->flags & JOSTLE_AGENT_OWN_FLOOR,
                          crowd->params.metre);
}
