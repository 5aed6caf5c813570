/* Tests ground on which a walker could get stuck, or could climb where it should not. Most cases run on each
 * kind of geometry: boxes, a coarse mesh, a fine mesh and a heightfield. */
#include <math.h>
#include <stdlib.h>

#include "tests/support/physics/test_geometry.h"

enum { GROUNDED = JOSTLE_RESULT_GROUNDED, CRUSHED = JOSTLE_RESULT_CRUSHED };
enum kind { BOXES, MESH, FINE_MESH, HEIGHTFIELD, KINDS };

static double radians(double degrees) { return degrees * M_PI / 180; }

static struct sim *lone_walker(double x, double y, double z) {
    struct sim *sim = sim_new(1);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim->profile_count = 1;
    sim_add(sim, x, y, z);
    return sim;
}

/* A cross-section of ground whose height depends only on x, as a polyline of (x, height) corners. */
struct section {
    uint32_t count;
    double corners[64][2];
};

static double height_of(const struct section *section, double x) {
    uint32_t i = 1;
    while (i + 1 < section->count && section->corners[i][0] < x) i++;
    const double *from = section->corners[i - 1], *to = section->corners[i];
    return from[1] + (to[1] - from[1]) * (x - from[0]) / (to[0] - from[0]);
}

static void set_section_heightfield(struct sim *sim, const struct section *section, double half_width) {
    const double spacing = 0.01, west = section->corners[0][0];
    const uint32_t columns = (uint32_t)lround((section->corners[section->count - 1][0] - west) / spacing) + 1;
    float *heights = calloc(2 * (size_t)columns, sizeof *heights);
    assert_non_null(heights);
    for (uint32_t i = 0; i < 2 * columns; i++)
        heights[i] = (float)height_of(section, west + i % columns * spacing);
    const jostle_heightfield field = {.position = {west, -half_width, 0},
                                      .spacing = {(float)spacing, (float)(2 * half_width)},
                                      .columns = columns,
                                      .rows = 2,
                                      .heights = heights,
                                      .id = 1};
    sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
    free(heights);
}

/* Builds the section as the given kind of geometry. Except in a heightfield, each segment becomes a thin slab
 * just below its line. */
static void add_section(struct sim *sim, const struct section *section, enum kind kind, double half_width) {
    for (uint32_t i = 1; i < section->count && kind != HEIGHTFIELD; i++) {
        const double *from = section->corners[i - 1], *to = section->corners[i];
        const double angle = atan2(to[1] - from[1], to[0] - from[0]), half_depth = 0.002;
        jostle_obstacle *slab = add_box_obstacle(sim, (double[]){0, 0, -half_depth},
                                                 (float[]){(float)hypot(to[0] - from[0], to[1] - from[1]) / 2,
                                                           (float)half_width, (float)half_depth});
        rotate_obstacle(slab, 1, -angle * 180 / M_PI);
        slab->position[0] += (from[0] + to[0]) / 2;
        slab->position[2] += (from[1] + to[1]) / 2;
    }
    if (kind == MESH || kind == FINE_MESH) convert_boxes_to_mesh(sim, kind == MESH ? 100 : 0.31, false);
    if (kind == HEIGHTFIELD) set_section_heightfield(sim, section, half_width);
}

static struct sim *walker_on(const struct section *section, enum kind kind, double x) {
    struct sim *sim = lone_walker(x, 0.1, height_of(section, x));
    add_section(sim, section, kind, 6);
    return sim;
}

static void feet_stand_on_the_surface_of_any_walkable_slope(void **state) {
    (void)state;
    const struct section hills = {7, {{-1, 0}, {1, 0}, {3, 2}, {4, 2}, {5, 3.1}, {7, 1.5}, {12, 0}}};
    for (uint32_t trial = 0; trial < 2 * KINDS; trial++) {
        struct sim *sim = walker_on(&hills, trial / 2, trial % 2 ? 10 : 0);
        sim_steer(sim, 0, trial % 2 ? -3 : 3, 0.2);
        for (uint32_t frame = 0; frame < 200; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, GROUNDED);
            assert_near(sim->agents[0].position[2], height_of(&hills, sim->agents[0].position[0]), 0.001);
        }
        assert_near(sim->agents[0].position[0], trial % 2 ? 0.45 : 9.55, 0.05);
        sim_free_with_level(sim);
    }
}

