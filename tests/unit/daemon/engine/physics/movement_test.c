/* Tests how each field of an agent, its handoff (the frame's steering input) and its profile affects a single
 * agent. */
#include <math.h>

#include "tests/support/physics/sim.h"

static int add_one_agent(void **state) {
    struct sim *sim = *state = sim_new(1);
    sim->profile_count = 1;
    sim_add(sim, 0, 0, 0);
    return 0;
}

static int free_sim(void **state) {
    sim_free(*state);
    return 0;
}

static void steering_changes_velocity_at_max_acceleration(void **state) {
    struct sim *sim = *state;
    sim->handoffs[0] = (jostle_handoff){.desired_velocity = {3, 4, 9}, .max_acceleration = 10};
    sim_run(sim, 15);
    assert_near(sim->agents[0].velocity[0], 1.5, 1e-4);
    assert_near(sim->agents[0].velocity[1], 2, 1e-4);
    sim_run(sim, 30);
    assert_near(sim_speed(sim, 0), 5, 1e-5);
    assert_real_in_range(sim->agents[0].position[2], 0, 0);

    sim->handoffs[0] = (jostle_handoff){.desired_velocity = {-6, 0, 0}, .max_acceleration = 1e6f};
    sim_run(sim, 1);
    assert_near(sim->agents[0].velocity[0], -6, 1e-5);
}

static void an_agent_with_an_empty_handoff_coasts(void **state) {
    struct sim *sim = *state;
    sim->handoffs[0] = (jostle_handoff){.max_acceleration = 0};
    sim->agents[0].velocity[0] = 1.7f;
    sim_run(sim, 600);
    assert_real_in_range(sim->agents[0].velocity[0], 1.7f, 1.7f);
    assert_near(sim->agents[0].position[0], 17, 1e-4);
}

static void max_speed_bounds_impulses_steering_and_falls(void **state) {
    struct sim *sim = *state;
    sim->profiles[0].max_speed = 5;
    sim->handoffs[0] = (jostle_handoff){.impulse = {8000, 0, 0}};
    sim_run(sim, 6);
    assert_near(sim->agents[0].position[0], 0.5, 1e-4);
    sim->handoffs[0] = (jostle_handoff){.desired_velocity = {90, 0, 0}, .max_acceleration = 1e6f};
    sim_run(sim, 6);
    assert_near(sim->agents[0].position[0], 1, 1e-4);
    sim->agents[0].position[2] = 100;
    sim_run(sim, 300);
    assert_near(sim_speed(sim, 0), 5, 1e-4);
}

static void a_jump_rises_falls_and_lands(void **state) {
    struct sim *sim = *state;
    sim_run(sim, 1);
    assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
    assert_real_in_range(sim->results[0].ground_normal[2], 1, 1);

    sim->handoffs[0].impulse[2] = 80 * 4.905f;
    sim_run(sim, 30);
    assert_near(sim->agents[0].position[2], 1.226, 0.015);
    assert_int_equal(sim->results[0].flags, 0);
    assert_real_in_range(sim->results[0].ground_normal[2], 0, 0);
    sim_run(sim, 31);
    assert_real_in_range(sim->agents[0].position[2], 0, 0);
    assert_real_in_range(sim_speed(sim, 0), 0, 0);
    assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
    assert_int_equal(sim->results[0].ground_id, 0);
}

static void air_control_and_gravity_scale_act_in_the_air(void **state) {
    struct sim *sim = *state;
    sim->agents[0].position[2] = 100;
    sim->handoffs[0].desired_velocity[0] = 50;
    sim_run(sim, 60);
    assert_real_in_range(sim->agents[0].velocity[0], 0, 0);
    assert_near(sim->agents[0].velocity[2], -9.81, 1e-3);
    sim->profiles[0].air_control = 0.25f;
    sim->profiles[0].gravity_scale = 0.5f;
    sim_run(sim, 60);
    assert_near(sim->agents[0].velocity[0], 2.5, 1e-3);
    assert_near(sim->agents[0].velocity[2], -9.81 * 1.5, 1e-3);
}

