/* Tests avoidance for agents that the game steers, in a world with no capacity for goals, and agents that
 * hold. */
#include <math.h>

#include "tests/support/physics/orders_sim.h"

static struct sim *steered_sim_new(uint32_t max_agents) {
    struct sim *sim = orders_sim_new(max_agents);
    sim->setup.capacity.goals = sim->setup.capacity.areas = 0;
    return sim;
}

static uint32_t add_steered(struct sim *sim, double x, double y, double speed_x) {
    const uint32_t index = sim_add(sim, x, y, 0);
    sim_steer(sim, index, speed_x, 0);
    return index;
}

/* Two agents that meet head on after 2 s. */
static struct sim *head_on(void) {
    struct sim *sim = steered_sim_new(2);
    add_steered(sim, -6, 0, 3);
    add_steered(sim, 6, 0, -3);
    return sim;
}

static void agents_pass_on_the_right_smoothly_and_no_faster_than_they_wish(void **state) {
    (void)state;
    struct sim *sim = head_on();
    run_for(sim, 0.5);
    uint32_t reversal_count = 0;
    for (int frame = 0; frame < 4 * ORDERS_FRAMES_PER_S; frame++) {
        const float before = sim->agents[0].velocity[1];
        sim_run(sim, 1);
        assert_real_in_range(sim_distance(sim, 0, 1), 0.8, 20);
        assert_real_in_range(sim_top_speed(sim), 1.5, 3.001);
        reversal_count += before * sim->agents[0].velocity[1] < -1e-4f;
    }
    assert_in_range(reversal_count, 0, 1);
    assert_real_in_range(sim->agents[0].position[1], -1, -0.4);
    assert_real_in_range(sim->agents[0].position[0], 6, 7.5);
    sim_free(sim);
}

static void nobody_avoids_an_agent_that_it_cannot_hit(void **state) {
    (void)state;
    for (int reason = 0; reason < 3; reason++) {
        struct sim *sim = head_on();
        if (reason == 0) sim->profiles[0].layer = 2;
        if (reason == 0) sim->profiles[0].mask = 1;
        if (reason == 1) sim->agents[1].flags = JOSTLE_AGENT_FLYING;
        if (reason == 1) sim->agents[1].position[2] = 3;
        if (reason == 2) sim->profiles[0].ally_softness = 1;
        if (reason == 2) sim->agents[0].team = sim->agents[1].team = 1;
        run_for(sim, 4);
        assert_real_in_range(sim->agents[0].position[0], 5, 6);
        assert_real_in_range(sim->agents[0].position[1], 0, 0);
        sim_free(sim);
    }
}

static void a_walker_goes_round_one_that_does_not_avoid(void **state) {
    (void)state;
    const float radii[] = {0.3f, 0.4f, 3};
    for (size_t i = 0; i < COUNT_OF(radii); i++) {
        struct sim *sim = head_on();
        sim->profile_count = 2;
        sim->agents[1].profile = 1;
        sim->agents[1].radius = radii[i];
        sim_steer(sim, 1, -1, 0);
        run_for(sim, 8);
        assert_real_in_range(sim->agents[0].position[0], 8, 18);
        assert_near(sim->agents[1].position[1], 0, 0.1);
        sim_free(sim);
    }
}

static void a_giant_shoulders_through_small_agents(void **state) {
    (void)state;
    struct sim *sim = steered_sim_new(101);
    jostle_agent *giant = &sim->agents[add_steered(sim, -15, 0, 3)];
    giant->radius = 2;
    giant->height = 6;
    giant->mass = 20000;
    sim_add_square(sim, 100, 1.5, 0, 0);
    run_for(sim, 10);
    assert_real_in_range(giant->position[0], 13, 15);
    sim_free(sim);
}

static void an_idle_agent_gives_way_only_to_an_ally(void **state) {
    (void)state;
    for (uint16_t team = 1; team <= 2; team++) {
        struct sim *sim = steered_sim_new(2);
        add_steered(sim, -4, 0.1, 3);
        add_steered(sim, 0, 0, 0);
        sim->agents[0].team = 1;
        sim->agents[1].team = team;
        while (sim_distance(sim, 0, 1) > 1.0 && sim->agents[0].position[0] < 0) sim_run(sim, 1);
        assert_int_equal(sim_speed(sim, 1) > 0, team == 1);
        sim_free(sim);
    }
}