static void feet_stand_on_the_surface_of_a_sphere_and_a_lying_cylinder(void **state) {
    (void)state;
    for (uint32_t shape = 0; shape < 2; shape++) {
        struct sim *sim = lone_walker(0, 0, 3);
        jostle_obstacle *mound = add_box_obstacle(sim, (double[]){0, 0, 0}, (float[]){3, 3, 3});
        mound->shape = shape ? JOSTLE_SHAPE_CYLINDER : JOSTLE_SHAPE_SPHERE;
        rotate_obstacle(mound, 0, 90);
        sim_steer(sim, 0, 1, 0);
        for (uint32_t frame = 0; frame < 135; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, GROUNDED);
            assert_near(hypot(sim->agents[0].position[0], sim->agents[0].position[2]), 3, 0.001);
        }
        sim_free_with_level(sim);
    }
}

static void a_heightfield_splits_its_cells_along_either_diagonal(void **state) {
    (void)state;
    static const float heights[4][4] = {{0}, {0, 2, 0}};
    const jostle_heightfield field = {
        .spacing = {8, 8}, .columns = 4, .rows = 4, .heights = heights[0], .id = 1};
    for (uint32_t flips_diagonals = 0; flips_diagonals < 2; flips_diagonals++) {
        struct sim *sim = lone_walker(9, 14, 1);
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1,
                                             .heightfields = &field,
                                             .flags = flips_diagonals ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0});
        sim_run(sim, 40);
        sim_steer(sim, 0, 2, -1);
        for (uint32_t frame = 0; frame < 160; frame++) {
            sim_run(sim, 1);
            const double across = sim->agents[0].position[0] / 8 - 1,
                         along = sim->agents[0].position[1] / 8 - 1;
            assert_near(sim->agents[0].position[2],
                        2 * fmax(1 - (flips_diagonals ? across + along : fmax(across, along)), 0), 1e-4);
        }
        sim_free_with_level(sim);
    }
}

static void ground_that_turns_steep_lets_a_walker_go_back(void **state) {
    (void)state;
    static const float heights[3][3] = {{0, 1, 2}, {0, 1, 2}, {0, 1, 2.25f}};
    const jostle_heightfield field = {
        .spacing = {1, 1}, .columns = 3, .rows = 3, .heights = heights[0], .id = 1};
    for (uint32_t trial = 0; trial < 12; trial++) {
        const double x = 0.7 + 0.1 * trial;
        struct sim *sim = lone_walker(x, 0.6, x);
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
        for (uint32_t frame = 0; frame < 24 || sim->agents[0].position[1] > 0.5; frame++) {
            sim_steer(sim, 0, 0, frame < 24 ? 2 : -2);
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags & CRUSHED, 0);
            assert_in_range(frame, 0, 120);
        }
        assert_true(sim->results[0].flags & GROUNDED);
        sim_free_with_level(sim);
    }
}

static void the_two_faces_of_a_groove_support_a_walker(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 3 * KINDS; trial++) {
        const double rise = 2 * tan(radians(55 + 10 * (trial % 3)));
        const struct section groove = {3, {{-2, rise}, {0, 0}, {2, rise}}};
        struct sim *sim = walker_on(&groove, trial / 3, 0.1);
        sim->agents[0].position[2] = 2.5;
        sim_run(sim, 60);
        const double start = sim->agents[0].position[1];
        sim_steer(sim, 0, 0, 2);
        for (uint32_t frame = 0; frame < 120; frame++) {
            sim_run(sim, 1);
            assert_true(sim->results[0].flags & GROUNDED);
        }
        assert_near(sim->agents[0].position[1] - start, 3.8, 0.05);
        assert_near(sim->agents[0].position[0], 0, 0.02);
        sim_free_with_level(sim);
    }
}

