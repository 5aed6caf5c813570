/* Tests that the solver avoids the faults that are common in crowd simulations, such as explosive spawns,
 * jitter, tunnelling and loss of precision. */
#include <math.h>
#include <string.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/scene.h"
#include "tests/support/physics/sim.h"

static struct overlap overlap_of(const struct sim *sim) {
    struct overlap overlap;
    assert_true(measure_overlap(sim->agents, sim->count, &overlap));
    return overlap;
}

/* The ratio of the crowd's standard deviations along its minor and major axes: 1 for a disc, 0 for a line. */
static double roundness(const struct sim *sim) {
    double x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (uint32_t i = 0; i < sim->count; i++) {
        const double *position = sim->agents[i].position;
        x += position[0] / sim->count;
        y += position[1] / sim->count;
        xx += position[0] * position[0] / sim->count;
        xy += position[0] * position[1] / sim->count;
        yy += position[1] * position[1] / sim->count;
    }
    const double mean = (xx - x * x + yy - y * y) / 2,
                 skew = hypot((xx - x * x - yy + y * y) / 2, xy - x * y);
    return sqrt((mean - skew) / (mean + skew));
}

static double fraction_within(const struct sim *sim, double distance) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < sim->count; i++)
        count += hypot(sim->agents[i].position[0], sim->agents[i].position[1]) < distance;
    return (double)count / sim->count;
}

static void agents_on_one_spot_spread_gently_into_a_disc(void **state) {
    (void)state;
    for (uint64_t first_id = 1; first_id < (IS_SANITIZED ? 3000 : 10000); first_id += 1000) {
        struct sim *sim = sim_new(100);
        sim->setup.settings.substeps += (uint32_t)(first_id / 1000 % 3) * 2;
        for (uint32_t i = 0; i < 100; i++) sim->agents[sim_add(sim, 0, 0, 0)].id = first_id + i;
        for (uint32_t frame = 0; frame < 300; frame++) {
            sim_run(sim, 1);
            assert_real_in_range(sim_top_speed(sim), 0, 6);
            for (uint32_t i = 0; i < sim->count; i++) assert_real_in_range(sim->agents[i].position[2], 0, 0);
        }
        assert_real_in_range(overlap_of(sim).max_percent, 0, 3);
        assert_real_in_range(roundness(sim), 0.7, 1);
        assert_real_in_range(fraction_within(sim, 2.5), 0.15, 0.4); /* not a ring */
        sim_free(sim);
    }
}

static void old_overlap_does_not_become_speed(void **state) {
    (void)state;
    struct sim *sim = sim_new(2);
    sim_add(sim, 0, 0, 0);
    sim_add(sim, 0.1, 0, 0);
    for (uint32_t frame = 0; frame < 180; frame++) {
        const double before = sim_distance(sim, 0, 1);
        sim_run(sim, 1);
        assert_real_in_range((sim_distance(sim, 0, 1) - before) / sim->dt, 0, 3);
        assert_real_in_range(sim->agents[1].velocity[0] - sim->agents[0].velocity[0], -3, 3);
    }
    assert_real_in_range(sim_distance(sim, 0, 1), 0.79, 0.9);
    assert_real_in_range(sim_top_speed(sim), 0, 0);
    sim_free(sim);
}

static void a_jam_settles_once_it_stops_pushing(void **state) {
    (void)state;
    for (uint32_t variant = 0; variant < scaled_count(4); variant++) {
        struct sim *sim = sim_new(500);
        sim_add_square(sim, 500, 0.9 + 0.2 * variant, 0, 0);
        for (uint32_t frame = 0; frame < 600; frame++) {
            sim_seek(sim, 0, 0, 0);
            sim_run(sim, 1);
        }
        for (uint32_t i = 0; i < sim->count; i++) sim->handoffs[i] = (jostle_handoff){.max_acceleration = 10};
        sim_run(sim, 180);
        assert_real_in_range(sim_top_speed(sim), 0, 0.02);
        struct sim *before = sim_copy(sim);
        sim_run(sim, 1);
        for (uint32_t i = 0; i < sim->count; i++) {
            const double *now = sim->agents[i].position, *then = before->agents[i].position;
            assert_real_in_range(hypot(now[0] - then[0], now[1] - then[1]) / sim->dt, 0, 0.02);
        }
        sim_free(before);
        sim_run(sim, 600);
        double mean_pressure = 0;
        for (uint32_t i = 0; i < sim->count; i++)
            mean_pressure += sim->results[i].pressure / (double)sim->count;
        assert_real_in_range(mean_pressure, 0, 800);
        sim_free(sim);
    }
}

