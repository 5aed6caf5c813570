/* Answers a frame's queries from the agents' final positions.
 *
 * Work: a task copies 2,048 queries, prepares up to 2,048 agents for searching, or answers a few hundred
 * queries, each within the budget in agent_search.h. A task yields once its own budget is spent. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Returns the size of crowd->queries.work, which must be aligned to 64 bytes and needs no initialisation. */
size_t queries_bytes(const struct solver_setup *setup);

/* PASS_QUERIES: returns the task count of crowd->stage, or 0 once there are no more stages. Queries are
 * answered even in a frame with no agents. */
uint32_t queries_plan_stage(struct crowd *crowd);
void queries_run_task(struct crowd *crowd, uint32_t task);