/* The bottom of the V-shaped groove rises through the ground, so the walker first touches its two faces as
 * converging walls. */
static void a_walker_goes_up_into_a_groove_from_flat_ground(void **state) {
    (void)state;
    static const uint32_t indices[] = {0, 1, 2, 1, 3, 2, 0, 4, 1, 1, 4, 5, 6, 7, 8};
    for (uint32_t trial = 0; trial < 12; trial++) {
        const float rise = 2 * tanf((float)radians(60 + 5 * (trial % 2))),
                    speed = (float[]){0.3f, 1, 4}[trial % 3];
        const float vertices[][3] = {{0, -9, -0.9f},
                                     {0, 9, 0.9f},
                                     {2, -9, rise - 0.9f},
                                     {2, 9, rise + 0.9f},
                                     {-2, -9, rise - 0.9f},
                                     {-2, 9, rise + 0.9f},
                                     {-9, -9, 0},
                                     {9, -9, 0},
                                     {0, 9, 0}};
        const bool is_on_mesh = trial < 6;
        const jostle_mesh mesh = {.vertices = vertices[0],
                                  .indices = indices,
                                  .vertex_count = 9,
                                  .triangle_count = is_on_mesh ? 5 : 4,
                                  .id = 1};
        const jostle_plane ground = {.normal = {0, 0, 1}};
        struct sim *sim = lone_walker(0, -6, 0);
        sim_set_level(sim,
                      (jostle_geometry){
                          .mesh_count = 1, .meshes = &mesh, .plane_count = !is_on_mesh, .planes = &ground});
        sim_steer(sim, 0, 0, speed);
        sim_run(sim, (uint32_t)(60 * 4 / speed));
        assert_real_in_range(sim->agents[0].position[1], -3, -2);
        assert_true(sim->results[0].flags & GROUNDED);
        sim_free_with_level(sim);
    }
}

/* Returns the height that a walker reaches on twenty steps, each `rise` high and `tread` deep. */
static double climb_steps(enum kind kind, double rise, double tread, float radius) {
    struct section steps = {1, {{-2, 0}}};
    for (uint32_t i = 0; i < 20; i++) {
        steps.corners[steps.count][0] = i * tread;
        steps.corners[steps.count++][1] = i * rise;
        steps.corners[steps.count][0] = i * tread + 0.01;
        steps.corners[steps.count++][1] = (i + 1) * rise;
    }
    steps.corners[steps.count][0] = 14;
    steps.corners[steps.count++][1] = 20 * rise;
    struct sim *sim = walker_on(&steps, kind, -1);
    sim->agents[0].radius = radius;
    sim_steer(sim, 0, 3, 0.1);
    double highest = 0;
    for (uint32_t frame = 0; frame < 180; frame++) {
        sim_run(sim, 1);
        assert_true(sim->results[0].flags & GROUNDED);
        highest = fmax(highest, sim->agents[0].position[2]);
    }
    sim_free_with_level(sim);
    return highest;
}

static void a_step_is_climbable_only_if_its_top_is_deep_enough(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 3 * KINDS; trial++) {
        const float radius = (float[]){0.2f, 0.4f, 0.7f}[trial % 3];
        assert_near(climb_steps(trial / 3, 0.3, 0.02, radius), 0, 0.001);
        assert_near(climb_steps(trial / 3, 0.1, 0.04, radius), 0, 0.05);
        assert_near(climb_steps(trial / 3, 0.3, 0.28, radius), 6, 0.001);
    }
}

