/* The recording study: how much recording or watching a world adds to its frame time. */
#pragma once
#include "tests/bench/targets.h"

/* Times from submit to results, over the timed frames of all rounds. */
struct recording_cost {
    double plain_ms, recorded_ms;      /* medians */
    double ratio;                      /* recorded time / plain time */
    uint64_t played_count, kept_count; /* timed frames played, and those found in the file */
};

/* All zero if the study did not run. */
struct recording_study {
    bool ran;
    bool is_standard; /* ran with the default agents, frames and solver settings */
    struct recording_cost paced, back_to_back;
};

bool recording_study_run(const struct plan *plan, struct recording_study *study, struct error *error);

extern const char recording_target_description[];
struct judgement recording_target_judge(const struct recording_study *study);
