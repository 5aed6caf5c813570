/* Tests contacts between agents: the effect of each agent and profile field, and what the results report. */
#include <math.h>

#include "client/ctl/bench/measure.h"
#include "tests/support/physics/sim.h"

static void a_queue_reports_its_pressures_and_contact_counts(void **state) {
    (void)state;
    struct sim *sim = sim_new(5);
    sim->agents[sim_add(sim, 0, 0, 0)].flags = JOSTLE_AGENT_KINEMATIC;
    for (uint32_t i = 1; i <= 3; i++) sim->handoffs[sim_add(sim, 0.81 * i, 0, 0)].desired_velocity[0] = -3;
    sim_add(sim, 0, 0.81, 0);
    sim_run(sim, 180);
    /* Each walker pushes with 80 kg * 10 m/s² = 800 N. Pressure sums the forces from in front and from
     * behind. */
    const float pressures[] = {2400, 4000, 2400, 800, 0};
    const uint16_t contacts[] = {1, 2, 2, 1, 0};
    for (uint32_t i = 0; i < 5; i++) {
        assert_near(sim->results[i].pressure, pressures[i], 0.02 * pressures[i]);
        assert_int_equal(sim->results[i].contacts, contacts[i]);
        assert_int_equal(sim->results[i].flags,
                         JOSTLE_RESULT_GROUNDED | (i < 4 ? JOSTLE_RESULT_TOUCHED_AGENT : 0));
        assert_real_in_range(sim_speed(sim, i), 0, 0.001);
    }
    assert_real_in_range(sim->agents[0].position[0], 0, 0);
    sim_free(sim);
}

static void spawning_inside_another_agent_gives_only_mild_pressure(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    sim_add(sim, 0, 0, 0);
    sim_add(sim, 0.2, 0, 0);
    sim_run(sim, 1);
    assert_real_in_range(sim->results[0].pressure, 1, 2400);
    sim_free(sim);
}

static bool layers_collide(uint32_t layer, uint32_t mask, uint32_t other_layer, uint32_t other_mask) {
    struct sim *sim = sim_new(2);
    sim->profile_count = 2;
    sim->profiles[0].layer = layer;
    sim->profiles[0].mask = mask;
    sim->profiles[1].layer = other_layer;
    sim->profiles[1].mask = other_mask;
    sim_add_coasting(sim, -1, 0, 2);
    sim->agents[sim_add_coasting(sim, 1, 0, -2)].profile = 1;
    sim_run(sim, 60);
    const bool stopped = sim->agents[0].position[0] < 0;
    assert_int_equal(sim->agents[1].position[0] > 0, stopped);
    sim_free(sim);
    return stopped;
}

static void agents_collide_when_each_layer_is_in_the_others_mask(void **state) {
    (void)state;
    assert_true(layers_collide(2, 4, 4, 2));
    assert_true(layers_collide(0, 1, 1, 1));
    assert_false(layers_collide(2, 4, 4, 4));
    assert_false(layers_collide(2, 2, 4, 2));
    assert_false(layers_collide(1, 0, 1, 0));
}

static void agents_that_cannot_touch_do_not_overcrowd(void **state) {
    (void)state;
    struct sim *sim = sim_new(1500);
    sim->profile_count = 2;
    sim->profiles[1].mask = 0;
    for (uint32_t i = 0; i < 900; i++) sim->agents[sim_add(sim, 0, 0, 0)].profile = 1;
    for (uint32_t i = 0; i < 600; i++) sim->agents[sim_add(sim, 0, 0, 2.0 * i)].flags = JOSTLE_AGENT_FLYING;
    sim_run(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED | JOSTLE_RESULT_TOUCHED_AGENT), 0);
    sim_free(sim);
}

static void a_pile_of_soft_allies_still_collides_with_an_enemy(void **state) {
    (void)state;
    struct sim *sim = sim_new(1001);
    sim->profile_count = 1;
    sim->profiles[0].ally_softness = 1;
    sim->agents[sim_add(sim, 0, 0, 0)].flags = JOSTLE_AGENT_KINEMATIC;
    sim_add_square(sim, 1000, 0.02, 1.5, 0);
    for (uint32_t i = 1; i < sim->count; i++) sim->agents[i].team = 1;
    sim_seek(sim, 1, 0, 0);
    sim_run(sim, 40);
    for (uint32_t i = 1; i < sim->count; i++) assert_real_in_range(sim_distance(sim, 0, i), 0.78, 0.82);
    sim_free(sim);
}

