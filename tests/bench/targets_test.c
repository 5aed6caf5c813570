/* Tests how the benchmark plans its work and judges its targets, on made-up measurements. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/navigation/avoidance.h"
#include "tests/bench/navigation/city.h"
#include "tests/bench/navigation/pairs.h"
#include "tests/bench/navigation/route.h"
#include "tests/bench/studies/curve.h"
#include "tests/bench/studies/embedded.h"
#include "tests/bench/studies/game_frames.h"
#include "tests/bench/studies/levels.h"
#include "tests/bench/studies/recording.h"
#include "tests/bench/studies/scaling.h"
#include "tests/bench/studies/service.h"
#include "tests/bench/studies/store.h"
#include "tests/bench/studies/walk.h"
#include "tests/bench/studies/walk_scene.h"
#include "tests/support/child.h"

static struct comparison swarm_of(uint32_t agent_count, struct run_stats ours) {
    return (struct comparison){
        .spec = {.scene = SCENE_SWARM, .agent_count = agent_count, .frame_count = SCENE_FRAMES},
        .worker_count = 2,
        .jostle.stats = ours,
        .peer_ran[PEER_BOX2D3] = true,
        .peers[PEER_BOX2D3].stats = {.median_ms = 160.0,
                                     .overlap = {.mean_percent = 3.0, .p99_percent = 9.0}},
    };
}

static enum verdict quality_of(double mean, double p99, double core_speed) {
    const struct comparison comparison =
        swarm_of(SMALL_CROWD, (struct run_stats){.overlap = {.mean_percent = mean, .p99_percent = p99},
                                                 .core_speed = core_speed});
    return target_judge(&targets[TARGET_QUALITY], &comparison, 1).verdict;
}

static enum verdict speed_of(double median_ms, double mean, double p99) {
    const struct comparison comparison =
        swarm_of(LARGE_CROWD, (struct run_stats){.median_ms = median_ms,
                                                 .overlap = {.mean_percent = mean, .p99_percent = p99}});
    return target_judge(&targets[TARGET_SWARM_SPEED], &comparison, 1).verdict;
}

static void any_one_figure_can_miss_a_target(void **state) {
    (void)state;
    assert_int_equal(quality_of(1.16, 4.42, 0.15), VERDICT_MET);
    assert_int_equal(quality_of(1.17, 4.42, 0.15), VERDICT_MISSED);
    assert_int_equal(quality_of(1.16, 4.43, 0.15), VERDICT_MISSED);
    assert_int_equal(quality_of(1.16, 4.42, 0.16), VERDICT_MISSED);
    assert_int_equal(quality_of(0.0, 0.0, NAN), VERDICT_MISSED);

    assert_int_equal(speed_of(8.0, 3.09, 9.09), VERDICT_MET);
    assert_int_equal(speed_of(8.01, 3.0, 9.0), VERDICT_MISSED);
    assert_int_equal(speed_of(1.0, 3.11, 9.0), VERDICT_MISSED);
    assert_int_equal(speed_of(1.0, 3.0, 9.11), VERDICT_MISSED);
}

static void a_target_is_judged_only_under_its_own_conditions(void **state) {
    (void)state;
    struct comparison unfit[6];
    for (int i = 0; i < 6; i++) unfit[i] = swarm_of(LARGE_CROWD, (struct run_stats){.median_ms = 1.0});
    unfit[0].peer_ran[PEER_BOX2D3] = false;
    unfit[1].worker_count = 8;
    unfit[2].spec.frame_count = 60;
    unfit[3].spec.substeps = 2;
    unfit[4].spec.scene = SCENE_MARCH;
    unfit[5].spec.agent_count = SMALL_CROWD;
    for (int i = 0; i < 6; i++)
        assert_int_equal(target_judge(&targets[TARGET_SWARM_SPEED], &unfit[i], 1).verdict,
                         VERDICT_NOT_JUDGED);
}

static enum verdict verdict_on(int target, const struct comparison *comparison) {
    return target_judge(&targets[target], comparison, 1).verdict;
}

static void each_target_against_a_peer_changes_verdict_at_its_own_ratio(void **state) {
    (void)state;
    static const struct {
        int target;
        enum scene_kind scene;
        uint32_t agent_count;
        enum peer_kind peer;
        double ratio;
    } rows[] = {{TARGET_SWARM_SPEED, SCENE_SWARM, 100000, PEER_BOX2D3, 20},
                {TARGET_CLASH_SPEED, SCENE_CLASH, 100000, PEER_BOX2D3, 20},
                {TARGET_MARCH_SPEED, SCENE_MARCH, 100000, PEER_BOX2D3, 15},
                {TARGET_SMALL_SPEED, SCENE_SWARM, 10000, PEER_BOX2D3, 8},
                {TARGET_BOX3D_SPEED, SCENE_SWARM, 100000, PEER_BOX3D, 60}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct comparison at =
            swarm_of(rows[i].agent_count, (struct run_stats){.median_ms = 1.0, .overlap = {3.09, 9.09}});
        at.spec.scene = rows[i].scene;
        at.peer_ran[rows[i].peer] = true;
        at.peers[rows[i].peer].stats.median_ms = rows[i].ratio;
        assert_int_equal(verdict_on(rows[i].target, &at), VERDICT_MET);

        struct comparison slow = at, sunk = at, alone = at, unchecked = at;
        slow.jostle.stats.median_ms = 1.001;
        sunk.jostle.stats.overlap.p99_percent = 9.11;
        alone.peer_ran[rows[i].peer] = unchecked.peer_ran[PEER_BOX2D3] = false;
        assert_int_equal(verdict_on(rows[i].target, &slow), VERDICT_MISSED);
        assert_int_equal(verdict_on(rows[i].target, &sunk), VERDICT_MISSED);
        assert_int_equal(verdict_on(rows[i].target, &alone), VERDICT_NOT_JUDGED);
        assert_int_equal(verdict_on(rows[i].target, &unchecked), VERDICT_NOT_JUDGED);
    }
}

static void a_long_tail_passes_only_if_the_peer_has_one_too(void **state) {
    (void)state;
    static const enum scene_kind scenes[] = {SCENE_SWARM, SCENE_CLASH, SCENE_MARCH};
    for (int target = TARGET_SWARM_TAIL; target <= TARGET_MARCH_TAIL; target++) {
        struct comparison run = swarm_of(LARGE_CROWD, (struct run_stats){.median_ms = 10.0, .p99_ms = 13.0});
        run.spec.scene = scenes[target - TARGET_SWARM_TAIL];
        run.peers[PEER_BOX2D3].stats.p99_ms = 160.0;
        assert_int_equal(verdict_on(target, &run), VERDICT_MET);
        run.jostle.stats.p99_ms = 13.1;
        assert_int_equal(verdict_on(target, &run), VERDICT_MISSED);
        run.peers[PEER_BOX2D3].stats.p99_ms = 210.0;
        assert_int_equal(verdict_on(target, &run), VERDICT_MET);
        run.peer_ran[PEER_BOX2D3] = false;
        assert_int_equal(verdict_on(target, &run), VERDICT_MISSED);
    }
}

static void memory_that_could_not_be_read_meets_no_target(void **state) {
    (void)state;
    struct comparison run = swarm_of(LARGE_CROWD, (struct run_stats){0});
    assert_int_equal(verdict_on(TARGET_MEMORY, &run), VERDICT_NOT_JUDGED);
    run.jostle.resident_bytes = 80000000;
    assert_int_equal(verdict_on(TARGET_MEMORY, &run), VERDICT_MET);
    run.jostle.resident_bytes++;
    assert_int_equal(verdict_on(TARGET_MEMORY, &run), VERDICT_MISSED);
}

static void each_target_of_scaling_changes_verdict_at_its_limit_alone(void **state) {
    (void)state;
    const struct timed_run base = {.median_ms = 10.0, .worker_count = 2}, hard = {.median_ms = 15.0},
                           mixed = {.median_ms = 14.0};
    const struct timed_run siege = {.spec.agent_count = 100,
                                    .median_ms = 15.0,
                                    .outcome = {.grounded_count = 90, .wall_contact_count = 1}};
    const struct scaling_study at = {.is_standard = true,
                                     .ran_scaling = true,
                                     .ran_hard = true,
                                     .ran_siege = true,
                                     .sizes = {base, {.median_ms = 115.0}},
                                     .workers = {base, {.median_ms = 18.5}},
                                     .serial.percent = 2.99,
                                     .hard = {base, hard, mixed, hard, mixed},
                                     .siege = {base, siege}};
    for (enum scaling_target past = 0; past <= TARGET_HARD_FLYERS; past++) {
        struct scaling_study study = at;
        if (past == TARGET_MILLION) study.sizes[1].median_ms = 115.1;
        if (past == TARGET_WORKERS) study.workers[1].median_ms = 18.4;
        if (past == TARGET_SERIAL) study.serial.percent = 3.0;
        if (past >= TARGET_HARD_CHURN) study.hard[1 + past - TARGET_HARD_CHURN].median_ms += 0.1;
        for (enum scaling_target target = 0; target < SCALING_TARGET_COUNT; target++)
            assert_int_equal(scaling_target_judge(target, &study).verdict,
                             target == past ? VERDICT_MISSED : VERDICT_MET);

        struct scaling_study unfit[] = {at, at, at};
        unfit[0].is_standard = false;
        *(past >= TARGET_HARD_CHURN ? &unfit[1].ran_hard : &unfit[1].ran_scaling) = false;
        unfit[2].sizes[0].worker_count = unfit[2].workers[0].worker_count = unfit[2].hard[0].worker_count = 4;
        for (int i = 0; i < (past == TARGET_SERIAL ? 2 : 3); i++)
            assert_int_equal(scaling_target_judge(past, &unfit[i]).verdict, VERDICT_NOT_JUDGED);
    }

    struct scaling_study sieges[] = {at, at, at, at, at};
    sieges[0].siege[1].median_ms = 15.1;
    sieges[1].siege[1].outcome.grounded_count = 89;
    sieges[2].siege[1].outcome.wall_contact_count = 0;
    sieges[3].ran_siege = sieges[4].is_standard = false;
    for (int i = 0; i < 5; i++)
        assert_int_equal(scaling_target_judge(TARGET_SIEGE, &sieges[i]).verdict,
                         i < 3 ? VERDICT_MISSED : VERDICT_NOT_JUDGED);
}

/* Each comparison is written as its scene's initial, its agent count, a colon, and the numbers of its
 * peers. */
