/* Tests the fast path for walking on gentle mesh triangles (normal.z >= 0.65). That path tests only the
 * triangle under the feet, and nearby steep triangles and boundary edges, where a walkable surface ends.
 * Skipping the other triangles must never let a walker pass through them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/level.h"
#include "tests/support/physics/test_geometry.h"

enum { MAX_QUADS = 2048, MAX_MESHES = 2 };

/* Tolerances for standing exactly on a surface, and for touching one. */
#define FLUSH_M 2e-4
#define TOUCH_M 0.0012

struct quads {
    uint32_t count;
    float corners[MAX_QUADS][6][3];
};

static struct quads meshes[MAX_MESHES];

static void add_quad(struct quads *quads, const float corners[4][3]) {
    static const uint32_t order[6] = {0, 1, 2, 0, 2, 3};
    assert_true(quads->count < MAX_QUADS);
    for (uint32_t i = 0; i < 6; i++)
        memcpy(quads->corners[quads->count][i], corners[order[i]], sizeof *corners);
    quads->count++;
}

/* Adds a quad that is 20 m wide in y, and runs from (x0, z0) to (x1, z1). */
static void add_strip(struct quads *quads, float x0, float z0, float x1, float z1) {
    add_quad(quads, (const float[4][3]){{x0, -10, z0}, {x1, -10, z1}, {x1, 10, z1}, {x0, 10, z0}});
}

static float bump_at(uint32_t column, uint32_t row) { return 0.02f * (float)((7 * column + 3 * row) % 5); }

static void add_bumps(struct quads *quads, uint32_t first_column, uint32_t columns, uint32_t rows) {
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t column = first_column; column < first_column + columns; column++) {
            float corners[4][3];
            for (uint32_t i = 0; i < 4; i++) {
                const uint32_t x = column + (i == 1 || i == 2), y = row + (i >= 2);
                memcpy(corners[i], (float[3]){(float)x, (float)y, bump_at(x, y)}, sizeof *corners);
            }
            add_quad(quads, (const float(*)[3])corners);
        }
    }
}

/* Builds the level from `meshes`, and empties them for the next test. They get the ids 1 and 2, and the first
 * is in layer 1. */
static void set_level(struct sim *sim, uint32_t second_layer, const jostle_heightfield *field) {
    static uint32_t indices[6 * MAX_QUADS];
    for (uint32_t i = 0; i < COUNT_OF(indices); i++) indices[i] = i;
    jostle_mesh list[MAX_MESHES];
    uint32_t count = 0;
    for (; count < MAX_MESHES && meshes[count].count > 0; count++) {
        list[count] = (jostle_mesh){.vertices = &meshes[count].corners[0][0][0],
                                    .indices = indices,
                                    .vertex_count = 6 * meshes[count].count,
                                    .triangle_count = 2 * meshes[count].count,
                                    .id = count + 1,
                                    .layer = count > 0 ? second_layer : 1};
        meshes[count].count = 0;
    }
    sim_set_level(sim, (jostle_geometry){.mesh_count = count,
                                         .meshes = list,
                                         .heightfield_count = field != NULL,
                                         .heightfields = field});
}

static uint32_t count_boundary_edges(uint32_t second_layer) {
    struct sim *sim = sim_new(1);
    set_level(sim, second_layer, NULL);
    struct boundary_list boundary;
    assert_true(find_boundary_edges(sim->level, &boundary));
    uint32_t count = 0;
    for (uint32_t i = 0; i < boundary.count; i++)
        count += (uint32_t)__builtin_popcount(boundary.refs[i] & ALL_EDGES);
    free(boundary.refs);
    sim_free_with_level(sim);
    return count;
}

static void an_edge_is_a_boundary_unless_a_surface_in_the_same_layers_continues_it(void **state) {
    (void)state;
    for (uint32_t layer = 1; layer <= 2; layer++) {
        add_bumps(&meshes[0], 0, 3, 4);
        add_bumps(&meshes[1], 3, 2, 4);
        assert_int_equal(count_boundary_edges(layer), layer == 1 ? 18 : 26);
    }
    add_strip(&meshes[0], 0, 0, 1, 0);
    add_strip(&meshes[0], 1, 0, 1, 3);
    assert_int_equal(count_boundary_edges(1), 3);

    /* A surface that folds back over itself ends at the fold. */
    add_strip(&meshes[0], 0, 0, 1, 0);
    add_strip(&meshes[0], 1, 0, 0, 0.5f);
    assert_int_equal(count_boundary_edges(1), 8);
}