static void half_soft_allies_overlap_by_half(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    sim->profile_count = 1;
    sim->profiles[0].ally_softness = 0.5f;
    sim->agents[sim_add(sim, -1, 0, 0)].team = 7;
    sim->agents[sim_add(sim, 1, 0, 0)].team = 7;
    sim->handoffs[0].desired_velocity[0] = 1;
    sim->handoffs[1].desired_velocity[0] = -1;
    sim_run(sim, 120);
    assert_near(sim_distance(sim, 0, 1), 0.4, 0.01);
    sim_free(sim);
}

/* Returns how far an agent slides along a huge pillar in one second, while it steers into the pillar at 27
 * degrees from the normal. */
static double slide_with_friction(float friction) {
    struct sim *sim = sim_new(2);
    sim->profile_count = 1;
    sim->profiles[0].friction = friction;
    sim->handoffs[sim_add(sim, 0, 0, 0)] =
        (jostle_handoff){.desired_velocity = {4, 2, 0}, .max_acceleration = 10};
    jostle_agent *pillar = &sim->agents[sim_add(sim, 50.4, 0, -100)];
    pillar->flags = JOSTLE_AGENT_KINEMATIC;
    pillar->radius = 50;
    pillar->height = 200;
    sim_run(sim, 60);
    const double slid = sim->agents[0].position[1];
    sim_free(sim);
    return slid;
}

static void friction_slows_sliding_and_can_hold(void **state) {
    (void)state;
    assert_real_in_range(slide_with_friction(0), 1.15, 1.35);
    assert_real_in_range(slide_with_friction(0.25f), 0.5, 0.75);
    assert_real_in_range(slide_with_friction(1), 0, 0.1);
}

static void a_kinematic_agent_clears_its_path_at_any_speed(void **state) {
    (void)state;
    const float speeds[] = {2, 20, 90};
    for (size_t i = 0; i < sizeof speeds / sizeof *speeds; i++) {
        struct sim *sim = sim_new(2);
        sim->agents[sim_add_coasting(sim, -2, 0, speeds[i])].flags = JOSTLE_AGENT_KINEMATIC;
        sim_add(sim, 0, 0, 0);
        for (uint32_t frame = 0; frame < 120; frame++) {
            sim_run(sim, 1);
            assert_real_in_range(sim->agents[1].position[0] - sim->agents[0].position[0], 0.7, 2);
        }
        assert_real_in_range(sim->agents[0].velocity[0], speeds[i], speeds[i]);
        sim_free(sim);
    }
}

static void a_stacked_agent_rides_along(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    sim->profile_count = 1;
    sim->profiles[0].flags = JOSTLE_PROFILE_STACKS;
    sim->handoffs[sim_add(sim, 0, 0, 0)] =
        (jostle_handoff){.desired_velocity = {2, 0, 0}, .max_acceleration = 4};
    sim_add(sim, 0.2, 0, 1.775);
    sim_run(sim, 600);
    assert_real_in_range(sim->agents[0].position[0], 19, 20);
    assert_near(sim_distance(sim, 0, 1), 0.2, 0.05);
    assert_near(sim->agents[1].position[2], 1.775, 0.02);
    sim_free(sim);
}

static struct sim *new_crowd(uint32_t count, float max_acceleration) {
    struct sim *sim = sim_new(count);
    sim_add_square(sim, count, 0.9, 0, 0);
    for (uint32_t i = 0; i < count; i++) sim->handoffs[i].max_acceleration = max_acceleration;
    return sim;
}

static void press_toward_origin(struct sim *sim, uint32_t frames) {
    for (uint32_t frame = 0; frame < frames; frame++) {
        sim_seek(sim, 0, 0, 0);
        sim_run(sim, 1);
    }
}