static void steering_and_jumping_cannot_climb_ground_that_is_too_steep(void **state) {
    (void)state;
    const struct section cliff = {3, {{-4, 0}, {0, 0}, {4, 4 * tan(radians(60))}}};
    for (uint32_t trial = 0; trial < 4 * KINDS; trial++) {
        const bool jumps = trial % 4 == 1, starts_high = trial % 4 >= 2;
        struct sim *sim = walker_on(&cliff, trial / 4, starts_high ? 2 : -2);
        sim->agents[0].position[2] += starts_high ? 0.41 : 0;
        sim->profiles[0].air_control = 1;
        sim->profiles[0].friction = trial % 4 == 3 ? 5 : 0;
        sim->handoffs[0].max_acceleration = 40;
        sim_steer(sim, 0, 6, 0);
        const double highest = sim->agents[0].position[2] + (jumps ? 4 * 4 / (2 * 9.81) : 0);
        for (uint32_t frame = 0; frame < 180; frame++) {
            if (jumps && frame < 120 && (sim->results[0].flags & GROUNDED)) sim->handoffs[0].impulse[2] = 320;
            sim_run(sim, 1);
            assert_real_in_range(sim->agents[0].position[2], -0.001, highest + 0.001);
        }
        assert_near(sim->agents[0].position[2], 0, 0.001);
        sim_free_with_level(sim);
    }
}

/* On a face that is just too steep, the contact with a seam slightly below the capsule has a normal that
 * would count as walkable. */
static void the_seams_of_a_steep_face_support_no_walker(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 3 * KINDS; trial++) {
        const double degrees = (double[]){50.5, 51, 53}[trial % 3];
        const struct section cliff = {3, {{-4, 0}, {0, 0}, {4, 4 * tan(radians(degrees))}}};
        struct sim *sim = walker_on(&cliff, trial / 3, -2);
        sim->profiles[0].air_control = 1;
        sim->handoffs[0].max_acceleration = 40;
        for (uint32_t frame = 0; frame < 300; frame++) {
            sim_steer(sim, 0, 6, frame / 40 % 2 ? 1.5f : -1.5f);
            if (sim->results[0].flags & GROUNDED) sim->handoffs[0].impulse[2] = 320;
            sim_run(sim, 1);
            if (sim->results[0].flags & GROUNDED) assert_near(sim->agents[0].position[2], 0, 0.001);
        }
        sim_free_with_level(sim);
    }
}

static void no_crowd_presses_a_walker_up_ground_that_is_too_steep(void **state) {
    (void)state;
    const struct section cliff = {3, {{-14, 0}, {0, 0}, {3, 3 * tan(radians(55))}}};
    for (enum kind kind = BOXES; kind < KINDS; kind++) {
        struct sim *sim = sim_new(64);
        add_section(sim, &cliff, kind, 30);
        sim_add_square(sim, 64, 0.82, -4, 0);
        for (uint32_t frame = 0; frame < scaled_count(180); frame++) {
            sim_seek(sim, 0, 3, 0);
            sim_run(sim, 1);
            for (uint32_t i = 0; i < sim->count; i++) assert_near(sim->agents[i].position[2], 0, 0.001);
        }
        sim_free_with_level(sim);
    }
}

static double pass_kerb(enum kind kind, double degrees, double height) {
    const double slope = tan(radians(degrees));
    const struct section hill = {
        4, {{-3, -3 * slope}, {0, 0}, {0.01, 0.01 * slope + height}, {6, 6 * slope + height}}};
    struct sim *sim = walker_on(&hill, kind, -2);
    sim_steer(sim, 0, 2, 0);
    for (uint32_t frame = 0; frame < 120; frame++) {
        sim_run(sim, 1);
        assert_true(sim->results[0].flags & GROUNDED);
    }
    const double reached = sim->agents[0].position[0];
    sim_free_with_level(sim);
    return reached;
}

static void step_height_is_measured_from_the_ground_at_the_steps_base(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 4 * KINDS; trial++) {
        const double degrees = (double[]){-15, 15, 30, 45}[trial % 4];
        assert_near(pass_kerb(trial / 4, degrees, 0.25), 1.8, 0.05);
        assert_near(pass_kerb(trial / 4, degrees, 0.33), 1.8, 0.05);
        assert_real_in_range(pass_kerb(trial / 4, degrees, 0.4), -0.41, -0.3);
    }
}

