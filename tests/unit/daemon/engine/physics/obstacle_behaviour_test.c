/* Tests that the solver avoids the faults that are common in character controllers, such as tunnelling,
 * snagging on seams, creeping on slopes and being pushed through walls. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

static bool has_flag(const struct sim *sim, uint32_t index, uint32_t flag) {
    return sim->results[index].flags & flag;
}

static void press_into_corner(bool as_mesh) {
    struct sim *sim = sim_new(1000);
    sim_add_square(sim, 1000, 0.85, 0, 0);
    add_block_obstacle(sim, 16, -16.1, 0, 16.1, 16.1, 3);
    add_block_obstacle(sim, -16.1, -16.1, 0, -16, 16.1, 3);
    add_block_obstacle(sim, -16.1, 16, 0, 16.1, 16.1, 3);
    add_block_obstacle(sim, -16.1, -16.1, 0, 16.1, -16, 3);
    for (uint32_t i = 0; i < 4; i++) rotate_obstacle(&sim->obstacles[i], 2, 7);
    const jostle_obstacle pen = sim->obstacles[0];
    if (as_mesh) convert_boxes_to_mesh(sim, 2, true);
    for (uint32_t i = 0; i < sim->count; i++) sim_steer(sim, i, 4.243f, 4.243f);

    for (uint32_t second = 0; second < scaled_count(60); second++) {
        sim_run(sim, 60);
        for (uint32_t i = 0; i < sim->count; i++) {
            double local[3];
            rotate_by_obstacle(&pen, sim->agents[i].position, true, local);
            assert_real_in_range(fmax(fabs(local[0]), fabs(local[1])), 0, 15.601);
            assert_near(local[2], 0, 0.001);
        }
    }
    assert_real_in_range(sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_WALL), 40, 120);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_CRUSHED | JOSTLE_RESULT_OVERCROWDED), 0);
    sim_free_with_level(sim);
}

static void no_crowd_presses_an_agent_through_a_wall(void **state) {
    (void)state;
    press_into_corner(false);
    press_into_corner(true);
}

static void run_into_thin_plate(float dt, bool as_mesh, uint32_t axis, double start) {
    struct sim *sim = sim_new(1);
    sim->dt = dt;
    sim->setup.settings.flags = axis == 2 ? JOSTLE_WORLD_NO_FLOOR : 0;
    jostle_agent *agent = &sim->agents[sim_add_coasting(sim, 0, 0, 0)];
    agent->position[axis] = start;
    agent->velocity[axis] = -100;
    add_block_obstacle(sim, axis == 0 ? -0.01 : -5, -5, axis == 0 ? 0 : -0.01, axis == 0 ? 0 : 5, 5,
                       axis == 0 ? 3 : 0);
    if (as_mesh) convert_boxes_to_mesh(sim, 10, axis == 0);
    sim_run(sim, 10);
    assert_near(agent->position[axis], axis == 0 ? 0.4 : 0, 0.001);
    assert_real_in_range(sim_speed(sim, 0), 0, 0.001);
    sim_free_with_level(sim);
}

static void the_fastest_agent_stops_at_the_thinnest_wall_or_floor(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 160; trial++)
        run_into_thin_plate(trial % 2 ? 1.0f / 30 : 1.0f / 60, trial / 2 % 2, trial / 4 % 2 * 2,
                            5 + 0.023 * trial);
}

static void squeeze_at_gap(double half_gap) {
    struct sim *sim = sim_new(203);
    add_block_obstacle(sim, 0, half_gap, 0, 0.1, 30, 3);
    add_block_obstacle(sim, 0, -30, 0, 0.1, -half_gap, 4);
    for (uint32_t i = 0; i < 3; i++) {
        jostle_agent *large = &sim->agents[sim_add(sim, -1.5, 2.1 * i - 2.1, 0)];
        large->radius = 1;
        large->height = 3;
    }
    sim_add_square(sim, 200, 0.85, -9.5, 0);
    for (uint32_t frame = 0; frame < 900; frame++) {
        sim_seek(sim, 0, 3, 0);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < 3; i++) assert_real_in_range(sim->agents[i].position[0], -30, 0);
    }
    assert_real_in_range(sim->results[0].pressure + sim->results[1].pressure + sim->results[2].pressure,
                         10000, INFINITY);
    sim_free_with_level(sim);
}

static void a_large_agent_is_not_squeezed_through_a_gap(void **state) {
    (void)state;
    squeeze_at_gap(0.75);
    squeeze_at_gap(0.99);
}

static void slide_along_seams(double mesh_side) {
    struct sim *sim = sim_new(1);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    for (uint32_t i = 0; i < 50; i++) {
        add_block_obstacle(sim, i, 0, -1, i + 1, 1, 0);
        add_block_obstacle(sim, i, 1, 0, i + 1, 2, 1);
    }
    if (mesh_side > 0) convert_boxes_to_mesh(sim, mesh_side, false);
    sim_steer(sim, sim_add(sim, 0.5, 0.5, 0), 4, 1);
    sim_run(sim, 90);
    for (uint32_t frame = 0; frame < 600; frame++) {
        const double before = sim->agents[0].position[0];
        sim_run(sim, 1);
        assert_near((sim->agents[0].position[0] - before) * 60, 4, 0.04);
        assert_near(sim->agents[0].velocity[0], 4, 0.04);
        assert_near(sim->agents[0].position[1], 0.6, 0.001);
        assert_near(sim->agents[0].position[2], 0, 0.001);
        assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED | JOSTLE_RESULT_TOUCHED_WALL);
    }
    sim_free_with_level(sim);
}

static void seams_do_not_snag(void **state) {
    (void)state;
    slide_along_seams(0);
    slide_along_seams(1);
    slide_along_seams(0.2);
}

enum ramp_kind { RAMP_BOX, RAMP_MESH, RAMP_PLANE, RAMP_HEIGHTFIELD, RAMP_KINDS };

/* Creates a ramp that rises along x through the origin, with an agent just above it. */
static struct sim *new_ramp(enum ramp_kind kind, double degrees) {
    struct sim *sim = sim_new(1);
    const double angle = degrees * M_PI / 180;
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim_add(sim, 0, 0.3, 0.4 / cos(angle) - 0.39);
    if (kind == RAMP_BOX || kind == RAMP_MESH)
        rotate_obstacle(add_block_obstacle(sim, -30, -3, -1, 30, 3, 0), 1, -degrees);
    if (kind == RAMP_MESH) convert_boxes_to_mesh(sim, 0.5, false);
    const jostle_plane plane = {.normal = {(float)-sin(angle), 0, (float)cos(angle)}, .id = 1};
    if (kind == RAMP_PLANE) sim_set_level(sim, (jostle_geometry){.plane_count = 1, .planes = &plane});
    float heights[7][41];
    for (uint32_t i = 0; i < 7 * 41; i++) heights[i / 41][i % 41] = (float)((i % 41 - 20.0) * tan(angle));
    const jostle_heightfield field = {.position = {-20, -3, 0},
                                      .spacing = {1, 1},
                                      .columns = 41,
                                      .rows = 7,
                                      .heights = heights[0],
                                      .id = 1};
    if (kind == RAMP_HEIGHTFIELD)
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    return sim;
}

