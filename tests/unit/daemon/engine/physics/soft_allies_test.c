/* Tests ally_softness: agents of one team overlap while they are pressed together, and separate once the load
 * is gone. */
#include "client/ctl/bench/measure.h"
#include "tests/support/physics/sim.h"

static struct sim *allies_sim(uint32_t max_agents, float softness) {
    struct sim *sim = sim_new(max_agents);
    sim->profile_count = 1;
    sim->profiles[0].ally_softness = softness;
    return sim;
}

static uint32_t add_ally(struct sim *sim, double x, double y) {
    const uint32_t index = sim_add(sim, x, y, 0);
    sim->agents[index].team = 1;
    return index;
}

static double max_overlap_percent(const struct sim *sim) {
    struct overlap overlap;
    assert_true(measure_overlap(sim->agents, sim->count, &overlap));
    return overlap.max_percent;
}

struct ally_setting {
    float softness, max_acceleration;
    uint32_t rate_hz, substeps;
};

static void press_together_then_release(struct ally_setting setting) {
    struct sim *sim = allies_sim(300, setting.softness);
    sim->dt = 1.0f / (float)setting.rate_hz;
    sim->setup.settings.substeps = setting.substeps;
    sim_add_square(sim, 300, 0.9, 0, 0);
    for (uint32_t i = 0; i < sim->count; i++) {
        sim->agents[i].team = 1;
        sim->handoffs[i].max_acceleration = setting.max_acceleration;
    }
    for (uint32_t frame = 0; frame < 5 * setting.rate_hz; frame++) {
        sim_seek(sim, 0, 0, 0);
        sim_run(sim, 1);
    }
    assert_real_in_range(max_overlap_percent(sim), 100 * setting.softness - 1, 100 * setting.softness + 10);

    for (uint32_t i = 0; i < sim->count; i++)
        sim->handoffs[i] = (jostle_handoff){.max_acceleration = setting.max_acceleration};
    sim_run(sim, 10 * setting.rate_hz);
    assert_real_in_range(max_overlap_percent(sim), 0, 8);
    assert_real_in_range(sim_top_speed(sim), 0, 0.01);
    sim_free(sim);
}

static void soft_allies_overlap_under_load_and_separate_without_it(void **state) {
    (void)state;
    const struct ally_setting settings[] = {
        {0.5f, 10, 60, 4}, {0.2f, 1e6f, 144, 2}, {0.5f, 40, 20, 12}, {0.7f, 100, 30, 8}, {0.95f, 10, 60, 4}};
    for (uint32_t i = 0; i < scaled_count(sizeof settings / sizeof *settings); i++)
        press_together_then_release(settings[i]);
}

static void fully_soft_allies_do_not_separate(void **state) {
    (void)state;
    struct sim *sim = allies_sim(2, 1);
    add_ally(sim, 0, 0);
    add_ally(sim, 0.1, 0);
    sim_run(sim, 60);
    assert_near(sim_distance(sim, 0, 1), 0.1, 0);
    sim_free(sim);
}

static void separation_does_not_hold_back_a_slow_walker(void **state) {
    (void)state;
    struct sim *sim = allies_sim(2, 0.5f);
    sim->agents[add_ally(sim, 0, 0)].flags = JOSTLE_AGENT_KINEMATIC;
    sim->handoffs[add_ally(sim, 0.8, 0)].desired_velocity[0] = -0.1f;
    sim_run(sim, 120);
    assert_near(sim_distance(sim, 0, 1), 0.6, 0.005);
    sim_run(sim, 180);
    assert_near(sim_distance(sim, 0, 1), 0.4, 0.005);
    assert_real_in_range(sim_top_speed(sim), 0, 0.001);
    sim_free(sim);
}

static void idle_allies_overlap_when_an_enemy_presses_them(void **state) {
    (void)state;
    struct sim *sim = allies_sim(3, 0.5f);
    sim->agents[add_ally(sim, 0, 0)].flags = JOSTLE_AGENT_KINEMATIC;
    add_ally(sim, 0.8, 0);
    sim->handoffs[sim_add(sim, 1.6, 0, 0)] =
        (jostle_handoff){.desired_velocity = {-1}, .max_acceleration = 30};
    sim_run(sim, 180);
    assert_near(sim_distance(sim, 0, 1), 0.4, 0.01);
    assert_near(sim_distance(sim, 1, 2), 0.8, 0.01);
    assert_real_in_range(sim_top_speed(sim), 0, 0.06);
    sim_free(sim);
}

static void allies_also_separate_while_they_march_together(void **state) {
    (void)state;
    struct sim *sim = allies_sim(25, 0.5f);
    sim_add_square(sim, 25, 0.45, 0, 0);
    for (uint32_t i = 0; i < sim->count; i++) {
        sim->agents[i].team = 1;
        sim->handoffs[i].desired_velocity[0] = 2;
    }
    sim_run(sim, 300);
    assert_real_in_range(max_overlap_percent(sim), 0, 8);
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(soft_allies_overlap_under_load_and_separate_without_it),
        cmocka_unit_test(fully_soft_allies_do_not_separate),
        cmocka_unit_test(separation_does_not_hold_back_a_slow_walker),
        cmocka_unit_test(idle_allies_overlap_when_an_enemy_presses_them),
        cmocka_unit_test(allies_also_separate_while_they_march_together),
    };
    return run_with_both_solvers(tests);
}
