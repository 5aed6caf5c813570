/* Tests that no result depends on the route cache, or on how the work is divided, and that the cache does
 * save work. Cost is measured by counts of work, and never by time. */
#include <stdlib.h>

#include "tests/support/physics/orders_scene.h"

enum { AGENTS = 150 };

static void assert_same_output(const struct sim *a, const struct sim *b) {
    assert_null(a->report.error);
    assert_null(b->report.error);
    assert_int_equal(a->report.hash, b->report.hash);
    assert_int_equal(sim_digest(a), sim_digest(b));
    for (uint32_t i = 0; i < a->query_count; i++) {
        const jostle_answer *answer = &a->answers[i];
        assert_memory_equal(answer, &b->answers[i], sizeof *answer);
        assert_memory_equal(a->hits + answer->first_hit, b->hits + answer->first_hit,
                            answer->hit_count * sizeof *a->hits);
    }
}

/* Exchanges the solvers, and so the caches, of two sims with the same setup. */
static void swap_solvers(struct sim *a, struct sim *b) {
    const struct sim saved = *a;
    a->solver = b->solver;
    a->memory = b->memory;
    b->solver = saved.solver;
    b->memory = saved.memory;
}

/* Plays a scene with one lasting cache. At intervals, a copy with an empty cache must give the same frame. */
static void compare_with_copies(uint64_t seed, uint32_t frame_count, uint32_t interval,
                                void (*vary)(struct sim *copy, uint64_t *random)) {
    struct sim *sim = orders_scene_new(seed, AGENTS);
    uint32_t seen_flags = 0;
    for (uint32_t frame = 1; frame <= frame_count; frame++) {
        orders_scene_change(sim, &seed);
        struct sim *copy = frame % interval == 0 ? sim_copy(sim) : NULL;
        sim_run(sim, 1);
        for (uint32_t i = 0; i < sim->count; i++) seen_flags |= sim->results[i].flags;
        if (!copy) continue;
        if (vary) vary(copy, &seed);
        sim_solve(copy);
        assert_same_output(sim, copy);
        sim_free(copy);
    }
    assert_true(seen_flags & JOSTLE_RESULT_NO_ROUTE);
    assert_in_range(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), AGENTS * 3 / 4, AGENTS);
    sim_free_with_level(sim);
}

static void a_repaired_cache_gives_the_results_of_an_empty_one(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= scaled_count(3); seed++)
        compare_with_copies(seed, scaled_count(180), 15, NULL);
}

/* On open ground a building splits large tiles, and its removal merges them, which changes their neighbours'
 * links. */
static void a_cache_of_open_ground_stays_right_as_buildings_come_and_go(void **state) {
    (void)state;
    for (uint64_t round = 1, seed = 1; round <= scaled_count(40); round++) {
        struct sim *sim = orders_sim_new(1);
        for (int i = 0; i < 20; i++) {
            double ends[2][3] = {{0}};
            for (int j = 0; j < 4; j++) ends[j / 2][j % 2] = random_between(&seed, -200, 200);
            add_path_query(sim, ends[0], ends[1]);
        }
        for (int change = 0; change < 5; change++) {
            const double x = random_between(&seed, -150, 150), y = random_between(&seed, -150, 150),
                         length = random_between(&seed, 5, 120);
            if (change == 3) sim->obstacles[0] = sim->obstacles[--sim->obstacle_count];
            if (change != 3)
                add_block_obstacle(sim, x, y, 0, x + (change % 2 ? length : 4), y + (change % 2 ? 4 : length),
                                   3);
            sim_solve(sim);
        }
        struct sim *copy = sim_copy(sim);
        sim_solve(copy);
        assert_same_output(sim, copy);
        sim_free(copy);
        sim_free(sim);
    }
}

#define SHUFFLE_STEP(type, array, a, b) \
    do {                                \
        const type saved = (array)[a];  \
        (array)[a] = (array)[b];        \
        (array)[b] = saved;             \
    } while (0)

