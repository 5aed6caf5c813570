/* Checks pushes and blasts against brute force, and tests their validation. */
#include <math.h>
#include <string.h>

#include "shm/validate/records.h"
#include "tests/support/physics/query_oracle.h"
#include "tests/support/physics/random_scene.h"

static struct sim *with_capacity(struct sim *sim) {
    sim_reserve(sim, (struct record_counts){.pushes = 5000, .blasts = MAX_BLASTS});
    return sim;
}

/* Removes gravity, the floor, steering and collisions, so that the agents' velocities come only from pushes
 * and blasts. */
static struct sim *in_free_space(struct sim *sim) {
    sim->setup.settings.flags = JOSTLE_WORLD_NO_FLOOR | JOSTLE_WORLD_NO_GRAVITY;
    if (sim->profile_count == 0) sim->profile_count = 1;
    for (uint32_t i = 0; i < sim->profile_count; i++) {
        sim->profiles[i].mask = 0;
        sim->profiles[i].max_speed = MAX_SPEED * sim->setup.settings.units_per_metre;
    }
    for (uint32_t i = 0; i < sim->count; i++) {
        sim->handoffs[i] = (jostle_handoff){.max_acceleration = 0};
        sim->agents[i].flags &= JOSTLE_AGENT_KINEMATIC | JOSTLE_AGENT_FLYING;
        memset(sim->agents[i].velocity, 0, sizeof sim->agents[i].velocity);
    }
    return with_capacity(sim);
}

static void add_push(struct sim *sim, uint64_t id, float x, float y, float z) {
    sim->pushes[sim->push_count++] = (jostle_push){.id = id, .impulse = {x, y, z}};
}

static void add_random_impulses(struct sim *sim, uint64_t rng, uint32_t push_count, uint32_t blast_count) {
    const float metre = sim->setup.settings.units_per_metre;
    for (; sim->push_count < push_count; sim->push_count++) {
        jostle_push *added = &sim->pushes[sim->push_count];
        *added = (jostle_push){.id = sim->agents[random_below(&rng, sim->count)].id};
        added->id += random_below(&rng, 10) == 0;
        for (uint32_t axis = 0; axis < 3; axis++)
            added->impulse[axis] = random_between(&rng, -20, 20) * metre;
    }
    for (; sim->blast_count < blast_count; sim->blast_count++) {
        const jostle_agent *near = &sim->agents[random_below(&rng, sim->count)];
        const float max_radius = random_below(&rng, 10) ? 6 : random_below(&rng, 4) ? 60 : MAX_BLAST_RADIUS_M;
        jostle_blast *added = &sim->blasts[sim->blast_count];
        *added = (jostle_blast){.flags = random_below(&rng, 4)};
        for (uint32_t axis = 0; axis < 3; axis++)
            added->position[axis] = near->position[axis] + random_between(&rng, -3, 3) * metre;
        added->radius = random_between(&rng, 0.01f, max_radius) * metre;
        added->impulse = random_between(&rng, -5, 5) * metre;
        added->lift = random_between(&rng, -1, 1) * metre;
        added->filter = random_filter(&rng, near->id);
    }
}

static void add_expected_velocity(const struct sim *sim, const jostle_agent *agent, double velocity[3]) {
    if (agent->flags & JOSTLE_AGENT_KINEMATIC) return;
    for (const jostle_push *push = sim->pushes; push < sim->pushes + sim->push_count; push++)
        for (uint32_t axis = 0; push->id == agent->id && axis < 3; axis++)
            velocity[axis] += (double)push->impulse[axis] / agent->mass;
    for (const jostle_blast *blast = sim->blasts; blast < sim->blasts + sim->blast_count; blast++) {
        double outward[3];
        const double gap = capsule_gap(sim, agent, agent->position, blast->position, outward);
        if (gap > blast->radius || !filter_accepts(sim, &blast->filter, agent)) continue;
        const double scale = (blast->flags & JOSTLE_BLAST_NO_FALLOFF ? 1 : 1 - fmax(gap, 0) / blast->radius) /
                             (blast->flags & JOSTLE_BLAST_IGNORE_MASS ? 1 : agent->mass);
        for (uint32_t axis = 0; axis < 3; axis++)
            velocity[axis] -= scale * blast->impulse * outward[axis] / (gap + agent->radius);
        velocity[sim->setup.settings.up_axis == JOSTLE_UP_Y ? 1 : 2] += scale * blast->lift;
    }
}

static void impulses_match_brute_force_on_random_scenes(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 24; seed++) {
        struct sim *sim = in_free_space(random_scene(seed, 700));
        sim->agents[0].radius = 90 * sim->setup.settings.units_per_metre;
        add_random_impulses(sim, seed, seed % 4 == 0 ? 0 : 2500,
                            seed % 4 == 1 ? 0
                            : seed == 2   ? MAX_BLASTS
                                          : 200);
        sim_solve(sim);
        for (uint32_t i = 0; i < sim->count; i++) {
            double velocity[3] = {0, 0, 0};
            add_expected_velocity(sim, &sim->agents[i], velocity);
            for (uint32_t axis = 0; axis < 3; axis++)
                assert_near(sim->results[i].velocity[axis], velocity[axis],
                            1e-4 * sim->setup.settings.units_per_metre);
        }
        sim_free(sim);
    }
}

