/* Defines and judges the targets for speed, overlap, latency and memory in the benchmark's scenes. */
#include "tests/bench/targets.h"

#include <stdarg.h>
#include <stdio.h>

/* Overlaps that differ by at most this many percentage points count as equal. */
#define EQUAL_OVERLAP_POINTS 0.1

struct judgement make_judgement(enum verdict verdict, const char *format, ...) {
    struct judgement judgement = {.verdict = verdict};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(judgement.evidence, sizeof judgement.evidence, format, arguments);
    va_end(arguments);
    return judgement;
}

struct judgement not_judged_without_study(const char *name) {
    return make_judgement(VERDICT_NOT_JUDGED, "no run of the study %s", name);
}

struct judgement not_judged_with_other_settings(void) {
    return make_judgement(VERDICT_NOT_JUDGED, "it ran with other agents, frames, substeps or solver");
}

struct judgement not_judged_without_two_cores(uint32_t worker_count) {
    return make_judgement(VERDICT_NOT_JUDGED, "it needs 2 cores, not %u; try `taskset -c 0,1 make bench`",
                          worker_count);
}

static struct judgement judge_quality(const struct comparison *const *comparisons) {
    const struct run_stats *ours = &comparisons[0]->jostle.stats;
    const bool met =
        ours->overlap.mean_percent <= 1.16 && ours->overlap.p99_percent <= 4.42 && ours->core_speed <= 0.15;
    return make_judgement(met ? VERDICT_MET : VERDICT_MISSED,
                          "mean overlap %.3f%%, p99 %.3f%%, core speed %.3f m/s", ours->overlap.mean_percent,
                          ours->overlap.p99_percent, ours->core_speed);
}

struct judgement judge_speed_and_overlap(double ratio, double min_ratio, const struct overlap *ours,
                                         const struct overlap *box2d) {
    const bool overlaps_no_more = ours->mean_percent <= box2d->mean_percent + EQUAL_OVERLAP_POINTS &&
                                  ours->p99_percent <= box2d->p99_percent + EQUAL_OVERLAP_POINTS;
    return make_judgement(
        verdict_of(ratio >= min_ratio && overlaps_no_more),
        "%.2f times as fast; mean overlap %.2f%% against Box2D v3's %.2f%%, p99 %.2f%% against %.2f%%", ratio,
        ours->mean_percent, box2d->mean_percent, ours->p99_percent, box2d->p99_percent);
}

/* The time is compared with that of `peer`, but the overlap always with that of Box2D v3. */
static struct judgement judge_speed(const struct comparison *comparison, enum peer_kind peer,
                                    double min_ratio) {
    const enum peer_kind missing = comparison->peer_ran[peer] ? PEER_BOX2D3 : peer;
    if (!comparison->peer_ran[missing])
        return make_judgement(VERDICT_NOT_JUDGED, "%s did not run", peer_entries[missing].title);
    if (comparison->worker_count != 2) return not_judged_without_two_cores(comparison->worker_count);

    return judge_speed_and_overlap(
        comparison->peers[peer].stats.median_ms / comparison->jostle.stats.median_ms, min_ratio,
        &comparison->jostle.stats.overlap, &comparison->peers[PEER_BOX2D3].stats.overlap);
}

static struct judgement judge_jam_speed(const struct comparison *const *comparisons) {
    return judge_speed(comparisons[0], PEER_BOX2D3, 20.0);
}

static struct judgement judge_march_speed(const struct comparison *const *comparisons) {
    return judge_speed(comparisons[0], PEER_BOX2D3, 15.0);
}

static struct judgement judge_small_speed(const struct comparison *const *comparisons) {
    return judge_speed(comparisons[0], PEER_BOX2D3, 8.0);
}

static struct judgement judge_box3d_speed(const struct comparison *const *comparisons) {
    return judge_speed(comparisons[0], PEER_BOX3D, 60.0);
}

static double tail_ratio(const struct run_stats *stats) { return stats->p99_ms / stats->median_ms; }

/* The tail is p99 / median. A tail no longer than the peer's is attributed to the machine's noise. */
static struct judgement judge_tail(const struct comparison *const *comparisons) {
    const struct comparison *comparison = comparisons[0];
    if (comparison->worker_count != 2) return not_judged_without_two_cores(comparison->worker_count);
    const double ours = tail_ratio(&comparison->jostle.stats);
    if (!comparison->peer_ran[PEER_BOX2D3])
        return make_judgement(verdict_of(ours <= 1.3), "%.2f times; Box2D v3 did not run", ours);
    const double theirs = tail_ratio(&comparison->peers[PEER_BOX2D3].stats);
    return make_judgement(verdict_of(ours <= 1.3 || ours <= theirs), "%.2f times, against Box2D v3's %.2f",
                          ours, theirs);
}

static struct judgement judge_memory(const struct comparison *const *comparisons) {
    const double bytes = (double)comparisons[0]->jostle.resident_bytes / comparisons[0]->spec.agent_count;
    if (bytes <= 0.0) return make_judgement(VERDICT_NOT_JUDGED, "/proc does not give the daemon's memory");
    return make_judgement(verdict_of(bytes <= 800.0), "%.1f bytes an agent", bytes);
}

static double jostle_median_ms(const struct comparison *comparison) {
    return comparison->jostle.stats.median_ms;
}

/* The comparisons are swarm, a scene without queries, and the same scene with queries. */
static struct judgement judge_queries(const struct comparison *const *comparisons) {
    const struct run_result *with_queries = &comparisons[2]->jostle;
    const double added_ms = jostle_median_ms(comparisons[2]) - jostle_median_ms(comparisons[1]);
    const bool met = added_ms <= jostle_median_ms(comparisons[0]) && with_queries->answered_count > 0;
    return make_judgement(
        met ? VERDICT_MET : VERDICT_MISSED,
        "they add %.2f ms, and their pass takes %.2f ms, against %.2f ms; %u found an enemy", added_ms,
        with_queries->pass_ms[PASS_QUERIES], jostle_median_ms(comparisons[0]), with_queries->answered_count);
}