/* With one substep, a small jam is pressed hard enough that its agents have six contacts each. */
static void a_dense_jam_with_friction_does_not_vibrate(void **state) {
    (void)state;
    enum { COUNT = 1000 };
    struct sim *sim = sim_new(COUNT);
    sim->setup.settings.substeps = 1;
    sim->profile_count = 1;
    sim->profiles[0].friction = 0.5f;
    scene_place(SCENE_SWARM, sim->agents, sim->count = COUNT);
    for (uint32_t frame = 0; frame < 600; frame++) {
        scene_steer(SCENE_SWARM, sim->agents, sim->handoffs, COUNT);
        sim_run(sim, 1);
    }
    assert_real_in_range(measure_core_speed(sim->agents, COUNT), 0, 0.1);
    sim_free(sim);
}

static void collide_head_on(float speed, float dt, double start) {
    struct sim *sim = sim_new(2);
    sim->dt = dt;
    sim_add_coasting(sim, -start, 0, speed);
    sim_add_coasting(sim, start, 0, -speed);
    bool touched_both = false;
    for (uint32_t frame = 0; frame < 60; frame++) {
        sim_run(sim, 1);
        touched_both |= sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_AGENT) == 2;
        assert_real_in_range(sim->agents[1].position[0] - sim->agents[0].position[0], 0.5, INFINITY);
        assert_near(sim->agents[0].velocity[0] + sim->agents[1].velocity[0], 0, 0.001);
    }
    assert_true(touched_both);
    assert_real_in_range(sim_top_speed(sim), 0, 0.05 * speed);
    sim_free(sim);
}

static void fast_agents_collide_and_do_not_tunnel(void **state) {
    (void)state;
    for (uint32_t phase = 0; phase < 40; phase++) {
        collide_head_on(20, 1.0f / 60, 5 + 0.0093 * phase);
        collide_head_on(100, 1.0f / 30, 10 + 0.087 * phase);
    }
}

static void a_collision_conserves_momentum_and_does_not_bounce(void **state) {
    (void)state;
    for (uint32_t phase = 0; phase < 20; phase++) {
        struct sim *sim = sim_new(2);
        sim->agents[sim_add_coasting(sim, 0, 0, 2)].mass = 800;
        sim_add_coasting(sim, 1 + 0.0017 * phase, 0, 0);
        sim_run(sim, 120);
        assert_near(800 * sim->agents[0].velocity[0] + 80 * sim->agents[1].velocity[0], 1600, 32);
        assert_real_in_range(sim->agents[1].velocity[0], 1.8, 2.2);
        sim_free(sim);
    }
}

static double slow_walk_from(double start) {
    struct sim *sim = sim_new(1);
    sim->handoffs[sim_add(sim, start, -start, 0)].desired_velocity[0] = 0.05f;
    sim_run(sim, 3600);
    const double walked = sim->agents[0].position[0] - start;
    sim_free(sim);
    return walked;
}

static double jam_overlap_at(double coordinate) {
    struct sim *sim = sim_new(1000);
    sim_add_square(sim, 1000, 0.9, coordinate, -coordinate);
    double total = 0;
    for (uint32_t frame = 0; frame < 420; frame++) {
        sim_seek(sim, 0, coordinate, -coordinate);
        sim_run(sim, 1);
        if (frame >= 300 && frame % 10 == 0) total += overlap_of(sim).mean_percent;
    }
    sim_free(sim);
    return total / 12;
}

static void behaviour_is_the_same_far_from_the_origin(void **state) {
    (void)state;
    assert_near(slow_walk_from(0), 3, 0.001);
    assert_near(slow_walk_from(900e3), slow_walk_from(0), 0.001);
    assert_near(jam_overlap_at(900e3) / jam_overlap_at(0), 1, 0.1);
}

