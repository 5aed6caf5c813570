/* Tests walkers on sharp edges and at the limits of steps and ledges, where they could get stuck, jitter or
 * gain height. A ledge is an edge where the ground ends, and it stops a walker that has
 * JOSTLE_PROFILE_STAYS_ON_GROUND. A tread is the walkable top of a step. A groove is a pair of steep faces
 * that together support a capsule. */
#include <math.h>

#include "tests/support/physics/test_geometry.h"

enum { GROUNDED = JOSTLE_RESULT_GROUNDED, MAX_CORNERS = 96 };

static struct sim *lone_walker(double x, double y, double z) {
    struct sim *sim = sim_new(1);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim->profile_count = 1;
    sim_add(sim, x, y, z);
    return sim;
}

static void walk_grounded(struct sim *sim, double x, double y, uint32_t frames) {
    sim_steer(sim, 0, x, y);
    for (uint32_t frame = 0; frame < frames; frame++) {
        sim_run(sim, 1);
        assert_true(sim->results[0].flags & GROUNDED);
    }
}

static void set_triangles(struct sim *sim, const float (*triangles)[9], uint32_t count) {
    uint32_t indices[MAX_CORNERS];
    assert_true(3 * count <= MAX_CORNERS);
    for (uint32_t i = 0; i < 3 * count; i++) indices[i] = i;
    const jostle_mesh mesh = {.vertices = (const float *)triangles,
                              .indices = indices,
                              .vertex_count = 3 * count,
                              .triangle_count = count,
                              .id = 100};
    sim_set_level(sim, (jostle_geometry){.mesh_count = 1, .meshes = &mesh});
}

/* The shelf is too narrow to step down onto. If its edges counted as ledges, they would trap the walker on
 * the ridge. */
static void a_ledge_under_a_ridge_does_not_block_a_walker_on_the_ridge(void **state) {
    (void)state;
    static const float ridge_and_shelf[][9] = {{-5, 0, 0, 5, 0, 0, 0, 1, -3},
                                               {-5, 0, 0, 5, 0, 0, 0, -1, -3},
                                               {0, -0.15f, -0.3f, 0, 0.15f, -0.3f, 0.3f, 0, -0.3f}};
    struct sim *sim = lone_walker(-1, 0, 0);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, ridge_and_shelf, COUNT_OF(ridge_and_shelf));
    walk_grounded(sim, 1, 0, 150);
    assert_near(sim->agents[0].position[0], 1.45, 0.05);
    walk_grounded(sim, -1, 0, 150);
    assert_near(sim->agents[0].position[0], -0.85, 0.05);
    sim_free_with_level(sim);
}

/* The walker starts where the ledge would stop it, half a millimetre past the tip of the triangle. From
 * there, a probe for a tread behind one edge lands beyond the other edge. */
static void a_walker_held_at_a_sharp_corner_can_walk_back(void **state) {
    (void)state;
    static const float corner[][9] = {{0, 0, 0, 3.77f, -0.56f, 0, 1.43f, 3, 0}};
    struct sim *sim = lone_walker(-0.0005, 0.00007, -0.0006);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, corner, COUNT_OF(corner));
    walk_grounded(sim, 1, 1, 60);
    assert_near(sim->agents[0].position[0], 0.93, 0.05);
    sim_free_with_level(sim);
}

/* The line from the walker through the tip runs along an edge of the plate, so a probe behind the tip misses
 * the plate. */
static void a_walker_that_hangs_on_a_corner_can_climb_back(void **state) {
    (void)state;
    static const float plate[][9] = {
        {0.1838f, -0.1284f, 0.0011f, 0.1599f, 0.2042f, -0.0534f, 0.0246f, -0.0171f, 0.0357f}};
    struct sim *sim = lone_walker(0, 0.0001, 0);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, plate, COUNT_OF(plate));
    walk_grounded(sim, 1, 0, 20);
    assert_real_in_range(sim->agents[0].position[0], 0.1, 0.2);
    sim_free_with_level(sim);
}

/* The walker rests on a crest beside a small walkable face, and touches a cliff. Once its feet are above that
 * face, the face hides the crest from the contact search, and only the cliff supports the walker. */
