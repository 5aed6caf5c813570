/* Tests walking on horizontal planes, box tops and triangles, where the solver uses the same SIMD fast path
 * as on open terrain. */
#include "tests/support/physics/test_geometry.h"

enum ground { ENDLESS_FLOOR, PLANE, BOX, MESH, BOX_OVER_TERRAIN, GROUND_COUNT };
enum { WALKERS = 100, PLANE_ID = 9 };

static void add_ground(struct sim *sim, enum ground ground) {
    static const jostle_plane plane = {.normal = {0, 0, 2}, .id = PLANE_ID};
    static const float heights[3][3] = {{0, 0, 0}, {0, 0, 0}, {0, 0, 5}};
    static const jostle_heightfield field = {.position = {-20, -20, -0.05},
                                             .spacing = {40, 40},
                                             .columns = 3,
                                             .rows = 3,
                                             .heights = heights[0],
                                             .id = 7};
    if (ground != ENDLESS_FLOOR) sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    if (ground >= BOX) rotate_obstacle(add_block_obstacle(sim, -12, -12, -1, 12, 12, 0), 2, 20);
    if (ground == MESH) convert_boxes_to_mesh(sim, 3, false);
    if (ground == PLANE) sim_set_level(sim, (jostle_geometry){.plane_count = 1, .planes = &plane});
    if (ground == BOX_OVER_TERRAIN)
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
}

/* A sparse crowd walks diagonally into a wall, and then slides along it. */
static struct sim *walk_on(enum ground ground) {
    struct sim *sim = sim_new(WALKERS);
    add_ground(sim, ground);
    add_block_obstacle(sim, 5.5, -9, 0, 6, 9, 3);
    sim_add_square(sim, WALKERS, 1.1, 0, 0);
    for (uint32_t i = 0; i < WALKERS; i++) {
        sim->handoffs[i].desired_velocity[0] = 1;
        sim->handoffs[i].desired_velocity[1] = 0.5f;
    }
    sim_run(sim, 45);
    return sim;
}

static void a_crowd_walks_the_same_on_every_flat_ground(void **state) {
    (void)state;
    struct sim *expected = walk_on(ENDLESS_FLOOR);
    assert_true(sim_count_flagged(expected, JOSTLE_RESULT_TOUCHED_WALL) >= 10);
    for (enum ground ground = PLANE; ground < GROUND_COUNT; ground++) {
        struct sim *sim = walk_on(ground);
        for (uint32_t i = 0; i < WALKERS; i++) {
            const jostle_result *result = &sim->results[i];
            for (int axis = 0; axis < 3; axis++)
                assert_near(result->position[axis], expected->results[i].position[axis], 1e-3);
            assert_true(result->flags & JOSTLE_RESULT_GROUNDED);
            assert_int_equal(result->ground_id, ground == PLANE ? PLANE_ID : 1);
            assert_near(result->ground_normal[2], 1, 1e-5);
        }
        sim_free_with_level(sim);
    }
    sim_free_with_level(expected);
}

static void a_walker_jumps_from_flat_ground_and_falls_off_its_edge(void **state) {
    (void)state;
    for (enum ground ground = BOX; ground <= MESH; ground++) {
        struct sim *sim = sim_new(2);
        add_ground(sim, ground);
        sim->handoffs[sim_add(sim, 0.7, 1.3, 0)].impulse[2] = 240;
        sim->handoffs[sim_add(sim, 11.5, 0, 0)].desired_velocity[0] = 2;
        sim_run(sim, 1);
        sim->handoffs[0].impulse[2] = 0;
        sim_run(sim, 17);
        assert_near(sim->agents[0].position[2], 0.45, 0.02);
        assert_near(sim->agents[1].position[2], 0, 1e-4);
        sim_run(sim, 80);
        assert_near(sim->agents[0].position[2], 0, 1e-4);
        assert_real_in_range(sim->agents[1].position[2], -10, -1);
        sim_free_with_level(sim);
    }
}

static void a_walker_moves_onto_terrain_that_rises_through_a_floor(void **state) {
    (void)state;
    static const float heights[2][2] = {{0, 2}, {0, 2}};
    const jostle_heightfield field = {.position = {-10, -10, -1},
                                      .spacing = {20, 20},
                                      .columns = 2,
                                      .rows = 2,
                                      .heights = heights[0],
                                      .id = 7};
    const jostle_plane plane = {.normal = {0, 0, 1}, .id = PLANE_ID};
    struct sim *sim = sim_new(1);
    sim_set_level(sim,
                  (jostle_geometry){
                      .plane_count = 1, .planes = &plane, .heightfield_count = 1, .heightfields = &field});
    sim->handoffs[sim_add(sim, -2, 0, 0)].desired_velocity[0] = 2;
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_run(sim, 1);
        const double x = sim->agents[0].position[0];
        assert_near(sim->agents[0].position[2], x > 0 ? x / 10 : 0, 1e-3);
    }
    assert_int_equal(sim->results[0].ground_id, 7);
    sim_free_with_level(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_walks_the_same_on_every_flat_ground),
        cmocka_unit_test(a_walker_jumps_from_flat_ground_and_falls_off_its_edge),
        cmocka_unit_test(a_walker_moves_onto_terrain_that_rises_through_a_floor),
    };
    return run_with_both_solvers(tests);
}
