/* The study of libjostle-embedded against the daemon. docs/reference/embedded.md gives the method. */
#pragma once
#include "tests/bench/bars.h"

/* Of the timed frames of all rounds, from submit to results. */
struct duel {
    uint32_t agent_count;
    double daemon_ms, embedded_ms; /* medians */
    double ratio;                  /* the median, over frames, of the embedded time over the daemon's */
};

/* All zero: it did not run. */
struct embedded_study {
    bool is_standard; /* in its frames and settings */
    uint32_t duel_count;
    struct duel duels[PLAN_MAX_SIZES];
};

bool embedded_study_run(const struct plan *plan, struct embedded_study *study, struct error *error);

extern const char embedded_claim[];
struct judgement embedded_bar_judge(const struct embedded_study *study);
