/* Tests which way an agent takes to its goal, and what it does when there is none. */
#include <math.h>

#include "tests/support/physics/orders_sim.h"

enum { LAYER_AREA = 1 << 4 };

/* One agent with an order to a goal on the floor. */
static struct sim *journey(double from_x, double from_y, double to_x, double to_y) {
    struct sim *sim = orders_sim_new(64);
    add_goal(sim, 1, to_x, to_y, 0);
    add_ordered(sim, from_x, from_y, 1);
    return sim;
}

static void assert_no_route(const struct sim *sim, uint32_t index) {
    assert_int_equal(sim->results[index].flags & (JOSTLE_RESULT_NO_ROUTE | JOSTLE_RESULT_ARRIVED),
                     JOSTLE_RESULT_NO_ROUTE);
}

/* ---- Geometry */

static void a_goal_in_sight_is_reached_in_a_straight_line_at_any_angle(void **state) {
    (void)state;
    for (int degrees = 0; degrees < 360; degrees += 23) {
        struct sim *sim = journey(0, 0, 30 * cos(degrees * M_PI / 180), 30 * sin(degrees * M_PI / 180));
        const struct trip trip = run_until_arrived(sim, 0, 11);
        assert_near(trip.length, distance_to(sim, 0, 0, 0), 0.001);
        assert_real_in_range(trip.length, 29.6, 30);
        sim_free(sim);
    }
}

static void the_way_round_a_wall_is_taut_and_does_not_touch_it(void **state) {
    (void)state;
    for (int as_mesh = 0; as_mesh < 2; as_mesh++) {
        struct sim *sim = journey(-40, 0, 40, 0);
        add_block_obstacle(sim, -0.5, -31, 0, 0.5, 30, 3);
        if (as_mesh) convert_boxes_to_mesh(sim, 4, true);
        const struct trip trip = run_until_arrived(sim, 0, 40);
        assert_real_in_range(trip.length, 99.5, 101.5);
        assert_real_in_range(trip.high[1], 30.4, 31.2);
        assert_false(trip.flags & (JOSTLE_RESULT_TOUCHED_WALL | JOSTLE_RESULT_NO_ROUTE));
        sim_free_with_level(sim);
    }
}

static void each_size_takes_the_nearest_door_that_fits(void **state) {
    (void)state;
    const struct {
        float radius, height;
        double door_y;
    } cases[] = {{0.1f, 0.3f, 0}, {0.4f, 1.8f, 0}, {0.4f, 2.5f, 20}, {1.5f, 3, 20}, {2.5f, 5, 60}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sim *sim = journey(-15, 0, 15, 0);
        sim->agents[0].radius = cases[i].radius;
        sim->agents[0].height = cases[i].height;
        add_block_obstacle(sim, -0.5, -200, 0, 0.5, -0.6, 6);
        add_block_obstacle(sim, -0.5, -0.6, 2, 0.5, 0.6, 6);
        add_block_obstacle(sim, -0.5, 0.6, 0, 0.5, 18, 6);
        add_block_obstacle(sim, -0.5, 22, 0, 0.5, 57, 6);
        assert_near(run_until_arrived(sim, 0, 60).high[1], cases[i].door_y, 1.5);
        sim_free(sim);
    }
}

static void a_door_is_used_if_a_cell_wider_than_the_agent_or_centred_on_a_round_coordinate(void **state) {
    (void)state;
    for (int step = 0; step <= 10; step++) {
        const double middle = 0.025 * step, width = step % 10 == 0 ? 0.85 : 1.06;
        struct sim *sim = journey(-5, 2, 5, -3);
        add_block_obstacle(sim, -1, -200, 0, 1, middle - width / 2, 3);
        add_block_obstacle(sim, -1, middle + width / 2, 0, 1, 200, 3);
        assert_real_in_range(run_until_arrived(sim, 0, 8).length, 10, 13.5);
        sim_free(sim);
    }
}

