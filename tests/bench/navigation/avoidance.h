/* Two studies of agents that avoid each other without orders, in jostle and in RVO2: how well they pass
 * (avoidance), and how long a frame takes while they do (cross). */
#pragma once
#include "tests/bench/navigation/crossing.h"
#include "tests/bench/targets.h"

enum { CROSS_SIZE_COUNT = 2 };

/* Both figures cover the timed frames of all rounds. */
struct cross_time {
    double median_ms;
    double mixed_percent; /* the median */
};

struct cross_row {
    struct cross_time jostle, rvo2;
};

/* All zero if neither study ran. */
struct avoidance_study {
    bool ran_avoidance, ran_cross, has_rvo2;
    bool is_avoidance_standard, is_cross_standard;      /* ran with the default sizes and solver settings */
    struct crossing_stats quality[CROSSING_KIND_COUNT]; /* jostle's */
    struct cross_row times[CROSS_SIZE_COUNT];           /* the smaller crowd first */
    uint32_t worker_count;
};

/* Runs and prints whichever of the two studies the plan includes. */
bool avoidance_study_run(const struct plan *plan, struct avoidance_study *study, struct error *error);

enum avoidance_target {
    TARGET_CROSS_QUALITY,
    TARGET_CIRCLE_QUALITY,
    TARGET_SMALL_CROSS_SPEED,
    TARGET_LARGE_CROSS_SPEED,
    AVOIDANCE_TARGET_COUNT
};
extern const char *const avoidance_target_descriptions[AVOIDANCE_TARGET_COUNT];
struct judgement avoidance_target_judge(enum avoidance_target target, const struct avoidance_study *study);