static void shuffle_records(struct sim *sim, uint64_t *random) {
    for (uint32_t i = 1; i < sim->count; i++) {
        const uint32_t other = random_below(random, i + 1);
        SHUFFLE_STEP(jostle_agent, sim->agents, i, other);
        SHUFFLE_STEP(jostle_handoff, sim->handoffs, i, other);
        SHUFFLE_STEP(jostle_order, sim->orders, i, other);
        if (i < sim->goal_count) SHUFFLE_STEP(jostle_goal, sim->goals, i, other);
        if (i < sim->area_count) SHUFFLE_STEP(jostle_area, sim->areas, i, other);
    }
}

static void the_order_of_agents_goals_and_areas_does_not_matter(void **state) {
    (void)state;
    compare_with_copies(11, 60, IS_SANITIZED ? 30 : 10, shuffle_records);
}

static void use_threads_and_another_isa(struct sim *sim, uint64_t *random) {
    sim->thread_count = 1 + random_below(random, 4);
    do sim->setup.isa = random_below(random, ISA_COUNT);
    while (!isa_available(sim->setup.isa));
}

static void threads_and_instruction_sets_do_not_matter(void **state) {
    (void)state;
    compare_with_copies(12, IS_SANITIZED ? 10 : 60, 10, use_threads_and_another_isa);
}

static void a_cache_that_many_threads_repair_stays_right(void **state) {
    (void)state;
    struct sim *sim = orders_scene_new(13, AGENTS), *threaded = sim_copy(sim);
    threaded->thread_count = 3;
    uint64_t seeds[2] = {1, 1};
    for (uint32_t frame = 0; frame < (IS_SANITIZED ? 12 : 60); frame++) {
        orders_scene_change(sim, &seeds[0]);
        orders_scene_change(threaded, &seeds[1]);
        sim_run(sim, 1);
        sim_run(threaded, 1);
        assert_same_output(sim, threaded);
    }
    sim_free(threaded);
    sim_free_with_level(sim);
}

static void a_rollback_gives_the_same_frames_from_a_cache_of_the_future(void **state) {
    (void)state;
    uint64_t seed = 14;
    struct sim *sim = orders_scene_new(seed, AGENTS);
    for (uint32_t round = 0; round < scaled_count(6); round++) {
        struct sim *replay = sim_copy(sim);
        uint64_t replay_seed = seed, digests[20];
        for (size_t frame = 0; frame < COUNT_OF(digests); frame++) {
            orders_scene_change(sim, &seed);
            sim_run(sim, 1);
            digests[frame] = sim_digest(sim);
        }
        swap_solvers(sim, replay);
        for (size_t frame = 0; frame < COUNT_OF(digests); frame++) {
            orders_scene_change(replay, &replay_seed);
            sim_run(replay, 1);
            assert_int_equal(sim_digest(replay), digests[frame]);
        }
        swap_solvers(sim, replay);
        sim_free(replay);
    }
    sim_free_with_level(sim);
}

/* ---- Memory and work */

/* Pillars 4 m apart make every tile of a square costly to keep. */
static struct sim *forest(uint32_t side, uint32_t max_agents) {
    struct sim *sim = orders_sim_new(max_agents);
    jostle_obstacle *pillars = calloc((size_t)side * side, sizeof *pillars);
    assert_non_null(pillars);
    for (uint32_t i = 0; i < side * side; i++) {
        const uint32_t row = i / side;
        pillars[i] = (jostle_obstacle){.position = {4.0 * (i % side) + 2, 4.0 * row + 2, 1},
                                       .half_extents = {0.7f, 0.7f, 1},
                                       .shape = JOSTLE_SHAPE_CYLINDER};
    }
    sim_set_level(sim, (jostle_geometry){.plane_count = 1,
                                         .planes = &(jostle_plane){.normal = {0, 0, 1}},
                                         .obstacle_count = side * side,
                                         .obstacles = pillars});
    free(pillars);
    return sim;
}

