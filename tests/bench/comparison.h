/* Times one trial (a scene, a crowd size and solver settings) in jostle and in the peers, which are other
 * physics engines. Each engine is called a side. The trial is repeated for several rounds, and each side
 * keeps the round with its best median, because on a shared machine identical runs can differ by more than a
 * factor of two. */
#pragma once
#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/runner.h"
#include "tests/bench/environment.h"
#include "tests/bench/plan.h"

struct comparison {
    struct run_spec spec;
    uint32_t worker_count; /* the daemon's; each peer gets as many threads */
    struct run_result jostle;
    bool peer_ran[PEER_COUNT];
    struct peer_message peers[PEER_COUNT];
};

bool comparison_run(const struct plan *plan, const struct comparison_spec *spec,
                    struct comparison *comparison, struct error *error);

/* Runs the trials of plan_study_trials, without peers. The trials alternate round by round, so that they can
 * be compared with each other. */
bool comparison_run_studies(const struct plan *plan, struct comparison comparisons[PLAN_MAX_STUDY_TRIALS],
                            size_t *count, struct error *error);

/* The frames that one side plays before the next takes over: enough to warm the caches, but few enough that
 * all sides see the same noise from the machine. */
enum { TURN_FRAMES = 10 };