static void a_jump_clears_the_slope_that_it_runs_up(void **state) {
    (void)state;
    const struct section hill = {2, {{-1, -tan(radians(35))}, {14, 14 * tan(radians(35))}}};
    for (enum kind kind = BOXES; kind < KINDS; kind++) {
        struct sim *sim = walker_on(&hill, kind, 0);
        sim_steer(sim, 0, 6, 0);
        sim_run(sim, 50);
        sim->handoffs[0].impulse[2] = 320;
        double cleared = 0;
        for (uint32_t frame = 0; frame < 60; frame++) {
            sim_run(sim, 1);
            cleared =
                fmax(cleared, sim->agents[0].position[2] - height_of(&hill, sim->agents[0].position[0]));
        }
        assert_near(cleared, 4 * 4 / (2 * 9.81), 0.02);
        assert_int_equal(sim->results[0].flags, GROUNDED);
        sim_free_with_level(sim);
    }
}

static void a_walker_that_stands_up_under_a_ceiling_stays_under_it(void **state) {
    (void)state;
    static const float heights[2][2] = {{0}};
    const jostle_heightfield storeys[2] = {{{-9, -9, 0}, {18, 18}, 2, 2, heights[0], NULL, 1, 0},
                                           {{-9, -9, 1.3}, {18, 18}, 2, 2, heights[0], NULL, 2, 0}};
    for (uint32_t trial = 0; trial < 3 * KINDS; trial++) {
        struct sim *sim = sim_new(1);
        sim->agents[sim_add(sim, 0.2, 0.1, 0)].height = 1;
        if (trial / 3 != HEIGHTFIELD)
            add_block_obstacle(sim, -4, -4, 1.3, 4, 4, (double[]){1.32, 1.5, 3}[trial % 3]);
        if (trial / 3 == MESH || trial / 3 == FINE_MESH)
            convert_boxes_to_mesh(sim, trial / 3 == MESH ? 9 : 0.31, true);
        if (trial / 3 == HEIGHTFIELD)
            sim_set_level(sim, (jostle_geometry){.heightfield_count = 2, .heightfields = storeys});
        sim_run(sim, 5);
        assert_int_equal(sim->results[0].flags, GROUNDED);
        sim->agents[0].height = 1.8f;
        for (uint32_t frame = 0; frame < 120; frame++) {
            if (frame == 60) sim_steer(sim, 0, 1, 0);
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags & (GROUNDED | CRUSHED), GROUNDED | CRUSHED);
            assert_near(sim->agents[0].position[2], 0, 0.001);
        }
        assert_near(sim->agents[0].position[0], 1.15, 0.02);
        sim_free_with_level(sim);
    }
}

static void a_primitive_that_appears_lifts_only_by_a_step(void **state) {
    (void)state;
    static const double heights[] = {1.5, 0.6, 0.38, 0.3};
    for (uint32_t trial = 0; trial < scaled_count(8); trial++) {
        struct sim *sim = sim_new(196);
        sim_add_square(sim, 196, 0.82, 0, 0);
        sim_run(sim, 1);
        const double height = heights[trial / 2], half_side = trial % 2 ? 8.2 : 6;
        add_block_obstacle(sim, -half_side, -half_side, 0, half_side, half_side, height)->shape =
            trial % 2 ? JOSTLE_SHAPE_CYLINDER : JOSTLE_SHAPE_BOX;
        sim_run(sim, height < 0.35 ? 30 : 420);
        for (const jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++) {
            const double *feet = agent->position,
                         out = trial % 2 ? hypot(feet[0], feet[1]) : fmax(fabs(feet[0]), fabs(feet[1]));
            assert_near(feet[2], height < 0.35 ? height : 0, 0.001);
            assert_true(height < 0.35 || out > half_side);
        }
        sim_free_with_level(sim);
    }
}