static struct sim *new_walker(double x, double z, float speed) {
    struct sim *sim = sim_new(1);
    sim->profile_count = 1;
    sim->handoffs[sim_add(sim, x, 0.3, z)].desired_velocity[0] = speed;
    return sim;
}

/* The floor is at height 0. The other surface crosses it at x = 0, with a gradient of 1 in 4. */
static void walk_onto_crossing_surface(struct sim *sim, uint32_t floor_id, uint32_t slope_id) {
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_run(sim, 1);
        const double *feet = sim->agents[0].position;
        assert_near(feet[2], fmax(0, feet[0] / 4), FLUSH_M);
        if (fabs(feet[0]) > 0.01)
            assert_int_equal(sim->results[0].ground_id, feet[0] < 0 ? floor_id : slope_id);
    }
    assert_real_in_range(sim->agents[0].position[0], 2, 3);
    sim_free_with_level(sim);
}

static void a_ramp_that_rises_through_a_floor_supports_a_walker(void **state) {
    (void)state;
    struct sim *sim = new_walker(-3, 0, 3);
    add_strip(&meshes[0], -8, 0, 8, 0);
    add_strip(&meshes[1], -8, -2, 8, 2);
    set_level(sim, 1, NULL);
    walk_onto_crossing_surface(sim, 1, 2);
}

static void terrain_that_rises_through_a_floor_supports_a_walker(void **state) {
    (void)state;
    struct sim *sim = new_walker(-3, 0, 3);
    const jostle_heightfield terrain = {.position = {-8, -8, 0},
                                        .spacing = {16, 16},
                                        .columns = 2,
                                        .rows = 2,
                                        .heights = (const float[]){-2, 2, -2, 2},
                                        .id = 7};
    add_strip(&meshes[0], -8, 0, 8, 0);
    set_level(sim, 1, &terrain);
    walk_onto_crossing_surface(sim, 1, 7);
}

/* The steep bank ends just below the floor. From x = 0, gentler terrain rises through the floor. */
static void terrain_that_rises_from_a_steep_bank_under_a_floor_supports_a_walker(void **state) {
    (void)state;
    const float heights[] = {-9, -0.005f, 2.495f, -9, -0.005f, 2.495f};
    const jostle_heightfield terrain = {
        .position = {-5.01, -5, 0}, .spacing = {5, 10}, .columns = 3, .rows = 2, .heights = heights, .id = 7};
    for (uint32_t i = 0; i < 10; i++) {
        struct sim *sim = new_walker(-3 - 0.005 * i, 0, 3);
        add_strip(&meshes[0], -8, 0, 18, 0);
        set_level(sim, 1, &terrain);
        for (uint32_t frame = 0; frame < 100; frame++) {
            sim_run(sim, 1);
            assert_near(sim->agents[0].position[2], fmax(0, sim->agents[0].position[0] / 2), TOUCH_M);
        }
        assert_real_in_range(sim->agents[0].position[0], 1, 3);
        sim_free_with_level(sim);
    }
}

static void a_walker_passes_through_a_ramp_outside_its_mask(void **state) {
    (void)state;
    struct sim *sim = new_walker(-3, 0, 3);
    sim->profiles[0].mask = 1;
    add_strip(&meshes[0], -8, 0, 8, 0);
    add_strip(&meshes[1], -8, -2, 8, 2);
    set_level(sim, 2, NULL);
    sim_run(sim, 120);
    assert_real_in_range(sim->agents[0].position[0], 2, 3);
    assert_near(sim->agents[0].position[2], 0, FLUSH_M);
    sim_free_with_level(sim);
}

/* The centre of the capsule's upper sphere is at height 1.4, and must stay one radius from the sloping
 * ceiling. */
