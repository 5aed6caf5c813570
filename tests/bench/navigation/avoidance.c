/* Plays cross and circle in jostle and in RVO2, prints the figures, and judges the targets. */
#include "tests/bench/navigation/avoidance.h"

#include <math.h>
#include <stdlib.h>

#include "client/ctl/cli/format.h"
#include "tests/bench/driver_process.h"
#include "tests/bench/navigation/game.h"
#include "tests/bench/navigation/turns.h"
#include "tests/bench/samples.h"

enum { CROSS_CROWD = 2000, CIRCLE_CROWD = 250 };
#define TIME_LIMIT_S 400.0
#define ARRIVED_PERCENT 99.0
#define MAX_ACCELERATION_M_S2 10.0f

/* With fewer agents among the other crowd, the crowds are not passing through each other. */
#define MIN_MIXED_PERCENT 10.0

/* ---- One run of a scene in both engines */

struct timings {
    struct samples ms, mixed_percent;
};

struct run {
    struct game game;
    struct crossing crossing;
    struct driver_process rvo2;
    struct peer_message rvo2_latest;
    struct timings *jostle_timings, *rvo2_timings; /* needed only if frames are timed */
};

static void record(struct timings *timings, double ms, const struct crossing_stats *stats) {
    samples_add(&timings->ms, ms);
    samples_add(&timings->mixed_percent, stats->mixed_percent);
}

static bool step_jostle(void *context, bool is_timed, struct error *error) {
    struct run *run = context;
    crossing_steer(&run->crossing, run->game.runner.agents, run->game.handoffs);
    if (!game_step(&run->game, error)) return false;
    if (!crossing_measure(&run->crossing, run->game.runner.agents)) return error_set(error, "out of memory");
    if (is_timed) record(run->jostle_timings, game_latest_ms(&run->game), &run->crossing.stats);
    return true;
}

static bool step_rvo2(void *context, bool is_timed, struct error *error) {
    struct run *run = context;
    if (!driver_play_frame(&run->rvo2, &run->rvo2_latest, sizeof run->rvo2_latest, error)) return false;
    if (is_timed) record(run->rvo2_timings, run->rvo2_latest.step_ms, &run->rvo2_latest.crossing);
    return true;
}

/* The driver is given more frames than any run plays, and ends when its socket closes. */
static bool start_rvo2(struct run *run, enum crossing_kind kind, struct error *error) {
    /* OpenMP's threads spin by default. On a busy machine that can make a step of RVO2 many times slower. */
    (void)setenv("OMP_WAIT_POLICY", "passive", 0);
    char agents[12], frames[12], threads[12];
    (void)snprintf(agents, sizeof agents, "%u", run->crossing.agent_count);
    (void)snprintf(frames, sizeof frames, "%d", MAX_RUN_FRAMES);
    (void)snprintf(threads, sizeof threads, "%u", run->game.daemon.summary.worker_count);
    return driver_start(&run->rvo2, PEER_RVO2,
                        (const char *const[]){crossing_names[kind], agents, frames, threads}, error);
}

static bool run_close(struct run *run, struct error *error) {
    driver_stop(&run->rvo2);
    crossing_end(&run->crossing);
    return game_close(&run->game, error);
}

static bool run_open(struct run *run, const struct plan *plan, enum crossing_kind kind, uint32_t count,
                     struct error *error) {
    const struct game_setup setup = {.name = crossing_names[kind],
                                     .agent_count = count,
                                     .substeps = CROSSING_SUBSTEPS,
                                     .dt = CROSSING_DT_S,
                                     .max_acceleration = MAX_ACCELERATION_M_S2};
    if (!game_open(&run->game, plan, &setup, error)) return false;
    run->game.profile.flags = JOSTLE_PROFILE_AVOIDS;
    if ((crossing_begin(&run->crossing, kind, run->game.runner.agents, count) ||
         error_set(error, "out of memory")) &&
        (!plan_has_study_peer(plan, PEER_RVO2) || start_rvo2(run, kind, error)))
        return true;
    (void)run_close(run, error);
    return false;
}

/* ---- The study avoidance */

