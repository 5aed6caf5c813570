/* Tests how crowds under orders behave: they pass one another, share gaps, arrive and keep formation. Agents
 * walk at 3 m/s and avoid, unless a test says otherwise. */
#include <math.h>

#include "tests/support/physics/orders_sim.h"

enum { SEEDS = 5 };

/* Runs until all agents from index `first` on are past x in the direction of their goals, and returns the
 * time. */
static double run_until_past(struct sim *sim, uint32_t first, double x, double limit_s) {
    double seconds = 0;
    for (uint32_t behind = 1; behind > 0 && seconds <= limit_s;) {
        sim_run(sim, 1);
        seconds += sim->dt;
        behind = 0;
        for (uint32_t i = first; i < sim->count; i++)
            behind +=
                copysign(1, sim->goals[sim->orders[i].goal - 1].position[0]) * sim->agents[i].position[0] <=
                x;
    }
    return seconds;
}

static void allies_who_swap_places_on_one_line_do_not_touch(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(2);
    add_goal(sim, 1, 5, 0, 0);
    add_goal(sim, 2, -5, 0, 0);
    add_ordered(sim, -5, 0, 1);
    add_ordered(sim, 5, 0, 2);
    for (int frame = 0; frame < 5 * ORDERS_FRAMES_PER_S; frame++) {
        sim_run(sim, 1);
        assert_real_in_range(sim_distance(sim, 0, 1), 0.81, 11);
    }
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 2);
    assert_real_in_range(distance_to(sim, 0, 5, 0), 0, 0.4);
    sim_free(sim);
}

static void columns_meet_in_a_gap(double half_length) {
    for (uint64_t round = 1; round <= scaled_count(SEEDS); round++) {
        struct sim *sim = orders_sim_new(200);
        add_wall_with_gap(sim, -half_length, half_length, 4);
        add_goal(sim, 1, half_length + 30, 0, 0);
        add_goal(sim, 2, -half_length - 30, 0, 0);
        uint64_t seed = round;
        add_column(sim, (struct column){100, round % 2 ? 10 : 5, 1, -half_length - 5}, &seed);
        add_column(sim, (struct column){100, round % 2 ? 10 : 5, 2, half_length + 5}, &seed);
        assert_real_in_range(run_until_past(sim, 0, half_length + 0.5, 45), 5, 45);
        sim_free(sim);
    }
}

static void two_columns_pass_both_ways_through_a_gate(void **state) {
    (void)state;
    columns_meet_in_a_gap(0.5);
}

static void two_columns_pass_both_ways_through_a_corridor(void **state) {
    (void)state;
    columns_meet_in_a_gap(20);
}

/* Sends 100 agents across a block of 300 without orders, and returns how far any of those has moved by the
 * end. */
static double cross_a_standing_block(uint16_t flags, uint64_t seed) {
    enum { STANDING = 300 };
    struct sim *sim = orders_sim_new(STANDING + 100);
    add_goal(sim, 1, 40, 0, 0);
    add_column(sim, (struct column){STANDING, 20, 0, 0}, &seed);
    jostle_agent before[STANDING];
    for (uint32_t i = 0; i < STANDING; i++) sim->agents[i].flags = flags;
    memcpy(before, sim->agents, sizeof before);
    add_column(sim, (struct column){100, 10, 1, -5}, &seed);
    assert_real_in_range(run_until_past(sim, STANDING, 19, 40), 5, 40);
    run_for(sim, 2);
    double moved = 0;
    for (uint32_t i = 0; i < STANDING; i++)
        moved = fmax(moved, distance_to(sim, i, before[i].position[0], before[i].position[1]));
    sim_free(sim);
    return moved;
}

static void idle_allies_give_way_and_stay_near_their_places(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(SEEDS); seed++)
        assert_real_in_range(cross_a_standing_block(0, seed), 0.2, 2);
}

static void allies_who_hold_are_walked_round(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(3); seed++)
        assert_real_in_range(cross_a_standing_block(JOSTLE_AGENT_HOLDS, seed), 0, 0.01);
}