static void an_idle_agent_holds_on_a_gentle_slope_and_slides_on_a_steep_one(void **state) {
    (void)state;
    for (enum ramp_kind kind = RAMP_BOX; kind < RAMP_KINDS; kind++) {
        struct sim *sim = new_ramp(kind, 30);
        sim_run(sim, 30);
        const double height = sim->agents[0].position[2];
        sim_run(sim, 3600);
        assert_real_in_range(hypot(hypot(sim->agents[0].position[0], sim->agents[0].position[1] - 0.3),
                                   sim->agents[0].position[2] - height),
                             0, 0.001);
        assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
        assert_int_equal(sim->results[0].ground_id, 1);
        assert_near(sim->results[0].ground_normal[0], -0.5, 0.001);
        sim_free_with_level(sim);

        sim = new_ramp(kind, 55);
        sim_run(sim, 10);
        for (uint32_t frame = 10; frame < 90; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_ON_STEEP);
            assert_near(sim->results[0].ground_normal[0], -0.819, 0.01);
        }
        assert_near(sim_speed(sim, 0), 9.81 * 0.819 * 1.5, 0.1);
        sim_free_with_level(sim);
    }
}

static void a_walker_stays_grounded_up_and_down_a_slope(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 2 * RAMP_KINDS; trial++) {
        struct sim *sim = new_ramp(trial / 2, 45);
        const float speed = trial % 2 ? 6 : -6;
        sim_run(sim, 30);
        sim_steer(sim, 0, speed, 0);
        for (uint32_t frame = 0; frame < 150; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
        }
        assert_near(sim->agents[0].position[0], speed * 2.2, 0.05);
        sim_free_with_level(sim);
    }
}