static void assert_comparisons(const struct plan *plan, const char *expected) {
    struct comparison_spec specs[PLAN_MAX_COMPARISONS];
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    for (size_t i = 0, count = plan_comparisons(plan, specs); i < count; i++) {
        (void)fprintf(out, "%s%c%u:", i ? " " : "", scene_names[specs[i].spec.scene][0],
                      specs[i].spec.agent_count);
        for (int kind = 0; kind < PEER_COUNT; kind++)
            if (specs[i].peers[kind]) (void)fputc('0' + kind, out);
    }
    assert_int_equal(fclose(out), 0);
    assert_string_equal(text, expected);
}

static void a_peer_runs_only_what_is_needed_and_nothing_twice(void **state) {
    (void)state;
    struct plan plan = {.studies[STUDY_SPEED] = true,
                        .sizes = {SMALL_CROWD, LARGE_CROWD},
                        .size_count = 2,
                        .peers = {true, true, true, true},
                        .peers_absent[PEER_BULLET] = true};
    assert_comparisons(&plan, "s10000:0 s100000:01 c100000:0 m100000:0");
    plan.studies[STUDY_CURVE] = true;
    assert_comparisons(&plan, "s10000:012 s100000:01 c100000:0 m100000:0 s1000000: s1000:012 s100:012");
    plan.studies[STUDY_CURVE] = plan.peers[PEER_BOX3D] = false;
    plan.scenes[SCENE_CLASH] = plan.scenes[SCENE_FLYERS] = true;
    assert_comparisons(&plan, "c10000:02 f10000: c100000:0 f100000: s10000:0 s100000:0 m100000:0");
}

