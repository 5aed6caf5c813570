/* Performance targets, and the verdicts on them that end the report under the heading "Bars". This file has
 * the targets that are judged from comparisons. Each study defines its own. */
#pragma once
#include <stddef.h>

#include "tests/bench/comparison.h"

enum verdict { VERDICT_MET, VERDICT_MISSED, VERDICT_NOT_JUDGED };

static inline enum verdict verdict_of(bool met) { return met ? VERDICT_MET : VERDICT_MISSED; }

struct judgement {
    enum verdict verdict;
    char evidence[200]; /* the measured figures, or what is missing */
};

struct judgement make_judgement(enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The common reasons why a run cannot decide a target. */
struct judgement not_judged_without_study(const char *name);
struct judgement not_judged_with_other_settings(void);
struct judgement not_judged_without_two_cores(uint32_t worker_count);

/* `ratio` is a peer's time over jostle's. It counts only if jostle has no more overlap than Box2D v3. */
struct judgement judge_speed_and_overlap(double ratio, double min_ratio, const struct overlap *ours,
                                         const struct overlap *box2d);

enum { TARGET_MAX_TRIALS = 3 };

struct target {
    const char *description;
    struct judgement (*judge)(
        const struct comparison *const *comparisons); /* gets one comparison per trial */
    struct run_spec trials[TARGET_MAX_TRIALS];        /* unused entries have no agents */
};

enum {
    TARGET_QUALITY,
    TARGET_SWARM_SPEED,
    TARGET_CLASH_SPEED,
    TARGET_MARCH_SPEED,
    TARGET_SMALL_SPEED,
    TARGET_BOX3D_SPEED,
    TARGET_SWARM_TAIL,
    TARGET_CLASH_TAIL,
    TARGET_MARCH_TAIL,
    TARGET_MEMORY,
    TARGET_CLASH_QUERIES,
    TARGET_AVBD,
    TARGET_COUNT
};
extern const struct target targets[TARGET_COUNT];

/* Only a full-length comparison with the target's own settings counts. Those from comparison_run_studies must
 * come last. */
struct judgement target_judge(const struct target *target, const struct comparison *comparisons,
                              size_t comparison_count);
