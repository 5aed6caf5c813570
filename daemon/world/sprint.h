/* Runs a small frame as one task. Sharing such a frame's passes would cost a second
 * worker nearly as much as it saves the first, and turning to other worlds between them would cool its cache.
 * What is left of one that proves slow goes to the pool pass by pass, like any frame.
 *
 * Threads: as for a job's work. */
#pragma once
#include "daemon/engine/sched/pool.h"

/* Starts each frame with only the first three filled in. */
struct sprint {
    struct job_work passes; /* of the frame */
    uint32_t agent_count;
    const struct job *job;
    enum { SPRINT_AHEAD, SPRINT_RUNNING, SPRINT_OVER } state;
    uint32_t next_task, task_count; /* of the frame's present pass */
};

/* These stand in for those of its passes. */
uint32_t sprint_next_pass(struct sprint *sprint);
void sprint_run_task(struct sprint *sprint, uint32_t task);
bool sprint_pass_is_short(const struct sprint *sprint);