/* The axes run from 100 to 10,000 agents over x from 76 to 600, and from 0.1 to 1,000 ms over y from 350
 * to 44. */
static void the_plot_has_each_side_of_swarm_on_logarithmic_axes(void **state) {
    (void)state;
    struct comparison runs[] = {swarm_of(10000, (struct run_stats){.median_ms = 10.0}),
                                swarm_of(100, (struct run_stats){.median_ms = 0.1}),
                                swarm_of(1000, (struct run_stats){.median_ms = 1.0}),
                                swarm_of(500, (struct run_stats){.median_ms = 7.0})};
    runs[0].peer_ran[PEER_BOX2D3] = false;
    runs[1].peers[PEER_BOX2D3].stats.median_ms = 10.0;
    runs[2].peers[PEER_BOX2D3].stats.median_ms = 1000.0;
    runs[3].spec.scene = SCENE_CLASH;
    struct series series[1 + PEER_COUNT];
    assert_int_equal(curve_collect(runs, 4, series), 2);

    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    plot_write(out, "Title", series, 2);
    assert_int_equal(fclose(out), 0);
    assert_contains(text, "points=\"76.0,350.0 338.0,273.5 600.0,197.0\"");
    assert_contains(text, "points=\"76.0,197.0 338.0,44.0\"");
    assert_contains(text, ">Box2D v3<");
    assert_contains(text, "</svg>");
}