static void a_cliff_does_not_keep_a_walker_from_the_face_under_it(void **state) {
    (void)state;
    static const float hollow[][9] = {
        {0.18f, -0.1793f, -0.0893f, 0.18f, 0.1957f, -0.2203f, -0.195f, 0.1957f, 0.0628f},
        {0.18f, -0.1793f, -0.0893f, -0.195f, 0.1957f, 0.0628f, -0.195f, -0.1793f, -0.3739f},
        {0.18f, 0.1957f, -0.2203f, -0.195f, 0.5707f, 0.5875f, -0.195f, 0.1957f, 0.0628f}};
    struct sim *sim = lone_walker(0, 0, 0);
    sim->agents[0].radius = 0.4079f;
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, hollow, COUNT_OF(hollow));
    walk_grounded(sim, 1, 0, 20);
    assert_near(sim->agents[0].position[0], 0.285, 0.02);
    sim_free_with_level(sim);
}

/* The walker hangs on the corner of a platform, and a wall stops it from moving straight onto the platform.
 * Both directions along the wall lead away from the corner at first. */
static void a_walker_between_a_ledge_and_a_wall_can_follow_the_wall(void **state) {
    (void)state;
    static const float corner_and_wall[][9] = {{0, 0, 0, -3, 3, 0, -3, -3, 0},
                                               {-0.38f, -5, 3, -0.38f, 5, 3, -0.38f, 0, -3}};
    struct sim *sim = lone_walker(0.02, 0, 0);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, corner_and_wall, COUNT_OF(corner_and_wall));
    sim_run(sim, 20);
    walk_grounded(sim, -1, 1, 60);
    assert_real_in_range(sim->agents[0].position[1], 0.1, 0.4);
    walk_grounded(sim, -1, -1, 60);
    assert_real_in_range(sim->agents[0].position[1], -0.4, -0.1);
    sim_free_with_level(sim);
}

/* The walker hangs on a corner and moves around a post. The contact normal turns during every movement, so a
 * plane is a poor approximation of the post. */
static void a_ledge_does_not_slow_a_walker_that_rounds_a_post(void **state) {
    (void)state;
    static const float corner_and_post[][9] = {{-0.04f, -0.02f, 0.05f, -0.8f, 3, 0.05f, -0.8f, -3, 0.05f},
                                               {-0.5f, 0, -3, -0.5f, 0, 3, -3, 0, 0}};
    struct sim *sim = lone_walker(0, 0, 0.01);
    sim->agents[0].radius = 0.5f;
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, corner_and_post, COUNT_OF(corner_and_post));
    sim_run(sim, 20);
    walk_grounded(sim, 0, -2, 20);
    assert_real_in_range(sim->agents[0].position[1], -0.6, -0.1);
    sim_free_with_level(sim);
}

/* The shelf's edge crosses the line along which the wall holds the walker. Past that point the capsule can
 * still rest on the edge, as it would if the walker came from the other direction. */
static void a_walker_follows_a_wall_where_a_shelf_narrows_to_nothing(void **state) {
    (void)state;
    static const float shelf_and_wall[][9] = {{0.5f, -3, 0, -0.5f, 3, 0, -0.5f, -3, 0},
                                              {-0.4f, -9, 3, -0.4f, 9, 3, -0.4f, 0, -3}};
    struct sim *sim = lone_walker(0, -0.5, 0);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, shelf_and_wall, COUNT_OF(shelf_and_wall));
    walk_grounded(sim, -1, 1, 90);
    assert_real_in_range(sim->agents[0].position[1], 0.3, 1);
    sim_free_with_level(sim);
}

static void a_walker_leaves_a_post_by_the_rail_that_it_came_on(void **state) {
    (void)state;
    static const float rail_and_post[][9] = {{-5, 0, 0, 0, 0, 0, 0, 0, -3},
                                             {0, -0.2f, 0, 0, 0.2f, 0, 0.3f, 0, 0}};
    struct sim *sim = lone_walker(-1, 0, 0);
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, rail_and_post, COUNT_OF(rail_and_post));
    walk_grounded(sim, 1, 0, 120);
    assert_near(sim->agents[0].position[0], 0.3, 0.01);
    walk_grounded(sim, -1, 0, 120);
    assert_near(sim->agents[0].position[0], -1.65, 0.05);
    sim_free_with_level(sim);
}

static void a_walker_leaves_a_platform_across_a_groove(void **state) {
    (void)state;
    static const float platform_and_groove[][9] = {{-3, 0, 0, 0, -3, 0, 0, 3, 0},
                                                   {0, -3, 0, 0, 3, 0, 0.2f, 0, -0.3f},
                                                   {0.2f, 0, -0.3f, 1.2f, -9, 1.2f, 1.2f, 9, 1.2f}};
    struct sim *sim = lone_walker(-0.5, 0, 0);
    sim->agents[0].radius = 0.3f;
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, platform_and_groove, COUNT_OF(platform_and_groove));
    walk_grounded(sim, 1, 0, 60);
    assert_real_in_range(sim->agents[0].position[0], 0.02, 0.2);
    sim_free_with_level(sim);
}