static void the_height_of_a_goal_selects_its_storey(void **state) {
    (void)state;
    for (int as_mesh = 0; as_mesh < 2; as_mesh++) {
        struct sim *sim = journey(-10, 0, 0, 0);
        add_bridge(sim);
        if (as_mesh) convert_boxes_to_mesh(sim, 2, true);
        assert_real_in_range(run_until_arrived(sim, 0, 5).high[2], 0, 0);

        sim->goals[0].position[2] = 3;
        sim->orders[0].memory = 0;
        assert_real_in_range(run_until_arrived(sim, 0, 15).high[1], 10, 12);
        assert_near(sim->agents[0].position[2], 3, 0.01);
        assert_real_in_range(distance_to(sim, 0, 0, 0), 0, 0.4);

        /* It takes the steps again, rather than jumping. */
        sim->goals[0].position[2] = 0.5;
        assert_real_in_range(run_until_arrived(sim, 0, 15).high[1], 10, 12);
        assert_near(sim->agents[0].position[2], 0, 0.01);
        sim_free_with_level(sim);
    }
}

static void the_profiles_step_height_decides_whether_stairs_are_a_way(void **state) {
    (void)state;
    struct sim *sim = journey(-10, 0, 0, 0);
    add_bridge(sim);
    sim->goals[0].position[2] = 3;
    sim->profiles[0].step_height = 0.2f;
    sim_run(sim, 1);
    assert_no_route(sim, 0);
    sim->profiles[0].step_height = 0.3f;
    run_until_arrived(sim, 0, 15);
    sim_free(sim);
}

static void the_profiles_slope_decides_whether_a_ridge_is_crossed(void **state) {
    (void)state;
    enum { SIDE = 81 };
    static float heights[SIDE][SIDE];
    for (int row = 0; row < 60; row++)
        for (int column = 0; column < SIDE; column++)
            heights[row][column] = fmaxf(0, 4 - 0.8f * fabsf((float)column - 40));
    const jostle_heightfield field = {
        .position = {-40, -40, 0}, .spacing = {1, 1}, .columns = SIDE, .rows = SIDE, .heights = *heights};
    for (int is_cautious = 0; is_cautious < 2; is_cautious++) {
        struct sim *sim = journey(-20, 0, 20, 0);
        sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
        if (is_cautious) sim->profiles[0].max_slope = 0.5f;
        const struct trip trip = run_until_arrived(sim, 0, 30);
        assert_near(trip.high[1], is_cautious ? 20.5 : 0, 1);
        assert_near(trip.high[2], is_cautious ? 0 : 4, 0.3);
        sim_free_with_level(sim);
    }
}

static void a_wall_outside_the_mask_or_in_motion_is_not_routed_round(void **state) {
    (void)state;
    for (int moves = 0; moves < 2; moves++) {
        struct sim *sim = journey(-10, 0, 10, 0);
        jostle_obstacle *wall = add_block_obstacle(sim, -0.5, -4, 0, 0.5, 4, 3);
        wall->velocity[1] = moves ? 4 : 0;
        wall->layer = moves ? 1 : 2;
        sim->profiles[0].mask = 1;
        assert_real_in_range(run_until_arrived(sim, 0, 8).length, 19.5, 20);
        sim_free(sim);
    }
}

static void an_obstacle_is_ground_from_the_frame_in_which_it_appears(void **state) {
    (void)state;
    struct sim *sim = journey(-8, 4, 8, 4);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    add_block_obstacle(sim, -10, -10, -1, -3, 10, 0);
    add_block_obstacle(sim, 3, -10, -1, 10, 10, 0);
    run_for(sim, 5);
    assert_no_route(sim, 0);
    assert_real_in_range(sim->agents[0].position[0], -4.5, -3);

    add_block_obstacle(sim, -3.5, -5, -0.2, 3.5, -3.5, 0.1);
    sim_run(sim, 1);
    assert_false(sim->results[0].flags & JOSTLE_RESULT_NO_ROUTE);
    assert_real_in_range(run_until_arrived(sim, 0, 15).low[2], -0.01, 0.01);
    sim_free(sim);
}

