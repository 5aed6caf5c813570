/* Answers a frame's queries from its final positions.
 *
 * Work: a task copies 2,048 queries, sets up one batch, or answers up to 256 queries, each within the steps
 * that hunt.h allows it. It yields after a query that has taken it past a slice of work. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Of crowd->queries, which is aligned to 64 bytes and starts with any content. */
size_t queries_bytes(const struct solver_setup *setup);

/* Passes after results are written, in a frame with a query, even one with no agents. They are numbered from
 * 0, and a count of 0 tasks ends them. */
uint32_t queries_plan_pass(struct crowd *crowd, uint32_t pass);
void queries_run_task(struct crowd *crowd, uint32_t task);