/* The walker rests on a steep face that counts as a step from its position, but not from positions just
 * beside it. */
static void a_walker_gets_back_over_a_strip_that_would_not_support_it(void **state) {
    (void)state;
    static const float rough_slope[][9] = {
        {-0.1910f, -0.4778f, 0.0166f, 0.2303f, -0.4109f, 0.3742f, 0.1862f, -0.1127f, 0.0802f},
        {-0.1910f, -0.4778f, 0.0166f, 0.1862f, -0.1127f, 0.0802f, -0.2218f, -0.1484f, -0.0322f},
        {0.5441f, -0.5230f, 0.2030f, 0.6235f, -0.1326f, 0.2993f, 0.1862f, -0.1127f, 0.0802f},
        {0.5441f, -0.5230f, 0.2030f, 0.1862f, -0.1127f, 0.0802f, 0.2303f, -0.4109f, 0.3742f},
        {-0.2218f, -0.1484f, -0.0322f, 0.1862f, -0.1127f, 0.0802f, 0.1923f, 0.2382f, -0.2315f},
        {0.6235f, -0.1326f, 0.2993f, 0.1923f, 0.2382f, -0.2315f, 0.1862f, -0.1127f, 0.0802f}};
    struct sim *sim = lone_walker(0, 0, 0);
    sim->agents[0].radius = 0.3112f;
    sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
    set_triangles(sim, rough_slope, COUNT_OF(rough_slope));
    walk_grounded(sim, -1, -1, 30);
    assert_real_in_range(sim->agents[0].position[0], -0.5, -0.1);
    sim_free_with_level(sim);
}

/* Drops a walker off centre into a V-shaped gully that descends at 45 degrees, which is too steep to support
 * it as a groove. The walker starts to steer once it is in the gully. Returns how far it travels along x. */
static double slide_down_a_gully(uint32_t trial, double steering) {
    const float width = 2.0f + (float)(trial % 5) * 3.0f;
    const float gully[][9] = {{-20, 0, 20, 20, 0, -20, 0, width, 20}, {-20, 0, 20, 20, 0, -20, 0, -9, 20}};
    struct sim *sim = lone_walker(0, -0.04 * trial, 7);
    sim->handoffs[0].max_acceleration = 40;
    set_triangles(sim, gully, COUNT_OF(gully));
    for (uint32_t frame = 0; frame < 120; frame++) {
        if (frame == 80) {
            sim->profiles[0].air_control = steering != 0;
            sim_steer(sim, 0, steering, 0);
        }
        sim_run(sim, 1);
        assert_false(sim->results[0].flags & GROUNDED);
    }
    const double distance = sim->agents[0].position[0];
    sim_free_with_level(sim);
    return distance;
}

/* Neither face pushes along the gully, so the distance depends only on gravity. */
static void a_steep_gully_neither_supports_nor_halts_a_falling_walker(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 40; trial++) {
        const double unhindered = slide_down_a_gully(trial, 0);
        assert_near(unhindered, 7.1, 0.1);
        assert_near(slide_down_a_gully(trial, -3), unhindered, 0.1);
    }
}

/* A platform ends at x = 0. Beyond a gap, a slab rises at 45 degrees from an edge at the given height. */
static struct sim *walker_before_a_gap(double boundary_height) {
    struct sim *sim = lone_walker(-0.1, 0, 0);
    add_block_obstacle(sim, -3, -20, -1, 0, 20, 0);
    jostle_obstacle *slab = add_block_obstacle(sim, 0, -20, -0.05, 8, 20, 0);
    rotate_obstacle(slab, 1, -45);
    slab->position[0] += 0.454;
    slab->position[2] += boundary_height;
    return sim;
}

/* The capsule rolls down off the platform's edge just as it reaches the slab, which makes the step seem
 * higher than it is. */
static void a_step_that_supports_a_walker_does_not_throw_it_back(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 40; trial++) {
        struct sim *sim = walker_before_a_gap(0.27 + 0.001 * trial);
        sim->dt = 1.0f / 30;
        sim->setup.settings.substeps = 1;
        sim_steer(sim, 0, 2, 1);
        for (uint32_t frame = 0; frame < 40; frame++) {
            const double before = sim->agents[0].position[0];
            sim_run(sim, 1);
            assert_real_in_range(sim->agents[0].position[0] - before, -0.001, 0.07);
        }
        sim_free_with_level(sim);
    }
}