/* Ten steps lead up to a landing and ten lead down. A ledge that is too high to climb follows at x = 20. */
static void walk_stairs(float radius, double tread, bool as_mesh) {
    struct sim *sim = sim_new(1);
    for (uint32_t i = 0; i < 10; i++)
        add_block_obstacle(sim, 2 + tread * i, -2, 0.3 * i, 16 - tread * i, 2, 0.3 * (i + 1));
    add_block_obstacle(sim, 20, -2, 0, 22, 2, 0.5);
    if (as_mesh) convert_boxes_to_mesh(sim, 1, true);
    sim->agents[sim_add(sim, 0, 0.1, 0)].radius = radius;
    sim_steer(sim, 0, 4, 0);
    double highest = 0;
    for (uint32_t frame = 1; frame <= 420; frame++) {
        sim_run(sim, 1);
        assert_true(has_flag(sim, 0, JOSTLE_RESULT_GROUNDED));
        highest = fmax(highest, sim->agents[0].position[2]);
        if (frame == 282) assert_near(sim->agents[0].position[0], 18, 0.2);
    }
    assert_near(highest, 3, 0.001);
    assert_real_in_range(sim->agents[0].position[0], 20 - radius - 0.001, 20 - 0.9 * radius);
    assert_near(sim->agents[0].position[2], 0, 0.001);
    assert_true(has_flag(sim, 0, JOSTLE_RESULT_TOUCHED_WALL));
    sim_free_with_level(sim);
}

static void a_walker_climbs_stairs_but_not_a_high_ledge(void **state) {
    (void)state;
    const float radii[] = {0.4f, 0.2f, 0.6f};
    for (uint32_t trial = 0; trial < 12; trial++)
        walk_stairs(radii[trial % 3], trial / 3 % 2 ? 0.6 : 0.3, trial / 6);
}

static void add_marchers(struct sim *sim, double height, float speed) {
    const uint32_t first = sim->count;
    sim_add_square(sim, 100, 0.8, -2 * speed, 0);
    for (uint32_t i = first; i < sim->count; i++) {
        sim->agents[i].position[2] = height;
        sim_steer(sim, i, speed * (i % 2 ? 1.0f : 0.8f), 0);
    }
}

static void crowds_over_and_under_a_bridge_do_not_interact(void **state) {
    (void)state;
    struct sim *both = sim_new(200);
    add_block_obstacle(both, -20, -10, 1.85, 20, 10, 1.95);
    add_marchers(both, 1.95, 2);
    add_marchers(both, 0, -2);
    struct sim *over = sim_copy(both), *under = sim_copy(both);
    for (uint32_t i = 0; i < 200; i++) (i < 100 ? under : over)->agents[i].flags = JOSTLE_AGENT_DISABLED;
    sim_run(both, 300);
    sim_run(over, 300);
    sim_run(under, 300);
    for (uint32_t i = 0; i < 200; i++) {
        assert_true(same_result(&both->results[i], &(i < 100 ? over : under)->results[i]));
        assert_near(both->agents[i].position[2], i < 100 ? 1.95 : 0, 0.001);
        assert_int_equal(both->results[i].ground_id, i < 100);
    }
    sim_free_with_level(both);
    sim_free_with_level(over);
    sim_free_with_level(under);
}

