/* Adds a frame's pushes (impulses addressed to an id) and blasts (radial impulses) to its agents' impulses.
 *
 * Work: a task handles 1,024 pushes, or all the blasts. Each agent then costs one lookup for its pushes, one
 * for each size of blast and each 8 m cell that it covers, and a test for each blast in those cells. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Returns the size of crowd->impulses, which must be 64-byte aligned and need not be initialised. */
size_t impulses_bytes(const struct solver_setup *setup);

/* PASS_IMPULSES: returns the task count of crowd->stage, or 0 once there are no more stages. A bad push or
 * blast is reported through crowd_fail. */
uint32_t impulses_plan_stage(struct crowd *crowd);
void impulses_run_task(struct crowd *crowd, uint32_t task);

/* Adds to the impulses of records that are copied but not yet validated, without changing their validity. */
void impulses_apply(const struct crowd *crowd, struct staged_agent *first, uint32_t count);

/* The frame must have pushes. */
bool impulses_has_push(const struct crowd *crowd, uint64_t id);