/* `stats` is the struct that the side's step updates. */
static bool play_until_arrival(const struct plan *plan, const struct side *side,
                               const struct crossing_stats *stats, struct error *error) {
    while (stats->arrived_percent < ARRIVED_PERCENT &&
           stats->seconds < plan_scaled_time_s(plan, TIME_LIMIT_S))
        if (interrupt_pending() || !side->step(side->context, false, error)) return false;
    return true;
}

static void print_quality(const char *scene, const char *engine, const struct crossing_stats *stats) {
    printf("  %-24s%-8s%9.1f%11.1f%9.4f%14.2f\n", scene, engine, stats->seconds, stats->arrived_percent,
           stats->overlap, stats->twitch);
    (void)fflush(stdout);
}

static bool measure_quality(const struct plan *plan, enum crossing_kind kind, uint32_t count,
                            struct avoidance_study *study, struct error *error) {
    struct run run = {0};
    if (!run_open(&run, plan, kind, count, error)) return false;
    const bool played =
        play_until_arrival(plan, &(struct side){step_jostle, &run}, &run.crossing.stats, error) &&
        (!study->has_rvo2 ||
         play_until_arrival(plan, &(struct side){step_rvo2, &run}, &run.rvo2_latest.crossing, error));
    if (!run_close(&run, error) || !played) return false;
    study->quality[kind] = run.crossing.stats;
    print_quality(run_label(&run.game.runner.spec).text, "jostle", &run.crossing.stats);
    if (study->has_rvo2) print_quality("", "RVO2", &run.rvo2_latest.crossing);
    if (study->has_rvo2 && kind + 1 == CROSSING_KIND_COUNT)
        printf("  RVO2: %s\n", run.rvo2_latest.description);
    return true;
}

static bool run_avoidance(const struct plan *plan, struct avoidance_study *study, struct error *error) {
    printf("\nAvoidance: until %g%% have arrived\n", ARRIVED_PERCENT);
    plan_print_if_absent(plan, PEER_RVO2);
    printf("  %-32s%9s%11s%9s%14s\n", "", "seconds", "arrived %", "overlap", "twitch m/s^2");
    return measure_quality(plan, CROSSING_CROSS, plan_size_up_to(plan, CROSS_CROWD), study, error) &&
           measure_quality(plan, CROSSING_CIRCLE, plan_size_up_to(plan, CIRCLE_CROWD), study, error);
}

/* ---- The study cross */

static bool time_round(const struct plan *plan, uint32_t count, uint32_t round, struct run *run,
                       struct error *error) {
    if (!run_open(run, plan, CROSSING_CROSS, count, error)) return false;
    const struct side sides[] = {{step_jostle, run}, {step_rvo2, run}};
    const bool played = play_in_turns(plan, run_label(&run->game.runner.spec).text, round, sides,
                                      plan_has_study_peer(plan, PEER_RVO2) ? 2 : 1, error);
    return run_close(run, error) && played;
}

static struct cross_time summarise(struct timings *timings) {
    return (struct cross_time){samples_summarise(&timings->ms).median,
                               samples_summarise(&timings->mixed_percent).median};
}

static bool time_cross(const struct plan *plan, uint32_t count, int size, struct avoidance_study *study,
                       struct error *error) {
    struct timings jostle = {0}, rvo2 = {0};
    struct run run = {.jostle_timings = &jostle, .rvo2_timings = &rvo2};
    bool played = true;
    for (uint32_t round = 1; played && round <= plan->round_count; round++)
        played = time_round(plan, count, round, &run, error);
    const struct cross_row row = study->times[size] =
        (struct cross_row){summarise(&jostle), summarise(&rvo2)};
    if (!played) return false;

    study->worker_count = run.game.daemon.summary.worker_count;
    printf("  %-24s%11.2f%9.1f", run_label(&run.game.runner.spec).text, row.jostle.median_ms,
           row.jostle.mixed_percent);
    if (study->has_rvo2)
        printf("%11.2f%9.1f%8.1f", row.rvo2.median_ms, row.rvo2.mixed_percent,
               row.rvo2.median_ms / row.jostle.median_ms);
    putchar('\n');
    if (study->has_rvo2 && size + 1 == CROSS_SIZE_COUNT) printf("  RVO2: %s\n", run.rvo2_latest.description);
    (void)fflush(stdout);
    return true;
}