/* The slab rises at 18 degrees from an edge above the floor. While the capsule rests on that edge, its feet
 * must never be above the slab's plane. */
static void a_walker_that_runs_onto_a_tilted_slab_does_not_hover(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 60; trial++) {
        struct sim *sim = lone_walker(-1 - 0.003 * trial, 0, 0);
        sim->setup.settings.substeps = 1;
        add_block_obstacle(sim, -3, -3, -1, 3, 3, 0);
        jostle_obstacle *slab = add_block_obstacle(sim, 0, -3, -0.1, 4, 3, 0);
        rotate_obstacle(slab, 1, -18);
        slab->position[2] += 0.22;
        sim->agents[0].velocity[0] = 10;
        for (uint32_t frame = 0; frame < 12; frame++) {
            walk_grounded(sim, 10, 0, 1);
            const double *feet = sim->agents[0].position;
            assert_real_in_range(feet[2], -0.001, fmax(0.22 + tan(M_PI / 10) * feet[0], 0) + 0.001);
        }
        assert_true(sim->agents[0].position[0] > 0.5);
        sim_free_with_level(sim);
    }
}

/* The last triangle is slightly too steep to walk on. Its plane, if extended, passes through the walker's
 * starting position. */
static void the_plane_of_a_face_ahead_does_not_throw_a_walker_back(void **state) {
    (void)state;
    static const float hillside[][9] = {
        {-0.031f, -0.333f, -0.365f, 0.344f, 0.042f, 0.082f, -0.031f, 0.042f, 0.043f},
        {-0.031f, 0.042f, 0.043f, 0.344f, 0.042f, 0.082f, 0.344f, 0.417f, 0.341f},
        {-0.031f, 0.042f, 0.043f, 0.344f, 0.417f, 0.341f, -0.031f, 0.417f, 0.159f},
        {-0.031f, 0.417f, 0.159f, 0.344f, 0.417f, 0.341f, 0.344f, 0.792f, 0.761f}};
    struct sim *sim = lone_walker(0, 0, 0.001);
    sim->agents[0].radius = 0.64f;
    sim->profiles[0].step_height = 0.05f;
    set_triangles(sim, hillside, COUNT_OF(hillside));
    sim_run(sim, 5);
    sim->agents[0].velocity[0] = 2.1f;
    sim->agents[0].velocity[1] = 2.6f;
    walk_grounded(sim, 2.1, 2.6, 1);
    assert_real_in_range(sim->agents[0].position[0] + sim->agents[0].position[1], -0.002, 0.1);
    sim_free_with_level(sim);
}

/* Ever slower movements bring the walker to within rounding error of the point where its contact with the
 * rail becomes too steep to support it. */
static void a_walker_that_creeps_to_the_limit_of_a_rail_stays_on_it(void **state) {
    (void)state;
    static const float rail[][9] = {{-5, 0, 0, 5, 0, 0, 0, 0, -3}};
    for (uint32_t trial = 0; trial < 40; trial++) {
        struct sim *sim = lone_walker(0, 0, 0);
        sim->agents[0].radius = 0.3f + 0.01f * (float)trial;
        sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
        sim->profiles[0].step_height = 0;
        set_triangles(sim, rail, COUNT_OF(rail));
        for (uint32_t leg = 0; leg < 6; leg++) walk_grounded(sim, 0, pow(0.1, leg), 60);
        walk_grounded(sim, 0, -0.3, 30);
        assert_real_in_range(sim->agents[0].position[1], 0, 0.766 * sim->agents[0].radius - 0.1);
        sim_free_with_level(sim);
    }
}

/* The ridge supports the walker at first. Farther down, the ridge's tangent plane would still support it, but
 * the ridge itself does not. */
static void a_walker_is_not_led_off_a_ridge_along_its_tangent(void **state) {
    (void)state;
    static const float ridge[][9] = {
        {0.5864f, -0.3836f, -0.5599f, 0.5864f, 0.1164f, 0.5371f, 0.0864f, 0.1164f, 0.0538f},
        {0.0864f, 0.1164f, 0.0538f, 0.0864f, 0.6164f, 0.5199f, -0.4136f, 0.6164f, 0.3732f},
        {0.0864f, 0.1164f, 0.0538f, -0.4136f, 0.6164f, 0.3732f, -0.4136f, 0.1164f, -0.7776f},
        {0.5864f, 0.1164f, 0.5371f, 0.0864f, 0.6164f, 0.5199f, 0.0864f, 0.1164f, 0.0538f}};
    for (uint32_t trial = 0; trial < 40; trial++) {
        struct sim *sim = lone_walker(0, 0.03, 0.04);
        sim->dt = 1.0f / 30;
        sim->setup.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
        sim->agents[0].radius = 0.205f;
        sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
        set_triangles(sim, ridge, COUNT_OF(ridge));
        sim_run(sim, 10);
        walk_grounded(sim, 1.5 + 0.1 * trial, -5, 60);
        sim_free_with_level(sim);
    }
}