static struct comparison timed(enum scene_kind scene, bool has_queries, double median_ms) {
    return (struct comparison){.spec = {.scene = scene,
                                        .agent_count = LARGE_CROWD,
                                        .frame_count = SCENE_FRAMES,
                                        .has_queries = has_queries},
                               .jostle = {.stats.median_ms = median_ms, .answered_count = 1}};
}

static void queries_are_judged_against_the_swarm_that_took_turns_with_them(void **state) {
    (void)state;
    struct comparison runs[] = {timed(SCENE_SWARM, false, 1.0), timed(SCENE_SWARM, false, 9.9),
                                timed(SCENE_CLASH, false, 6.0), timed(SCENE_CLASH, true, 16.0)};
    const struct target *target = &targets[TARGET_CLASH_QUERIES];
    assert_int_equal(target_judge(target, runs, 4).verdict, VERDICT_MISSED);
    runs[1].jostle.stats.median_ms = 10.0;
    assert_int_equal(target_judge(target, runs, 4).verdict, VERDICT_MET);
    assert_int_equal(target_judge(target, runs + 2, 2).verdict, VERDICT_NOT_JUDGED);
    runs[3].jostle.answered_count = 0;
    assert_int_equal(target_judge(target, runs, 4).verdict, VERDICT_MISSED);
}

/* Judges a study of three meshes. The middle one has the given figures, and jostle is well ahead on the other
 * two. */
static enum verdict walk_of(double jolt_us, uint32_t grounded_count) {
    const struct walk_row ahead = {.jostle = {1, 3, 1000}, .jolt = {20, 3, 900}};
    struct walk_study study = {.ran = true, .is_standard = true};
    assert_int_equal(walk_target_judge(&study).verdict, VERDICT_NOT_JUDGED);
    walk_study_add(&study, &ahead);
    walk_study_add(&study, &(struct walk_row){.jostle = {1, 3, grounded_count}, .jolt = {jolt_us, 3, 950}});
    walk_study_add(&study, &ahead);
    return walk_target_judge(&study).verdict;
}

static void any_one_mesh_can_miss_the_target_of_walk(void **state) {
    (void)state;
    assert_int_equal(walk_of(10, 940), VERDICT_MET);
    assert_int_equal(walk_of(9.99, 1000), VERDICT_MISSED);
    assert_int_equal(walk_of(30, 939), VERDICT_MISSED);
}

static void each_target_of_levels_changes_verdict_at_its_limit(void **state) {
    (void)state;
    const struct level_cost usual = {
        .seconds = 4.99, .geometry_bytes = 100, .size_bytes = 1200, .resident_bytes = (4 << 20) + 1000};
    const struct levels_study at = {true, true, {{.seconds = 0.416, .size_bytes = 100}, usual, usual, usual}};
    struct levels_study past[] = {at, at, at, at, at};
    past[0].costs[LEVEL_HEIGHTFIELD].seconds = 5;
    past[1].costs[LEVEL_SMALL_MESH].seconds = 0.415;
    past[2].costs[LEVEL_LARGE_MESH].size_bytes++;
    past[3].costs[LEVEL_WIDE_PLANE].resident_bytes++;
    past[4].costs[LEVEL_WIDE_PLANE].size_bytes = usual.resident_bytes + 1;
    static const enum levels_target missed[] = {TARGET_BUILD_TIME, TARGET_BUILD_GROWTH, TARGET_BUILD_GROWTH,
                                                TARGET_BUILD_MEMORY, TARGET_BUILD_MEMORY};
    for (int i = 0; i < 5; i++)
        for (enum levels_target target = 0; target < LEVELS_TARGET_COUNT; target++)
            assert_int_equal(levels_target_judge(target, &past[i]).verdict,
                             target == missed[i] ? VERDICT_MISSED : VERDICT_MET);
}

/* A floor 10 m square, whose half at x < 0 lies under a ceiling 1 m high that faces down. */
static void walkers_start_by_area_on_upward_faces_and_clear_of_the_mesh(void **state) {
    (void)state;
    static const float corners[][9] = {{-5, 0, -5, -5, 0, 5, 5, 0, 5},
                                       {-5, 0, -5, 5, 0, 5, 5, 0, -5},
                                       {-5, 1, -5, 0, 1, 5, -5, 1, 5},
                                       {-5, 1, -5, 0, 1, -5, 0, 1, 5}};
    struct walk_scene walk = {.triangle_count = 4, .walker_count = WALK_WALKERS, .max_slope = 0.8f};
    assert_true(walk_place_walkers(&walk, (const float *)corners));
    uint32_t north_count = 0;
    for (int i = 0; i < WALK_WALKERS; i++) {
        assert_true(walk.starts[i][0] > WALK_RADIUS);
        assert_float_equal(walk.starts[i][1], 0.05, 1e-6);
        north_count += walk.starts[i][2] > 0;
    }
    assert_in_range(north_count, 450, 550);

    walk.triangle_count = 2;
    assert_false(walk_place_walkers(&walk, (const float *)&corners[2]));
}