static void walk_under_ceiling(float start_x, float start_z, float slope, double from_x, float speed) {
    struct sim *sim = new_walker(from_x, 0, speed);
    add_strip(&meshes[0], -8, 0, 8, 0);
    add_strip(&meshes[0], start_x, start_z, 6, start_z - slope * (6 - start_x));
    set_level(sim, 1, NULL);
    const double stop_x = start_x + (start_z - 1.4 - 0.4 * hypot(1, slope)) / slope;
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_run(sim, 1);
        assert_real_in_range(sim->agents[0].position[0], from_x, stop_x + TOUCH_M / slope);
    }
    assert_near(sim->agents[0].position[0], stop_x, 0.01);
    sim_free_with_level(sim);
}

static void a_gentle_ceiling_stops_a_walker(void **state) {
    (void)state;
    walk_under_ceiling(-6, 3, 0.2f, -3, 3);
    /* The head touches these ceilings before the feet are under them, and while their boundary edge is still
     * well clear. */
    for (uint32_t i = 0; i < 10; i++) walk_under_ceiling(0, 1.99f, 1.15f, -3 - 0.005 * i, 3);
    for (uint32_t i = 0; i < 60; i++)
        walk_under_ceiling(0, 2.02f + 0.004f * (float)i, 1.15f, -3 - 0.013 * i, 6);
}

static void a_gentle_slope_stops_a_walker_with_a_lower_max_slope(void **state) {
    (void)state;
    struct sim *sim = new_walker(-3, 0, 3);
    sim->profiles[0].max_slope = 0.5f;
    add_strip(&meshes[0], -8, 0, 0, 0);
    add_strip(&meshes[0], 0, 0, 5, 4);
    set_level(sim, 1, NULL);
    sim_run(sim, 120);
    assert_near(sim->agents[0].position[0], -0.4 * tan(atan(0.8) / 2), 0.01);
    assert_near(sim->agents[0].position[2], 0, FLUSH_M);
    sim_free_with_level(sim);
}

static void a_dense_mesh_on_another_storey_does_not_stop_a_walker(void **state) {
    (void)state;
    enum { TRIANGLES = 70000 };
    static float vertices[3 * TRIANGLES][3];
    static uint32_t indices[3 * TRIANGLES];
    uint64_t random = 1;
    for (uint32_t i = 0; i < 3 * TRIANGLES; i++) {
        for (uint32_t axis = 0; axis < 3; axis++) vertices[i][axis] = random_between(&random, 0, 0.5f);
        indices[i] = i;
    }
    const jostle_mesh statue = {.position = {0, 0, 30},
                                .vertices = vertices[0],
                                .indices = indices,
                                .vertex_count = 3 * TRIANGLES,
                                .triangle_count = TRIANGLES};
    const jostle_plane floor = {.normal = {0, 0, 1}};
    struct sim *sim = new_walker(-3, 0, 3);
    sim_set_level(sim,
                  (jostle_geometry){.mesh_count = 1, .meshes = &statue, .plane_count = 1, .planes = &floor});
    sim_run(sim, 120);
    assert_real_in_range(sim->agents[0].position[0], 2, 3);
    sim_free_with_level(sim);
}

static void a_runner_that_clears_a_corner_keeps_its_course(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 20; i++) {
        struct sim *sim = new_walker(-4 - 0.005 * i, 0, 6);
        add_block_obstacle(sim, 0, 0.71, 0, 1, 2, 3);
        for (uint32_t frame = 0; frame < 90; frame++) {
            sim_run(sim, 1);
            assert_false(sim->results[0].flags & JOSTLE_RESULT_TOUCHED_WALL);
        }
        assert_near(sim->agents[0].position[1], 0.3, 1e-6);
        sim_free_with_level(sim);
    }
}

/* ---- Edges ---- */

#define KERB_M 0.12f

