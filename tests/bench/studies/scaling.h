/* Three studies of how the frame time varies: with the agents and the workers (scaling), with crowds that
 * stress the broad phase (hard), and with a level (siege). */
#pragma once
#include "tests/bench/interleaved.h"

/* The part of a frame that cannot be shared among workers. The times are medians over the timed frames. */
struct serial_part {
    double frame_ms;
    double serial_ms; /* in solver_begin, solver_next_pass and single-task passes */
    double percent;
    uint32_t pass_count; /* of the last frame */
};

enum { HARD_SCENE_COUNT = SCENE_FLYERS - SCENE_CHURN + 1 };

/* All zero if none of the studies ran. */
struct scaling_study {
    bool is_standard; /* ran with the default agents, frames and solver settings */
    bool ran_scaling, ran_hard, ran_siege;
    struct timed_run sizes[2];   /* clash, then clash with ten times the agents */
    struct timed_run workers[2]; /* swarm, then swarm on one worker */
    struct serial_part serial;
    double copy_ms;
    struct timed_run hard[1 + HARD_SCENE_COUNT]; /* swarm, then each hard scene */
    struct timed_run siege[2];                   /* swarm, then siege */
};

/* Runs and prints whichever of the three studies the plan includes. */
bool scaling_study_run(const struct plan *plan, struct scaling_study *study, struct error *error);

enum scaling_target {
    TARGET_MILLION,
    TARGET_WORKERS,
    TARGET_SERIAL,
    TARGET_HARD_CHURN,
    TARGET_HARD_SIZES,
    TARGET_HARD_CLUMPS,
    TARGET_HARD_FLYERS,
    TARGET_SIEGE,
    SCALING_TARGET_COUNT
};
extern const char *const scaling_target_descriptions[SCALING_TARGET_COUNT];
struct judgement scaling_target_judge(enum scaling_target target, const struct scaling_study *study);
