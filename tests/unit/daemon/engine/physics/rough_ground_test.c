/* Tests agents on geometry that is very finely divided, very steep, or made of many overlapping obstacles. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

static void sliding_on_a_steep_slope_is_flagged_in_every_frame(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 6; trial++) {
        const double degrees = trial % 2 ? 55 : 75;
        struct sim *sim = sim_new(1);
        sim->dt = 1.0f / (float)(30U << trial / 2);
        sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
        sim_add(sim, 0, 0, 0.4 / cos(degrees * M_PI / 180) - 0.4);
        rotate_obstacle(add_block_obstacle(sim, -200, -3, -1, 200, 3, 0), 1, -degrees);
        for (uint32_t frame = 0; frame < 150; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_ON_STEEP);
        }
        sim_free_with_level(sim);
    }
}

/* Returns the x that a walker reaches in 3 s, on a heightfield with a raised band from x = 2 to 4. */
static double walk_over_ridge(float height) {
    enum { COLUMNS = 161, ROWS = 41 };
    static float heights[ROWS][COLUMNS];
    for (uint32_t i = 0; i < ROWS * COLUMNS; i++)
        heights[i / COLUMNS][i % COLUMNS] = i % COLUMNS > 60 && i % COLUMNS < 100 ? height : 0;
    const jostle_heightfield field = {.position = {-1, -1, 0},
                                      .spacing = {0.05f, 0.05f},
                                      .columns = COLUMNS,
                                      .rows = ROWS,
                                      .heights = heights[0]};
    struct sim *sim = sim_new(1);
    sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    sim->handoffs[sim_add(sim, 0, 0.01, 0)].desired_velocity[0] = 2;
    for (uint32_t frame = 0; frame < 180; frame++) {
        sim_run(sim, 1);
        assert_true(sim->results[0].flags & JOSTLE_RESULT_GROUNDED);
    }
    assert_near(sim->agents[0].position[2], 0, 0.001);
    const double reached = sim->agents[0].position[0];
    sim_free_with_level(sim);
    return reached;
}

static void steps_in_a_heightfield_are_climbed_and_ledges_are_not(void **state) {
    (void)state;
    assert_near(walk_over_ridge(0.15f), 5.8, 0.1);
    assert_near(walk_over_ridge(0.3f), 5.8, 0.1);
    assert_near(walk_over_ridge(0.5f), 1.63, 0.03);
}

static void a_wide_agent_walks_on_a_fine_mesh(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    add_block_obstacle(sim, -2, -2, -0.01, 4, 2, 0);
    convert_boxes_to_mesh(sim, 0.1, false);
    sim->agents[sim_add(sim, 0, 0, 0)].radius = 1;
    sim->handoffs[0].desired_velocity[0] = 2;
    sim_run(sim, 30);
    assert_near(sim->agents[0].position[0], 0.8, 0.02);
    assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
    sim_free_with_level(sim);
}

static void geometry_that_is_too_fine_stops_an_agent_and_lets_it_leave(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    add_block_obstacle(sim, 1, -0.5, 0, 1.01, 0.5, 1.5);
    convert_boxes_to_mesh(sim, 0.012, true);
    sim->handoffs[sim_add(sim, 0, 0, 0)].desired_velocity[0] = 2;
    sim_run(sim, 40);
    assert_real_in_range(sim->agents[0].position[0], 0.5, 0.601);
    assert_true(sim->results[0].flags & JOSTLE_RESULT_OVERCROWDED);
    sim->handoffs[0].desired_velocity[0] = -2;
    sim_run(sim, 40);
    assert_real_in_range(sim->agents[0].position[0], -1, 0);
    assert_int_equal(sim->results[0].flags, JOSTLE_RESULT_GROUNDED);
    sim_free_with_level(sim);
}

static uint32_t count_passes(struct sim *sim) {
    const struct frame frame = {.dt = sim->dt,
                                .counts.agents = sim->count,
                                .agents = sim->agents,
                                .handoffs = sim->handoffs,
                                .results = sim->results,
                                .counts.obstacles = sim->obstacle_count,
                                .obstacles = sim->obstacles};
    struct error error;
    assert_true(solver_begin(sim->solver, &frame, &error));
    uint32_t passes = 0;
    for (uint32_t count; (count = solver_next_pass(sim->solver)) > 0; passes++) {
        assert_int_equal(solver_pass_is_short(sim->solver), sim->obstacle_count == 0);
        for (uint32_t task = 0; task < count; task++) solver_run_task(sim->solver, task);
    }
    return passes;
}

/* A task yields after a bounded slice of work, and its pass is then repeated. */
static void heavy_work_is_cut_into_slices_that_change_no_bit(void **state) {
    (void)state;
    struct sim *sim = sim_new(400);
    sim_add_square(sim, 400, 1, 0, 0);
    sim_solve(sim);
    const uint32_t passes_without_obstacles = count_passes(sim);
    for (uint32_t i = 0; i < 100; i++) add_block_obstacle(sim, -11, -11, 0, 11, 11, 3);
    assert_true(count_passes(sim) > passes_without_obstacles + 20);

    struct sim *scalar = sim_copy(sim); /* it works on fewer agents at a time, so it yields elsewhere */
    scalar->setup.isa = ISA_SCALAR;
    sim_solve(scalar);
    for (uint32_t i = 0; i < sim->count; i++) {
        assert_true(same_result(&sim->results[i], &scalar->results[i]));
        assert_near(hypot(sim->results[i].position[0] - sim->agents[i].position[0],
                          sim->results[i].position[1] - sim->agents[i].position[1]),
                    1.4 / 60, 0.001);
    }
    sim_free_with_level(sim);
    sim_free_with_level(scalar);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sliding_on_a_steep_slope_is_flagged_in_every_frame),
        cmocka_unit_test(steps_in_a_heightfield_are_climbed_and_ledges_are_not),
        cmocka_unit_test(a_wide_agent_walks_on_a_fine_mesh),
        cmocka_unit_test(geometry_that_is_too_fine_stops_an_agent_and_lets_it_leave),
        cmocka_unit_test(heavy_work_is_cut_into_slices_that_change_no_bit),
    };
    return run_with_both_solvers(tests);
}
