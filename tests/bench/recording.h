/* The study of what recording and watching cost a game. docs/performance.md gives the method. */
#pragma once
#include "tests/bench/bars.h"

/* Of the timed frames of all rounds, from submit to results. */
struct recording_cost {
    double plain_ms, recorded_ms;      /* medians */
    double ratio;                      /* the median, over frames, of the recorded time over the plain */
    uint64_t played_count, kept_count; /* of the recorded world's timed frames */
};

/* All zero: it did not run. */
struct recording_study {
    bool ran;
    bool is_standard; /* in its agents, frames and settings */
    struct recording_cost paced, back_to_back;
};

bool recording_study_run(const struct plan *plan, struct recording_study *study, struct error *error);

extern const char recording_claim[];
struct judgement recording_bar_judge(const struct recording_study *study);