static void restitution_bounces_and_comes_to_rest(void **state) {
    struct sim *sim = *state;
    sim->profiles[0].restitution = 0.5f;
    sim->agents[0].position[2] = 4.905;
    sim_run(sim, 90);
    assert_near(sim->agents[0].position[2], 4.905 / 4, 0.03);
    sim_run(sim, 120);
    assert_real_in_range(sim_speed(sim, 0), 0, 0);
}

static void a_walker_follows_its_own_floor_up_and_down_steps(void **state) {
    struct sim *sim = *state;
    sim->agents[0].flags = JOSTLE_AGENT_OWN_FLOOR;
    const float floors[] = {700.3f, 700.6f, 700.3f, 700};
    for (size_t i = 0; i < sizeof floors / sizeof *floors; i++) {
        sim->handoffs[0].floor_height = floors[i];
        sim_run(sim, 1);
        assert_real_in_range(sim->agents[0].position[2], floors[i], floors[i]);
        assert_real_in_range(sim_speed(sim, 0), 0, 0);
        assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
    }
    sim->handoffs[0].floor_height = 699.6f;
    sim_run(sim, 1);
    assert_int_equal(sim->results[0].flags, 0);
    sim->handoffs[0].floor_height = -3.3f;
    sim_run(sim, 900);
    assert_real_in_range(sim->agents[0].position[2], -3.3f, -3.3f);
}

static void a_world_may_have_no_floor(void **state) {
    struct sim *sim = *state;
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim_run(sim, 60);
    assert_near(sim->agents[0].position[2], -4.905, 0.03);
}

static void a_world_may_have_no_gravity(void **state) {
    struct sim *sim = *state;
    sim->setup.settings.flags = JOSTLE_WORLD_NO_GRAVITY;
    sim->agents[0].position[2] = 3;
    sim_run(sim, 60);
    assert_real_in_range(sim->agents[0].position[2], 3, 3);
}

static void a_flyer_steers_in_three_dimensions_above_the_floor(void **state) {
    struct sim *sim = *state;
    sim->agents[0].flags = JOSTLE_AGENT_FLYING;
    sim->handoffs[0] = (jostle_handoff){.desired_velocity = {0, 3, 4}, .max_acceleration = 10};
    sim_run(sim, 60);
    assert_near(sim->agents[0].position[2], 3, 0.02);
    sim->handoffs[0].desired_velocity[2] = -4;
    sim_run(sim, 180);
    assert_real_in_range(sim->agents[0].position[2], 0, 0);
}

static void a_kinematic_agent_keeps_its_velocity(void **state) {
    struct sim *sim = *state;
    sim->profiles[0].max_speed = 1;
    sim->agents[0].flags = JOSTLE_AGENT_KINEMATIC;
    sim->agents[0].velocity[0] = 300.1f;
    sim->agents[0].velocity[2] = -1;
    sim->handoffs[0].impulse[1] = 400;
    sim_run(sim, 60);
    assert_real_in_range(sim->agents[0].velocity[0], 300.1f, 300.1f);
    assert_near(sim->agents[0].position[0], 300.1, 1e-3);
    assert_real_in_range(sim->agents[0].position[1], 0, 0);
    assert_near(sim->agents[0].position[2], -1, 1e-5);
}

#define one_agent_test(test) cmocka_unit_test_setup_teardown(test, add_one_agent, free_sim)

int main(void) {
    const struct CMUnitTest tests[] = {
        one_agent_test(steering_changes_velocity_at_max_acceleration),
        one_agent_test(an_agent_with_an_empty_handoff_coasts),
        one_agent_test(max_speed_bounds_impulses_steering_and_falls),
        one_agent_test(a_jump_rises_falls_and_lands),
        one_agent_test(air_control_and_gravity_scale_act_in_the_air),
        one_agent_test(restitution_bounces_and_comes_to_rest),
        one_agent_test(a_walker_follows_its_own_floor_up_and_down_steps),
        one_agent_test(a_world_may_have_no_floor),
        one_agent_test(a_world_may_have_no_gravity),
        one_agent_test(a_flyer_steers_in_three_dimensions_above_the_floor),
        one_agent_test(a_kinematic_agent_keeps_its_velocity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