static struct judgement judge_avbd(const struct comparison *const *comparisons) {
    const struct run_stats *pbd = &comparisons[0]->jostle.stats, *avbd = &comparisons[1]->jostle.stats;
    const bool met = avbd->overlap.p99_percent <= pbd->overlap.p99_percent / 2.0 && avbd->core_speed <= 0.5;
    return make_judgement(met ? VERDICT_MET : VERDICT_MISSED,
                          "p99 overlap %.2f%% against %.2f%%, core speed %.3f m/s, in %.2f times the time",
                          avbd->overlap.p99_percent, pbd->overlap.p99_percent, avbd->core_speed,
                          avbd->median_ms / pbd->median_ms);
}

#define LARGE(kind, queries) \
    { .scene = (kind), .agent_count = LARGE_CROWD, .has_queries = (queries) }
#define PRESS(by) \
    { .scene = SCENE_PRESS, .agent_count = PRESS_CROWD, .substeps = 4, .solver = (by) }

const struct target targets[TARGET_COUNT] = {
    [TARGET_QUALITY] = {"swarm 10,000: mean overlap at most 1.16%, p99 4.42%, core speed 0.15 m/s",
                        judge_quality,
                        {{.scene = SCENE_SWARM, .agent_count = SMALL_CROWD}}},
    [TARGET_SWARM_SPEED] =
        {"swarm 100,000 on two cores: at least 20 times as fast as Box2D v3, with no more overlap",
         judge_jam_speed,
         {LARGE(SCENE_SWARM, false)}},
    [TARGET_CLASH_SPEED] =
        {"clash 100,000 on two cores: at least 20 times as fast as Box2D v3, with no more overlap",
         judge_jam_speed,
         {LARGE(SCENE_CLASH, false)}},
    [TARGET_MARCH_SPEED] =
        {"march 100,000 on two cores: at least 15 times as fast as Box2D v3, with no more overlap",
         judge_march_speed,
         {LARGE(SCENE_MARCH, false)}},
    [TARGET_SMALL_SPEED] =
        {"swarm 10,000 on two cores: at least 8 times as fast as Box2D v3, with no more overlap",
         judge_small_speed,
         {{.scene = SCENE_SWARM, .agent_count = SMALL_CROWD}}},
    [TARGET_BOX3D_SPEED] = {"swarm 100,000 on two cores: at least 60 times as fast as Box3D",
                            judge_box3d_speed,
                            {LARGE(SCENE_SWARM, false)}},
    [TARGET_SWARM_TAIL] =
        {"swarm 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
         judge_tail,
         {LARGE(SCENE_SWARM, false)}},
    [TARGET_CLASH_TAIL] =
        {"clash 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
         judge_tail,
         {LARGE(SCENE_CLASH, false)}},
    [TARGET_MARCH_TAIL] =
        {"march 100,000: p99 at most 1.3 times the median, or no more times than Box2D v3's",
         judge_tail,
         {LARGE(SCENE_MARCH, false)}},
    [TARGET_MEMORY] = {"swarm 100,000: the daemon takes at most 800 bytes an agent, rings included",
                       judge_memory,
                       {LARGE(SCENE_SWARM, false)}},
    [TARGET_CLASH_QUERIES] = {"clash 100,000: as many nearest-enemy queries add at most one swarm frame",
                              judge_queries,
                              {LARGE(SCENE_SWARM, false), LARGE(SCENE_CLASH, false),
                               LARGE(SCENE_CLASH, true)}},
    [TARGET_AVBD] =
        {"press 4,000 at 4 substeps: AVBD has at most half PBD's p99 overlap, core speed at most 0.5 m/s",
         judge_avbd,
         {PRESS(JOSTLE_SOLVER_PBD), PRESS(JOSTLE_SOLVER_AVBD)}},
};

static bool is_same_crowd(const struct run_spec *a, const struct run_spec *b) {
    return a->scene == b->scene && a->agent_count == b->agent_count && a->has_queries == b->has_queries;
}

static bool has_wanted_settings(const struct run_spec *run, const struct run_spec *wanted) {
    return run->frame_count == SCENE_FRAMES && run->substeps == wanted->substeps &&
           run->solver == wanted->solver;
}

/* A trial may have run twice: first with the peers, and later in turns with a study's other trials. A target
 * with one trial uses the first run. A target with several uses the later runs, which saw the same noise. */
struct judgement target_judge(const struct target *target, const struct comparison *comparisons,
                              size_t comparison_count) {
    const struct comparison *chosen[TARGET_MAX_TRIALS] = {0};
    const bool prefers_last = target->trials[1].agent_count > 0;
    for (int i = 0; i < TARGET_MAX_TRIALS && target->trials[i].agent_count > 0; i++) {
        const struct run_spec *wanted = &target->trials[i];
        bool ran = false;
        for (const struct comparison *comparison = comparisons; comparison < comparisons + comparison_count;
             comparison++) {
            if (!is_same_crowd(&comparison->spec, wanted)) continue;
            ran = true;
            if (has_wanted_settings(&comparison->spec, wanted) && (prefers_last || !chosen[i]))
                chosen[i] = comparison;
        }
        if (!ran) return make_judgement(VERDICT_NOT_JUDGED, "no run of %s", run_label(wanted).text);
        if (!chosen[i])
            return make_judgement(VERDICT_NOT_JUDGED, "it ran with other frames, substeps or solver");
    }
    return target->judge(chosen);
}
