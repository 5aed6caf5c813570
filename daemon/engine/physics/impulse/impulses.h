/* Adds a frame's pushes and blasts to its agents' impulses. Sums are integers, so their order cannot
 * matter.
 *
 * Work: a task handles 1,024 pushes, or all the blasts. Each agent then costs one lookup for its pushes,
 * one for each size of blast and each 8 m cell that it covers, and a test for each blast in those cells. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Of crowd->knocks, which is aligned to 64 bytes and starts with any content. */
size_t impulses_bytes(const struct solver_setup *setup);

/* PASS_IMPULSES: returns the task count of crowd->stage, or 0 once there are no more stages. A bad push or
 * blast is reported through crowd_fail. */
uint32_t impulses_plan_stage(struct crowd *crowd);
void impulses_run_task(struct crowd *crowd, uint32_t task);

/* Adds to the impulses of staged records that have not yet been checked. It never makes a bad record good,
 * nor a good one bad. */
void impulses_apply(const struct crowd *crowd, struct staged_agent *first, uint32_t count);