static bool flyer_touches_walker(double feet_height, float speed) {
    struct sim *sim = sim_new(2);
    sim_add(sim, 0, 0, 0);
    jostle_agent *flyer = &sim->agents[sim_add_coasting(sim, -3, 0, speed)];
    flyer->position[2] = feet_height;
    flyer->flags = JOSTLE_AGENT_FLYING;
    bool touched = false;
    while (flyer->position[0] < 3 && flyer->velocity[0] > 0.1f) {
        sim_run(sim, 1);
        touched |= sim_count_flagged(sim, JOSTLE_RESULT_TOUCHED_AGENT) > 0;
    }
    assert_int_equal(touched, flyer->velocity[0] != speed);
    sim_free(sim);
    return touched;
}

static void height_decides_whether_a_flyer_touches(void **state) {
    (void)state;
    const float speeds[] = {1, 5, 25, 100};
    for (size_t i = 0; i < sizeof speeds / sizeof *speeds; i++) {
        assert_false(flyer_touches_walker(1.9, speeds[i]));
        assert_true(flyer_touches_walker(1.7, speeds[i]));
    }
}

static struct sim *drop_one_on_another(uint32_t profile_flags, double height) {
    struct sim *sim = sim_new(2);
    sim->profile_count = 1;
    sim->profiles[0].flags = profile_flags;
    sim_add(sim, 0, 0, 0);
    sim_add(sim, 0, 0, height);
    sim_run(sim, 120);
    return sim;
}

static void a_dropped_agent_slides_off_unless_it_stacks(void **state) {
    (void)state;
    const double heights[] = {1.8, 2, 3, 6};
    for (size_t i = 0; i < sizeof heights / sizeof *heights; i++) {
        struct sim *sim = drop_one_on_another(0, heights[i]);
        assert_real_in_range(sim->agents[1].position[2], 0, 0);
        assert_real_in_range(sim_distance(sim, 0, 1), 0.79, 3);
        sim_free(sim);

        sim = drop_one_on_another(JOSTLE_PROFILE_STACKS, heights[i]);
        assert_near(sim->agents[1].position[2], 1.8, 0.01);
        assert_real_in_range(sim_distance(sim, 0, 1), 0, 0.001);
        assert_real_in_range(sim_top_speed(sim), 0, 0.01);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 2);
        sim_free(sim);
    }
}

static void a_dropped_agent_slides_off_another_of_any_size_at_any_substep_count(void **state) {
    (void)state;
    const float radii[] = {0.4f, 0.8f, 2, 5};
    for (uint32_t trial = 0; trial < 8; trial++) {
        struct sim *sim = sim_new(2);
        sim->setup.settings.substeps = trial < 4 ? 4 : 16;
        jostle_agent *lower = &sim->agents[sim_add(sim, 0, 0, 0)];
        lower->radius = radii[trial % 4];
        lower->height = 2 * lower->radius + 1;
        lower->mass = 1250 * lower->radius * lower->radius * lower->radius;
        sim_add(sim, 0, 0, lower->height + 0.2);
        sim_run(sim, lower->radius < 5 ? 120 : 150);
        assert_real_in_range(sim->agents[1].position[2], 0, 0);
        assert_real_in_range(sim_distance(sim, 0, 1), 0.79 * lower->radius, INFINITY);
        sim_free(sim);
    }
}

static struct sim *new_pile(uint32_t count) {
    struct sim *sim = sim_new(count);
    uint64_t seed = 5;
    for (uint32_t i = 0; i < count; i++) {
        const float x = random_between(&seed, -1, 1);
        sim_add(sim, x, random_between(&seed, -1, 1), 0);
    }
    return sim;
}

static double mean_distance_from_origin(const struct sim *sim) {
    double total = 0;
    for (uint32_t i = 0; i < sim->count; i++)
        total += hypot(sim->agents[i].position[0], sim->agents[i].position[1]);
    return total / sim->count;
}