/* The agents from index `first` on must stand still, in a round blob about the first goal. */
static void assert_gathered(struct sim *sim, uint32_t first) {
    enum { SECTORS = 4 };
    const uint32_t count = sim->count - first;
    const double *goal = sim->goals[0].position, packed_radius = 0.4 * sqrt(count / 0.9);
    double centre[2] = {0, 0};
    uint32_t in_sector[SECTORS] = {0};
    for (uint32_t i = first; i < sim->count; i++) {
        const double x = sim->agents[i].position[0] - goal[0], y = sim->agents[i].position[1] - goal[1];
        centre[0] += x / count;
        centre[1] += y / count;
        in_sector[2 * (x > y) + (x > -y)]++;
        assert_real_in_range(hypot(x, y), 0, 1.6 * packed_radius);
        assert_real_in_range(sim->results[i].pressure, 0, 800);
    }
    assert_real_in_range(hypot(centre[0], centre[1]), 0, 2);
    for (int i = 0; i < SECTORS; i++)
        assert_real_in_range(in_sector[i], 0.55 * count / SECTORS, 1.6 * count / SECTORS);
    for (int frame = 0; frame < 2 * ORDERS_FRAMES_PER_S; frame++) {
        sim_run(sim, 1);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), count);
        assert_real_in_range(sim_top_speed(sim), 0, 0.01);
    }
}

static void a_crowd_sent_to_one_point_stops_in_a_round_blob(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(4); round++) {
        struct sim *sim = orders_sim_new(300);
        add_goal(sim, 1, 0, 0, 0);
        uint64_t seed = round;
        add_column(sim, (struct column){300, round % 2 ? 5 : 17, 1, -30}, &seed);
        run_for(sim, 60);
        assert_gathered(sim, 0);
        sim_free(sim);
    }
}

/* A long stream leaves pockets in the resting crowd, and the last to come must not circle in them. */
static void the_last_of_a_long_stream_come_to_rest(void **state) {
    (void)state;
    const uint32_t count = scaled_count(2500);
    struct sim *sim = orders_sim_new(count);
    add_wall_with_gap(sim, -1, 1, 14);
    add_goal(sim, 1, 55, 0, 0);
    add_column(sim, (struct column){count, 50, 1, -3}, &(uint64_t){2});
    for (uint32_t i = 0; i < count; i++) sim->orders[i].speed = 4;
    for (int seconds = 0; seconds < 160 && sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED) < count; seconds++)
        run_for(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), count);
    sim_free(sim);
}

static void a_crowd_that_does_not_avoid_also_stops(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(300);
    sim->profiles[0].flags = 0;
    add_goal(sim, 1, 0, 0, 0);
    add_column(sim, (struct column){300, 17, 1, -30}, &(uint64_t){1});
    run_for(sim, 40);
    assert_gathered(sim, 0);
    sim_free(sim);
}

static void those_behind_move_up_when_the_first_to_arrive_leave(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(100);
    add_goal(sim, 1, 0, 0, 0);
    add_column(sim, (struct column){100, 10, 1, -10}, &(uint64_t){1});
    run_for(sim, 25);
    for (uint32_t i = 0; i < sim->count; i++)
        if (distance_to(sim, i, 0, 0) < 3) sim->agents[i].flags = JOSTLE_AGENT_DISABLED;
    run_for(sim, 20);
    double nearest = INFINITY;
    for (uint32_t i = 0; i < sim->count; i++)
        if (sim->agents[i].flags == 0) nearest = fmin(nearest, distance_to(sim, i, 0, 0));
    assert_real_in_range(nearest, 0, 0.8);
    sim_free(sim);
}

static void a_goal_that_sways_does_not_disturb_those_who_have_arrived(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(100);
    add_goal(sim, 1, 0, 0, 0);
    add_column(sim, (struct column){100, 10, 1, -10}, &(uint64_t){1});
    run_for(sim, 25);
    for (int frame = 0; frame < 60; frame++) {
        sim->goals[0].position[0] = 0.03 * sin(0.2 * frame);
        sim_run(sim, 1);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 100);
    }
    sim_free(sim);
}