static void impulses_are_identical_for_any_order_threads_and_isa(void **state) {
    (void)state;
    struct sim *sim = with_capacity(random_scene(4, 1200));
    add_random_impulses(sim, 4, 5000, 300);
    sim_solve(sim);
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa)) continue;
        struct sim *other = sim_copy(sim);
        other->setup.isa = isa;
        other->thread_count = 2 + isa;
        for (uint32_t i = 0; i < sim->count; i++) {
            other->agents[i] = sim->agents[i * 7 % sim->count];
            other->handoffs[i] = sim->handoffs[i * 7 % sim->count];
        }
        for (uint32_t i = 0; i < sim->push_count; i++)
            other->pushes[i] = sim->pushes[i * 7 % sim->push_count];
        for (uint32_t i = 0; i < sim->blast_count; i++)
            other->blasts[i] = sim->blasts[i * 7 % sim->blast_count];
        sim_solve(other);
        assert_int_equal(other->report.hash, sim->report.hash);
        sim_free(other);
    }
    sim_free(sim);
}

static void a_small_push_survives_among_huge_ones_that_cancel(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1));
    sim_add(sim, 0, 0, 0);
    struct sim *via_handoff = sim_copy(sim);
    via_handoff->handoffs[0].impulse[0] = 123.456f;
    via_handoff->handoffs[0].impulse[2] = sim->handoffs[0].impulse[2] = 300;
    for (uint32_t i = 0; i < 4001; i++)
        add_push(sim, 1, i < 2000 ? MAX_IMPULSE : i > 2000 ? -MAX_IMPULSE : 123.456f, 0, 0);
    sim_solve(sim);
    sim_solve(via_handoff);
    assert_true(same_result(&sim->results[0], &via_handoff->results[0]));
    sim_free(sim);
    sim_free(via_handoff);
}

static void impulses_do_not_change_which_agents_are_rejected(void **state) {
    (void)state;
    struct sim *sim = sim_new(8);
    sim_add_square(sim, 8, 5, 0, 0);
    in_free_space(sim);
    sim->agents[0].mass = MIN_MASS_KG;
    sim->handoffs[1].impulse[0] = -MAX_IMPULSE;
    sim->agents[2].position[1] = NAN;
    sim->agents[3].radius = 1e30f;
    sim->agents[4].profile = 60000;
    sim->agents[5].mass = 0;
    sim->agents[6].height = -INFINITY;
    sim->handoffs[7].impulse[2] = NAN;
    for (uint32_t id = 1; id <= 8; id++) add_push(sim, id, MAX_IMPULSE, 0, 0);
    sim->blasts[sim->blast_count++] = (jostle_blast){.radius = 100, .impulse = MAX_IMPULSE};
    sim_solve(sim);
    assert_int_equal(sim->report.rejected_count, 7);
    assert_near(sim->results[0].velocity[0], MAX_SPEED, 0.01);
    sim_free(sim);
}

static void a_blast_on_an_agents_axis_throws_it_horizontally(void **state) {
    (void)state;
    struct sim *sim = sim_new(1);
    sim_add(sim, 2, 3, 0);
    in_free_space(sim);
    sim->blasts[sim->blast_count++] = (jostle_blast){.position = {2, 3, 1}, .radius = 1, .impulse = 400};
    sim_run(sim, 1);
    assert_near(sim_speed(sim, 0), 5, 1e-4);
    assert_near(sim->agents[0].velocity[2], 0, 0);
    sim_free(sim);
}

static void assert_frame_fails(struct sim *sim, const char *message) {
    sim_solve(sim);
    assert_non_null(sim->report.error);
    assert_contains(sim->report.error->text, message);
}

static void the_error_names_the_field_and_value_of_the_first_bad_impulse(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1));
    sim_add(sim, 0, 0, 0);
    sim->thread_count = 2;
    add_random_impulses(sim, 1, 5000, 3);
    sim->pushes[1500].impulse[1] = INFINITY;
    sim->pushes[4000].reserved = 9;
    assert_frame_fails(sim, "pushes[1500].impulse[1] is inf");
    sim->pushes[1500].impulse[1] = 0;
    assert_frame_fails(sim, "pushes[4000].reserved is 9");
    sim->push_count = 4000;

    const struct {
        jostle_blast blast;
        const char *message;
    } cases[] = {
        {{.radius = 0}, "blasts[2].radius is 0"},
        {{.radius = 1, .position = {0, 3e6, 0}}, "position[1] is 3e+06"},
        {{.radius = 1, .impulse = NAN}, "impulse is nan"},
        {{.radius = 1, .lift = -1e20f}, "lift is -1e+20"},
        {{.radius = 1, .flags = 17}, "unknown bits 0x10"},
        {{.radius = 1, .filter = {.team_rule = 4}}, "team_rule is 4"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        sim->blasts[2] = cases[i].blast;
        assert_frame_fails(sim, cases[i].message);
    }
    sim->blast_count = 2;
    sim_solve(sim);
    assert_null(sim->report.error);
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impulses_match_brute_force_on_random_scenes),
        cmocka_unit_test(impulses_are_identical_for_any_order_threads_and_isa),
        cmocka_unit_test(a_small_push_survives_among_huge_ones_that_cancel),
        cmocka_unit_test(impulses_do_not_change_which_agents_are_rejected),
        cmocka_unit_test(a_blast_on_an_agents_axis_throws_it_horizontally),
        cmocka_unit_test(the_error_names_the_field_and_value_of_the_first_bad_impulse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
