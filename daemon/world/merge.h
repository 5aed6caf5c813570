/* Makes one frame of several members' records, as one process would have submitted them.
 *
 * Trust: a member's bad record must not spoil the others' frame, so all that the solver could refuse is
 * checked here. Agents are not: the solver rejects those one by one. */
#pragma once
#include "daemon/world/cast.h"

/* Places each role's records, and dismisses a role whose profiles are bad or whose records do not fit. Gives
 * the frame, but for its dt and level, and the count of tasks that will fill it. */
uint32_t merge_plan(const struct cast *cast, const struct workspace *workspace, struct solver_frame *frame);

void merge_run_task(const struct cast *cast, const struct workspace *workspace, uint32_t profile_count,
                    uint32_t task);

/* After the tasks: dismisses the roles with a bad record. If there were any, the merge must be done again. */
bool merge_dismiss_faulty(const struct cast *cast);

/* The role whose tasks include this one, which is then counted from that role's first. */
struct role *role_of_task(const struct cast *cast, uint32_t *task);

enum { MERGE_TASK_RECORDS = 2048 };

static inline uint32_t merge_tasks_for(uint32_t count) {
    return (count + MERGE_TASK_RECORDS - 1) / MERGE_TASK_RECORDS;
}

static inline uint32_t merge_task_end(uint32_t task, uint32_t count) {
    return count / MERGE_TASK_RECORDS > task ? (task + 1) * MERGE_TASK_RECORDS : count;
}