static void a_cache_that_overflows_costs_work_and_changes_no_result(void **state) {
    (void)state;
    skip_unless(!IS_SANITIZED, "no-sanitizer");
    enum { SIDE = 100, COUNT = 200 };
    struct sim *sim = forest(SIDE, COUNT);
    uint64_t seed = 1;
    for (uint32_t id = 1; id <= COUNT; id++) {
        const double x = 4.0 * random_below(&seed, SIDE - 10), y = 4.0 * random_below(&seed, SIDE - 10);
        add_goal(sim, id, x + 40, y + 36, 0);
        add_ordered(sim, x, y, id);
    }
    struct sim *small = sim_copy(sim);
    small->setup.route_cache_mib = MIN_ROUTE_CACHE_MIB;
    for (int frame = 0; frame < 2; frame++) {
        sim_solve(sim);
        sim_solve(small);
        assert_same_output(sim, small);
    }
    assert_int_equal(sim->report.tile_count, 0);
    assert_in_range(small->report.tile_count, 1, UINT32_MAX);
    sim_free(small);
    sim_free_with_level(sim);
}

static void an_army_shares_one_field_and_a_building_rebuilds_a_few_tiles(void **state) {
    (void)state;
    struct sim *sim = forest(40, 400);
    add_goal(sim, 1, 152, 152, 0);
    add_ordered(sim, 0, 0, 1);
    sim_run(sim, 1);
    const uint32_t first_tiles = sim->report.tile_count;
    const uint64_t first_work = sim->report.route_work;
    for (uint32_t i = 1; i < 400; i++) {
        const uint32_t row = i / 20;
        add_ordered(sim, -1.0 * (i % 20), -1.0 * row, 1);
    }
    sim_run(sim, 1);
    assert_in_range(sim->report.tile_count, 0, first_tiles);
    assert_in_range(sim->report.route_work, 1, first_work + UINT64_C(400) * 200);
    sim_run(sim, 1);
    assert_in_range(sim->report.route_work, 0, 400 * 20);

    add_block_obstacle(sim, 76, 76, 0, 84, 84, 3);
    sim_run(sim, 1);
    assert_in_range(sim->report.tile_count, 1, 4);
    sim_free_with_level(sim);
}

static void open_ground_costs_by_the_logarithm_of_the_distance(void **state) {
    (void)state;
    for (uint32_t distance = 100; distance <= 1000000; distance *= 100) {
        struct sim *sim = orders_sim_new(1);
        add_block_obstacle(sim, 5, -5, 0, 6, 5, 3);
        add_goal(sim, 1, distance, 0.3 * distance, 0);
        add_ordered(sim, 0, 0, 1);
        sim_run(sim, 1);
        assert_false(sim->results[0].flags & JOSTLE_RESULT_NO_ROUTE);
        assert_in_range(sim->report.tile_count, 1, 2000);
        run_for(sim, 10);
        assert_real_in_range(sim->agents[0].position[0], 22, 30);
        sim_free(sim);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repaired_cache_gives_the_results_of_an_empty_one),
        cmocka_unit_test(a_cache_of_open_ground_stays_right_as_buildings_come_and_go),
        cmocka_unit_test(the_order_of_agents_goals_and_areas_does_not_matter),
        cmocka_unit_test(threads_and_instruction_sets_do_not_matter),
        cmocka_unit_test(a_cache_that_many_threads_repair_stays_right),
        cmocka_unit_test(a_rollback_gives_the_same_frames_from_a_cache_of_the_future),
        cmocka_unit_test(a_cache_that_overflows_costs_work_and_changes_no_result),
        cmocka_unit_test(an_army_shares_one_field_and_a_building_rebuilds_a_few_tiles),
        cmocka_unit_test(open_ground_costs_by_the_logarithm_of_the_distance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
