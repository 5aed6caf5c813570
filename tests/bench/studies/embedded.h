/* The embedded study: the frame time of libjostle-embedded against that of the daemon. */
#pragma once
#include "tests/bench/targets.h"

/* Times from submit to results for one crowd size, over the timed frames of all rounds. */
struct embedded_result {
    uint32_t agent_count;
    double daemon_ms, embedded_ms; /* medians */
    double ratio;                  /* median over frames of embedded time / daemon time */
};

/* All zero if the study did not run. */
struct embedded_study {
    bool is_standard; /* ran with the default frames and solver settings */
    uint32_t result_count;
    struct embedded_result results[PLAN_MAX_SIZES];
};

bool embedded_study_run(const struct plan *plan, struct embedded_study *study, struct error *error);

extern const char embedded_target_description[];
struct judgement embedded_target_judge(const struct embedded_study *study);
