/* Tests that bad goals and areas fail a frame with a reason, that a bad order rejects only its agent, and
 * that any bits in an order's memory are harmless. */
#include <math.h>

#include "shm/base/integer_hash.h"
#include "tests/support/physics/orders_scene.h"

static struct sim *two_walkers(void) {
    struct sim *sim = orders_sim_new(2);
    add_goal(sim, 1, 10, 0, 0);
    add_goal(sim, 2, 10, 5, 0);
    add_ordered(sim, 0, 0, 1);
    add_ordered(sim, 0, 5, 2);
    return sim;
}

static void assert_frame_fails(struct sim *sim, const char *reason) {
    sim_solve(sim);
    assert_non_null(sim->report.error);
    assert_contains(sim->report.error->text, reason);
}

static void a_bad_goal_or_area_fails_the_frame_and_is_named(void **state) {
    (void)state;
    const struct {
        jostle_goal goal;
        const char *reason;
    } goals[] = {{{.id = 0}, "goals[1].id must not be 0"},
                 {{.id = 2, .position = {0, NAN}}, "goals[1].position[1] is"},
                 {{.id = 2, .position = {3e6}}, "goals[1].position[0] is 3e+06"},
                 {{.id = 2, .radius = -1}, "goals[1].radius is -1"},
                 {{.id = 2, .flags = 4}, "goals[1].flags has the unknown bits 0x4"}};
    const struct {
        jostle_area area;
        const char *reason;
    } areas[] = {{{.cost = 1}, "areas[0].layer must not be 0"},
                 {{.layer = 1}, "areas[0].cost is 0"},
                 {{.layer = 1, .cost = NAN}, "areas[0].cost is"}};
    struct sim *sim = two_walkers();
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        sim->goals[1] = goals[i].goal;
        assert_frame_fails(sim, goals[i].reason);
    }
    sim->goals[1] = (jostle_goal){.id = 2};
    sim->area_count = 1;
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        sim->areas[0] = areas[i].area;
        assert_frame_fails(sim, areas[i].reason);
    }
    sim->area_count = 0;
    run_until_arrived(sim, 0, 5);
    sim_free(sim);
}

static void a_bad_order_rejects_only_its_agent_and_comes_back_unchanged(void **state) {
    (void)state;
    const struct {
        jostle_order order;
        const char *reason;
    } cases[] = {
        {{.goal = 9, .speed = 3, .memory = 7}, "order.goal is 9, and the frame has no goal with that id"},
        {{.goal = 2, .speed = -1}, "order.speed is -1"},
        {{.goal = 2, .speed = NAN}, "order.speed is"},
        {{.goal = 2, .speed = 3, .offset = {0, INFINITY}}, "order.offset[1] is"},
        {{.goal = 3, .speed = 3}, "at most 4096 may share one"}};
    struct sim *sim = two_walkers();
    for (uint32_t i = 0; i <= MAX_GOALS_PER_ID; i++) add_goal(sim, 3, i, 0, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sim->orders[1] = cases[i].order;
        sim_run(sim, 1);
        struct error reason;
        assert_true(solver_explain_rejection(sim->solver, &reason));
        assert_contains(reason.text, cases[i].reason);
        assert_int_equal(sim->results[1].flags, JOSTLE_RESULT_REJECTED);
        assert_memory_equal(&sim->next_orders[1], &cases[i].order, sizeof(jostle_order));
        assert_real_in_range(sim->results[0].velocity[0], 0.1, 3);
    }
    sim_free(sim);
}

static void an_order_replaces_the_desired_velocity_unless_its_goal_is_0(void **state) {
    (void)state;
    struct sim *sim = two_walkers();
    sim_steer(sim, 0, -2, 0);
    sim_steer(sim, 1, -2, 0);
    sim->orders[1] = (jostle_order){.goal = 0, .speed = NAN};
    run_for(sim, 1);
    assert_near(sim->agents[0].velocity[0], 3, 0.001);
    assert_near(sim->agents[1].velocity[0], -2, 0.001);
    sim_free(sim);
}

static void a_new_goal_takes_effect_at_once_even_with_the_old_memory(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct sim *sim = two_walkers();
        add_block_obstacle(sim, 6, -3, 0, 7, 8, 3);
        run_for(sim, 0.5);
        sim->goals[1].position[0] = random_between(&seed, -50, -20);
        sim->orders[0].goal = 2;
        const float before = sim->agents[0].velocity[0];
        sim_run(sim, 1);
        assert_real_in_range(sim->agents[0].velocity[0], -3, before - 0.2);
        sim_free(sim);
    }
}

static void any_memory_is_harmless_and_is_soon_forgotten(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct sim *scene = orders_scene_new(seed, 100), *sim = two_walkers();
        for (uint32_t frame = 0; frame < 5; frame++) {
            for (uint32_t i = 0; i < scene->count; i++)
                scene->orders[i].memory = mix64(seed << 32 | frame << 16 | i);
            sim_run(scene, 1);
            assert_int_equal(sim_count_flagged(scene, JOSTLE_RESULT_REJECTED), 0);
        }
        sim->orders[0].memory = mix64(seed);
        run_for(sim, 10);
        assert_real_in_range(distance_to(sim, 0, 10, 0), 0, 0.5);
        sim_free(sim);
        sim_free_with_level(scene);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_goal_or_area_fails_the_frame_and_is_named),
        cmocka_unit_test(a_bad_order_rejects_only_its_agent_and_comes_back_unchanged),
        cmocka_unit_test(an_order_replaces_the_desired_velocity_unless_its_goal_is_0),
        cmocka_unit_test(a_new_goal_takes_effect_at_once_even_with_the_old_memory),
        cmocka_unit_test(any_memory_is_harmless_and_is_soon_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
