/* Merges the records of a shared world's members into one frame, as if one process had submitted them all,
 * and splits the results and events among the members again.
 *
 * Threads: the tasks of a pass may run at once. Every other call needs the merge to itself.
 * Trust:   one member's invalid record must not fail the frame for the others, so every record that could
 * make the solver reject the whole frame is checked here. The solver rejects invalid agents one by one. */
#pragma once
#include "daemon/world/participants.h"
#include "daemon/world/workspace.h"

/* Each frame starts with only the first two fields set. */
struct merge {
    const struct participants *participants;
    const struct workspace *workspace;
    enum { MERGE_NOT_STARTED, MERGE_INPUTS, SPLIT_RESULTS, SPLIT_EVENTS } step;
    struct frame frame;   /* the merged arrays and their counts */
    uint32_t event_count; /* that the solver has reported */
};

/* These return the task count of the next pass, or 0 at the end. Merging fails the participants whose records
 * are invalid or do not fit, and is repeated without them. */
uint32_t merge_next_pass(struct merge *merge);
uint32_t split_next_pass(struct merge *merge, uint32_t event_count);

void merge_run_task(const struct merge *merge, uint32_t task);
void split_run_task(const struct merge *merge, uint32_t task);