static void a_pile_up_is_flagged_bounded_in_cost_and_spreads(void **state) {
    (void)state;
    struct sim *sim = new_pile(5000), *larger = new_pile(20000);
    sim_run(sim, 1);
    sim_run(larger, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED), 5000);
    assert_real_in_range((double)sim_work(larger) / 20000, 0, 1.3 * (double)sim_work(sim) / 5000);

    const double start = mean_distance_from_origin(sim);
    for (uint32_t frame = 0; frame < scaled_count(120); frame++) {
        sim_run(sim, 1);
        assert_real_in_range((double)sim_work(sim) / 5000, 0, 5000);
        assert_real_in_range(sim_top_speed(sim), 0, 6);
    }
    assert_real_in_range(mean_distance_from_origin(sim), (IS_SANITIZED ? 1.02 : 2) * start, INFINITY);
    sim_free(sim);
    sim_free(larger);
}

static double deepest_inside_giant(const struct sim *sim, uint32_t giant) {
    double deepest = -INFINITY;
    for (uint32_t i = 0; i < giant; i++) {
        const double vertical_gap = sim->agents[giant].position[2] + 5 - (sim->agents[i].position[2] + 1.4);
        deepest = fmax(deepest, 5.4 - hypot(sim_distance(sim, i, giant), fmax(vertical_gap, 0)));
    }
    return deepest;
}

static void a_giant_pushes_through_a_crowd_at_little_cost(void **state) {
    (void)state;
    struct sim *sim = sim_new(10001);
    sim->setup.skips_nothing = true; /* or the resting agents would hide the giant's cost */
    sim_add_square(sim, 10000, 1.0, 0, 0);
    sim_solve(sim);
    const uint64_t work_without = sim_cost(sim);

    const uint32_t giant = sim_add(sim, -56, 0, 0);
    sim->agents[giant].radius = 5;
    sim->agents[giant].height = 12;
    sim->agents[giant].mass = 100e3f;
    sim->handoffs[giant].desired_velocity[0] = 5;
    uint64_t work = 0;
    for (uint32_t frame = 0; frame < 360; frame++) {
        sim_run(sim, 1);
        work += sim_cost(sim);
        assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_OVERCROWDED), 0);
    }
    assert_real_in_range(sim->agents[giant].position[0], -30, -26);
    assert_real_in_range(deepest_inside_giant(sim, giant), -0.01, 0.05);
    assert_real_in_range((double)work / 360 / (double)work_without, 1, 1.2);
    sim_free(sim);
}

static void push_resistance_holds_a_line_but_not_against_impulses(void **state) {
    (void)state;
    struct sim *sim = sim_new(51);
    sim->profile_count = 2;
    sim->profiles[1].push_resistance = 1e6f;
    sim->agents[sim_add(sim, 0, 0, 0)].profile = 1;
    sim_add_square(sim, 50, 0.85, -4, 0);
    float max_pressure = 0;
    for (uint32_t frame = 0; frame < 300; frame++) {
        sim_seek(sim, 1, 0, 0);
        sim_run(sim, 1);
        max_pressure = fmaxf(max_pressure, sim->results[0].pressure);
    }
    assert_real_in_range(hypot(sim->agents[0].position[0], sim->agents[0].position[1]), 0, 0.01);
    assert_real_in_range(max_pressure, 8000, INFINITY);

    sim->handoffs[0] = (jostle_handoff){.impulse = {400, 0, 0}};
    sim_run(sim, 1);
    assert_near(sim->agents[0].velocity[0], 5, 0.01);
    sim_free(sim);
}

/* Two lines of ten agents walk head-on along the x axis. Returns how many opposing pairs pass each other. */
static uint32_t count_crossings(uint16_t team, uint16_t other_team) {
    struct sim *sim = sim_new(20);
    sim->profile_count = 1;
    sim->profiles[0].ally_softness = 1;
    for (uint32_t i = 0; i < 20; i++) {
        const float side = i < 10 ? -1 : 1;
        sim->agents[sim_add(sim, side * (1.0 + i % 10), 0, 0)].team = i < 10 ? team : other_team;
        sim->handoffs[i].desired_velocity[0] = -2 * side;
    }
    sim_run(sim, 420);
    uint32_t passed = 0;
    for (uint32_t a = 0; a < 10; a++)
        for (uint32_t b = 10; b < 20; b++) passed += sim->agents[a].position[0] > sim->agents[b].position[0];
    sim_free(sim);
    return passed;
}

static void soft_allies_pass_and_enemies_do_not(void **state) {
    (void)state;
    assert_int_equal(count_crossings(1, 1), 100);
    assert_int_equal(count_crossings(1, 2), 0);
    assert_int_equal(count_crossings(0, 0), 0);
}