static void agents_with_instant_steering_still_make_a_firm_jam(void **state) {
    (void)state;
    struct sim *sim = new_crowd(500, 1e6f);
    press_toward_origin(sim, 420);
    struct overlap overlap;
    assert_true(measure_overlap(sim->agents, sim->count, &overlap));
    assert_real_in_range(overlap.p99_percent, 0, 5);
    assert_real_in_range(measure_core_speed(sim->agents, sim->count), 0, 0.3);
    sim_free(sim);
}

static void a_jam_of_mixed_heights_keeps_every_agent_grounded(void **state) {
    (void)state;
    struct sim *sim = new_crowd(300, 10);
    uint64_t seed = 3;
    for (uint32_t i = 0; i < sim->count; i++) {
        sim->agents[i].radius = random_between(&seed, 0.15f, 0.45f);
        sim->agents[i].height = random_between(&seed, 0, 2);
    }
    press_toward_origin(sim, 300);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), sim->count);
    sim_free(sim);
}

static void scale_and_swap_y_z(float vector[3], float scale) {
    const float y = vector[1];
    vector[0] *= scale;
    vector[1] = vector[2] * scale;
    vector[2] = y * scale;
}

/* Runs one scene in metres with z up, and again in other units with y up. Scaling by a power of two is exact,
 * so those results must match exactly. Other units may differ by rounding. */
static void compare_units(float metre, uint32_t frames, double tolerance) {
    struct sim *sim = new_crowd(50, 10);
    sim_seek(sim, 0, 0, 0);
    sim->agents[7].position[2] = 2.5;
    sim->handoffs[9].impulse[2] = 300;
    struct sim *scaled = sim_copy(sim);
    scaled->setup.settings.units_per_metre = metre;
    scaled->setup.settings.gravity *= metre;
    scaled->setup.settings.up_axis = JOSTLE_UP_Y;
    for (uint32_t i = 0; i < sim->count; i++) {
        const double *position = sim->agents[i].position;
        scaled->agents[i] =
            (jostle_agent){.id = i + 1,
                           .position = {position[0] * metre, position[2] * metre, position[1] * metre},
                           .radius = 0.4f * metre,
                           .height = 1.8f * metre,
                           .mass = 80};
        scale_and_swap_y_z(scaled->handoffs[i].desired_velocity, metre);
        scale_and_swap_y_z(scaled->handoffs[i].impulse, metre);
        scaled->handoffs[i].max_acceleration *= metre;
    }
    sim_run(sim, frames);
    sim_run(scaled, frames);
    for (uint32_t i = 0; i < sim->count; i++) {
        const jostle_result *in_metres = &sim->results[i], *in_units = &scaled->results[i];
        assert_near(in_units->position[0] / metre, in_metres->position[0], tolerance);
        assert_near(in_units->position[1] / metre, in_metres->position[2], tolerance);
        assert_near(in_units->position[2] / metre, in_metres->position[1], tolerance);
        assert_near(in_units->pressure / metre, in_metres->pressure, tolerance * 2e5);
        assert_near(in_units->ground_normal[1], in_metres->ground_normal[2], 0);
    }
    sim_free(sim);
    sim_free(scaled);
}

static void units_and_up_axis_do_not_change_the_motion(void **state) {
    (void)state;
    compare_units(128, 120, 0);
    compare_units(100, 20, 0.001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_reports_its_pressures_and_contact_counts),
        cmocka_unit_test(spawning_inside_another_agent_gives_only_mild_pressure),
        cmocka_unit_test(agents_collide_when_each_layer_is_in_the_others_mask),
        cmocka_unit_test(agents_that_cannot_touch_do_not_overcrowd),
        cmocka_unit_test(a_pile_of_soft_allies_still_collides_with_an_enemy),
        cmocka_unit_test(half_soft_allies_overlap_by_half),
        cmocka_unit_test(friction_slows_sliding_and_can_hold),
        cmocka_unit_test(a_kinematic_agent_clears_its_path_at_any_speed),
        cmocka_unit_test(a_stacked_agent_rides_along),
        cmocka_unit_test(agents_with_instant_steering_still_make_a_firm_jam),
        cmocka_unit_test(a_jam_of_mixed_heights_keeps_every_agent_grounded),
        cmocka_unit_test(units_and_up_axis_do_not_change_the_motion),
    };
    return run_with_both_solvers(tests);
}
