/* Tests agents in typical game levels: terrain, caves, ceilings, storeys, lifts and moving obstacles. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

enum { SIDE = 21, GROUNDED = JOSTLE_RESULT_GROUNDED, TOUCHED_WALL = JOSTLE_RESULT_TOUCHED_WALL };

static void assert_standing(const struct sim *sim, uint32_t index, double height, uint32_t id) {
    assert_true(sim->results[index].flags & GROUNDED);
    assert_near(sim->agents[index].position[2], height, 0.001);
    assert_int_equal(sim->results[index].ground_id, id);
}

/* The data of a 20 m by 20 m heightfield. make_tile puts its low corner at (x, -10), with heights that depend
 * only on x. */
struct tile {
    float heights[SIDE][SIDE];
    uint8_t holes[SIDE - 1][SIDE - 1];
};

static jostle_heightfield make_tile(struct tile *tile, double x, double (*height)(double), uint32_t id) {
    *tile = (struct tile){0};
    for (uint32_t i = 0; i < SIDE * SIDE; i++)
        tile->heights[i / SIDE][i % SIDE] = (float)height(x + i % SIDE);
    return (jostle_heightfield){.position = {x, -10, 0},
                                .spacing = {1, 1},
                                .columns = SIDE,
                                .rows = SIDE,
                                .heights = tile->heights[0],
                                .holes = tile->holes[0],
                                .id = id};
}

static double plateau(double x) { return 5 + 0 * x; }
static double incline(double x) { return 0.25 * x; }
static double cliff(double x) { return x > 10 ? 4 : 0; }

static void restitution_acts_on_walls_and_ground(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 4; trial++) {
        const uint32_t axis = trial % 2 * 2;
        struct sim *sim = sim_new(1);
        sim->setup.settings.flags = JOSTLE_WORLD_NO_GRAVITY;
        sim->profile_count = 1;
        sim->profiles[0].restitution = 0.5f;
        jostle_agent *agent = &sim->agents[sim_add_coasting(sim, 1, 0, 0)];
        agent->position[2] = 2;
        agent->velocity[axis] = -6;
        add_block_obstacle(sim, -1, -5, 0, 0, 5, 9);
        add_block_obstacle(sim, 0, -5, 0, 9, 5, 1);
        if (trial / 2) convert_boxes_to_mesh(sim, 1, false);
        sim_run(sim, 20);
        assert_near(agent->velocity[axis], 3, 0.001);
        assert_near(sim_speed(sim, 0), 3, 0.001);
        sim_free_with_level(sim);
    }
}

static void a_bouncing_agent_comes_to_rest_on_terrain(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    struct tile tile;
    const jostle_heightfield field = make_tile(&tile, 0, plateau, 7);
    sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    sim->profile_count = 1;
    sim->profiles[0].restitution = 0.5f;
    const jostle_agent *agent = &sim->agents[sim_add(sim, 10, 0, 9)];
    sim_run(sim, 60);
    while (agent->velocity[2] > 0) sim_run(sim, 1);
    assert_near(agent->position[2], 6, 0.03);
    sim_run(sim, 180);
    assert_standing(sim, 0, 5, 7);
    assert_near(sim_speed(sim, 0), 0, 0.001);
    sim_free_with_level(sim);
}

static void wall_friction_is_proportional_to_the_normal_impulse(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 4; trial++) {
        struct sim *sim = sim_new(1);
        sim->profile_count = 1;
        sim->profiles[0].friction = 0.7f * (float)trial;
        sim->agents[sim_add_coasting(sim, 0, 0, 4)].velocity[1] = 2;
        add_block_obstacle(sim, -5, 1, 0, 20, 2, 3);
        sim_run(sim, 60);
        assert_near(sim->agents[0].velocity[0], fmax(4 - 2 * 0.7 * trial, 0), 0.001);
        assert_near(sim->agents[0].position[1], 0.6, 0.001);
        sim_free_with_level(sim);
    }
}

static void an_obstacle_stops_only_agents_whose_mask_has_its_layer(void **state) {
    (void)state;
    struct sim *sim = sim_new(4);
    const uint32_t layers[] = {0, 2, 12}, masks[] = {1, 2, 8, 16};
    for (uint32_t i = 0; i < 3; i++)
        add_block_obstacle(sim, 2 + 2 * i, -9, 0, 2.1 + 2 * i, 9, 3)->layer = layers[i];
    sim->profile_count = 4;
    for (uint16_t i = 0; i < 4; i++) {
        sim->agents[sim_add(sim, 0, i, 0)].profile = i;
        sim->profiles[i].mask = masks[i];
        sim_steer(sim, i, 4, 0);
    }
    sim_run(sim, 180);
    for (uint32_t i = 0; i < 3; i++) assert_near(sim->agents[i].position[0], 1.6 + 2 * i, 0.001);
    assert_near(sim->agents[3].position[0], 11.2, 0.05);
    sim_free_with_level(sim);
}