/* Adds a wall at x = 0, and returns a rotated box that moves toward it. */
static jostle_obstacle *add_closing_wedge(struct sim *sim, double angle, float speed) {
    add_block_obstacle(sim, 0, -30, 0, 1, 30, 3);
    jostle_obstacle *box = add_block_obstacle(sim, -1, -6, 0, 1, 6, 3);
    rotate_obstacle(box, 2, angle * 180 / M_PI);
    box->position[0] = -7;
    box->velocity[0] = speed;
    return box;
}

static void a_closing_wedge_crushes_agents_instead_of_ejecting_them(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 8; trial++) {
        const double angle = (double[]){0.02, 0.15, 0.4, 0.8}[trial % 4];
        const float speed = trial < 4 ? 8 : 1;
        struct sim *sim = sim_new(5);
        const jostle_obstacle *box = add_closing_wedge(sim, angle, speed);
        for (uint32_t i = 0; i < 5; i++) sim_add(sim, -0.45, 1.5 * i - 3, 0);
        uint32_t crushed_count = 0;
        while (box->position[0] < 0) {
            sim_run(sim, 1);
            assert_real_in_range(sim_top_speed(sim), 0, 2.001 * speed);
            for (uint32_t i = 0; i < 5; i++) assert_real_in_range(sim->agents[i].position[0], -30, -0.399);
            crushed_count += sim_count_flagged(sim, CRUSHED);
        }
        assert_int_equal(crushed_count > 0, angle < 0.5);
        sim_free_with_level(sim);
    }
}

/* The speed limit has some margin, because a glancing collision between two agents that have already escaped
 * can speed one of them up. */
static void a_closing_wedge_ejects_no_agent_of_a_crowd(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 12; trial++) {
        const uint32_t count = 20 * (1 + trial % 3);
        const float speed = trial < 6 ? 8 : 20;
        struct sim *sim = sim_new(count);
        if (trial % 2) sim_use_avbd(sim);
        const jostle_obstacle *box = add_closing_wedge(sim, 0.15, speed);
        for (uint32_t i = 0; i < count; i++)
            sim_add(sim, -0.45 - 0.85 * floor(i / 10.0), 0.85 * (i % 10) - 4, 0);
        uint32_t crushed_count = 0;
        while (box->position[0] < 0) {
            sim_run(sim, 1);
            assert_real_in_range(sim_top_speed(sim), 0, 2.1 * speed);
            for (uint32_t i = 0; i < count; i++)
                assert_real_in_range(sim->agents[i].position[0], -30, -0.399);
            crushed_count += sim_count_flagged(sim, CRUSHED);
        }
        assert_true(crushed_count > 0);
        sim_free_with_level(sim);
    }
}

static void upward_gravity_lifts_a_walker_off_any_ground(void **state) {
    (void)state;
    const struct section flat = {2, {{-2, 0}, {2, 0}}};
    for (enum kind kind = BOXES; kind < KINDS; kind++) {
        struct sim *sim = walker_on(&flat, kind, 0);
        sim_run(sim, 5);
        sim->profiles[0].gravity_scale = -1;
        sim_run(sim, 60);
        assert_near(sim->agents[0].position[2], 9.81 / 2, 0.03);
        assert_int_equal(sim->results[0].flags, 0);
        sim_free_with_level(sim);
    }
}

/* Steers an agent into a wedge whose tip is at x = 0. The wedge is formed by two walls or, with is_ceiling,
 * by a sloping ceiling and the floor. */
