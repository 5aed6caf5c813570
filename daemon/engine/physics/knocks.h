/* Merges a frame's pushes and blasts into its agents' impulses, in a way that their order cannot change.
 *
 * Work: a task takes 1,024 pushes, or all the blasts. An agent then costs one look-up for its pushes, one for
 * each size of blast and 8 m cell that it covers, and a test for each blast in those cells. */
#pragma once
#include "daemon/engine/physics/crowd.h"

/* Of crowd->knocks, which is aligned to 64 bytes and starts with any content. */
size_t knocks_bytes(const struct solver_setup *setup);

/* Passes before agents are admitted, in a frame with a push or a blast. They are numbered from 0, and a count
 * of 0 tasks ends them. A bad push or blast goes to crowd_refuse. */
uint32_t knocks_plan_pass(struct crowd *crowd, uint32_t pass);
void knocks_run_task(struct crowd *crowd, uint32_t pass, uint32_t task);

/* Adds to the impulses of staged records that have not yet been checked. It never makes a bad record good,
 * nor a good one bad. */
void knocks_apply(const struct crowd *crowd, struct staged *first, uint32_t count);
