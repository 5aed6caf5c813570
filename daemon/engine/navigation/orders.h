/* Turns the agents' orders into desired velocities, and writes the orders back with their new memory. All of
 * this runs in the game's order, and only in a frame with goals. */
#pragma once
#include "daemon/engine/navigation/settling.h"
#include "daemon/engine/physics/crowd.h"

/* For PASS_VALIDATE. Copies the orders of some staged agents, and clears `valid` for each bad one. An agent
 * with a goal gets a desired velocity of its order's speed, which bounds its reach until its direction is
 * known. */
void orders_stage(struct crowd *crowd, uint32_t first, uint32_t count, uint32_t *valid);

enum kept_order { ORDER_KEPT_NONE, ORDER_KEPT_GOAL, ORDER_CHANGED };

/* In place of orders_stage, for an agent that was resting. Copies its order, and says whether it still has no
 * goal, or still has a valid one at the same speed. After ORDER_CHANGED the agent must be staged anew. */
enum kept_order orders_keep(struct crowd *crowd, uint32_t index);

/* Plans PASS_ORDERS, whose tasks are run by navigation_run_task. */
uint32_t orders_plan_stage(struct crowd *crowd);

/* For avoidance. Tells an agent whose intent has INTENT_NEEDS_BLOCKER who is in its way. */
void order_set_blocked(struct crowd *crowd, uint32_t index, enum blockage blockage);

/* For PASS_FINISH. Also adds to the frame's hash. */
void orders_write_chunk(struct crowd *crowd, uint32_t chunk);

struct agent_records;

/* Fills in the order of an agent that was rejected. */
void orders_describe(const struct crowd *crowd, uint32_t index, struct agent_records *records);
