/* Substeps that follow dt: how many a frame takes, and the firmness that they keep at any frame rate. */
#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "daemon/engine/physics/params.h"
#include "tests/support/physics/sim.h"

static uint32_t substeps_taken(uint32_t setting, float dt) {
    const struct world_settings settings = {.substeps = setting, .units_per_metre = 1};
    return params_for_frame(&settings, dt).substeps;
}

static void a_rounded_dt_takes_the_substeps_of_its_rate(void **state) {
    (void)state;
    static const struct {
        float dt;
        uint32_t substeps;
    } rows[] = {{1.0f / 60, 4}, {1.0f / 30, 8}, {1.0f / 20, 12}, {1.0f / 120, 2}, {1.0f / 240, 1},
                {0.0167f, 4},   {0.0166f, 4},   {0.0334f, 8},    {0.0042f, 1},    {1.0f / 59.94f, 4},
                {1.0f / 59, 5}, {0.02f, 5},     {1.0f / 144, 2}, {0.25f, 60},     {MIN_DT_S, 1}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        assert_int_equal(substeps_taken(JOSTLE_SUBSTEPS_AUTO, rows[i].dt), rows[i].substeps);
}

static void any_dt_takes_the_fewest_substeps_that_are_short_enough(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        const float dt = random_between(&seed, MIN_DT_S, MAX_DT_S);
        const uint32_t substeps = substeps_taken(JOSTLE_SUBSTEPS_AUTO, dt);
        assert_between(dt * 240.0 / 1.01, substeps - 1.0, substeps);
    }
}

static void a_number_that_is_given_is_kept(void **state) {
    (void)state;
    for (uint32_t given = 1; given <= MAX_SUBSTEPS; given++) {
        assert_int_equal(substeps_taken(given, MIN_DT_S), given);
        assert_int_equal(substeps_taken(given, MAX_DT_S), given);
    }
}

static struct sim *new_swarm(uint32_t count, uint32_t substeps) {
    struct sim *sim = sim_new(count);
    sim->setup.settings.substeps = substeps;
    sim->count = count;
    scene_place(SCENE_SWARM, sim->agents, count);
    return sim;
}

static void press_for_a_frame(struct sim *sim) {
    scene_steer(SCENE_SWARM, sim->agents, sim->handoffs, sim->count);
    sim_run(sim, 1);
}

/* One solver serves every frame, so nothing of one frame's count may reach the next. */
static void each_frame_has_the_bits_of_its_own_count(void **state) {
    (void)state;
    static const uint32_t counts[] = {4, 8, 1, 60, 3, 12, 4};
    struct sim *sim = new_swarm(203, JOSTLE_SUBSTEPS_AUTO);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        sim->dt = (float)counts[i] / 240;
        struct sim *fixed = sim_copy(sim);
        fixed->setup.settings.substeps = counts[i];
        press_for_a_frame(sim);
        press_for_a_frame(fixed);
        assert_int_equal(sim_digest(sim), sim_digest(fixed));
        sim_free(fixed);
    }
    sim_free(sim);
}

static struct overlap jam_at(uint32_t rate_hz, uint32_t substeps) {
    struct sim *sim = new_swarm(effort(1000), substeps);
    sim->dt = 1.0f / (float)rate_hz;
    for (uint32_t frame = 0; frame < 7 * rate_hz; frame++) press_for_a_frame(sim);
    struct overlap overlap;
    assert_true(measure_overlap(sim->agents, sim->count, &overlap));
    /* A jam that boils would show little overlap. */
    assert_between(measure_core_speed(sim->agents, sim->count), 0, 0.25);
    sim_free(sim);
    return overlap;
}

static void by_default_a_jam_is_as_firm_at_a_slow_frame_rate(void **state) {
    (void)state;
    const struct overlap usual = jam_at(60, DEFAULT_SUBSTEPS);
    for (uint32_t rate_hz = 10; rate_hz <= 30; rate_hz += 10) {
        const struct overlap slow = jam_at(rate_hz, DEFAULT_SUBSTEPS);
        assert_between(slow.mean_percent, 0, 1.1 * usual.mean_percent + 0.02);
        assert_between(slow.p99_percent, 0, 1.1 * usual.p99_percent + 0.1);
        assert_between(slow.max_percent, 0, 1.2 * usual.max_percent + 0.1);
    }
    assert_between(jam_at(20, 4).mean_percent, 3 * usual.mean_percent, 100);
}

/* AVBD's multipliers start anew in each frame, so it is somewhat softer here than at 60 Hz. */
static void by_default_a_jam_stays_firm_at_a_fast_frame_rate(void **state) {
    (void)state;
    assert_between(jam_at(120, DEFAULT_SUBSTEPS).max_percent, 0, 4);
    assert_between(jam_at(240, DEFAULT_SUBSTEPS).max_percent, 0, 4);
}

int main(void) {
    const struct CMUnitTest counts[] = {
        cmocka_unit_test(a_rounded_dt_takes_the_substeps_of_its_rate),
        cmocka_unit_test(any_dt_takes_the_fewest_substeps_that_are_short_enough),
        cmocka_unit_test(a_number_that_is_given_is_kept),
    };
    const struct CMUnitTest crowds[] = {
        cmocka_unit_test(each_frame_has_the_bits_of_its_own_count),
        cmocka_unit_test(by_default_a_jam_is_as_firm_at_a_slow_frame_rate),
        cmocka_unit_test(by_default_a_jam_stays_firm_at_a_fast_frame_rate),
    };
    return cmocka_run_group_tests(counts, NULL, NULL) + run_with_both_solvers(crowds);
}