/* Adds a floor that slopes along y, and a kerb whose edge runs along x = 0 and ends at y = 0. */
static void add_kerb(float slope) {
    const float low = -40 * slope, high = 10 * slope;
    add_quad(&meshes[0], (const float[4][3]){{-9, -40, low}, {9, -40, low}, {9, 10, high}, {-9, 10, high}});
    add_quad(&meshes[1], (const float[4][3]){
                             {0, -40, low + KERB_M}, {9, -40, low + KERB_M}, {9, 0, KERB_M}, {0, 0, KERB_M}});
    add_quad(&meshes[1],
             (const float[4][3]){{0, -40, low}, {0, 0, 0}, {0, 0, KERB_M}, {0, -40, low + KERB_M}});
    add_quad(&meshes[1], (const float[4][3]){{0, 0, 0}, {9, 0, 0}, {9, 0, KERB_M}, {0, 0, KERB_M}});
}

/* Returns whether a walker beside the kerb is raised above the floor. If it is, its lower sphere must rest on
 * the kerb's edge. */
static bool check_on_kerb(const struct sim *sim, double slope) {
    const double *feet = sim->agents[0].position, radius = sim->agents[0].radius;
    const double centre_above_kerb = feet[2] + radius - KERB_M;
    const double y = fmin((feet[1] + slope * centre_above_kerb) / (1 + slope * slope), 0);
    const double offset[3] = {feet[0], feet[1] - y, centre_above_kerb - slope * y};
    const double distance = hypot(hypot(offset[0], offset[1]), offset[2]);
    assert_real_in_range(distance, radius - TOUCH_M, INFINITY);
    assert_real_in_range(feet[2], slope * feet[1] - FLUSH_M, INFINITY);
    assert_true(sim->results[0].flags & JOSTLE_RESULT_GROUNDED);
    if (feet[2] < slope * feet[1] + FLUSH_M) {
        if (distance > radius + TOUCH_M) assert_int_equal(sim->results[0].ground_id, 1);
        return false;
    }
    assert_near(distance, radius, FLUSH_M);
    assert_int_equal(sim->results[0].ground_id, 2);
    for (uint32_t axis = 0; axis < 3 && offset[2] > 0.7 * radius; axis++)
        assert_near(sim->results[0].ground_normal[axis], offset[axis] / radius, 0.01);
    return true;
}

static void a_walker_follows_an_edge_to_its_end_and_down_to_the_floor(void **state) {
    (void)state;
    uint64_t random = 1;
    uint32_t frames_on_edge = 0;
    for (uint32_t i = 0; i < 100; i++) {
        const float slope = i % 2 ? random_between(&random, -0.1f, 0.1f) : 0;
        struct sim *sim = sim_new(1);
        add_kerb(slope);
        set_level(sim, 1, NULL);
        sim_add(sim, random_between(&random, -0.2f, -0.05f), -0.5, 0.2);
        sim_run(sim, 20);
        const double heading = 2 * M_PI * random_between(&random, 0, 1),
                     speed = random_between(&random, 0.3f, 5);
        sim->handoffs[0] = (jostle_handoff){
            .desired_velocity = {(float)(0.3 * speed * cos(heading)), (float)(speed * sin(heading))},
            .max_acceleration = 20};
        for (uint32_t frame = 0; frame < 60 && sim->agents[0].position[0] < 0; frame++) {
            frames_on_edge += check_on_kerb(sim, slope);
            sim_run(sim, 1);
        }
        sim_free_with_level(sim);
    }
    assert_real_in_range(frames_on_edge, 1000, 5000);
}

/* Two vertical faces share a top edge. One is so long that it is stored in a coarser tier of the hierarchical
 * grid. A second agent finds more parts in that tier than the walker does, which must not change the walker's
 * result. */
static void a_bystander_does_not_decide_which_triangle_supports_a_walker(void **state) {
    (void)state;
    uint64_t random = 1;
    for (uint32_t i = 0; i < 20; i++) {
        struct sim *sim = sim_new(2);
        add_strip(&meshes[0], -9, 0, 9, 0);
        const float half_length = 500 + 50 * (float)i;
        for (uint32_t wall = 0; wall < 3; wall++) {
            const float x = (float[]){0, -6, -6.5f}[wall], top = wall > 0 ? 3 : KERB_M;
            add_quad(&meshes[0], (const float[4][3]){
                                     {x, -half_length, top}, {x, half_length, top}, {x, 0, -1}, {x, 0, -1}});
        }
        add_quad(&meshes[1], (const float[4][3]){{0, 0, 0}, {0, 1, 0}, {0, 1, KERB_M}, {0, 0, KERB_M}});
        set_level(sim, 1, NULL);
        sim_add(sim, random_between(&random, 0.05f, 0.2f), random_between(&random, 0.7f, 0.99f), 0.2);
        sim_run(sim, 20);
        sim->agents[0].velocity[1] = 3;
        sim_solve(sim);
        const jostle_result alone = sim->results[0];
        sim_add(sim, -5, 0, 0);
        sim_solve(sim);
        assert_real_in_range(alone.position[2], 0.05, INFINITY);
        assert_true(same_result(&alone, &sim->results[0]));
        sim_free_with_level(sim);
    }
}