/* Two round shapes overlap, and the walker steers into the notch between them, starting off centre. */
static void press_into_notch(uint32_t shape, double half_spacing, double ground, float acceleration) {
    struct sim *sim = sim_new(1);
    sim->dt = 1.0f / 30;
    sim->setup.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
    const float radius = 3;
    for (int side = -1; side <= 1; side += 2)
        add_box_obstacle(sim, (double[]){side * half_spacing, 4, ground}, (float[]){radius, radius, radius})
            ->shape = shape;
    if (ground > 0) add_block_obstacle(sim, -10, -10, 0, 10, 10, ground);
    const jostle_agent *agent = &sim->agents[sim_add(sim, 0.3 * half_spacing, 0, ground)];
    sim_steer(sim, 0, 0, 3);
    sim->handoffs[0].max_acceleration = acceleration;
    sim_run(sim, 240);
    for (uint32_t frame = 0; frame < 30; frame++) {
        sim_run(sim, 1);
        assert_near(agent->position[0], 0, 0.001);
    }
    sim_free_with_level(sim);
}

static void a_walker_comes_to_rest_in_a_blunt_notch(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 40; trial++)
        press_into_notch(trial & 1 ? JOSTLE_SHAPE_SPHERE : JOSTLE_SHAPE_CYLINDER, 0.4 + 0.3 * (trial >> 3),
                         trial & 2 ? 1 : 0, trial & 4 ? 40 : 10);
}

/* The wall moves along x while the walker steers into it along y. Returns how far the wall drags the
 * walker. */
static double lean_on_sliding_wall(float friction, float toward_walker) {
    struct sim *sim = sim_new(1);
    sim->profile_count = 1;
    sim->profiles[0].friction = friction;
    jostle_obstacle *wall = add_block_obstacle(sim, -10, 0.4, 0, 10, 1, 3);
    wall->velocity[0] = 0.5f;
    wall->velocity[1] = -toward_walker;
    const jostle_agent *agent = &sim->agents[sim_add(sim, 0, 0, 0)];
    sim_steer(sim, 0, 0, 2);
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_run(sim, 1);
        if (frame < 30) continue;
        assert_near(agent->position[1], wall->position[1] - 0.7, 0.001);
        assert_near(agent->velocity[1], -toward_walker, 0.01);
    }
    const double dragged = agent->position[0];
    sim_free_with_level(sim);
    return dragged;
}

static void a_sliding_wall_blocks_a_walker_and_drags_it_only_by_friction(void **state) {
    (void)state;
    for (int direction = -1; direction <= 1; direction++)
        assert_near(lean_on_sliding_wall(0, 0.5f * (float)direction), 0, 0.001);
    assert_real_in_range(lean_on_sliding_wall(2, 0), 0.9, 1);
}

static void a_slowly_turning_door_pushes_one_walker_and_is_followed_by_another(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    jostle_obstacle *door = add_block_obstacle(sim, -4, -0.1, 0, 4, 0.1, 3);
    door->angular_velocity[2] = 0.1f;
    sim_add(sim, 3, 0.5, 0);
    sim_steer(sim, sim_add(sim, -3, 0.5, 0), 0, -2);
    for (uint32_t frame = 0; frame < 60; frame++) {
        sim_run(sim, 1);
        for (uint32_t i = 0; i < 2 && frame >= 10; i++) {
            double local[3];
            rotate_by_obstacle(door, sim->agents[i].position, true, local);
            assert_near(local[1], 0.5, 0.001);
        }
    }
    sim_free_with_level(sim);
}

