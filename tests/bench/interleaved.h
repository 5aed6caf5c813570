/* Runs several trials in turns of a few frames, each through a daemon of its own. A shared machine's speed
 * drifts from second to second, which would dominate a ratio of consecutive runs. */
#pragma once
#include "tests/bench/targets.h"

struct timed_run {
    struct run_spec spec;
    bool has_one_worker;
    bool has_box2d; /* Box2D v3 plays the same scene, in turns with the rest */

    /* The results. These times and outcome.tick_ms cover the timed frames of all rounds, and the rest comes
     * from the last round. */
    double median_ms, p99_ms;

    uint32_t worker_count;
    struct run_result outcome;
    struct {
        double step_ms, tick_ms; /* medians; the second includes reading the bodies that moved */
        struct run_stats stats;
    } box2d;
};

enum { MAX_INTERLEAVED_RUNS = 8 };

/* Also prints a table, in which the ratios are to the first run. */
bool interleaved_run(const struct plan *plan, const char *title, struct timed_run *runs, size_t count,
                     struct error *error);

/* Requires min <= other's time / base's time <= max. `base` is a run with the daemon's default workers. */
struct judgement judge_ratio(const struct timed_run *base, const struct timed_run *other, double min,
                             double max);
