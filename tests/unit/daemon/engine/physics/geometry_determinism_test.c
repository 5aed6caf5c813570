/* Tests that results in scenes with geometry depend, bit for bit, only on the frame's inputs, and stay finite
 * for extreme inputs. */
#include <math.h>
#include <string.h>

#include "shm/base/integer_hash.h"
#include "tests/support/physics/mixed_scene.h"
#include "tests/support/physics/test_geometry.h"

enum { FRAMES = 20 };

static struct mixed_scene *moving_scene(uint64_t seed, uint32_t agent_count, bool distant) {
    return mixed_scene_new(
        (struct mixed_scene_options){seed, agent_count, .moving = true, .distant = distant});
}

static uint64_t digest_frame(const struct mixed_scene *scene, struct sim *sim, uint32_t frame) {
    mixed_scene_perturb(scene, sim, frame);
    sim_run(sim, 1);
    return sim_digest(sim);
}

/* Frees the sim. */
static uint64_t digest_run(const struct mixed_scene *scene, struct sim *sim) {
    uint64_t total = 0;
    for (uint32_t frame = 0; frame < FRAMES; frame++) total = mix64(total + digest_frame(scene, sim, frame));
    sim_free(sim);
    return total;
}

static void assert_change_keeps_results(void (*change)(struct sim *sim, uint64_t seed),
                                        uint32_t agent_count) {
    for (uint64_t seed = 0; seed < MIXED_GROUNDS; seed++) {
        struct mixed_scene *scene = moving_scene(seed, agent_count, false);
        struct sim *changed = sim_copy(scene->sim);
        change(changed, seed);
        assert_int_equal(digest_run(scene, changed), digest_run(scene, sim_copy(scene->sim)));
        mixed_scene_free(scene);
    }
}

static void swap(void *array, size_t size_bytes, uint32_t a, uint32_t b) {
    unsigned char *first = (unsigned char *)array + a * size_bytes,
                  *second = (unsigned char *)array + b * size_bytes;
    for (size_t i = 0; i < size_bytes; i++) {
        const unsigned char saved = first[i];
        first[i] = second[i];
        second[i] = saved;
    }
}

static void shuffle(struct sim *sim, uint64_t seed) {
    for (uint32_t i = sim->count; i > 1; i--) {
        const uint32_t other = random_below(&seed, i);
        swap(sim->agents, sizeof *sim->agents, i - 1, other);
        swap(sim->handoffs, sizeof *sim->handoffs, i - 1, other);
    }
    for (uint32_t i = sim->obstacle_count; i > 1; i--)
        swap(sim->obstacles, sizeof *sim->obstacles, i - 1, random_below(&seed, i));
}

static void the_order_of_agents_and_obstacles_changes_no_bit(void **state) {
    (void)state;
    assert_change_keeps_results(shuffle, 101);
}

static void change_threads_and_isa(struct sim *sim, uint64_t seed) {
    sim->thread_count = 1 + (uint32_t)seed % 2;
    if (isa_available(seed % ISA_COUNT)) sim->setup.isa = seed % ISA_COUNT;
}

static void threads_and_instruction_sets_change_no_bit(void **state) {
    (void)state;
    assert_change_keeps_results(change_threads_and_isa, 301);
}

static void enable_events(struct sim *sim, uint64_t seed) {
    (void)seed;
    for (uint32_t i = 0; i < sim->profile_count; i++) sim->profiles[i].flags |= JOSTLE_PROFILE_EVENTS;
}

static void enabling_events_changes_no_bit(void **state) {
    (void)state;
    assert_change_keeps_results(enable_events, 101);
}

static void distant_geometry_changes_no_bit(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < MIXED_GROUNDS; seed++) {
        struct mixed_scene *alone = moving_scene(seed, 101, false),
                           *with_distant = moving_scene(seed, 101, true);
        assert_int_equal(digest_run(with_distant, sim_copy(with_distant->sim)),
                         digest_run(alone, sim_copy(alone->sim)));
        mixed_scene_free(alone);
        mixed_scene_free(with_distant);
    }
}

static void a_new_solver_can_resume_from_any_frame(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < MIXED_GROUNDS; seed++) {
        struct mixed_scene *scene = moving_scene(seed, 61, false);
        for (uint32_t frame = 0; frame < 2 * FRAMES; frame++) {
            struct sim *fresh = sim_copy(scene->sim);
            assert_int_equal(digest_frame(scene, fresh, frame), digest_frame(scene, scene->sim, frame));
            sim_free(fresh);
        }
        mixed_scene_free(scene);
    }
}

static float one_of(uint64_t *random, float min, float usual, float max) {
    return (float[]){min, usual, max}[random_below(random, 3)];
}