/* The cave has its floor at height 0, and continues under a second tile that has no hole. */
static void a_hole_leads_under_the_terrain(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    struct tile tiles[2];
    const jostle_heightfield heightfields[] = {make_tile(&tiles[0], 0, plateau, 1),
                                               make_tile(&tiles[1], 20, plateau, 2)};
    for (uint32_t i = 0; i < 16; i++) tiles[0].holes[8 + i / 4][5 + i % 4] = 1;
    const jostle_plane floor = {.normal = {0, 0, 1}, .id = 3};
    sim_set_level(
        sim, (jostle_geometry){
                 .plane_count = 1, .heightfield_count = 2, .planes = &floor, .heightfields = heightfields});
    sim_steer(sim, sim_add(sim, 2, 0, 5), 3, 0);
    sim_run(sim, 50);
    assert_standing(sim, 0, 5, 1);
    sim_run(sim, 100);
    for (uint32_t frame = 0; frame < 420; frame++) {
        sim_run(sim, 1);
        assert_standing(sim, 0, 0, 3);
    }
    assert_near(sim->agents[0].position[0], 30, 0.2);

    sim->handoffs[0].impulse[2] = 80 * 20;
    double highest = 0;
    for (uint32_t frame = 0; frame < 90; frame++) {
        sim_run(sim, 1);
        highest = fmax(highest, sim->agents[0].position[2]);
    }
    assert_real_in_range(highest, 3.1, 3.201);
    assert_standing(sim, 0, 0, 3);
    sim_free_with_level(sim);
}

/* Two tiles slope up to a horizontal mesh that starts at x = 40. */
static void a_walker_crosses_from_tile_to_tile_to_mesh_and_back(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    struct tile tiles[2];
    const jostle_heightfield heightfields[] = {make_tile(&tiles[0], 0, incline, 1),
                                               make_tile(&tiles[1], 20, incline, 2)};
    const jostle_mesh deck = {.vertices = (float[]){40, -5, 10, 60, -5, 10, 60, 5, 10, 40, 5, 10},
                              .indices = (uint32_t[]){0, 1, 2, 0, 2, 3},
                              .vertex_count = 4,
                              .triangle_count = 2,
                              .id = 3};
    sim_set_level(
        sim, (jostle_geometry){
                 .heightfield_count = 2, .mesh_count = 1, .heightfields = heightfields, .meshes = &deck});
    const jostle_agent *agent = &sim->agents[sim_add(sim, 12, 0.3, 3)];
    for (uint32_t frame = 0; frame < 900; frame++) {
        sim_steer(sim, 0, frame < 450 ? 5 : -5, 0);
        sim_run(sim, 1);
        const double x = agent->position[0];
        assert_int_equal(sim->results[0].flags, GROUNDED);
        if (fabs(x - 20) > 0.01 && fabs(x - 39.9) > 0.11)
            assert_standing(sim, 0, fmin(incline(x), 10), 1 + (uint32_t)(x / 20));
        if (frame == 449) assert_near(x, 48.25, 0.05);
    }
    assert_near(agent->position[0], 15.75, 0.1);
    sim_free_with_level(sim);
}

static void a_cliff_stops_a_walker_at_any_speed(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 3; trial++) {
        struct sim *sim = sim_new(1);
        struct tile tile;
        const jostle_heightfield field = make_tile(&tile, 0, cliff, 1);
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
        sim_steer(sim, sim_add(sim, 5, 0.3, 0), (float[]){2, 8, 60}[trial], 0);
        sim->handoffs[0].max_acceleration = 1000;
        for (uint32_t frame = 0; frame < 200; frame++) {
            sim_run(sim, 1);
            assert_standing(sim, 0, 0, 1);
        }
        assert_near(sim->agents[0].position[0], 10 - 0.4 * tan(atan(4) / 2), 0.002);
        assert_true(sim->results[0].flags & TOUCHED_WALL);
        sim_free_with_level(sim);
    }
}