static void a_walled_in_goal_is_approached_until_a_wall_goes(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(40);
    add_goal(sim, 1, 0, 3, 0);
    add_column(sim, (struct column){40, 5, 1, -20}, &(uint64_t){1});
    sim_run(sim, 10);
    add_pen(sim, 0, 0, 6);
    sim_run(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_NO_ROUTE), 40);

    run_for(sim, 35);
    for (uint32_t i = 0; i < sim->count; i++) {
        assert_no_route(sim, i);
        assert_real_in_range(distance_to(sim, i, 0, 6.5), 0, 7.5);
    }
    assert_real_in_range(sim_top_speed(sim), 0, 0.01);

    sim->obstacle_count--;
    sim_run(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_NO_ROUTE | JOSTLE_RESULT_ARRIVED), 0);
    uint32_t moving_count = 0;
    for (uint32_t i = 0; i < sim->count; i++) moving_count += sim_speed(sim, i) > 0.1;
    assert_in_range(moving_count, 21, 40); /* the others are hemmed in until these have gone */
    run_for(sim, 2);
    for (uint32_t i = 0; i < sim->count; i++) assert_real_in_range(sim_speed(sim, i), 0.1, 10);
    run_for(sim, 30);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 40);
    sim_free(sim);
}

static void a_distant_gate_that_closes_turns_agents_in_that_frame(void **state) {
    (void)state;
    struct sim *sim = journey(-60, 0, 10, 0);
    add_block_obstacle(sim, -0.5, -200, 0, 0.5, -50, 3);
    add_block_obstacle(sim, -0.5, -46, 0, 0.5, 20, 3);
    add_block_obstacle(sim, -0.5, 24, 0, 0.5, 200, 3);
    run_for(sim, 1);
    const float before = sim->agents[0].velocity[1];
    assert_real_in_range(before, 0.5, 1.5);
    add_block_obstacle(sim, -0.5, 20, 0, 0.5, 24, 3);
    sim_run(sim, 1);
    assert_real_in_range(sim->agents[0].velocity[1], -3, before - 0.2);
    sim_free(sim);
}

static void an_agent_in_a_pen_goes_to_the_side_nearest_its_goal(void **state) {
    (void)state;
    struct sim *sim = journey(0, 0, 2, -500);
    add_pen(sim, 0, 0, 6);
    run_for(sim, 5);
    assert_no_route(sim, 0);
    assert_real_in_range(distance_to(sim, 0, 2, -5), 0, 0.8);
    sim_free(sim);
}

static void walkers_thrown_over_a_wall_find_their_way_from_there(void **state) {
    (void)state;
    struct sim *sim = orders_sim_new(10);
    add_block_obstacle(sim, -30, 2, 0, 10, 2.5, 2);
    add_goal(sim, 1, 0, 0, 0);
    add_column(sim, (struct column){10, 2, 1, -15}, &(uint64_t){1});
    run_for(sim, 0.5);
    sim->blasts[sim->blast_count++] =
        (jostle_blast){.position = {-16, -10, 0}, .radius = 100, .impulse = 330, .lift = 800};
    run_for(sim, 2);
    for (uint32_t i = 0; i < sim->count; i++) assert_real_in_range(sim->agents[i].position[1], 2.5, 20);
    run_for(sim, 30);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 10);
    for (uint32_t i = 0; i < sim->count; i++) assert_real_in_range(distance_to(sim, i, 0, 0), 0, 2.5);
    sim_free(sim);
}

/* ---- Goals */

static void of_goals_with_one_id_the_one_with_the_shortest_route_is_chosen(void **state) {
    (void)state;
    struct sim *sim = journey(-2, 0, 2, 0);
    add_block_obstacle(sim, -0.5, -30, 0, 0.5, 30, 3);
    add_goal(sim, 1, -22, 0, 0);
    add_goal(sim, 1, -2, 40, 0);
    add_goal(sim, 2, -3, 0, 0);
    run_until_arrived(sim, 0, 10);
    assert_real_in_range(distance_to(sim, 0, -22, 0), 0, 0.6);
    sim_free(sim);
}