/* Judges AVBD's figures against a PBD whose p99 overlap is 80% divided by its substeps. */
static enum verdict avbd_of(double p99, double core_speed) {
    const struct plan plan = {
        .studies[STUDY_SOLVERS] = true, .sizes = {LARGE_CROWD}, .size_count = 1, .frame_count = SCENE_FRAMES};
    struct run_spec trials[PLAN_MAX_STUDY_TRIALS];
    struct comparison runs[PLAN_MAX_STUDY_TRIALS];
    const size_t count = plan_study_trials(&plan, trials);
    for (size_t i = 0; i < count; i++) {
        const struct run_stats pbd = {.overlap.p99_percent = 80.0 / trials[i].substeps};
        const struct run_stats avbd = {.overlap.p99_percent = p99, .core_speed = core_speed};
        runs[i] = (struct comparison){.spec = trials[i],
                                      .jostle.stats = trials[i].solver == JOSTLE_SOLVER_PBD ? pbd : avbd};
    }
    return target_judge(&targets[TARGET_AVBD], runs, count).verdict;
}

static void avbd_is_judged_against_pbd_at_the_same_substeps(void **state) {
    (void)state;
    assert_int_equal(avbd_of(10.0, 0.5), VERDICT_MET);
    assert_int_equal(avbd_of(10.1, 0.5), VERDICT_MISSED);
    assert_int_equal(avbd_of(1.0, 0.51), VERDICT_MISSED);
}

static void peers_skip_large_crowds_unless_they_are_named(void **state) {
    (void)state;
    struct plan plan = {.peers = {[PEER_BOX2D3] = true, [PEER_BULLET] = true}};
    const struct run_spec small = {.scene = SCENE_CLASH, .agent_count = SMALL_CROWD};
    const struct run_spec large = {.scene = SCENE_CLASH, .agent_count = LARGE_CROWD};
    const struct run_spec headline = {.scene = SCENE_SWARM, .agent_count = LARGE_CROWD};
    assert_true(plan_includes(&plan, PEER_BULLET, &small));
    assert_true(plan_includes(&plan, PEER_BOX2D3, &headline));
    assert_false(plan_includes(&plan, PEER_BULLET, &headline));
    assert_false(plan_includes(&plan, PEER_BOX2D3, &large));

    plan.peers_named = true;
    assert_true(plan_includes(&plan, PEER_BULLET, &large));
    assert_false(plan_includes(&plan, PEER_BOX3D, &small));
    assert_false(
        plan_includes(&plan, PEER_BULLET, &(struct run_spec){.scene = SCENE_SIEGE, .agent_count = 1}));
}

static const struct service_study at_the_limits = {
    .ran = true,
    .is_standard = true,
    .worker_count = 2,
    .matches[PACING_SPREAD] = {.late_ms.count = 37000, .missed_count = 36},
    .neighbours = {.small_ms.p99 = 1.99, .large_ms.median = 40.0},
    .round_trips[PLACEMENT_TWO_CORES] = {.frame_us.median = 13.0, .bare_us = {.count = 1, .median = 10.0}},
    .recovery = {.private_ms.max = 100.0, .shared_ms.max = 100.0},
};

#define assert_change_gives(target, field, value, expected)                                              \
    do {                                                                                                 \
        struct service_study changed = at_the_limits;                                                    \
        assert_int_equal(service_target_judge(&service_targets[target], &changed).verdict, VERDICT_MET); \
        changed.field = (value);                                                                         \
        assert_int_equal(service_target_judge(&service_targets[target], &changed).verdict, expected);    \
    } while (0)

