#include "tests/bench/bars.h"

#include <stdarg.h>
#include <stdio.h>

#define EQUAL_OVERLAP_POINTS 0.1

__attribute__((format(printf, 2, 3))) static struct judgement conclude(enum verdict verdict,
                                                                       const char *format, ...) {
    struct judgement judgement = {.verdict = verdict};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(judgement.evidence, sizeof judgement.evidence, format, arguments);
    va_end(arguments);
    return judgement;
}

static struct judgement judge_quality(const struct contest *contest) {
    const struct figures *ours = &contest->jostle.figures;
    const bool met =
        ours->overlap.mean_percent <= 1.16 && ours->overlap.p99_percent <= 4.42 && ours->core_speed <= 0.15;
    return conclude(met ? VERDICT_MET : VERDICT_MISSED,
                    "mean overlap %.3f%%, p99 %.3f%%, core speed %.3f m/s", ours->overlap.mean_percent,
                    ours->overlap.p99_percent, ours->core_speed);
}

static bool overlaps_no_more(const struct overlap *ours, const struct overlap *theirs) {
    return ours->mean_percent <= theirs->mean_percent + EQUAL_OVERLAP_POINTS &&
           ours->p99_percent <= theirs->p99_percent + EQUAL_OVERLAP_POINTS;
}

static struct judgement judge_speed(const struct contest *contest) {
    if (!contest->peer_ran[PEER_BOX2D3]) return conclude(VERDICT_NOT_JUDGED, "Box2D v3 did not run");
    if (contest->worker_count != 2)
        return conclude(VERDICT_NOT_JUDGED, "it needs 2 cores, not %u; try `taskset -c 0,1 make bench`",
                        contest->worker_count);

    const struct figures *ours = &contest->jostle.figures, *theirs = &contest->peers[PEER_BOX2D3].figures;
    const double ratio = theirs->median_ms / ours->median_ms;
    const bool met = ratio >= 8.0 && overlaps_no_more(&ours->overlap, &theirs->overlap);
    return conclude(met ? VERDICT_MET : VERDICT_MISSED,
                    "%.2f times as fast; mean overlap %.2f%% against %.2f%%, p99 %.2f%% against %.2f%%",
                    ratio, ours->overlap.mean_percent, theirs->overlap.mean_percent,
                    ours->overlap.p99_percent, theirs->overlap.p99_percent);
}

const struct bar bars[BAR_COUNT] = {
    [BAR_QUALITY] = {"swarm 10,000: mean overlap at most 1.16%, p99 4.42%, core speed 0.15 m/s", SCENE_SWARM,
                     SMALL_CROWD, judge_quality},
    [BAR_SPEED] = {"swarm 100,000 on two cores: at least 8 times as fast as Box2D v3, with no more overlap",
                   SCENE_SWARM, LARGE_CROWD, judge_speed},
};

struct judgement bar_judge(const struct bar *bar, const struct contest *contests, size_t contest_count) {
    for (size_t i = 0; i < contest_count; i++) {
        const struct trial *trial = &contests[i].trial;
        if (trial->scene != bar->scene || trial->agent_count != bar->agent_count) continue;
        if (trial->frame_count != SCENE_FRAMES || trial->substeps != 0)
            return conclude(VERDICT_NOT_JUDGED, "it needs the default frames and substeps");
        return bar->judge(&contests[i]);
    }
    return conclude(VERDICT_NOT_JUDGED, "that scene did not run at that size");
}