static void the_choice_between_near_goals_does_not_depend_on_the_tiles(void **state) {
    (void)state;
    for (int x = -8; x <= 8; x += 2) {
        struct sim *sim = journey(x, 3, x, 7);
        add_block_obstacle(sim, x - 5, 4.5, 0, x + 5, 5.5, 3);
        add_goal(sim, 1, x, -5, 0);
        assert_real_in_range(run_until_arrived(sim, 0, 6).length, 7.5, 8);
        sim_free(sim);
    }
}

static void an_agent_stops_at_the_goals_radius_and_follows_when_it_moves(void **state) {
    (void)state;
    struct sim *sim = journey(0, 0, 20, 0);
    add_block_obstacle(sim, 25, -5, 0, 26, 5, 3);
    sim->goals[0].radius = 8;
    run_until_arrived(sim, 0, 6);
    assert_real_in_range(distance_to(sim, 0, 20, 0), 7.4, 8);
    sim->goals[0].position[0] = 40;
    sim_run(sim, 1);
    assert_false(sim->results[0].flags & JOSTLE_RESULT_ARRIVED);
    run_until_arrived(sim, 0, 12);
    assert_real_in_range(distance_to(sim, 0, 40, 0), 7, 8.2);
    sim_free(sim);
}

static void a_goal_in_a_building_is_reached_at_its_nearest_wall(void **state) {
    (void)state;
    const double starts[][2] = {{-20, 0}, {20, 1}, {2, -20}, {-1, 20}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct sim *sim = journey(starts[i][0], starts[i][1], 0, 0);
        add_block_obstacle(sim, -5, -5, 0, 5, 5, 4);
        const struct trip trip = run_until_arrived(sim, 0, 8);
        assert_real_in_range(trip.length, 13.5, 15);
        assert_false(trip.flags & JOSTLE_RESULT_NO_ROUTE);
        sim_free(sim);
    }
}

static void a_goal_in_the_air_is_reached_from_below_but_one_on_a_beam_is_not(void **state) {
    (void)state;
    for (int variant = 0; variant < 3; variant++) {
        struct sim *sim = journey(-10, 0, 0, 0);
        add_block_obstacle(sim, -0.15, -5, 3.7, 0.15, 5, 4);
        if (variant == 2) convert_boxes_to_mesh(sim, 2, true);
        sim->goals[0].position[2] = variant == 0 ? 6 : 4;
        run_for(sim, 5);
        assert_int_equal(sim->results[0].flags & (JOSTLE_RESULT_ARRIVED | JOSTLE_RESULT_NO_ROUTE),
                         variant == 0 ? JOSTLE_RESULT_ARRIVED : JOSTLE_RESULT_NO_ROUTE);
        assert_real_in_range(distance_to(sim, 0, 0, 0), 0, 0.6);
        sim_free_with_level(sim);
    }
}

static void far_from_its_goal_an_agent_still_notices_a_lost_route_or_a_wall_ahead(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        const bool is_penned = variant % 2, is_very_far = variant >= 2;
        struct sim *sim = journey(0, 0, is_very_far ? 400 : 150, 0);
        run_for(sim, 0.5);
        if (is_penned) add_pen(sim, sim->goals[0].position[0], 0, 5);
        if (!is_penned) add_block_obstacle(sim, 2.2, -3, 0, 3, 9, 3);
        sim_run(sim, is_very_far ? 4 : 1);
        if (is_penned) assert_no_route(sim, 0);
        if (!is_penned) assert_real_in_range(sim->agents[0].velocity[1], -3, -0.1);
        sim_free(sim);
    }
}