static void each_target_of_the_service_changes_verdict_at_its_limit(void **state) {
    (void)state;
    assert_change_gives(TARGET_MATCHES, matches[PACING_SPREAD].missed_count, 37, VERDICT_MISSED);
    assert_change_gives(TARGET_MATCHES, matches[PACING_SPREAD].late_ms.count, 12600, VERDICT_NOT_JUDGED);
    assert_change_gives(TARGET_MATCHES, worker_count, 4, VERDICT_NOT_JUDGED);
    assert_change_gives(TARGET_NEIGHBOURS, neighbours.small_ms.p99, 2.0, VERDICT_MISSED);
    assert_change_gives(TARGET_NEIGHBOURS, is_standard, false, VERDICT_NOT_JUDGED);
    assert_change_gives(TARGET_ROUND_TRIP, round_trips[PLACEMENT_TWO_CORES].frame_us.median, 13.1,
                        VERDICT_MISSED);
    assert_change_gives(TARGET_RESTARTS, recovery.private_ms.max, 100.1, VERDICT_MISSED);
    assert_change_gives(TARGET_RESTARTS, recovery.shared_ms.max, 100.1, VERDICT_MISSED);
    assert_change_gives(TARGET_IDLING, idle_cpu_ns, 1, VERDICT_MISSED);
    assert_change_gives(TARGET_IDLING, ran, false, VERDICT_NOT_JUDGED);
}

static void the_embedded_target_needs_both_crowds_no_slower(void **state) {
    (void)state;
    struct embedded_study study = {
        .is_standard = true, .result_count = 2, .results = {{SMALL_CROWD, 1, 1, 1}, {LARGE_CROWD, 1, 1, 1}}};
    assert_int_equal(embedded_target_judge(&study).verdict, VERDICT_MET);
    for (int slow = 0; slow < 2; slow++) {
        study.results[slow].ratio = 1.001;
        assert_int_equal(embedded_target_judge(&study).verdict, VERDICT_MISSED);
        study.results[slow].ratio = 1;
    }
    study.result_count = 1;
    assert_int_equal(embedded_target_judge(&study).verdict, VERDICT_NOT_JUDGED);
}

static void the_recording_target_needs_a_small_cost_and_every_frame(void **state) {
    (void)state;
    struct recording_study study = {.ran = true,
                                    .is_standard = true,
                                    .paced = {1, 1, 1.099, 360, 360},
                                    .back_to_back = {1, 2, 2, 360, 360}};
    assert_int_equal(recording_target_judge(&study).verdict, VERDICT_MET);
    study.paced.kept_count = 359;
    assert_int_equal(recording_target_judge(&study).verdict, VERDICT_MISSED);
    study.paced = (struct recording_cost){1, 1, 1.101, 360, 360};
    assert_int_equal(recording_target_judge(&study).verdict, VERDICT_MISSED);
    study.is_standard = false;
    assert_int_equal(recording_target_judge(&study).verdict, VERDICT_NOT_JUDGED);
}

static void each_target_of_the_store_changes_verdict_at_its_limit(void **state) {
    (void)state;
    const struct store_study at = {.ran = true,
                                   .is_standard = true,
                                   .small.median_ms = 10,
                                   .large.median_ms = 11.99,
                                   .swarm_ms = 10,
                                   .peer_ms = 200,
                                   .memory_bytes = 144,
                                   .early_churn_bytes = 1000,
                                   .late_churn_bytes = 1049,
                                   .importing.worst_end_ms = 99.9},
                             past = {.ran = true,
                                     .is_standard = true,
                                     .small.median_ms = 10,
                                     .large.median_ms = 12.01,
                                     .swarm_ms = 9.9,
                                     .peer_ms = 199,
                                     .file_bytes = 145,
                                     .early_churn_bytes = 1000,
                                     .late_churn_bytes = 1051,
                                     .importing.worst_end_ms = 100};
    for (enum store_target target = 0; target < STORE_TARGET_COUNT; target++) {
        assert_int_equal(store_target_judge(target, &at).verdict, VERDICT_MET);
        assert_int_equal(store_target_judge(target, &past).verdict, VERDICT_MISSED);
    }
}

/* Judges a study of three maps, of which only the middle one has the given figures. */
static enum verdict route_of(uint32_t arrived_count, double mean_ratio, double worst_ratio) {
    const struct route_row good = {"good", 100, 100, 0.95, 1};
    struct route_study study = {.ran = true, .is_standard = true};
    assert_int_equal(route_target_judge(&study).verdict, VERDICT_NOT_JUDGED);
    route_study_add(&study, &good);
    route_study_add(&study, &(struct route_row){"other", 100, arrived_count, mean_ratio, worst_ratio});
    route_study_add(&study, &good);
    return route_target_judge(&study).verdict;
}

static enum verdict pairs_of(uint32_t given_count, uint32_t stuck_count) {
    struct pairs_study study = {.ran = true, .is_standard = true};
    pairs_study_add(&study, &(struct pairs_row){"good", 500, 0});
    pairs_study_add(&study, &(struct pairs_row){"other", given_count, stuck_count});
    return pairs_target_judge(&study).verdict;
}

