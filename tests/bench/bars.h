/* The figures that jostle promises, judged against those of this run. */
#pragma once
#include <stddef.h>

#include "tests/bench/contest.h"

enum verdict { VERDICT_MET, VERDICT_MISSED, VERDICT_NOT_JUDGED };

struct judgement {
    enum verdict verdict;
    char evidence[200]; /* the measured figures, or what is missing */
};

struct bar {
    const char *claim;
    enum scene_kind scene;
    uint32_t agent_count;
    struct judgement (*judge)(const struct contest *contest);
};

enum { BAR_QUALITY, BAR_SPEED, BAR_COUNT };
extern const struct bar bars[BAR_COUNT];

/* Only a contest of the full length, with the default settings, counts. */
struct judgement bar_judge(const struct bar *bar, const struct contest *contests, size_t contest_count);
