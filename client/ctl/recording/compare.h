/* Compares two frames by what the solver makes of them. So the order of records does not count, nor the
 * numbering of profiles, nor which member gave what, nor what the solver does not read. */
#pragma once
#include "client/ctl/recording/fields.h"
#include "shm/recording/buffer.h"
#include "shm/recording/format.h"

/* The first that applies. */
enum finding { FINDING_NO_MEMORY, FINDING_INPUT, FINDING_RESULT, FINDING_QUERY, FINDING_NONE };

/* Starts all zero but for the units. */
struct comparison {
    float units_per_metre;
    struct difference difference; /* of the lowest id */
    uint32_t agent_count;         /* that differ in that way; 0 if it is about no agent */
    struct buffer orders[2];
};

enum finding compare_frames(struct comparison *comparison, const struct recording_frame *const frames[2]);
void comparison_free(struct comparison *comparison);