static void any_one_level_can_miss_the_targets_of_route_and_pairs(void **state) {
    (void)state;
    assert_int_equal(route_of(100, 1.02, 1.15), VERDICT_MET);
    assert_int_equal(route_of(99, 1.02, 1.15), VERDICT_MISSED);
    assert_int_equal(route_of(100, 1.021, 1.15), VERDICT_MISSED);
    assert_int_equal(route_of(100, 1.02, 1.151), VERDICT_MISSED);
    assert_int_equal(pairs_of(200, 0), VERDICT_MET);
    assert_int_equal(pairs_of(500, 1), VERDICT_MISSED);
    assert_int_equal(pairs_of(199, 0), VERDICT_NOT_JUDGED);
}

/* `at` is a study that just meets the target. */
#define assert_verdict_after(judge, target, field, value, expected)     \
    do {                                                                \
        __typeof__(at) changed = at;                                    \
        assert_int_equal(judge(target, &changed).verdict, VERDICT_MET); \
        changed.field = (value);                                        \
        assert_int_equal(judge(target, &changed).verdict, expected);    \
    } while (0)

static void each_target_of_a_games_frames_changes_verdict_at_its_limit(void **state) {
    (void)state;
    const struct timed_run swarm = {.median_ms = 10, .worker_count = 2};
    struct game_frames_study at = {
        .is_standard = true,
        .ran_game = true,
        .ran_settings = true,
        .game =
            {swarm, [GAME_BATTLE] = {.median_ms = 40, .p99_ms = 80},
             [GAME_CAMP] = {.has_box2d = true, .median_ms = 2, .outcome.tick_ms = 4.09, .box2d = {4, 4.1}},
             [GAME_TOWN_CAMP].median_ms = 2, [GAME_MARCH].median_ms = 6},
        .settings = {swarm, {.median_ms = 14}, {.median_ms = 14}, {.median_ms = 18}, {.median_ms = 18}}};
    __typeof__(game_frames_target_judge) *judge = game_frames_target_judge;
    assert_verdict_after(judge, TARGET_CAMP_BOX2D, game[GAME_CAMP].box2d.step_ms, 3.99, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CAMP_BOX2D, game[GAME_CAMP].outcome.stats.overlap.p99_percent, 0.11,
                         VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CAMP_BOX2D, game[GAME_CAMP].has_box2d, false, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_CAMP_TICK, game[GAME_CAMP].outcome.tick_ms, 4.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CAMP, game[GAME_CAMP].median_ms, 2.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_TOWN_CAMP, game[GAME_TOWN_CAMP].median_ms, 2.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_BATTLE, game[GAME_BATTLE].median_ms, 40.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_BATTLE, is_standard, false, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_BATTLE_TAIL, game[GAME_BATTLE].p99_ms, 80.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_BATTLE_TAIL, game[GAME_SWARM].worker_count, 4, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_MARCH, game[GAME_MARCH].median_ms, 6.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_MARCH, ran_game, false, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_ALLIES, settings[SETTINGS_ALLIES].median_ms, 14.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_ALLIES, ran_settings, false, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_FRICTION, settings[SETTINGS_FRICTION].median_ms, 14.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_EVENTS, settings[SETTINGS_EVENTS].median_ms, 18.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_QUERIES, settings[SETTINGS_QUERIES].median_ms, 18.1, VERDICT_MISSED);
}

static void each_target_of_avoidance_changes_verdict_at_its_limit(void **state) {
    (void)state;
    struct avoidance_study at = {.ran_avoidance = true,
                                 .ran_cross = true,
                                 .has_rvo2 = true,
                                 .is_avoidance_standard = true,
                                 .is_cross_standard = true,
                                 .quality = {{45, 99, 0.013, 1, 0}, {110, 99, 0.1, 5, 0}},
                                 .times = {{{1, 10}, {4, 10}}, {{1, 10}, {8, 10}}}};
    __typeof__(avoidance_target_judge) *judge = avoidance_target_judge;
    assert_verdict_after(judge, TARGET_CROSS_QUALITY, quality[0].seconds, 45.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CROSS_QUALITY, quality[0].arrived_percent, 98.9, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CROSS_QUALITY, quality[0].overlap, 0.0131, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CROSS_QUALITY, quality[0].twitch, 1.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CIRCLE_QUALITY, quality[1].seconds, 110.1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CIRCLE_QUALITY, quality[1].overlap, 0.101, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_SMALL_CROSS_SPEED, times[0].rvo2.median_ms, 3.99, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_LARGE_CROSS_SPEED, times[1].rvo2.median_ms, 7.99, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_LARGE_CROSS_SPEED, times[1].jostle.mixed_percent, 9,
                         VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_LARGE_CROSS_SPEED, has_rvo2, false, VERDICT_NOT_JUDGED);
}