/* The third heightfield has a hole, but is too far away to open a way under the first two. */
static void an_agent_spawned_under_closed_terrain_is_put_on_it(void **state) {
    (void)state;
    struct tile tiles[3];
    const jostle_heightfield heightfields[] = {make_tile(&tiles[0], 0, incline, 1),
                                               make_tile(&tiles[1], 20, incline, 2),
                                               make_tile(&tiles[2], 500, incline, 3)};
    tiles[2].holes[3][3] = 1;
    for (uint32_t count = 1; count <= 3; count++) {
        struct sim *sim = sim_new(4);
        sim_set_level(sim, (jostle_geometry){.heightfield_count = count, .heightfields = heightfields});
        for (uint32_t i = 0; i < 4; i++) sim_add(sim, 12 + 2 * i, 0, 2.9 - i);
        sim_run(sim, 5);
        for (uint32_t i = 0; i < 4; i++) assert_standing(sim, i, incline(12 + 2 * i), 1);
        assert_near(sim_top_speed(sim), 0, 0.001);
        sim_free_with_level(sim);
    }
}

static void a_heightfield_over_another_is_a_roof(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    struct tile tiles[2];
    jostle_heightfield heightfields[] = {make_tile(&tiles[0], 0, plateau, 1),
                                         make_tile(&tiles[1], 0, plateau, 2)};
    heightfields[1].position[2] = 3;
    sim_set_level(sim, (jostle_geometry){.heightfield_count = 2, .heightfields = heightfields});
    for (uint32_t i = 0; i < 2; i++) sim_steer(sim, sim_add(sim, 3, 0, 5 + 3 * i), 3, 0);
    sim_run(sim, 120);
    for (uint32_t i = 0; i < 2; i++) assert_standing(sim, i, 5 + 3 * i, 1 + i);
    sim_free_with_level(sim);
}

static void a_low_ceiling_admits_only_agents_that_fit(void **state) {
    (void)state;
    for (uint32_t as_mesh = 0; as_mesh < 2; as_mesh++) {
        struct sim *sim = sim_new(3);
        add_block_obstacle(sim, 2, -9, 1.7, 20, 9, 2);
        if (as_mesh) convert_boxes_to_mesh(sim, 1, true);
        for (uint32_t i = 0; i < 3; i++) {
            sim->agents[sim_add(sim, 0, 2 * i, 0)].height = (float[]){1.69f, 1.72f, 2.2f}[i];
            sim_steer(sim, i, 3, 0);
        }
        sim_run(sim, 120);
        assert_near(sim->agents[0].position[0], 5.55, 0.05);
        assert_near(sim->agents[1].position[0], 2 - sqrt(0.16 - 0.38 * 0.38), 0.003);
        assert_near(sim->agents[2].position[0], 1.6, 0.001);
        for (uint32_t i = 0; i < 3; i++) assert_standing(sim, i, 0, 0);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_CRUSHED), 0);
        sim_free_with_level(sim);
    }
}

static void a_walker_jumps_onto_a_box_and_falls_off_its_far_side(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    add_block_obstacle(sim, 2, -2, 0, 6, 2, 1);
    sim_steer(sim, sim_add_coasting(sim, 0, 0, 3), 3, 0);
    sim->handoffs[0].impulse[2] = 80 * 5.5f;
    sim_run(sim, 30);
    assert_int_equal(sim->results[0].flags, 0);
    sim_run(sim, 40);
    assert_standing(sim, 0, 1, 1);
    sim_run(sim, 65);
    assert_int_equal(sim->results[0].flags, 0);
    sim_run(sim, 45);
    assert_standing(sim, 0, 0, 0);
    assert_real_in_range(sim->agents[0].position[0], 8.99, 9.5);
    sim_free_with_level(sim);
}

static void each_storey_holds_its_own_crowd(void **state) {
    (void)state;
    struct sim *sim = sim_new(150);
    for (uint32_t storey = 0; storey < 3; storey++) {
        add_block_obstacle(sim, -9, -9, 2 * storey + 1.9, 9, 9, 2 * storey + 2);
        sim_add_square(sim, 50, 1, 0, 0);
    }
    for (uint32_t i = 0; i < 150; i++) sim->agents[i].position[2] = 2 + (i - i % 50) / 25.0;
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_seek(sim, 0, 0, 0);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < 150; i++) assert_standing(sim, i, 2 + (i - i % 50) / 25.0, 1 + i / 50);
    }
    sim_free_with_level(sim);
}