static void an_unreachable_goal_counts_as_reached_within_its_radius(void **state) {
    (void)state;
    struct sim *sim = journey(-30, 0, 0, 0);
    add_pen(sim, 0, 0, 4);
    sim->goals[0].radius = 10;
    assert_false(run_until_arrived(sim, 0, 15).flags & JOSTLE_RESULT_NO_ROUTE);
    assert_real_in_range(distance_to(sim, 0, 0, 0), 4, 10);
    sim_free(sim);
}

static void a_goal_in_a_long_wall_is_reached_at_that_stretch(void **state) {
    (void)state;
    struct sim *sim = journey(-40, -10, 40, 0);
    add_block_obstacle(sim, -150, -1, 0, 150, 1, 3);
    run_until_arrived(sim, 0, 30);
    assert_real_in_range(distance_to(sim, 0, 40, 0), 1, 14);
    sim_free(sim);
}

static void a_formations_place_in_a_wall_or_far_round_it_becomes_the_nearest_one(void **state) {
    (void)state;
    const float offsets[][2] = {{4.5f, 25}, {5.9f, -3}, {9, 0}};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        struct sim *sim = journey(-20, 0, 0, 0);
        add_block_obstacle(sim, 4, -200, 0, 6, 200, 3);
        memcpy(sim->orders[0].offset, offsets[i], sizeof offsets[i]);
        assert_false(run_until_arrived(sim, 0, 20).flags & JOSTLE_RESULT_NO_ROUTE);
        assert_real_in_range(distance_to(sim, 0, 3.5, offsets[i][1]), 0, 1.6);
        sim_free(sim);
    }
}

/* ---- Areas */

/* Returns how far aside an agent goes at a patch 10 deep and 12 wide. */
static double detour_round_patch(jostle_area area, bool is_volume) {
    struct sim *sim = journey(-15, 0, 15, 0);
    add_block_obstacle(sim, -5, -7, -1, 5, 6, is_volume ? 1 : 0.05)->layer = LAYER_AREA;
    if (is_volume) sim->profiles[0].mask = 1;
    sim->areas[sim->area_count++] = area;
    const double detour = run_until_arrived(sim, 0, 15).high[1];
    sim_free(sim);
    return detour;
}

static void costly_ground_is_avoided_only_if_the_way_round_is_cheaper(void **state) {
    (void)state;
    for (int is_volume = 0; is_volume < 2; is_volume++) {
        assert_near(detour_round_patch((jostle_area){.layer = LAYER_AREA, .cost = 1.125f}, is_volume), 0,
                    1.5);
        assert_near(detour_round_patch((jostle_area){.layer = LAYER_AREA, .cost = 3}, is_volume), 6.4, 0.7);
        assert_near(
            detour_round_patch((jostle_area){.layer = LAYER_AREA, .flags = JOSTLE_AREA_BARRED}, is_volume),
            6.4, 0.7);
        assert_near(detour_round_patch((jostle_area){.layer = LAYER_AREA, .mask = 2, .cost = 3}, is_volume),
                    0, 0.01);
    }
}

static void a_road_is_worth_a_detour(void **state) {
    (void)state;
    struct sim *sim = journey(-40, 0, 40, 0);
    add_block_obstacle(sim, -50, 10, -1, 50, 14, 0.02)->layer = LAYER_AREA;
    sim->areas[sim->area_count++] = (jostle_area){.layer = LAYER_AREA, .cost = 0.5f};
    assert_real_in_range(run_until_arrived(sim, 0, 40).high[1], 10, 14);
    sim_free(sim);
}

static void barred_water_cuts_off_a_goal_and_is_left_by_the_nearest_bank(void **state) {
    (void)state;
    struct sim *sim = journey(-10, 0, 20, 0);
    add_ordered(sim, 1, 20, 1);
    add_block_obstacle(sim, -30, -30, 0, 2, 30, 1)->layer = LAYER_AREA;
    sim->obstacles[0].position[0] = -1;
    sim->obstacles[0].half_extents[0] = 3;
    add_pen(sim, 0, 0, 29);
    sim->profiles[0].mask = 1;
    sim->areas[sim->area_count++] = (jostle_area){.layer = LAYER_AREA, .flags = JOSTLE_AREA_BARRED};
    run_until_arrived(sim, 1, 15);
    assert_no_route(sim, 0);
    assert_real_in_range(sim->agents[0].position[0], -5.2, -4);
    sim_free(sim);
}