/* The agents want to pass on the right, and the first has no room there. */
static void a_sidestep_goes_neither_into_a_wall_nor_over_a_ledge(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        struct sim *sim = head_on();
        const bool has_ledge = variant % 2;
        if (has_ledge) sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
        if (has_ledge) add_block_obstacle(sim, -30, -0.15, -1, 30, 3, 0);
        if (!has_ledge) add_block_obstacle(sim, -30, -2, 0, 30, -0.45, 3);
        if (variant >= 2) convert_boxes_to_mesh(sim, 2, !has_ledge);
        for (int frame = 0; frame < 6 * ORDERS_FRAMES_PER_S; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 2);
            assert_real_in_range(sim->agents[0].position[1], has_ledge ? -0.15 : -0.06, 1);
        }
        assert_real_in_range(sim->agents[0].position[0], 6, 12);
        sim_free_with_level(sim);
    }
}

static void opposite_flows_cross_an_open_bridge_and_nobody_falls(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(4); round++) {
        struct sim *sim = orders_sim_new(40);
        sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
        add_block_obstacle(sim, -40, -20, -1, -10, 20, 0);
        add_block_obstacle(sim, 10, -20, -1, 40, 20, 0);
        add_block_obstacle(sim, -10, -2.5, -1, 10, 2.5, 0);
        add_goal(sim, 1, 30, 0, 0);
        add_goal(sim, 2, -30, 0, 0);
        uint64_t seed = round;
        add_column(sim, (struct column){20, 4, 1, -14}, &seed);
        add_column(sim, (struct column){20, 4, 2, 14}, &seed);
        run_for(sim, 40);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 40);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 40);
        sim_free(sim);
    }
}

static void idle_allies_are_not_shouldered_off_a_bridge_but_a_steered_agent_may_step_off(void **state) {
    (void)state;
    enum { IDLE = 8 };
    struct sim *sim = steered_sim_new(IDLE + 20);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    add_block_obstacle(sim, -40, -1, -1, 60, 1, 0);
    for (int i = 0; i < IDLE; i++) add_steered(sim, i, i % 2 ? 0.6 : -0.6, 0);
    for (int i = 0; i < 20; i++) add_steered(sim, -3 - 1.5 * i, 0, 3);
    run_for(sim, 12);
    for (int i = 0; i < IDLE; i++) assert_true(sim->results[i].flags & JOSTLE_RESULT_GROUNDED);
    sim_steer(sim, 0, 0, -3);
    run_for(sim, 2);
    assert_real_in_range(sim->agents[0].position[2], -30, -2);
    sim_free(sim);
}

static void a_line_that_holds_stops_a_charge_but_still_walks_and_falls(void **state) {
    (void)state;
    enum { LINE = 21 };
    struct sim *sim = steered_sim_new(LINE + 200);
    sim->profiles[0].flags = 0;
    add_block_obstacle(sim, -60, 9.5, 0, 10, 10, 3);
    add_block_obstacle(sim, -60, -10, 0, 10, -9.5, 3);
    for (int i = 0; i < LINE; i++)
        sim->agents[sim_add(sim, 0, 0.9 * (i - 10), 0.5)].flags = JOSTLE_AGENT_HOLDS;
    add_column(sim, (struct column){200, 14, 0, -3}, &(uint64_t){1});
    for (uint32_t i = LINE; i < sim->count; i++) sim_steer(sim, i, 4, 0);
    run_for(sim, 8);
    for (uint32_t i = 0; i < LINE; i++) {
        assert_real_in_range(distance_to(sim, i, 0, 0.9 * i - 9), 0, 0.001);
        assert_real_in_range(sim->agents[i].position[2], 0, 0);
    }
    for (uint32_t i = LINE; i < sim->count; i++) assert_real_in_range(sim->agents[i].position[0], -20, -0.4);

    sim_steer(sim, 10, 1, 0);
    run_for(sim, 2);
    assert_near(sim->agents[10].position[0], 1.95, 0.1);
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_pass_on_the_right_smoothly_and_no_faster_than_they_wish),
        cmocka_unit_test(nobody_avoids_an_agent_that_it_cannot_hit),
        cmocka_unit_test(a_walker_goes_round_one_that_does_not_avoid),
        cmocka_unit_test(a_giant_shoulders_through_small_agents),
        cmocka_unit_test(an_idle_agent_gives_way_only_to_an_ally),
        cmocka_unit_test(a_sidestep_goes_neither_into_a_wall_nor_over_a_ledge),
        cmocka_unit_test(opposite_flows_cross_an_open_bridge_and_nobody_falls),
        cmocka_unit_test(idle_allies_are_not_shouldered_off_a_bridge_but_a_steered_agent_may_step_off),
        cmocka_unit_test(a_line_that_holds_stops_a_charge_but_still_walks_and_falls),
    };
    return run_with_both_solvers(tests);
}
