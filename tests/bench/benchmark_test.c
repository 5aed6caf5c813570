/* The benchmark's verdicts and plans, and a small run of it with whichever peers are present. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/embedded.h"
#include "tests/bench/recording.h"
#include "tests/bench/service/bars.h"
#include "tests/bench/store/study.h"
#include "tests/ctl/child.h"

static struct contest swarm_of(uint32_t agent_count, struct figures ours) {
    return (struct contest){
        .trial = {.scene = SCENE_SWARM, .agent_count = agent_count, .frame_count = SCENE_FRAMES},
        .worker_count = 2,
        .jostle.figures = ours,
        .peer_ran[PEER_BOX2D3] = true,
        .peers[PEER_BOX2D3].figures = {.median_ms = 160.0,
                                       .overlap = {.mean_percent = 3.0, .p99_percent = 9.0}},
    };
}

static enum verdict quality_of(double mean, double p99, double core_speed) {
    const struct contest contest =
        swarm_of(SMALL_CROWD, (struct figures){.overlap = {.mean_percent = mean, .p99_percent = p99},
                                               .core_speed = core_speed});
    return bar_judge(&bars[BAR_QUALITY], &contest, 1).verdict;
}

static enum verdict speed_of(double median_ms, double mean, double p99) {
    const struct contest contest =
        swarm_of(LARGE_CROWD, (struct figures){.median_ms = median_ms,
                                               .overlap = {.mean_percent = mean, .p99_percent = p99}});
    return bar_judge(&bars[BAR_SPEED], &contest, 1).verdict;
}

static void any_one_figure_can_miss_a_bar(void **state) {
    (void)state;
    assert_int_equal(quality_of(1.16, 4.42, 0.15), VERDICT_MET);
    assert_int_equal(quality_of(1.17, 4.42, 0.15), VERDICT_MISSED);
    assert_int_equal(quality_of(1.16, 4.43, 0.15), VERDICT_MISSED);
    assert_int_equal(quality_of(1.16, 4.42, 0.16), VERDICT_MISSED);
    assert_int_equal(quality_of(0.0, 0.0, NAN), VERDICT_MISSED);

    assert_int_equal(speed_of(20.0, 3.09, 9.09), VERDICT_MET);
    assert_int_equal(speed_of(20.1, 3.0, 9.0), VERDICT_MISSED);
    assert_int_equal(speed_of(1.0, 3.11, 9.0), VERDICT_MISSED);
    assert_int_equal(speed_of(1.0, 3.0, 9.11), VERDICT_MISSED);
}

static void a_bar_is_judged_only_under_its_own_conditions(void **state) {
    (void)state;
    struct contest unfit[6];
    for (int i = 0; i < 6; i++) unfit[i] = swarm_of(LARGE_CROWD, (struct figures){.median_ms = 1.0});
    unfit[0].peer_ran[PEER_BOX2D3] = false;
    unfit[1].worker_count = 8;
    unfit[2].trial.frame_count = 60;
    unfit[3].trial.substeps = 2;
    unfit[4].trial.scene = SCENE_MARCH;
    unfit[5].trial.agent_count = SMALL_CROWD;
    for (int i = 0; i < 6; i++)
        assert_int_equal(bar_judge(&bars[BAR_SPEED], &unfit[i], 1).verdict, VERDICT_NOT_JUDGED);
}

static struct contest timed(enum scene_kind scene, bool has_queries, double median_ms) {
    return (struct contest){.trial = {.scene = scene,
                                      .agent_count = LARGE_CROWD,
                                      .frame_count = SCENE_FRAMES,
                                      .has_queries = has_queries},
                            .jostle = {.figures.median_ms = median_ms,
                                       .grounded_count = LARGE_CROWD,
                                       .walled_count = 1,
                                       .answered_count = 1}};
}

static void siege_and_queries_are_judged_against_the_swarm_that_took_turns_with_them(void **state) {
    (void)state;
    struct contest runs[] = {timed(SCENE_SWARM, false, 1.0),  timed(SCENE_SWARM, false, 10.0),
                             timed(SCENE_SIEGE, false, 20.0), timed(SCENE_SWARM, true, 20.0),
                             timed(SCENE_CLASH, false, 6.0),  timed(SCENE_CLASH, true, 16.0)};
    for (int bar = BAR_SIEGE; bar <= BAR_CLASH_QUERIES; bar++) {
        runs[1].jostle.figures.median_ms = 9.9;
        assert_int_equal(bar_judge(&bars[bar], runs, 6).verdict, VERDICT_MISSED);
        runs[1].jostle.figures.median_ms = 10.0;
        assert_int_equal(bar_judge(&bars[bar], runs, 6).verdict, VERDICT_MET);
        assert_int_equal(bar_judge(&bars[bar], runs + 2, 4).verdict, VERDICT_NOT_JUDGED);
    }
    runs[2].jostle.grounded_count = LARGE_CROWD / 2;
    runs[3].jostle.answered_count = 0;
    assert_int_equal(bar_judge(&bars[BAR_SIEGE], runs, 6).verdict, VERDICT_MISSED);
    assert_int_equal(bar_judge(&bars[BAR_SWARM_QUERIES], runs, 6).verdict, VERDICT_MISSED);
}

/* PBD's p99 overlap is 80% over its substeps. */
static enum verdict avbd_of(double p99, double core_speed) {
    const struct plan plan = {
        .studies[STUDY_SOLVERS] = true, .sizes = {LARGE_CROWD}, .size_count = 1, .frame_count = SCENE_FRAMES};
    struct trial trials[PLAN_MAX_STUDY_TRIALS];
    struct contest runs[PLAN_MAX_STUDY_TRIALS];
    const size_t count = plan_study_trials(&plan, trials);
    for (size_t i = 0; i < count; i++) {
        const struct figures pbd = {.overlap.p99_percent = 80.0 / trials[i].substeps};
        const struct figures avbd = {.overlap.p99_percent = p99, .core_speed = core_speed};
        runs[i] = (struct contest){.trial = trials[i],
                                   .jostle.figures = trials[i].solver == JOSTLE_SOLVER_PBD ? pbd : avbd};
    }
    return bar_judge(&bars[BAR_AVBD], runs, count).verdict;
}

