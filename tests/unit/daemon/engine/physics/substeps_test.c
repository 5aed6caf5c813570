/* Tests the automatic substep count: how it follows dt, and that it keeps a jam firm at any frame rate. */
#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "daemon/engine/physics/params.h"
#include "tests/support/physics/sim.h"

static uint32_t substep_count(uint32_t setting, float dt) {
    const struct world_settings settings = {.substeps = setting, .units_per_metre = 1};
    return params_for_frame(&settings, dt).substeps;
}

static void a_rounded_dt_gets_the_substep_count_of_its_nominal_rate(void **state) {
    (void)state;
    static const struct {
        float dt;
        uint32_t substeps;
    } cases[] = {{1.0f / 60, 4}, {1.0f / 30, 8}, {1.0f / 20, 12}, {1.0f / 120, 2}, {1.0f / 240, 1},
                 {0.0167f, 4},   {0.0166f, 4},   {0.0334f, 8},    {0.0042f, 1},    {1.0f / 59.94f, 4},
                 {1.0f / 59, 5}, {0.02f, 5},     {1.0f / 144, 2}, {0.25f, 60},     {MIN_DT_S, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(substep_count(JOSTLE_SUBSTEPS_AUTO, cases[i].dt), cases[i].substeps);
}

static void any_dt_gets_the_fewest_substeps_that_are_short_enough(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        const float dt = random_between(&seed, MIN_DT_S, MAX_DT_S);
        const uint32_t substeps = substep_count(JOSTLE_SUBSTEPS_AUTO, dt);
        assert_real_in_range(dt * 240.0 / 1.01, substeps - 1.0, substeps);
    }
}

static void an_explicit_substep_count_is_used_at_any_dt(void **state) {
    (void)state;
    for (uint32_t setting = 1; setting <= MAX_SUBSTEPS; setting++) {
        assert_int_equal(substep_count(setting, MIN_DT_S), setting);
        assert_int_equal(substep_count(setting, MAX_DT_S), setting);
    }
}

static struct sim *new_swarm(uint32_t count, uint32_t substeps) {
    struct sim *sim = sim_new(count);
    sim->setup.settings.substeps = substeps;
    sim->count = count;
    scene_place(SCENE_SWARM, sim->agents, count);
    return sim;
}

static void step_swarm(struct sim *sim) {
    scene_steer(SCENE_SWARM, sim->agents, sim->handoffs, sim->count);
    sim_run(sim, 1);
}

/* The same solver runs every frame, so this also checks that one frame's substep count does not affect the
 * next frame. */
static void an_automatic_count_gives_the_same_bits_as_the_equal_fixed_count(void **state) {
    (void)state;
    static const uint32_t counts[] = {4, 8, 1, 60, 3, 12, 4};
    struct sim *sim = new_swarm(203, JOSTLE_SUBSTEPS_AUTO);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        sim->dt = (float)counts[i] / 240;
        struct sim *fixed = sim_copy(sim);
        fixed->setup.settings.substeps = counts[i];
        step_swarm(sim);
        step_swarm(fixed);
        assert_int_equal(sim_digest(sim), sim_digest(fixed));
        sim_free(fixed);
    }
    sim_free(sim);
}

static struct overlap jam_overlap_at(uint32_t rate_hz, uint32_t substeps) {
    struct sim *sim = new_swarm(scaled_count(1000), substeps);
    sim->dt = 1.0f / (float)rate_hz;
    for (uint32_t frame = 0; frame < 7 * rate_hz; frame++) step_swarm(sim);
    struct overlap overlap;
    assert_true(measure_overlap(sim->agents, sim->count, &overlap));
    /* Check the speed too, because an unstable jam whose agents bounce around also shows little overlap. */
    assert_real_in_range(measure_core_speed(sim->agents, sim->count), 0, 0.25);
    sim_free(sim);
    return overlap;
}

static void by_default_a_jam_is_as_firm_at_a_slow_frame_rate(void **state) {
    (void)state;
    const struct overlap at_60_hz = jam_overlap_at(60, DEFAULT_SUBSTEPS);
    for (uint32_t rate_hz = 10; rate_hz <= 30; rate_hz += 10) {
        const struct overlap slow = jam_overlap_at(rate_hz, DEFAULT_SUBSTEPS);
        assert_real_in_range(slow.mean_percent, 0, 1.1 * at_60_hz.mean_percent + 0.02);
        assert_real_in_range(slow.p99_percent, 0, 1.1 * at_60_hz.p99_percent + 0.1);
        assert_real_in_range(slow.max_percent, 0, 1.2 * at_60_hz.max_percent + 0.1);
    }
    assert_real_in_range(jam_overlap_at(20, 4).mean_percent, 3 * at_60_hz.mean_percent, 100);
}

/* AVBD's Lagrange multipliers restart in each frame, so its contacts are somewhat softer at these rates than
 * at 60 Hz. */
static void by_default_a_jam_stays_firm_at_a_fast_frame_rate(void **state) {
    (void)state;
    assert_real_in_range(jam_overlap_at(120, DEFAULT_SUBSTEPS).max_percent, 0, 4);
    assert_real_in_range(jam_overlap_at(240, DEFAULT_SUBSTEPS).max_percent, 0, 4);
}

int main(void) {
    const struct CMUnitTest counts[] = {
        cmocka_unit_test(a_rounded_dt_gets_the_substep_count_of_its_nominal_rate),
        cmocka_unit_test(any_dt_gets_the_fewest_substeps_that_are_short_enough),
        cmocka_unit_test(an_explicit_substep_count_is_used_at_any_dt),
    };
    const struct CMUnitTest crowds[] = {
        cmocka_unit_test(an_automatic_count_gives_the_same_bits_as_the_equal_fixed_count),
        cmocka_unit_test(by_default_a_jam_is_as_firm_at_a_slow_frame_rate),
        cmocka_unit_test(by_default_a_jam_stays_firm_at_a_fast_frame_rate),
    };
    return cmocka_run_group_tests(counts, NULL, NULL) + run_with_both_solvers(crowds);
}