static double apex_of(const jostle_agent *agent) {
    return agent->position[2] + pow(fmaxf(agent->velocity[2], 0), 2) / (2 * DEFAULT_GRAVITY);
}

static void an_edge_that_lifts_a_jumping_walker_adds_nothing_to_its_jump(void **state) {
    (void)state;
    static const float floor_and_fence[][9] = {{-9, -9, 0, 9, -9, 0, 0, 9, 0}, {0, -5, 1, 0, 5, 1, 0, 0, -9}};
    struct sim *sim = lone_walker(-0.4, 0, 0);
    sim->profiles[0].air_control = 1;
    set_triangles(sim, floor_and_fence, COUNT_OF(floor_and_fence));
    sim_steer(sim, 0, 3, 0);
    sim_run(sim, 5);
    sim->handoffs[0].impulse[2] = 4.4f * sim->agents[0].mass;
    sim_run(sim, 1);
    const double apex = apex_of(&sim->agents[0]);
    for (uint32_t frame = 0; frame < 60 && !(sim->results[0].flags & GROUNDED); frame++) {
        assert_real_in_range(apex_of(&sim->agents[0]), 0, apex + 0.001);
        sim_run(sim, 1);
    }
    sim_run(sim, 30);
    assert_true(sim->agents[0].position[0] > 0.4);
    sim_free_with_level(sim);
}

/* The agent moves several radii in each substep, and the trials put the wall at different points within a
 * substep. */
static void a_fast_horizontal_flight_does_not_pass_through_a_mesh(void **state) {
    (void)state;
    static const float wall[][9] = {{0, -50, -50, 0, 50, -50, 0, 0, 50}};
    for (uint32_t trial = 0; trial < 20; trial++) {
        struct sim *sim = lone_walker(-3 - 0.05 * trial, 0, 0);
        sim->setup.settings.substeps = 1;
        sim->agents[0].radius = 0.1f;
        sim->agents[0].velocity[0] = 60;
        set_triangles(sim, wall, COUNT_OF(wall));
        sim_run(sim, 10);
        assert_near(sim->agents[0].position[0], -0.1, 0.002);
        sim_free_with_level(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ledge_under_a_ridge_does_not_block_a_walker_on_the_ridge),
        cmocka_unit_test(a_walker_held_at_a_sharp_corner_can_walk_back),
        cmocka_unit_test(a_walker_that_hangs_on_a_corner_can_climb_back),
        cmocka_unit_test(a_cliff_does_not_keep_a_walker_from_the_face_under_it),
        cmocka_unit_test(a_walker_between_a_ledge_and_a_wall_can_follow_the_wall),
        cmocka_unit_test(a_walker_follows_a_wall_where_a_shelf_narrows_to_nothing),
        cmocka_unit_test(a_ledge_does_not_slow_a_walker_that_rounds_a_post),
        cmocka_unit_test(a_walker_leaves_a_post_by_the_rail_that_it_came_on),
        cmocka_unit_test(a_walker_leaves_a_platform_across_a_groove),
        cmocka_unit_test(a_walker_gets_back_over_a_strip_that_would_not_support_it),
        cmocka_unit_test(a_steep_gully_neither_supports_nor_halts_a_falling_walker),
        cmocka_unit_test(a_step_that_supports_a_walker_does_not_throw_it_back),
        cmocka_unit_test(a_walker_that_runs_onto_a_tilted_slab_does_not_hover),
        cmocka_unit_test(the_plane_of_a_face_ahead_does_not_throw_a_walker_back),
        cmocka_unit_test(a_walker_that_creeps_to_the_limit_of_a_rail_stays_on_it),
        cmocka_unit_test(a_walker_is_not_led_off_a_ridge_along_its_tangent),
        cmocka_unit_test(an_edge_that_lifts_a_jumping_walker_adds_nothing_to_its_jump),
        cmocka_unit_test(a_fast_horizontal_flight_does_not_pass_through_a_mesh),
    };
    return run_with_both_solvers(tests);
}