static void avbd_is_judged_against_pbd_at_the_same_substeps(void **state) {
    (void)state;
    assert_int_equal(avbd_of(10.0, 0.5), VERDICT_MET);
    assert_int_equal(avbd_of(10.1, 0.5), VERDICT_MISSED);
    assert_int_equal(avbd_of(1.0, 0.51), VERDICT_MISSED);
}

static void large_crowds_spare_the_peers_unless_they_are_named(void **state) {
    (void)state;
    struct plan plan = {.peers = {[PEER_BOX2D3] = true, [PEER_BULLET] = true}};
    const struct trial small = {.scene = SCENE_CLASH, .agent_count = SMALL_CROWD};
    const struct trial large = {.scene = SCENE_CLASH, .agent_count = LARGE_CROWD};
    const struct trial headline = {.scene = SCENE_SWARM, .agent_count = LARGE_CROWD};
    assert_true(plan_includes(&plan, PEER_BULLET, &small) && plan_includes(&plan, PEER_BOX2D3, &headline));
    assert_false(plan_includes(&plan, PEER_BULLET, &headline) || plan_includes(&plan, PEER_BOX2D3, &large));

    plan.peers_named = true;
    assert_true(plan_includes(&plan, PEER_BULLET, &large));
    assert_false(plan_includes(&plan, PEER_BOX3D, &small));
    assert_false(plan_includes(&plan, PEER_BULLET, &(struct trial){.scene = SCENE_SIEGE, .agent_count = 1}));
}

static const struct service at_the_bars = {
    .ran = true,
    .is_standard = true,
    .worker_count = 2,
    .matches[PACING_SPREAD] = {.late_ms.count = 37000, .missed_count = 36},
    .neighbours = {.small_ms.p99 = 1.99, .large_ms.median = 40.0},
    .round_trips[PLACEMENT_TWO_CORES] = {.frame_us.median = 13.0, .bare_us = {.count = 1, .median = 10.0}},
    .resumption = {.private_ms.most = 100.0, .shared_ms.most = 100.0},
};

#define assert_change_gives(bar, field, value, expected)                                        \
    do {                                                                                        \
        struct service changed = at_the_bars;                                                   \
        assert_int_equal(service_bar_judge(&service_bars[bar], &changed).verdict, VERDICT_MET); \
        changed.field = (value);                                                                \
        assert_int_equal(service_bar_judge(&service_bars[bar], &changed).verdict, expected);    \
    } while (0)