static void make_agents_extreme(struct sim *sim, uint64_t *random) {
    const float metre = sim->setup.settings.units_per_metre;
    for (uint32_t i = 0; i < sim->profile_count; i++) {
        jostle_profile *profile = &sim->profiles[i];
        profile->max_speed = 0.999f * MAX_SPEED * metre;
        profile->max_slope = one_of(random, 0, 0.8f, 1.5707f);
        profile->step_height = one_of(random, 0, 0.4f, 0.999f * MAX_STEP_HEIGHT_M) * metre;
        profile->friction = one_of(random, 0, 1, MAX_FRICTION);
        profile->restitution = one_of(random, 0, 0.5f, 1);
        profile->gravity_scale = one_of(random, -MAX_GRAVITY_SCALE, 1, MAX_GRAVITY_SCALE);
    }
    for (jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++) {
        agent->radius = one_of(random, 1.001f * MIN_RADIUS_M, 0.4f, 0.999f * MAX_RADIUS_M) * metre;
        agent->height = one_of(random, 0, 1.8f, 0.999f * MAX_HEIGHT_M) * metre;
        agent->mass = one_of(random, MIN_MASS_KG, 80, MAX_MASS_KG);
        for (int axis = 0; axis < 3; axis++) agent->velocity[axis] = one_of(random, -9e5f, 0, 900) * metre;
    }
}

static void make_obstacles_extreme(struct sim *sim, uint64_t *random) {
    const float metre = sim->setup.settings.units_per_metre;
    for (jostle_obstacle *obstacle = sim->obstacles; obstacle < sim->obstacles + 6; obstacle++) {
        const bool spins = random_below(random, 2);
        for (int axis = 0; axis < 3; axis++) {
            obstacle->half_extents[axis] = one_of(random, 1e-30f, 1, spins ? 2 : 9.9e4f) * metre;
            obstacle->velocity[axis] = one_of(random, -570, 0, 570) * metre;
            obstacle->angular_velocity[axis] = spins ? fminf(1.8f / sim->dt, 150) : 0;
        }
    }
}

static void extreme_sizes_speeds_and_steps_give_finite_results(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 18; seed++) {
        struct mixed_scene *scene = moving_scene(seed, 12, false);
        struct sim *sim = scene->sim;
        uint64_t random = seed;
        sim->dt = one_of(&random, MIN_DT_S, 0.02f, MAX_DT_S);
        make_agents_extreme(sim, &random);
        if (seed >= MIXED_GROUNDS) make_obstacles_extreme(sim, &random);
        for (uint32_t frame = 0; frame < 3; frame++) {
            sim_run(sim, 1);
            assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_REJECTED), 0);
            for (const jostle_result *result = sim->results; result < sim->results + sim->count; result++)
                for (int axis = 0; axis < 3; axis++)
                    assert_true(isfinite(result->position[axis] + result->velocity[axis] +
                                         result->ground_normal[axis] + result->pressure));
        }
        mixed_scene_free(scene);
    }
}

/* The agent stands on a sloping mesh, well above one heightfield and beside a higher one. The other agent is
 * sorted before it, and stands on the lower heightfield. */
static void the_ground_of_another_agent_changes_no_result(void **state) {
    (void)state;
    static const float low[9 * 9] = {0}, vertices[] = {-9, -3, 4.3f, 9, -3, 5.6f, 9, 9, 7.7f, -9, 9, 6.4f};
    static const uint32_t indices[] = {0, 1, 2, 0, 2, 3};
    const jostle_heightfield fields[] = {
        {.position = {-16, -16, 0}, .spacing = {4, 4}, .columns = 9, .rows = 9, .heights = low},
        {.position = {100, 0, 20}, .spacing = {4, 4}, .columns = 9, .rows = 9, .heights = low}};
    const jostle_mesh mesh = {
        .vertex_count = 4, .triangle_count = 2, .vertices = vertices, .indices = indices};
    struct sim *sim = sim_new(2);
    sim_set_level(sim, (jostle_geometry){
                           .heightfield_count = 2, .heightfields = fields, .mesh_count = 1, .meshes = &mesh});
    sim_steer(sim, sim_add(sim, 0.3, 2.1, 6), 0.7, 0.3);
    sim_add(sim, 0, -12, 0);
    for (int frame = 0; frame < 120; frame++) {
        struct sim *alone = sim_copy(sim);
        alone->count = 1;
        sim_solve(alone);
        sim_run(sim, 1);
        assert_true(same_result(&sim->results[0], &alone->results[0]));
        sim_free(alone);
    }
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 2);
    sim_free_with_level(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ground_of_another_agent_changes_no_result),
        cmocka_unit_test(the_order_of_agents_and_obstacles_changes_no_bit),
        cmocka_unit_test(threads_and_instruction_sets_change_no_bit),
        cmocka_unit_test(enabling_events_changes_no_bit),
        cmocka_unit_test(distant_geometry_changes_no_bit),
        cmocka_unit_test(a_new_solver_can_resume_from_any_frame),
        cmocka_unit_test(extreme_sizes_speeds_and_steps_give_finite_results),
    };
    return run_with_both_solvers(tests);
}