static void a_crowd_that_spills_into_barred_water_comes_to_rest(void **state) {
    (void)state;
    for (uint64_t round = 1; round <= scaled_count(6); round++) {
        struct sim *sim = orders_sim_new(60);
        add_block_obstacle(sim, 1, -30, 0, 20, 30, 1)->layer = LAYER_AREA;
        sim->profiles[0].mask = 1;
        sim->areas[sim->area_count++] = (jostle_area){.layer = LAYER_AREA, .flags = JOSTLE_AREA_BARRED};
        add_goal(sim, 1, 0, 0, 0);
        add_column(sim, (struct column){60, 8, 1, -10}, &(uint64_t){round});
        run_for(sim, 25);
        uint32_t wading_count = 0;
        for (uint32_t i = 0; i < sim->count; i++) wading_count += sim->agents[i].position[0] > 1.5;
        assert_in_range(wading_count, 1, 30);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 60);
        sim_free(sim);
    }
}

/* ---- Kinds of agent, and of world */

static void an_agent_with_orders_stays_aboard_a_ferry(void **state) {
    (void)state;
    struct sim *sim = journey(0, 0, 60, 0);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    add_block_obstacle(sim, -3, -3, -1, 3, 3, 0)->velocity[0] = 1;
    add_block_obstacle(sim, 50, -10, -1, 70, 10, 0);
    run_for(sim, 10);
    assert_no_route(sim, 0);
    assert_true(sim->results[0].flags & JOSTLE_RESULT_GROUNDED);
    sim_free(sim);
}

static void a_flyer_goes_straight_to_its_goal_in_three_dimensions(void **state) {
    (void)state;
    struct sim *sim = journey(-10, 0, 10, 0);
    add_block_obstacle(sim, -0.5, -30, 0, 0.5, 30, 3);
    sim->agents[0].flags = JOSTLE_AGENT_FLYING;
    sim->agents[0].position[2] = 4;
    sim->goals[0].position[2] = 12;
    assert_real_in_range(run_until_arrived(sim, 0, 9).length, 19.5, 20);
    assert_near(sim->agents[0].position[2], 12, 0.4);
    sim_free(sim);
}

static void an_agent_on_its_own_floor_is_routed_round_walls(void **state) {
    (void)state;
    struct sim *sim = journey(-10, 0, 10, 0);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    add_block_obstacle(sim, -0.5, -30, 50, 0.5, 5, 53);
    sim->agents[0].flags = JOSTLE_AGENT_OWN_FLOOR;
    sim->agents[0].position[2] = sim->handoffs[0].floor_height = 50;
    assert_real_in_range(run_until_arrived(sim, 0, 10).high[1], 5.4, 6.2);
    sim_free(sim);
}

static void routes_work_with_y_up_in_centimetres_far_from_the_origin(void **state) {
    (void)state;
    const double far = 1.5e8;
    struct sim *sim = orders_sim_new(1);
    sim->setup.settings.up_axis = JOSTLE_UP_Y;
    sim->setup.settings.units_per_metre = 100;
    sim->setup.settings.gravity *= 100;
    sim->profiles[0] = jostle_default_profile(100);
    add_block_obstacle(sim, far - 50, 0, -far - 3000, far + 50, 300, -far + 500);
    add_goal(sim, 1, far + 1000, 0, -far);
    sim->agents[sim->count++] =
        (jostle_agent){.id = 1, .position = {far - 1000, 0, -far}, .radius = 40, .height = 180, .mass = 80};
    sim->handoffs[0].max_acceleration = 1000;
    sim->orders[0] = (jostle_order){.goal = 1, .speed = 300, .offset = {0, -200}};
    assert_real_in_range(run_until_arrived(sim, 0, 12).high[2] + far, 540, 620);
    assert_near(sim->agents[0].position[0], far + 1000, 40);
    assert_near(sim->agents[0].position[2], -far - 200, 40);
    sim_free(sim);
}

