/* Tests that a frame's cost does not grow with the world's area, one fast agent, or the angle of walls. The
 * tests count the solver's work instead of timing it. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

enum { AGENTS = 10000 };

/* Frees the sim. */
static double solve_and_count_work(struct sim *sim) {
    sim_solve(sim);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED), 0);
    const double work = (double)sim_work(sim);
    sim_free(sim);
    return work;
}

/* Divides the agents among `count` dense squares, each offset from the previous one by (dx, -dy). */
static struct sim *new_clumps(uint32_t count, double dx, double dy) {
    struct sim *sim = sim_new(AGENTS + 1);
    for (uint32_t i = 0; i < count; i++)
        sim_add_square(sim, AGENTS / count, 0.79, i * dx - 1e6, 1e6 - i * dy);
    return sim;
}

static void cost_depends_on_agent_count_and_not_on_area(void **state) {
    (void)state;
    const double compact = solve_and_count_work(new_clumps(1, 0, 0));
    assert_real_in_range(solve_and_count_work(new_clumps(2, 2e6, 2e6)) / compact, 0, 1.3);
    assert_real_in_range(solve_and_count_work(new_clumps(100, 20000, 16384)) / compact, 0, 1.3);
    assert_real_in_range(solve_and_count_work(new_clumps(100, 1024, 0)) / compact, 0, 1.3);
    assert_real_in_range(solve_and_count_work(new_clumps(100, 0, 8)) / compact, 0, 1.3);
    assert_real_in_range(solve_and_count_work(new_clumps(AGENTS, 200, 200)) / compact, 0, 1);
}

static void one_fast_agent_does_not_widen_everyones_search(void **state) {
    (void)state;
    struct sim *sim = new_clumps(1, 0, 0);
    sim_add_coasting(sim, -1e6 - 40.5, 1e6, 100);
    struct sim *probe = sim_copy(sim);
    sim_solve(probe);
    assert_true(probe->report.regather_count > 0);
    sim_free(probe);
    assert_real_in_range(solve_and_count_work(sim) / solve_and_count_work(new_clumps(1, 0, 0)), 1, 1.2);
}

static void agents_that_all_pass_through_each_other_search_for_no_neighbours(void **state) {
    (void)state;
    struct sim *sim = new_clumps(1, 0, 0);
    sim->profile_count = 1;
    sim->profiles[0].layer = 2;
    sim->profiles[0].mask = 1;
    assert_real_in_range(solve_and_count_work(sim), 0, 0);
}

enum wall_kind { FRAME_BOXES, LEVEL_BOXES, LEVEL_TRIANGLES, WALL_KINDS };

/* Returns how many parts of geometry are tested in a frame, while 10,000 agents walk between 200 walls that
 * are 500 m long and 2.5 m apart. */
static double work_among_walls(enum wall_kind kind, double degrees) {
    struct sim *sim = sim_new(AGENTS);
    for (uint32_t i = 0; i < 200; i++)
        rotate_obstacle(add_block_obstacle(sim, -250, 2.5 * i - 250.1, 0, 250, 2.5 * i - 249.9, 3), 2,
                        degrees);
    uint64_t random = 1;
    for (uint32_t i = 0; i < AGENTS; i++) {
        double position[3] = {5.0 * (i % 100) - 248,
                              5.0 * floor(i / 100.0) - 250 + random_between(&random, 0.5f, 2), 0};
        rotate_by_obstacle(&sim->obstacles[0], position, false, position);
        sim->handoffs[sim_add(sim, position[0], position[1], 0)].desired_velocity[i % 2] = 2;
    }
    const jostle_plane floor = {.normal = {0, 0, 1}};
    if (kind == LEVEL_BOXES)
        sim_set_level(
            sim, (jostle_geometry){
                     .obstacle_count = 200, .obstacles = sim->obstacles, .plane_count = 1, .planes = &floor});
    if (kind == LEVEL_TRIANGLES) convert_boxes_to_mesh(sim, 1000, true);
    sim->obstacle_count = kind == FRAME_BOXES ? 200 : 0;
    sim_run(sim, 3);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), AGENTS);
    const double work = (double)sim->report.part_count;
    assert_real_in_range(work / AGENTS, 1, 20);
    sim_free_with_level(sim);
    return work;
}

static void rotated_walls_cost_about_the_same_as_axis_aligned_walls(void **state) {
    (void)state;
    for (enum wall_kind kind = FRAME_BOXES; kind < WALL_KINDS; kind++)
        assert_real_in_range(work_among_walls(kind, 45) / work_among_walls(kind, 0), 0.5, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cost_depends_on_agent_count_and_not_on_area),
        cmocka_unit_test(agents_that_all_pass_through_each_other_search_for_no_neighbours),
        cmocka_unit_test(rotated_walls_cost_about_the_same_as_axis_aligned_walls),
        cmocka_unit_test(one_fast_agent_does_not_widen_everyones_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