static bool run_cross(const struct plan *plan, struct avoidance_study *study, struct error *error) {
    printf("\nCross: the median frame while the crowds pass through each other, in turns of %d frames\n",
           TURN_FRAMES);
    plan_print_if_absent(plan, PEER_RVO2);
    printf("  %-24s%11s%9s%11s%9s%8s\n", "", "jostle ms", "mixed %", "RVO2 ms", "mixed %", "ratio");
    return time_cross(plan, plan_tenth_up_to(plan, UINT32_MAX), 0, study, error) &&
           time_cross(plan, plan_largest_size(plan), 1, study, error);
}

bool avoidance_study_run(const struct plan *plan, struct avoidance_study *study, struct error *error) {
    *study = (struct avoidance_study){.ran_avoidance = plan->studies[STUDY_AVOIDANCE],
                                      .ran_cross = plan->studies[STUDY_CROSS],
                                      .has_rvo2 = plan_has_study_peer(plan, PEER_RVO2),
                                      .is_avoidance_standard = plan_is_standard(plan, CROSS_CROWD),
                                      .is_cross_standard = plan_is_standard(plan, LARGE_CROWD) &&
                                                           plan_largest_size(plan) == LARGE_CROWD};
    return (!study->ran_avoidance || run_avoidance(plan, study, error)) &&
           (!study->ran_cross || run_cross(plan, study, error));
}

/* ---- Targets */

const char *const avoidance_target_descriptions[AVOIDANCE_TARGET_COUNT] = {
    [TARGET_CROSS_QUALITY] = "cross 2,000: at most 45 s, overlap 0.013 and twitch 1 m/s^2",
    [TARGET_CIRCLE_QUALITY] = "circle 250: at most 110 s and overlap 0.1",
    [TARGET_SMALL_CROSS_SPEED] = "cross 10,000: at least 4 times as fast as RVO2 on the same cores",
    [TARGET_LARGE_CROSS_SPEED] = "cross 100,000: at least 8 times as fast as RVO2 on the same cores",
};

static struct judgement judge_quality(const struct crossing_stats *stats, double max_seconds,
                                      double max_overlap, double max_twitch) {
    return make_judgement(verdict_of(stats->arrived_percent >= ARRIVED_PERCENT &&
                                     stats->seconds <= max_seconds && stats->overlap <= max_overlap &&
                                     stats->twitch <= max_twitch),
                          "%.1f%% arrived in %.1f s; overlap %.4f, twitch %.2f m/s^2", stats->arrived_percent,
                          stats->seconds, stats->overlap, stats->twitch);
}

static struct judgement judge_speed(const struct cross_row *row, uint32_t worker_count, double min_ratio) {
    const double ratio = row->rvo2.median_ms / row->jostle.median_ms;
    const bool are_mixed = fmin(row->jostle.mixed_percent, row->rvo2.mixed_percent) >= MIN_MIXED_PERCENT;
    return make_judgement(
        are_mixed ? verdict_of(ratio >= min_ratio) : VERDICT_NOT_JUDGED,
        "%.2f times as fast, %.2f ms against %.2f ms on %s; %s%.0f%% and %.0f%% are among the other crowd",
        ratio, row->jostle.median_ms, row->rvo2.median_ms, format_count(worker_count, "thread").text,
        are_mixed ? "" : "only ", row->jostle.mixed_percent, row->rvo2.mixed_percent);
}

struct judgement avoidance_target_judge(enum avoidance_target target, const struct avoidance_study *study) {
    if (target <= TARGET_CIRCLE_QUALITY) {
        if (!study->ran_avoidance) return not_judged_without_study("avoidance");
        if (!study->is_avoidance_standard) return not_judged_with_other_settings();
        return target == TARGET_CROSS_QUALITY
                   ? judge_quality(&study->quality[CROSSING_CROSS], 45, 0.013, 1)
                   : judge_quality(&study->quality[CROSSING_CIRCLE], 110, 0.1, INFINITY);
    }
    if (!study->ran_cross) return not_judged_without_study("cross");
    if (!study->has_rvo2) return make_judgement(VERDICT_NOT_JUDGED, "RVO2 did not run");
    if (!study->is_cross_standard) return not_judged_with_other_settings();
    return target == TARGET_SMALL_CROSS_SPEED ? judge_speed(&study->times[0], study->worker_count, 4)
                                              : judge_speed(&study->times[1], study->worker_count, 8);
}