/* The horizontal distance from the capsule's surface to an upright box. */
static double gap_to_box(const jostle_obstacle *box, const jostle_agent *agent) {
    double local[3] = {agent->position[0] - box->position[0], agent->position[1] - box->position[1], 0};
    rotate_by_obstacle(box, local, true, local);
    return hypot(fmax(fabs(local[0]) - box->half_extents[0], 0),
                 fmax(fabs(local[1]) - box->half_extents[1], 0)) -
           agent->radius;
}

static void run_and_check_clear_of_box(struct sim *sim, uint32_t frames) {
    for (uint32_t frame = 0; frame < frames; frame++) {
        sim_run(sim, 1);
        for (uint32_t i = 0; i < sim->count; i++) {
            assert_real_in_range(gap_to_box(&sim->obstacles[0], &sim->agents[i]), -0.001, INFINITY);
            assert_standing(sim, i, 0, 0);
        }
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_CRUSHED), 0);
    }
}

static void a_moving_box_pushes_a_crowd_ahead_of_it(void **state) {
    (void)state;
    struct sim *sim = sim_new(100);
    sim_add_square(sim, 100, 0.9, 0, 0);
    add_block_obstacle(sim, -6, -30, 0, -5, 30, 3)->velocity[0] = 4;
    run_and_check_clear_of_box(sim, 180);
    for (uint32_t i = 0; i < 100; i++) assert_real_in_range(sim->agents[i].position[0], 7.399, 16);
    sim_free_with_level(sim);
}

static void a_spinning_arm_clears_its_circle(void **state) {
    (void)state;
    struct sim *sim = sim_new(36);
    sim_add_square(sim, 36, 0.9, 0, 3);
    add_block_obstacle(sim, -6, -0.05, 0.5, 6, 0.05, 1.2)->angular_velocity[2] = 4;
    run_and_check_clear_of_box(sim, 360);
    for (uint32_t i = 0; i < 36; i++)
        assert_real_in_range(hypot(sim->agents[i].position[0], sim->agents[i].position[1]), 6, 60);
    sim_free_with_level(sim);
}

static void a_lift_takes_a_crowd_up_and_down(void **state) {
    (void)state;
    struct sim *sim = sim_new(49);
    sim_add_square(sim, 49, 0.85, 0, 0);
    jostle_obstacle *lift = add_block_obstacle(sim, -5, -5, -0.3, 5, 5, 0);
    for (uint32_t frame = 0; frame < 360; frame++) {
        lift->velocity[2] = (float)(3 * sin(frame * M_PI / 181));
        sim_seek(sim, 0, 0, 0);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < 49; i++) assert_standing(sim, i, lift->position[2] + 0.15, 1);
    }
    sim_free_with_level(sim);
}

static void a_flyer_slides_along_a_wall_and_a_ceiling(void **state) {
    (void)state;
    for (uint32_t as_mesh = 0; as_mesh < 2; as_mesh++) {
        struct sim *sim = sim_new(1);
        add_block_obstacle(sim, -2, 1, 0, 30, 2, 5);
        add_block_obstacle(sim, -2, -2, 5, 30, 2, 6);
        if (as_mesh) convert_boxes_to_mesh(sim, 0.7, true);
        jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 2)];
        agent->flags = JOSTLE_AGENT_FLYING;
        sim_steer(sim, 0, 4, 1);
        sim->handoffs[0].desired_velocity[2] = 1;
        sim_run(sim, 120);
        for (uint32_t frame = 0; frame < 120; frame++) {
            sim_run(sim, 1);
            assert_near(agent->velocity[0], 4, 0.04);
            assert_near(agent->position[1], 0.6, 0.001);
            assert_near(agent->position[2], 3.2, 0.001);
            assert_int_equal(sim->results[0].flags, TOUCHED_WALL);
        }
        sim_free_with_level(sim);
    }
}

/* Four agents of 80 kg push the front agent at 10 m/s², in a corridor that keeps them in line. */
static void an_agent_pinned_to_a_wall_reports_the_pressure_of_the_queue(void **state) {
    (void)state;
    struct sim *sim = sim_new(5);
    add_block_obstacle(sim, 0.4, -1, 0, 1, 1, 3);
    add_block_obstacle(sim, -9, 0.41, 0, 1, 1, 3);
    add_block_obstacle(sim, -9, -1, 0, 1, -0.41, 3);
    for (uint32_t i = 0; i < 5; i++) sim_steer(sim, sim_add(sim, -0.81 * i, 0, 0), 3, 0);
    sim_run(sim, 180);
    assert_near(sim->results[0].pressure, 3200, 160);
    assert_near(sim->agents[0].position[0], 0, 0.001);
    assert_int_equal(sim->results[0].flags, GROUNDED | TOUCHED_WALL | JOSTLE_RESULT_TOUCHED_AGENT);
    sim_free_with_level(sim);
}