static void press_into_wedge(double degrees, bool as_mesh, bool is_ceiling, uint16_t flags) {
    struct sim *sim = sim_new(1);
    for (int side = -1; side <= (is_ceiling ? -1 : 1); side += 2)
        rotate_obstacle(is_ceiling ? add_block_obstacle(sim, -40, -3, 0, 0, 3, 1)
                                   : add_block_obstacle(sim, -40, fmin(side, 0), -1, 0, fmax(side, 0), 9),
                        is_ceiling ? 1 : 2, is_ceiling ? degrees : -side * degrees / 2);
    if (as_mesh) convert_boxes_to_mesh(sim, 1.3, true);
    sim->agents[sim_add(sim, -30, 0.01, 0)].flags = flags;
    sim_steer(sim, 0, 9, 0);
    sim_run(sim, 330);
    const double x = sim->agents[0].position[0];
    for (uint32_t frame = 0; frame < 30; frame++) {
        sim_run(sim, 1);
        assert_near(sim_speed(sim, 0), 0, 0.001);
        assert_near(sim->agents[0].position[0], x, 1e-4);
        assert_int_equal(sim->results[0].flags & (CRUSHED | JOSTLE_RESULT_TOUCHED_WALL),
                         JOSTLE_RESULT_TOUCHED_WALL);
    }
    sim_steer(sim, 0, -3, 0);
    sim_run(sim, 60);
    assert_near(sim->agents[0].position[0], x - 2.55, 0.05);
    sim_free_with_level(sim);
}

static void a_wedged_agent_is_at_rest_and_reports_no_speed(void **state) {
    (void)state;
    for (uint32_t trial = 0; trial < 24; trial++)
        press_into_wedge((double[]){5, 20, 70}[trial % 3], trial / 3 % 2, trial / 6 % 2,
                         trial / 12 ? JOSTLE_AGENT_FLYING : 0);
}

/* Creates two banks at height 0, joined from x = -10 to 10 by a bridge that is 4 m wide. */
static struct sim *new_bridge(enum kind kind, uint32_t count, bool stays_on_ground) {
    enum { SIDE = 101 };
    static float heights[SIDE][SIDE];
    struct sim *sim = sim_new(count);
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR;
    sim->profile_count = 1;
    sim->profiles[0].flags = stays_on_ground ? JOSTLE_PROFILE_STAYS_ON_GROUND : 0;
    for (uint32_t i = 0; i < SIDE * SIDE; i++)
        heights[i / SIDE][i % SIDE] =
            abs((int)(i % SIDE) - 50) < 10 && abs((int)(i / SIDE) - 50) > 2 ? -9 : 0;
    const jostle_heightfield field = {{-50, -50, 0}, {1, 1}, SIDE, SIDE, heights[0], NULL, 1, 0};
    if (kind == HEIGHTFIELD) {
        sim_set_level(sim, (jostle_geometry){.heightfield_count = 1, .heightfields = &field});
        return sim;
    }
    add_block_obstacle(sim, -50, -20, -1, -10, 20, 0);
    add_block_obstacle(sim, 10, -20, -1, 50, 20, 0);
    add_block_obstacle(sim, -10, -2, -1, 10, 2, 0);
    if (kind != BOXES) convert_boxes_to_mesh(sim, kind == MESH ? 100 : 0.7, false);
    return sim;
}

static uint32_t count_falls_from_bridge(enum kind kind, bool stays_on_ground) {
    struct sim *sim = new_bridge(kind, 400, stays_on_ground);
    sim_add_square(sim, 400, 0.85, -20, 0);
    for (uint32_t frame = 0; frame < 900; frame++) {
        sim_seek(sim, 0, 30, 0);
        sim_run(sim, 1);
    }
    uint32_t fallen = 0, across = 0;
    for (uint32_t i = 0; i < sim->count; i++) {
        fallen += sim->agents[i].position[2] < -0.1;
        across += sim->agents[i].position[0] > 10;
    }
    assert_in_range(across, 40, 400);
    sim_free_with_level(sim);
    return fallen;
}

static void no_crowd_pushes_a_stays_on_ground_walker_off_a_bridge(void **state) {
    (void)state;
    for (enum kind kind = BOXES; kind < scaled_count(KINDS); kind++)
        assert_int_equal(count_falls_from_bridge(kind, true), 0);
    assert_in_range(count_falls_from_bridge(BOXES, false), 100, 400);
}