static void each_bar_of_the_service_turns_at_its_limit(void **state) {
    (void)state;
    assert_change_gives(BAR_MATCHES, matches[PACING_SPREAD].missed_count, 37, VERDICT_MISSED);
    assert_change_gives(BAR_MATCHES, matches[PACING_SPREAD].late_ms.count, 12600, VERDICT_NOT_JUDGED);
    assert_change_gives(BAR_MATCHES, worker_count, 4, VERDICT_NOT_JUDGED);
    assert_change_gives(BAR_NEIGHBOURS, neighbours.small_ms.p99, 2.0, VERDICT_MISSED);
    assert_change_gives(BAR_NEIGHBOURS, is_standard, false, VERDICT_NOT_JUDGED);
    assert_change_gives(BAR_ROUND_TRIP, round_trips[PLACEMENT_TWO_CORES].frame_us.median, 13.1,
                        VERDICT_MISSED);
    assert_change_gives(BAR_RESTARTS, resumption.private_ms.most, 100.1, VERDICT_MISSED);
    assert_change_gives(BAR_RESTARTS, resumption.shared_ms.most, 100.1, VERDICT_MISSED);
    assert_change_gives(BAR_IDLING, idle_cpu_ns, 1, VERDICT_MISSED);
    assert_change_gives(BAR_IDLING, ran, false, VERDICT_NOT_JUDGED);
}

static void the_embedded_bar_needs_both_crowds_no_slower(void **state) {
    (void)state;
    struct embedded_study study = {
        .is_standard = true, .duel_count = 2, .duels = {{SMALL_CROWD, 1, 1, 1}, {LARGE_CROWD, 1, 1, 1}}};
    assert_int_equal(embedded_bar_judge(&study).verdict, VERDICT_MET);
    for (int slow = 0; slow < 2; slow++) {
        study.duels[slow].ratio = 1.001;
        assert_int_equal(embedded_bar_judge(&study).verdict, VERDICT_MISSED);
        study.duels[slow].ratio = 1;
    }
    study.duel_count = 1;
    assert_int_equal(embedded_bar_judge(&study).verdict, VERDICT_NOT_JUDGED);
}

static void the_recording_bar_needs_a_small_cost_and_every_frame(void **state) {
    (void)state;
    struct recording_study study = {.ran = true,
                                    .is_standard = true,
                                    .paced = {1, 1, 1.099, 360, 360},
                                    .back_to_back = {1, 2, 2, 360, 360}};
    assert_int_equal(recording_bar_judge(&study).verdict, VERDICT_MET);
    study.paced.kept_count = 359;
    assert_int_equal(recording_bar_judge(&study).verdict, VERDICT_MISSED);
    study.paced = (struct recording_cost){1, 1, 1.101, 360, 360};
    assert_int_equal(recording_bar_judge(&study).verdict, VERDICT_MISSED);
    study.is_standard = false;
    assert_int_equal(recording_bar_judge(&study).verdict, VERDICT_NOT_JUDGED);
}

static void each_bar_of_the_store_turns_at_its_limit(void **state) {
    (void)state;
    const struct store_study at = {.ran = true,
                                   .is_standard = true,
                                   .small.median_ms = 10,
                                   .large.median_ms = 11.99,
                                   .swarm_ms = 10,
                                   .peer_ms = 200,
                                   .memory_bytes = 144,
                                   .early_churn_bytes = 1000,
                                   .late_churn_bytes = 1049},
                             past = {.ran = true,
                                     .is_standard = true,
                                     .small.median_ms = 10,
                                     .large.median_ms = 12.01,
                                     .swarm_ms = 9.9,
                                     .peer_ms = 199,
                                     .file_bytes = 145,
                                     .early_churn_bytes = 1000,
                                     .late_churn_bytes = 1051};
    for (enum store_bar bar = 0; bar < STORE_BAR_COUNT; bar++) {
        assert_int_equal(store_bar_judge(bar, &at).verdict, VERDICT_MET);
        assert_int_equal(store_bar_judge(bar, &past).verdict, VERDICT_MISSED);
    }
}

static bool is_built(enum peer_kind kind) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/bench/peers/%s", getenv("JOSTLE_BUILD"), peer_entries[kind].name);
    return access(path, X_OK) == 0;
}