static void an_agent_with_its_own_floor_still_collides_with_steps_and_walls(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    add_block_obstacle(sim, 2, -2, 0, 4, 2, 7.2);
    add_block_obstacle(sim, 7, -2, 0, 8, 2, 9);
    sim->agents[sim_add(sim, 0, 0, 7)].flags = JOSTLE_AGENT_OWN_FLOOR;
    sim->handoffs[0].floor_height = 7;
    sim_steer(sim, 0, 3, 0);
    sim_run(sim, 70);
    assert_standing(sim, 0, 7.2, 1);
    sim_run(sim, 110);
    assert_standing(sim, 0, 7, 0);
    assert_near(sim->agents[0].position[0], 6.6, 0.001);
    sim_free_with_level(sim);
}

static void an_agent_wedged_in_a_crevice_stands_on_one_of_its_sides(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    rotate_obstacle(add_block_obstacle(sim, 0.3, -5, -20, 1, 5, 20), 1, 0.2);
    rotate_obstacle(add_block_obstacle(sim, -1, -5, -20, -0.3, 5, 20), 1, -0.2);
    for (uint32_t i = 0; i < 2; i++) sim->obstacles[i].position[0] += i ? -0.1 : 0.1;
    sim_add(sim, 0, 0, 2);
    sim_run(sim, 180);
    assert_near(sim_speed(sim, 0), 0, 0.001);
    assert_true(sim->results[0].flags & GROUNDED);
    assert_real_in_range(sim->results[0].ground_id, 1, 2);
    sim_free_with_level(sim);
}

static void a_kinematic_agent_ignores_geometry(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    struct tile tile;
    const jostle_heightfield field = make_tile(&tile, 0, cliff, 9);
    sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    add_block_obstacle(sim, 5, -2, 0, 6, 2, 3)->velocity[0] = -1;
    sim->agents[sim_add_coasting(sim, 1, 0, 8)].flags = JOSTLE_AGENT_KINEMATIC;
    for (uint32_t frame = 1; frame <= 120; frame++) {
        sim_run(sim, 1);
        assert_near(sim->agents[0].position[0], 1 + frame * 8 / 60.0, 1e-4);
        assert_near(sim->agents[0].position[2], 0, 0);
        assert_int_equal(sim->results[0].flags & ~(uint32_t)GROUNDED, 0);
    }
    sim_free_with_level(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restitution_acts_on_walls_and_ground),
        cmocka_unit_test(a_bouncing_agent_comes_to_rest_on_terrain),
        cmocka_unit_test(wall_friction_is_proportional_to_the_normal_impulse),
        cmocka_unit_test(an_obstacle_stops_only_agents_whose_mask_has_its_layer),
        cmocka_unit_test(a_hole_leads_under_the_terrain),
        cmocka_unit_test(a_walker_crosses_from_tile_to_tile_to_mesh_and_back),
        cmocka_unit_test(a_cliff_stops_a_walker_at_any_speed),
        cmocka_unit_test(an_agent_spawned_under_closed_terrain_is_put_on_it),
        cmocka_unit_test(a_heightfield_over_another_is_a_roof),
        cmocka_unit_test(a_low_ceiling_admits_only_agents_that_fit),
        cmocka_unit_test(a_walker_jumps_onto_a_box_and_falls_off_its_far_side),
        cmocka_unit_test(each_storey_holds_its_own_crowd),
        cmocka_unit_test(a_moving_box_pushes_a_crowd_ahead_of_it),
        cmocka_unit_test(a_spinning_arm_clears_its_circle),
        cmocka_unit_test(a_lift_takes_a_crowd_up_and_down),
        cmocka_unit_test(a_flyer_slides_along_a_wall_and_a_ceiling),
        cmocka_unit_test(an_agent_pinned_to_a_wall_reports_the_pressure_of_the_queue),
        cmocka_unit_test(an_agent_with_its_own_floor_still_collides_with_steps_and_walls),
        cmocka_unit_test(an_agent_wedged_in_a_crevice_stands_on_one_of_its_sides),
        cmocka_unit_test(a_kinematic_agent_ignores_geometry),
    };
    return run_with_both_solvers(tests);
}