static void ride_platform(float vertical_speed) {
    struct sim *sim = sim_new(1);
    jostle_obstacle *platform = add_block_obstacle(sim, -5, -5, 49, 5, 5, 50);
    platform->velocity[0] = 3;
    platform->velocity[2] = vertical_speed;
    platform->angular_velocity[2] = 1;
    jostle_agent *agent = &sim->agents[sim_add(sim, 3, 0, 50)];
    agent->velocity[0] = agent->velocity[1] = 3;
    agent->velocity[2] = vertical_speed;
    for (uint32_t second = 1; second <= 10; second++) {
        sim_run(sim, 60);
        double local[3];
        for (uint32_t axis = 0; axis < 3; axis++)
            local[axis] = agent->position[axis] - platform->position[axis];
        rotate_by_obstacle(platform, local, true, local);
        assert_real_in_range(hypot(hypot(local[0] - 3, local[1]), local[2] - 0.5), 0, 0.01 * second);
        assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
        assert_int_equal(sim->results[0].ground_id, 1);
    }
    sim->obstacle_count = 0;
    sim_run(sim, 1);
    assert_int_equal(sim->results[0].flags, 0);
    assert_near(agent->velocity[2], vertical_speed - 9.81 / 60, 0.001);
    sim_free_with_level(sim);
}

static void a_platform_carries_an_agent_until_it_is_removed(void **state) {
    (void)state;
    ride_platform(0);
    ride_platform(2);
    ride_platform(-2);
}

/* Puts a box on top of a standing crowd. With `walled`, a wall blocks the box's +x side. */
static void place_building_on_crowd(bool walled) {
    struct sim *sim = sim_new(50);
    sim_add_square(sim, 50, 1.2, 0, 0);
    sim_run(sim, 1);
    struct sim *before = sim_copy(sim);
    add_block_obstacle(sim, -5, -6, 0, 5, 6, 3);
    if (walled) add_block_obstacle(sim, 5, -20, 0, 5.2, 20, 3);
    uint32_t has_left[50] = {0};
    for (uint32_t frame = 0; frame < 600; frame++) {
        struct sim *last = sim_copy(sim);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < sim->count; i++) {
            const double *now = sim->agents[i].position, *then = last->agents[i].position,
                         *start = before->agents[i].position;
            /* Depenetration moves an agent at 1.4 m/s, and pushes from its neighbours add to that. */
            assert_real_in_range(hypot(now[0] - then[0], now[1] - then[1]) * 60, 0, 4);
            assert_near(now[2], 0, 0.001);
            if (has_left[i] || (fabs(now[0]) < 5 && fabs(now[1]) < 6)) continue;
            has_left[i] = 1;
            const double nearest = fmin(6 - fabs(start[1]), walled ? 5 + start[0] : 5 - fabs(start[0]));
            assert_real_in_range(frame / 60.0 * 1.4, nearest - 1, nearest + 0.1);
        }
        sim_free(last);
    }
    for (uint32_t i = 0; i < sim->count; i++) {
        const double *feet = sim->agents[i].position;
        assert_real_in_range(hypot(fmax(fabs(feet[0]) - 5, 0), fmax(fabs(feet[1]) - 6, 0)), 0.399, 8);
        if (walled) assert_real_in_range(feet[0], -20, 4.601);
    }
    sim_free_with_level(sim);
    sim_free(before);
}

static void agents_walk_out_of_a_new_building_by_the_nearest_free_side(void **state) {
    (void)state;
    place_building_on_crowd(false);
    place_building_on_crowd(true);
}

