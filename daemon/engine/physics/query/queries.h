/* Answers a frame's queries from the agents' final positions.
 *
 * Work: a task copies 2,048 queries, builds the targets of one batch, or answers some hundreds of queries,
 * each within the budget in agent_search.h. A task yields after the query that takes it past its own
 * budget. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Of crowd->queries.work, which is aligned to 64 bytes and starts with any content. */
size_t queries_bytes(const struct solver_setup *setup);

/* PASS_QUERIES: returns the task count of crowd->stage, or 0 once there are no more stages. Queries are
 * answered even in a frame with no agents. */
uint32_t queries_plan_stage(struct crowd *crowd);
void queries_run_task(struct crowd *crowd, uint32_t task);