static void agents_arrive_at_any_frame_rate_and_speed(void **state) {
    (void)state;
    const float cases[][3] = {
        {10, 3, 10}, {240, 3, 10}, {60, 0.3f, 2}, {30, 15, 60}, {30, 8, 3}}; /* Hz, m/s, m/s² */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sim *sim = journey(-4, 0, 4, 0);
        add_block_obstacle(sim, -0.5, -30, 0, 0.5, 3, 3);
        sim->dt = 1 / cases[i][0];
        sim->orders[0].speed = cases[i][1];
        sim->handoffs[0].max_acceleration = cases[i][2];
        run_until_arrived(sim, 0, 12 / cases[i][1] + 8);
        assert_real_in_range(distance_to(sim, 0, 4, 0), 0, 0.5);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_goal_in_sight_is_reached_in_a_straight_line_at_any_angle),
        cmocka_unit_test(the_way_round_a_wall_is_taut_and_does_not_touch_it),
        cmocka_unit_test(each_size_takes_the_nearest_door_that_fits),
        cmocka_unit_test(a_door_is_used_if_a_cell_wider_than_the_agent_or_centred_on_a_round_coordinate),
        cmocka_unit_test(the_height_of_a_goal_selects_its_storey),
        cmocka_unit_test(the_profiles_step_height_decides_whether_stairs_are_a_way),
        cmocka_unit_test(the_profiles_slope_decides_whether_a_ridge_is_crossed),
        cmocka_unit_test(a_wall_outside_the_mask_or_in_motion_is_not_routed_round),
        cmocka_unit_test(an_obstacle_is_ground_from_the_frame_in_which_it_appears),
        cmocka_unit_test(a_walled_in_goal_is_approached_until_a_wall_goes),
        cmocka_unit_test(a_distant_gate_that_closes_turns_agents_in_that_frame),
        cmocka_unit_test(an_agent_in_a_pen_goes_to_the_side_nearest_its_goal),
        cmocka_unit_test(walkers_thrown_over_a_wall_find_their_way_from_there),
        cmocka_unit_test(of_goals_with_one_id_the_one_with_the_shortest_route_is_chosen),
        cmocka_unit_test(the_choice_between_near_goals_does_not_depend_on_the_tiles),
        cmocka_unit_test(an_agent_stops_at_the_goals_radius_and_follows_when_it_moves),
        cmocka_unit_test(a_goal_in_a_building_is_reached_at_its_nearest_wall),
        cmocka_unit_test(a_goal_in_the_air_is_reached_from_below_but_one_on_a_beam_is_not),
        cmocka_unit_test(far_from_its_goal_an_agent_still_notices_a_lost_route_or_a_wall_ahead),
        cmocka_unit_test(an_unreachable_goal_counts_as_reached_within_its_radius),
        cmocka_unit_test(a_goal_in_a_long_wall_is_reached_at_that_stretch),
        cmocka_unit_test(a_formations_place_in_a_wall_or_far_round_it_becomes_the_nearest_one),
        cmocka_unit_test(costly_ground_is_avoided_only_if_the_way_round_is_cheaper),
        cmocka_unit_test(a_road_is_worth_a_detour),
        cmocka_unit_test(barred_water_cuts_off_a_goal_and_is_left_by_the_nearest_bank),
        cmocka_unit_test(a_crowd_that_spills_into_barred_water_comes_to_rest),
        cmocka_unit_test(an_agent_with_orders_stays_aboard_a_ferry),
        cmocka_unit_test(a_flyer_goes_straight_to_its_goal_in_three_dimensions),
        cmocka_unit_test(an_agent_on_its_own_floor_is_routed_round_walls),
        cmocka_unit_test(routes_work_with_y_up_in_centimetres_far_from_the_origin),
        cmocka_unit_test(agents_arrive_at_any_frame_rate_and_speed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
