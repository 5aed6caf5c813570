/* The studies scaling, hard and siege: how a frame's time follows the agents, the workers, the kind of crowd
 * and a level. docs/performance.md gives the method. */
#pragma once
#include "tests/bench/bars.h"
#include "tests/bench/scaling/relay.h"
#include "tests/bench/scaling/serial.h"

enum { HARD_SCENE_COUNT = SCENE_FLYERS - SCENE_CHURN + 1 };

/* All zero: none ran. */
struct scaling_study {
    bool is_standard; /* in its agents, frames and settings */
    bool ran_scaling, ran_hard, ran_siege;
    struct leg sizes[2];   /* clash, and with ten times the agents */
    struct leg workers[2]; /* swarm, and with one worker */
    struct serial_part serial;
    double floor_ms;
    struct leg hard[1 + HARD_SCENE_COUNT]; /* swarm first */
    struct leg siege[2];                   /* likewise */
};

/* Runs and prints those of the three that the plan has. */
bool scaling_study_run(const struct plan *plan, struct scaling_study *study, struct error *error);

enum scaling_bar {
    BAR_MILLION,
    BAR_WORKERS,
    BAR_SERIAL,
    BAR_HARD_CHURN,
    BAR_HARD_SIZES,
    BAR_HARD_CLUMPS,
    BAR_HARD_FLYERS,
    BAR_SIEGE,
    SCALING_BAR_COUNT
};
extern const char *const scaling_claims[SCALING_BAR_COUNT];
struct judgement scaling_bar_judge(enum scaling_bar bar, const struct scaling_study *study);
