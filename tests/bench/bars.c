#include "tests/bench/bars.h"

#include <stdarg.h>
#include <stdio.h>

#define EQUAL_OVERLAP_POINTS 0.1

struct judgement conclude(enum verdict verdict, const char *format, ...) {
    struct judgement judgement = {.verdict = verdict};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(judgement.evidence, sizeof judgement.evidence, format, arguments);
    va_end(arguments);
    return judgement;
}

struct judgement conclude_without_two_cores(uint32_t worker_count) {
    return conclude(VERDICT_NOT_JUDGED, "it needs 2 cores, not %u; try `taskset -c 0,1 make bench`",
                    worker_count);
}

static struct judgement judge_quality(const struct contest *const *contests) {
    const struct figures *ours = &contests[0]->jostle.figures;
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

/* Whichever peer sets the time, Box2D v3 sets the overlap. */
static struct judgement judge_speed(const struct contest *contest, enum peer_kind peer, double least_ratio) {
    const enum peer_kind lacking = contest->peer_ran[peer] ? PEER_BOX2D3 : peer;
    if (!contest->peer_ran[lacking])
        return conclude(VERDICT_NOT_JUDGED, "%s did not run", peer_entries[lacking].title);
    if (contest->worker_count != 2) return conclude_without_two_cores(contest->worker_count);