/* A driver that did not steer would show no overlap, and one that did not collide would show a deep one. */
static void assert_row_of_a_jam(const struct text *out, const char *side) {
    char label[32];
    (void)snprintf(label, sizeof label, "\n  %s ", side);
    assert_true(number_after(out, label) > 0.0);
    char *rest = strstr(out->bytes, label) + strlen(label);
    double columns[3];
    for (int i = 0; i < 3; i++) columns[i] = strtod(rest, &rest);
    assert_true(columns[1] >= columns[0]);
    assert_true(columns[2] > 0.0 && columns[2] < 5.0);
}

static void every_peer_has_a_row_or_is_called_absent(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bench/benchmark --scenes swarm --agents 400 --frames 60 --rounds 2"),
                     0);
    assert_row_of_a_jam(out, "jostle");
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        char absence[48];
        (void)snprintf(absence, sizeof absence, "absent:   %s,", peer_entries[kind].title);
        assert_int_equal(strstr(out->bytes, absence) == NULL, is_built((enum peer_kind)kind));
        if (is_built((enum peer_kind)kind)) assert_row_of_a_jam(out, peer_entries[kind].title);
    }
    assert_contains(out, "hardware:");
    assert_contains(out, "bytes an agent");
    assert_contains(out, "not judged");
    assert_contains(&fixture->child.error, "round 2 of 2, jostle");
    assert_nothing_left(fixture);
}

static void lists_choose_scenes_sizes_and_peers(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(
        child_run(fixture,
                  "bench/benchmark --scenes press,march --agents 10,0.2k --peers none --frames 2 --rounds 1"),
        0);
    assert_contains(out, "march, 10 agents");
    assert_contains(out, "press, 200 agents");
    assert_null(strstr(out->bytes, "\nclash"));
    assert_null(strstr(out->bytes, "Studies"));
    assert_null(strstr(out->bytes, "Bullet"));

    assert_int_equal(child_run(fixture, "bench/benchmark --agents 10,000"), 2);
    assert_contains(&fixture->child.error, "write 10k");
    assert_int_equal(child_run(fixture, "bench/benchmark --peers box3d,bulet"), 2);
    assert_contains(&fixture->child.error, "did you mean 'bullet'?");
}

static void studies_run_alone_and_without_peers(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bench/benchmark --studies all --agents 300 --frames 8 --rounds 1"),
                     0);
    assert_contains(out, "siege, 300 agents, 4 substeps");
    assert_contains(out, "300 on the ground");
    assert_contains(out, "watching adds ");
    assert_contains(out, "300 of 300 found an enemy");
    assert_contains(out, "clash, 300 agents, queries, 4 substeps");
    assert_contains(out, "press, 300 agents, PBD, 16 substeps");
    assert_contains(out, "press, 300 agents, AVBD, 4 substeps");
    assert_contains(out, "30 worlds of 9 agents at 60 Hz, 240 frames each way");
    assert_contains(out, "300 agents back to back, ending in one hash");
    assert_true(number_after(out, "the shared, beside  12 private worlds") > 0.0);
    assert_true(number_after(out, "SQLite with an R*Tree       4,000") > 0.0);
    assert_contains(out, "kept 8 of 8");
    assert_null(strstr(out->bytes, "march"));
    assert_null(strstr(out->bytes, "time / jostle's"));
    assert_nothing_left(fixture);

    assert_int_equal(child_run(fixture, "bench/benchmark --studies siege --agents 1M"), 2);
    assert_contains(&fixture->child.error, "siege has room for 500,000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_figure_can_miss_a_bar),
        cmocka_unit_test(a_bar_is_judged_only_under_its_own_conditions),
        cmocka_unit_test(siege_and_queries_are_judged_against_the_swarm_that_took_turns_with_them),
        cmocka_unit_test(avbd_is_judged_against_pbd_at_the_same_substeps),
        cmocka_unit_test(large_crowds_spare_the_peers_unless_they_are_named),
        cmocka_unit_test(each_bar_of_the_service_turns_at_its_limit),
        cmocka_unit_test(the_embedded_bar_needs_both_crowds_no_slower),
        cmocka_unit_test(the_recording_bar_needs_a_small_cost_and_every_frame),
        cmocka_unit_test(each_bar_of_the_store_turns_at_its_limit),
        fixture_test(every_peer_has_a_row_or_is_called_absent),
        fixture_test(lists_choose_scenes_sizes_and_peers),
        fixture_test(studies_run_alone_and_without_peers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