static void two_squads_sent_to_nearly_the_same_spot_come_to_rest(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(2); round++) {
        struct sim *sim = orders_sim_new(120);
        add_goal(sim, 1, 0, 0, 0);
        add_goal(sim, 2, round ? 2 : 0.5, 0, 0);
        add_column(sim, (struct column){120, 10, 1, -10}, &(uint64_t){1});
        for (uint32_t i = 0; i < sim->count; i += 2) sim->orders[i].goal = 2;
        run_for(sim, 60);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 120);
        assert_real_in_range(sim_top_speed(sim), 0, 0.01);
        sim_free(sim);
    }
}

static void an_army_at_rest_can_be_passed_and_left(void **state) {
    (void)state;
    enum { RESTING = 200, PASSING = 30, LEAVING = 15 };
    struct sim *sim = orders_sim_new(RESTING + PASSING);
    add_goal(sim, 1, 0, 0, 0);
    add_goal(sim, 2, 40, 0, 0);
    sim_add_square(sim, RESTING, 1, 0, 0);
    for (uint32_t i = 0; i < RESTING; i++) {
        sim->agents[i].team = 1;
        sim->orders[i] = (jostle_order){.goal = 1, .speed = 3};
    }
    run_for(sim, 10);
    add_column(sim, (struct column){PASSING, 6, 2, -12}, &(uint64_t){1});
    assert_real_in_range(run_until_past(sim, RESTING, 12, 30), 5, 30);

    for (uint32_t i = 0; i < LEAVING; i++)
        sim->orders[(size_t)i * 13] = (jostle_order){.goal = 2, .speed = 3};
    run_for(sim, 30);
    for (uint32_t i = 0; i < RESTING; i++)
        assert_int_equal(sim->agents[i].position[0] > 15, sim->orders[i].goal == 2);
    sim_free(sim);
}

static void a_squad_files_through_a_door_that_takes_one_at_a_time(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(3); round++) {
        struct sim *sim = orders_sim_new(40);
        add_wall_with_gap(sim, -0.5, 0.5, 1);
        add_goal(sim, 1, 40, 0, 0);
        add_column(sim, (struct column){40, 8, 1, -4}, &(uint64_t){round});
        assert_real_in_range(run_until_past(sim, 0, 1, 45), 8, 45);
        sim_free(sim);
    }
}

static void agents_who_hold_keep_apart_as_they_follow_an_order(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(30);
    add_goal(sim, 1, 0, 0, 0);
    add_column(sim, (struct column){30, 6, 1, -10}, &(uint64_t){1});
    for (uint32_t i = 0; i < sim->count; i++) sim->agents[i].flags = JOSTLE_AGENT_HOLDS;
    run_for(sim, 30);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 30);
    for (uint32_t i = 0; i < sim->count; i++)
        for (uint32_t j = 0; j < i; j++) assert_real_in_range(sim_distance(sim, i, j), 0.5, 12);
    sim_free(sim);
}

static void a_formation_forms_again_beyond_a_gate(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(2); round++) {
        struct sim *sim = orders_sim_new(200);
        add_wall_with_gap(sim, -0.5, 0.5, 4);
        add_goal(sim, 1, 25, 0, 0);
        add_column(sim, (struct column){200, 20, 1, -20}, &(uint64_t){round});
        const float spacing = round ? 1.5f : 1.2f;
        for (uint32_t i = 0; i < sim->count; i++) {
            const uint32_t rank = i / 20;
            sim->orders[i].offset[0] = spacing * (4.5f - (float)rank);
            sim->orders[i].offset[1] = spacing * ((float)(i % 20) - 9.5f);
        }
        run_for(sim, 75);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 200);
        for (uint32_t i = 0; i < sim->count; i++)
            assert_real_in_range(distance_to(sim, i, 25 + sim->orders[i].offset[0], sim->orders[i].offset[1]),
                                 0, 0.5);
        sim_free(sim);
    }
}