    const struct overlap *ours = &contest->jostle.figures.overlap,
                         *theirs = &contest->peers[PEER_BOX2D3].figures.overlap;
    const double ratio = contest->peers[peer].figures.median_ms / contest->jostle.figures.median_ms;
    return conclude(
        verdict_of(ratio >= least_ratio && overlaps_no_more(ours, theirs)),
        "%.2f times as fast; mean overlap %.2f%% against Box2D v3's %.2f%%, p99 %.2f%% against %.2f%%", ratio,
        ours->mean_percent, theirs->mean_percent, ours->p99_percent, theirs->p99_percent);
}

static struct judgement judge_jam_speed(const struct contest *const *contests) {
    return judge_speed(contests[0], PEER_BOX2D3, 20.0);
}

static struct judgement judge_march_speed(const struct contest *const *contests) {
    return judge_speed(contests[0], PEER_BOX2D3, 15.0);
}

static struct judgement judge_small_speed(const struct contest *const *contests) {
    return judge_speed(contests[0], PEER_BOX2D3, 8.0);
}

static struct judgement judge_box3d_speed(const struct contest *const *contests) {
    return judge_speed(contests[0], PEER_BOX3D, 60.0);
}

static double tail_of(const struct figures *figures) { return figures->p99_ms / figures->median_ms; }

/* The peer's tail shows how much of it is the machine's. Without the peer there is no such excuse. */
static struct judgement judge_tail(const struct contest *const *contests) {
    const struct contest *contest = contests[0];
    if (contest->worker_count != 2) return conclude_without_two_cores(contest->worker_count);
    const double ours = tail_of(&contest->jostle.figures);
    if (!contest->peer_ran[PEER_BOX2D3])
        return conclude(verdict_of(ours <= 1.3), "%.2f times; Box2D v3 did not run", ours);
    const double theirs = tail_of(&contest->peers[PEER_BOX2D3].figures);
    return conclude(verdict_of(ours <= 1.3 || ours <= theirs), "%.2f times, against Box2D v3's %.2f", ours,
                    theirs);
}

static struct judgement judge_memory(const struct contest *const *contests) {
    const double bytes = (double)contests[0]->jostle.resident_bytes / contests[0]->trial.agent_count;
    if (bytes <= 0.0) return conclude(VERDICT_NOT_JUDGED, "/proc does not give the daemon's memory");
    return conclude(verdict_of(bytes <= 750.0), "%.1f bytes an agent", bytes);
}

static double median_ms(const struct contest *contest) { return contest->jostle.figures.median_ms; }

/* Swarm, then a scene without queries and with them. */
static struct judgement judge_queries(const struct contest *const *contests) {
    const struct outcome *asking = &contests[2]->jostle;
    const double added_ms = median_ms(contests[2]) - median_ms(contests[1]);
    const bool met = added_ms <= median_ms(contests[0]) && asking->answered_count > 0;
    return conclude(met ? VERDICT_MET : VERDICT_MISSED,
                    "they add %.2f ms, and their pass takes %.2f ms, against %.2f ms; %u found an enemy",
                    added_ms, asking->pass_ms[PASS_QUERIES], median_ms(contests[0]), asking->answered_count);
}

static struct judgement judge_avbd(const struct contest *const *contests) {
    const struct figures *pbd = &contests[0]->jostle.figures, *avbd = &contests[1]->jostle.figures;
    const bool met = avbd->overlap.p99_percent <= pbd->overlap.p99_percent / 2.0 && avbd->core_speed <= 0.5;
    return conclude(met ? VERDICT_MET : VERDICT_MISSED,
                    "p99 overlap %.2f%% against %.2f%%, core speed %.3f m/s, in %.2f times the time",
                    avbd->overlap.p99_percent, pbd->overlap.p99_percent, avbd->core_speed,
                    avbd->median_ms / pbd->median_ms);
}

#define LARGE(kind, queries) \
    { .scene = (kind), .agent_count = LARGE_CROWD, .has_queries = (queries) }
#define PRESS(by) \
    { .scene = SCENE_PRESS, .agent_count = PRESS_CROWD, .substeps = 4, .solver = (by) }

const struct bar bars[BAR_COUNT] = {
    [BAR_QUALITY] = {"swarm 10,000: mean overlap at most 1.16%, p99 4.42%, core speed 0.15 m/s",
                     judge_quality,
                     {{.scene = SCENE_SWARM, .agent_count = SMALL_CROWD}}},
    [BAR_SWARM_SPEED] =
        {"swarm 100,000 on two cores: at least 20 times as fast as Box2D v3, with no more overlap",
         judge_jam_speed,
         {LARGE(SCENE_SWARM, false)}},
    [BAR_CLASH_SPEED] =
        {"clash 100,000 on two cores: at least 20 times as fast as Box2D v3, with no more overlap",
         judge_jam_speed,
         {LARGE(SCENE_CLASH, false)}},
    [BAR_MARCH_SPEED] =
        {"march 100,000 on two cores: at least 15 times as fast as Box2D v3, with no more overlap",
         judge_march_speed,
         {LARGE(SCENE_MARCH, false)}},
    [BAR_SMALL_SPEED] =
        {"swarm 10,000 on two cores: at least 8 times as fast as Box2D v3, with no more overlap",
         judge_small_speed,
         {{.scene = SCENE_SWARM, .agent_count = SMALL_CROWD}}},
    [BAR_BOX3D_SPEED] = {"swarm 100,000 on two cores: at least 60 times as fast as Box3D",
                         judge_box3d_speed,
                         {LARGE(SCENE_SWARM, false)}},
    [BAR_SWARM_TAIL] = {"swarm 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
                        judge_tail,
                        {LARGE(SCENE_SWARM, false)}},
    [BAR_CLASH_TAIL] = {"clash 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
                        judge_tail,
                        {LARGE(SCENE_CLASH, false)}},
    [BAR_MARCH_TAIL] = {"march 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
                        judge_tail,
                        {LARGE(SCENE_MARCH, false)}},
    [BAR_MEMORY] = {"swarm 100,000: the daemon takes at most 750 bytes an agent, rings included",
                    judge_memory,
                    {LARGE(SCENE_SWARM, false)}},
    [BAR_SWARM_QUERIES] = {"swarm 100,000: as many nearest-enemy queries add at most one swarm frame",
                           judge_queries,
                           {LARGE(SCENE_SWARM, false), LARGE(SCENE_SWARM, false), LARGE(SCENE_SWARM, true)}},
    [BAR_CLASH_QUERIES] = {"clash 100,000: as many nearest-enemy queries add at most one swarm frame",
                           judge_queries,
                           {LARGE(SCENE_SWARM, false), LARGE(SCENE_CLASH, false), LARGE(SCENE_CLASH, true)}},
    [BAR_AVBD] =
        {"press 4,000 at 4 substeps: AVBD has at most half PBD's p99 overlap, core speed at most 0.5 m/s",
         judge_avbd,
         {PRESS(JOSTLE_SOLVER_PBD), PRESS(JOSTLE_SOLVER_AVBD)}},
};

static bool is_same_crowd(const struct trial *a, const struct trial *b) {
    return a->scene == b->scene && a->agent_count == b->agent_count && a->has_queries == b->has_queries;
}

static bool is_fit(const struct trial *run, const struct trial *wanted) {
    return run->frame_count == SCENE_FRAMES && run->substeps == wanted->substeps &&
           run->solver == wanted->solver;
}

/* A trial may have run twice. Beside others it is best judged by the last, which took turns with them; alone,
 * by the first, which had the peers. */
struct judgement bar_judge(const struct bar *bar, const struct contest *contests, size_t contest_count) {
    const struct contest *chosen[BAR_MAX_TRIALS] = {0};
    const bool takes_last = bar->trials[1].agent_count > 0;
    for (int i = 0; i < BAR_MAX_TRIALS && bar->trials[i].agent_count > 0; i++) {
        const struct trial *wanted = &bar->trials[i];
        bool ran = false;
        for (const struct contest *contest = contests; contest < contests + contest_count; contest++) {
            if (!is_same_crowd(&contest->trial, wanted)) continue;
            ran = true;
            if (is_fit(&contest->trial, wanted) && (takes_last || !chosen[i])) chosen[i] = contest;
        }
        if (!ran) return conclude(VERDICT_NOT_JUDGED, "no run of %s", trial_label(wanted).text);
        if (!chosen[i]) return conclude(VERDICT_NOT_JUDGED, "it ran with other frames, substeps or solver");
    }
    return bar->judge(chosen);
}