static void each_target_of_the_city_changes_verdict_at_its_limit(void **state) {
    (void)state;
    struct city_study at = {.ran = true,
                            .has_map = true,
                            .has_detour = true,
                            .is_standard = true,
                            .large = {25, 3, 100, 0, 0},
                            .swarm.median_ms = 10,
                            .small = {2, 3, 100, 0, 0},
                            .detour = {20, 3, 100, 0, 0},
                            .buildings[4].ratio = 2,
                            .orders[1].ratio = 2};
    __typeof__(city_target_judge) *judge = city_target_judge;
    assert_verdict_after(judge, TARGET_CITY_SWARM, swarm.median_ms, 9.99, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_SWARM, large.speed, 1, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_SWARM, large.routed_percent, 50, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_DETOUR, detour.median_ms, 19.9, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_DETOUR, detour.speed, 1, VERDICT_NOT_JUDGED);
    assert_verdict_after(judge, TARGET_CITY_ORDER, orders[0].ratio, 2.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_BUILDING, buildings[8].ratio, 2.01, VERDICT_MISSED);
    assert_verdict_after(judge, TARGET_CITY_BUILDING, is_standard, false, VERDICT_NOT_JUDGED);
}

/* Two agents of cross are made to overlap by a tenth, and one accelerates at 3 m/s^2 for a second. */
static void a_crossing_is_measured_for_each_agent(void **state) {
    (void)state;
    jostle_agent agents[4];
    struct crossing crossing;
    assert_true(crossing_begin(&crossing, CROSSING_CROSS, agents, 4));
    agents[0].position[0] += 48.1;
    for (int i = 1; i < 4; i++) {
        agents[i].position[0] = 0.72 * i;
        agents[i].position[1] = i == 3 ? 10 : 1;
    }
    for (int frame = 0; frame < CROSSING_FRAMES_PER_S; frame++) {
        agents[3].velocity[1] += 3 * CROSSING_DT_S;
        assert_true(crossing_measure(&crossing, agents));
    }
    assert_float_equal(crossing.stats.seconds, 1, 1e-6);
    assert_float_equal(crossing.stats.arrived_percent, 25, 1e-6);
    assert_float_equal(crossing.stats.overlap, 10.0 / 4, 1e-4);
    assert_float_equal(crossing.stats.twitch, 3.0 / 4, 1e-4);
    assert_float_equal(crossing.stats.mixed_percent, 50, 1e-6);
    crossing_end(&crossing);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_figure_can_miss_a_target),
        cmocka_unit_test(a_target_is_judged_only_under_its_own_conditions),
        cmocka_unit_test(each_target_against_a_peer_changes_verdict_at_its_own_ratio),
        cmocka_unit_test(a_long_tail_passes_only_if_the_peer_has_one_too),
        cmocka_unit_test(memory_that_could_not_be_read_meets_no_target),
        cmocka_unit_test(each_target_of_scaling_changes_verdict_at_its_limit_alone),
        cmocka_unit_test(a_peer_runs_only_what_is_needed_and_nothing_twice),
        cmocka_unit_test(the_plot_has_each_side_of_swarm_on_logarithmic_axes),
        cmocka_unit_test(queries_are_judged_against_the_swarm_that_took_turns_with_them),
        cmocka_unit_test(any_one_mesh_can_miss_the_target_of_walk),
        cmocka_unit_test(each_target_of_levels_changes_verdict_at_its_limit),
        cmocka_unit_test(walkers_start_by_area_on_upward_faces_and_clear_of_the_mesh),
        cmocka_unit_test(avbd_is_judged_against_pbd_at_the_same_substeps),
        cmocka_unit_test(peers_skip_large_crowds_unless_they_are_named),
        cmocka_unit_test(each_target_of_the_service_changes_verdict_at_its_limit),
        cmocka_unit_test(the_embedded_target_needs_both_crowds_no_slower),
        cmocka_unit_test(the_recording_target_needs_a_small_cost_and_every_frame),
        cmocka_unit_test(each_target_of_the_store_changes_verdict_at_its_limit),
        cmocka_unit_test(any_one_level_can_miss_the_targets_of_route_and_pairs),
        cmocka_unit_test(each_target_of_a_games_frames_changes_verdict_at_its_limit),
        cmocka_unit_test(each_target_of_avoidance_changes_verdict_at_its_limit),
        cmocka_unit_test(each_target_of_the_city_changes_verdict_at_its_limit),
        cmocka_unit_test(a_crossing_is_measured_for_each_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
