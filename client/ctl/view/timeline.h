/* The timeline describes every frame of a page's range, including those that get no snapshot.
 *
 * Ownership: borrows the range. Free it with timeline_free, even after a failure. */
#pragma once
#include "client/ctl/view/derived/impulses.h"
#include "client/ctl/view/frame_range.h"

struct frame_summary {
    uint32_t agent_count; /* without the disabled agents */
    float peak_pressure;  /* in N */
    float dt;             /* a refused frame has none, and takes that of the frame before */
    bool is_damaged;
};

struct timeline {
    const struct frame_range *range;
    struct frame_summary *frames;
    double first_frame_s; /* the recording's clock at the end of the range's first frame */
    size_t damaged_count;

    /* These are among the frames that are not damaged. The earliest wins a tie. */
    size_t first_frame, last_frame, slowest_frame, peak_pressure_frame;
    uint64_t peak_pressure_id; /* of the agent */
};

/* Reads every frame of the range, passes it to the log, and shows progress on standard error. Returns false
 * if memory runs out. */
bool timeline_read(struct timeline *timeline, const struct frame_range *range, struct impulse_log *impulses);
void timeline_free(struct timeline *timeline);

/* Fills and compresses the section. Returns false if memory runs out. */
bool timeline_pack(const struct timeline *timeline, struct section *section);