static void a_crowd_rounds_a_corner_on_a_broad_front(void **state) {
    (void)state;
    enum { COUNT = 500 };
    struct sim *sim = orders_sim_new(COUNT);
    add_block_obstacle(sim, -0.5, -200, 0, 0.5, 30, 3);
    add_goal(sim, 1, 20, 0, 0);
    add_column(sim, (struct column){COUNT, 25, 1, -5}, &(uint64_t){1});
    bool has_passed[COUNT] = {false};
    uint32_t passed_count = 0, outer_count = 0;
    for (int frame = 0; frame < 70 * ORDERS_FRAMES_PER_S && passed_count < COUNT; frame++) {
        sim_run(sim, 1);
        for (uint32_t i = 0; i < COUNT; i++) {
            if (has_passed[i] || sim->agents[i].position[0] < 0) continue;
            has_passed[i] = true;
            passed_count++;
            outer_count += sim->agents[i].position[1] > 30 + 3 * 0.8;
        }
    }
    assert_int_equal(passed_count, COUNT);
    assert_in_range(outer_count, COUNT / 3,
                    COUNT); /* they had room for three files between them and the wall */
    sim_free(sim);
}

static void a_crowd_sent_to_a_moving_agent_rings_it(void **state) {
    (void)state;
    for (uint64_t round = 0; round < scaled_count(3); round++) {
        struct sim *sim = orders_sim_new(151);
        jostle_goal *goal = add_goal(sim, 1, 0, 0, 0);
        jostle_agent *quarry = &sim->agents[sim_add(sim, -15, 0, 0)];
        quarry->team = 2;
        quarry->flags = JOSTLE_AGENT_KINEMATIC;
        add_column(sim, (struct column){150, 12, 1, -30}, &(uint64_t){round});
        for (int frame = 0; frame < 30 * ORDERS_FRAMES_PER_S; frame++) {
            quarry->velocity[0] = 0.5f;
            goal->position[0] = quarry->position[0];
            sim_run(sim, 1);
        }
        uint32_t ahead_count = 0;
        for (uint32_t i = 1; i < sim->count; i++)
            ahead_count += sim->agents[i].position[0] > quarry->position[0];
        assert_in_range(ahead_count, 15, 135);
        quarry->velocity[0] = 0;
        run_for(sim, 20);
        assert_gathered(sim, 1);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allies_who_swap_places_on_one_line_do_not_touch),
        cmocka_unit_test(two_columns_pass_both_ways_through_a_gate),
        cmocka_unit_test(two_columns_pass_both_ways_through_a_corridor),
        cmocka_unit_test(idle_allies_give_way_and_stay_near_their_places),
        cmocka_unit_test(allies_who_hold_are_walked_round),
        cmocka_unit_test(a_crowd_sent_to_one_point_stops_in_a_round_blob),
        cmocka_unit_test(the_last_of_a_long_stream_come_to_rest),
        cmocka_unit_test(a_crowd_that_does_not_avoid_also_stops),
        cmocka_unit_test(those_behind_move_up_when_the_first_to_arrive_leave),
        cmocka_unit_test(a_goal_that_sways_does_not_disturb_those_who_have_arrived),
        cmocka_unit_test(two_squads_sent_to_nearly_the_same_spot_come_to_rest),
        cmocka_unit_test(an_army_at_rest_can_be_passed_and_left),
        cmocka_unit_test(a_squad_files_through_a_door_that_takes_one_at_a_time),
        cmocka_unit_test(agents_who_hold_keep_apart_as_they_follow_an_order),
        cmocka_unit_test(a_formation_forms_again_beyond_a_gate),
        cmocka_unit_test(a_crowd_rounds_a_corner_on_a_broad_front),
        cmocka_unit_test(a_crowd_sent_to_a_moving_agent_rings_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