static void only_an_impulse_moves_a_stays_on_ground_walker_over_a_ledge(void **state) {
    (void)state;
    for (enum kind kind = BOXES; kind < KINDS; kind++) {
        struct sim *sim = new_bridge(kind, 2, true);
        sim_steer(sim, sim_add(sim, -8, 0, 0), 2, 2);
        sim_add(sim, 5, 0, 0);
        for (uint32_t frame = 0; frame < 180; frame++) {
            sim->handoffs[0].impulse[1] = 2; /* a light wind, too weak to count as a knock-back */
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, GROUNDED);
        }
        assert_near(sim->agents[0].position[1], 2, 0.001);
        assert_near(sim->agents[0].velocity[0], 2, 0.05);
        sim->handoffs[0].impulse[1] = sim->handoffs[1].impulse[1] = 80 * 8;
        sim_run(sim, 90);
        for (uint32_t i = 0; i < 2; i++) assert_real_in_range(sim->agents[i].position[2], -20, -2);
        sim_free_with_level(sim);
    }
}

static void a_stays_on_ground_walker_descends_stairs_and_stops_at_a_steep_slope(void **state) {
    (void)state;
    const struct section descent = {10,
                                    {{-1, 0},
                                     {1, 0},
                                     {1.01, -0.3},
                                     {1.3, -0.3},
                                     {1.31, -0.6},
                                     {2, -0.6},
                                     {2.2, -0.9},
                                     {3, -0.9},
                                     {4, -1.7},
                                     {6, -5}}};
    for (enum kind kind = BOXES; kind < KINDS; kind++) {
        struct sim *sim = walker_on(&descent, kind, 0);
        sim->profiles[0].flags = JOSTLE_PROFILE_STAYS_ON_GROUND;
        for (uint32_t frame = 0; frame < 330; frame++) {
            sim_steer(sim, 0, frame < 180 ? 2 : -2, 0);
            sim_run(sim, 1);
            assert_int_equal(sim->results[0].flags, GROUNDED);
            if (frame == 179) assert_near(sim->agents[0].position[0], 4, 0.011);
        }
        assert_near(sim->agents[0].position[0], -0.8, 0.05);
        sim_free_with_level(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(feet_stand_on_the_surface_of_any_walkable_slope),
        cmocka_unit_test(feet_stand_on_the_surface_of_a_sphere_and_a_lying_cylinder),
        cmocka_unit_test(a_heightfield_splits_its_cells_along_either_diagonal),
        cmocka_unit_test(ground_that_turns_steep_lets_a_walker_go_back),
        cmocka_unit_test(the_two_faces_of_a_groove_support_a_walker),
        cmocka_unit_test(a_walker_goes_up_into_a_groove_from_flat_ground),
        cmocka_unit_test(a_step_is_climbable_only_if_its_top_is_deep_enough),
        cmocka_unit_test(steering_and_jumping_cannot_climb_ground_that_is_too_steep),
        cmocka_unit_test(the_seams_of_a_steep_face_support_no_walker),
        cmocka_unit_test(no_crowd_presses_a_walker_up_ground_that_is_too_steep),
        cmocka_unit_test(step_height_is_measured_from_the_ground_at_the_steps_base),
        cmocka_unit_test(a_jump_clears_the_slope_that_it_runs_up),
        cmocka_unit_test(a_walker_that_stands_up_under_a_ceiling_stays_under_it),
        cmocka_unit_test(a_primitive_that_appears_lifts_only_by_a_step),
        cmocka_unit_test(a_closing_wedge_crushes_agents_instead_of_ejecting_them),
        cmocka_unit_test(a_closing_wedge_ejects_no_agent_of_a_crowd),
        cmocka_unit_test(upward_gravity_lifts_a_walker_off_any_ground),
        cmocka_unit_test(a_wedged_agent_is_at_rest_and_reports_no_speed),
        cmocka_unit_test(no_crowd_pushes_a_stays_on_ground_walker_off_a_bridge),
        cmocka_unit_test(only_an_impulse_moves_a_stays_on_ground_walker_over_a_ledge),
        cmocka_unit_test(a_stays_on_ground_walker_descends_stairs_and_stops_at_a_steep_slope),
    };
    return run_with_both_solvers(tests);
}
