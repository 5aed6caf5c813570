/* The figures that jostle promises, judged against those of this run. */
#pragma once
#include <stddef.h>

#include "tests/bench/contest.h"

enum verdict { VERDICT_MET, VERDICT_MISSED, VERDICT_NOT_JUDGED };

static inline enum verdict verdict_of(bool met) { return met ? VERDICT_MET : VERDICT_MISSED; }

struct judgement {
    enum verdict verdict;
    char evidence[200]; /* the measured figures, or what is missing */
};

struct judgement conclude(enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct judgement conclude_without_two_cores(uint32_t worker_count);

enum { BAR_MAX_TRIALS = 3 };

struct bar {
    const char *claim;
    struct judgement (*judge)(const struct contest *const *contests); /* one for each trial */
    struct trial trials[BAR_MAX_TRIALS];                              /* those with no agents are unused */
};

enum {
    BAR_QUALITY,
    BAR_SWARM_SPEED,
    BAR_CLASH_SPEED,
    BAR_MARCH_SPEED,
    BAR_SMALL_SPEED,
    BAR_BOX3D_SPEED,
    BAR_SWARM_TAIL,
    BAR_CLASH_TAIL,
    BAR_MARCH_TAIL,
    BAR_MEMORY,
    BAR_SWARM_QUERIES,
    BAR_CLASH_QUERIES,
    BAR_AVBD,
    BAR_COUNT
};
extern const struct bar bars[BAR_COUNT];

/* Only contests of the full length, with the bar's own settings, count. Those of studies come last. */
struct judgement bar_judge(const struct bar *bar, const struct contest *contests, size_t contest_count);