static void close_door(float speed, double degrees) {
    struct sim *sim = sim_new(1);
    sim_add(sim, -0.6, 0, 0);
    add_block_obstacle(sim, 0, -10, 0, 0.05, 10, 3);
    jostle_obstacle *door = add_block_obstacle(sim, -3, -2, 0, -2, 2, 3);
    rotate_obstacle(door, 2, degrees);
    door->velocity[0] = speed;
    bool crushed = false;
    while (door->position[0] < 3) {
        sim_run(sim, 1);
        crushed |= has_flag(sim, 0, JOSTLE_RESULT_CRUSHED);
        assert_real_in_range(sim->agents[0].position[0], -5, -0.399);
        if (door->position[0] < -1.5) assert_false(crushed);
    }
    assert_true(crushed || degrees != 0);
    sim_run(sim, 60);
    assert_false(has_flag(sim, 0, JOSTLE_RESULT_CRUSHED));
    sim_free_with_level(sim);
}

static void a_closing_door_crushes_but_never_pushes_through_the_wall(void **state) {
    (void)state;
    const float speeds[] = {0.2f, 1, 5, 30};
    for (uint32_t trial = 0; trial < 12; trial++)
        close_door(speeds[trial % 4], trial < 4 ? 0 : trial < 8 ? 1 : 20);
}

/* The agent stands in a tight ring of 200 tiny spheres, and steers toward one that is closer than the rest.
 * If the solver dropped that sphere from its contacts, the agent would penetrate it. */
static void none_of_many_obstacles_is_ignored(void **state) {
    (void)state;
    for (uint32_t target = 0; target < 200; target += 3) {
        struct sim *sim = sim_new(1);
        sim_add(sim, 0, 0, 0);
        for (uint32_t i = 0; i < 200; i++) {
            const double distance = i == target ? 0.42 : 0.45, angle = i * M_PI / 100;
            add_box_obstacle(sim, (double[]){distance * cos(angle), distance * sin(angle), 0.9},
                             (float[]){0.005f, 0.005f, 0.005f})
                ->shape = JOSTLE_SHAPE_SPHERE;
        }
        const double *post = sim->obstacles[target].position;
        sim_steer(sim, 0, (float)post[0] * 5, (float)post[1] * 5);
        for (uint32_t frame = 0; frame < 20; frame++) {
            sim_run(sim, 1);
            for (uint32_t i = 0; i < 200; i++)
                assert_real_in_range(hypot(sim->obstacles[i].position[0] - sim->agents[0].position[0],
                                           sim->obstacles[i].position[1] - sim->agents[0].position[1]),
                                     0.4045, 1);
        }
        assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED | JOSTLE_RESULT_TOUCHED_WALL);
        sim_free_with_level(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_crowd_presses_an_agent_through_a_wall),
        cmocka_unit_test(the_fastest_agent_stops_at_the_thinnest_wall_or_floor),
        cmocka_unit_test(a_large_agent_is_not_squeezed_through_a_gap),
        cmocka_unit_test(seams_do_not_snag),
        cmocka_unit_test(an_idle_agent_holds_on_a_gentle_slope_and_slides_on_a_steep_one),
        cmocka_unit_test(a_walker_stays_grounded_up_and_down_a_slope),
        cmocka_unit_test(a_walker_climbs_stairs_but_not_a_high_ledge),
        cmocka_unit_test(crowds_over_and_under_a_bridge_do_not_interact),
        cmocka_unit_test(a_walker_comes_to_rest_in_a_blunt_notch),
        cmocka_unit_test(a_sliding_wall_blocks_a_walker_and_drags_it_only_by_friction),
        cmocka_unit_test(a_slowly_turning_door_pushes_one_walker_and_is_followed_by_another),
        cmocka_unit_test(a_platform_carries_an_agent_until_it_is_removed),
        cmocka_unit_test(agents_walk_out_of_a_new_building_by_the_nearest_free_side),
        cmocka_unit_test(a_closing_door_crushes_but_never_pushes_through_the_wall),
        cmocka_unit_test(none_of_many_obstacles_is_ignored),
    };
    return run_with_both_solvers(tests);
}