/* Samples the whole last second, because an oscillating jam can be at rest at any single instant. */
static void the_swarm_has_little_overlap_and_jitter_with_default_settings(void **state) {
    (void)state;
    /* Under a sanitizer this would take a minute, and the other tests cover the same code. */
    skip_unless(!IS_SANITIZED, "no-sanitizer");
    struct sim *sim = sim_new(10000);
    sim->count = 10000;
    scene_place(SCENE_SWARM, sim->agents, sim->count);
    const bool is_default = sim->setup.settings.solver == JOSTLE_SOLVER_PBD;
    for (uint32_t frame = 1; frame <= SCENE_FRAMES; frame++) {
        scene_steer(SCENE_SWARM, sim->agents, sim->handoffs, sim->count);
        sim_run(sim, 1);
        if (frame <= SCENE_FRAMES - 60 || frame % 10 != 0) continue;
        const struct overlap overlap = overlap_of(sim);
        assert_real_in_range(overlap.mean_percent, 0, 1.16);
        assert_real_in_range(overlap.p99_percent, 0, 4.42);
        assert_real_in_range(measure_core_speed(sim->agents, sim->count), 0, is_default ? 0.15 : 0.25);
    }
    sim_free(sim);
}

static struct overlap run_press_scene(bool avbd, double *core_speed) {
    struct sim *sim = sim_new(4000);
    sim->setup.settings = (struct world_settings){
        .substeps = 4, .solver = JOSTLE_SOLVER_PBD, .gravity = DEFAULT_GRAVITY, .units_per_metre = 1};
    if (avbd) sim_use_avbd(sim);
    sim->count = 4000;
    scene_place(SCENE_PRESS, sim->agents, sim->count);
    for (uint32_t frame = 0; frame < SCENE_FRAMES; frame++) {
        scene_steer(SCENE_PRESS, sim->agents, sim->handoffs, sim->count);
        sim_run(sim, 1);
    }
    const struct overlap overlap = overlap_of(sim);
    *core_speed = measure_core_speed(sim->agents, sim->count);
    sim_free(sim);
    return overlap;
}

static void avbd_supports_mass_ratios_that_pbd_cannot(void **state) {
    (void)state;
    /* This is slow under a sanitizer, and the golden hashes run a smaller version of the scene. */
    skip_unless(!IS_SANITIZED, "no-sanitizer");
    double core_speed;
    const double pbd_p99 = run_press_scene(false, &core_speed).p99_percent;
    assert_real_in_range(run_press_scene(true, &core_speed).p99_percent, 0, pbd_p99 / 2);
    assert_real_in_range(core_speed, 0, 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_on_one_spot_spread_gently_into_a_disc),
        cmocka_unit_test(old_overlap_does_not_become_speed),
        cmocka_unit_test(a_jam_settles_once_it_stops_pushing),
        cmocka_unit_test(a_dense_jam_with_friction_does_not_vibrate),
        cmocka_unit_test(fast_agents_collide_and_do_not_tunnel),
        cmocka_unit_test(a_collision_conserves_momentum_and_does_not_bounce),
        cmocka_unit_test(behaviour_is_the_same_far_from_the_origin),
        cmocka_unit_test(height_decides_whether_a_flyer_touches),
        cmocka_unit_test(a_dropped_agent_slides_off_unless_it_stacks),
        cmocka_unit_test(a_dropped_agent_slides_off_another_of_any_size_at_any_substep_count),
        cmocka_unit_test(a_pile_up_is_flagged_bounded_in_cost_and_spreads),
        cmocka_unit_test(a_giant_pushes_through_a_crowd_at_little_cost),
        cmocka_unit_test(push_resistance_holds_a_line_but_not_against_impulses),
        cmocka_unit_test(soft_allies_pass_and_enemies_do_not),
        cmocka_unit_test(the_swarm_has_little_overlap_and_jitter_with_default_settings),
    };
    const struct CMUnitTest comparisons[] = {cmocka_unit_test(avbd_supports_mass_ratios_that_pbd_cannot)};
    return cmocka_run_group_tests(comparisons, NULL, NULL) + run_with_both_solvers(tests);
}