/* ---- Work ---- */

static void a_walker_tests_only_a_few_triangles_along_an_edge(void **state) {
    (void)state;
    struct sim *sim = sim_new(20);
    add_kerb(0.05f);
    set_level(sim, 1, NULL);
    for (uint32_t i = 0; i < 20; i++)
        sim->handoffs[sim_add(sim, -0.15, -35.0 + i, 0.05 * (-35.0 + i) + 0.2)] =
            (jostle_handoff){.desired_velocity = {0, 3}, .max_acceleration = 10};
    sim_run(sim, 60);
    assert_near(sim->results[0].ground_normal[0], -0.15 / 0.4, 0.01);
    assert_real_in_range((double)sim->report.part_count / 20, 2, 10);
    sim_free_with_level(sim);
}

/* Returns the mean number of parts tested per walker per frame, for a row of 100 walkers. */
static double work_on_bumps(bool along_wall) {
    struct sim *sim = sim_new(100);
    sim->profile_count = 1;
    sim->profiles[0].layer = 2;
    sim->profiles[0].mask = 1;
    add_bumps(&meshes[0], 0, 40, 10);
    add_quad(&meshes[0], (const float[4][3]){{0, 8, -1}, {40, 8, -1}, {40, 8, 3}, {0, 8, 3}});
    set_level(sim, 1, NULL);
    for (uint32_t i = 0; i < 100; i++)
        sim->handoffs[sim_add(sim, 2 + 0.3 * i, along_wall ? 7.5 : 3, 0.1)] =
            (jostle_handoff){.desired_velocity = {2, 1}, .max_acceleration = 10};
    sim_run(sim, 60);
    uint64_t work = 0;
    for (uint32_t frame = 0; frame < 60; frame++) {
        sim_run(sim, 1);
        work += sim->report.part_count;
    }
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 100);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_WALL), along_wall ? 100 : 0);
    sim_free_with_level(sim);
    return (double)work / (100 * 60);
}

static void a_walker_tests_only_a_few_triangles_in_the_open_and_along_a_wall(void **state) {
    (void)state;
    assert_real_in_range(work_on_bumps(false), 2, 4);
    assert_real_in_range(work_on_bumps(true), 2, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edge_is_a_boundary_unless_a_surface_in_the_same_layers_continues_it),
        cmocka_unit_test(a_ramp_that_rises_through_a_floor_supports_a_walker),
        cmocka_unit_test(terrain_that_rises_through_a_floor_supports_a_walker),
        cmocka_unit_test(terrain_that_rises_from_a_steep_bank_under_a_floor_supports_a_walker),
        cmocka_unit_test(a_walker_passes_through_a_ramp_outside_its_mask),
        cmocka_unit_test(a_gentle_ceiling_stops_a_walker),
        cmocka_unit_test(a_gentle_slope_stops_a_walker_with_a_lower_max_slope),
        cmocka_unit_test(a_dense_mesh_on_another_storey_does_not_stop_a_walker),
        cmocka_unit_test(a_runner_that_clears_a_corner_keeps_its_course),
        cmocka_unit_test(a_walker_follows_an_edge_to_its_end_and_down_to_the_floor),
        cmocka_unit_test(a_bystander_does_not_decide_which_triangle_supports_a_walker),
        cmocka_unit_test(a_walker_tests_only_a_few_triangles_along_an_edge),
        cmocka_unit_test(a_walker_tests_only_a_few_triangles_in_the_open_and_along_a_wall),
    };
    return run_with_both_solvers(tests);
}
