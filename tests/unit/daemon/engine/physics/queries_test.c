/* Checks queries about agents against brute force, and tests their limits and validation. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/physics/combat_oracle.h"
#include "tests/support/physics/query_oracle.h"
#include "tests/support/physics/random_scene.h"

enum { QUERY_CAPACITY = 4500, HIT_CAPACITY = 100000 };

static struct sim *with_capacity(struct sim *sim) {
    sim_reserve(sim, (struct record_counts){.obstacles = 8, .queries = QUERY_CAPACITY, .hits = HIT_CAPACITY});
    return sim;
}

static jostle_query *add_query(struct sim *sim, uint32_t kind, double x, double y, double z, float distance) {
    jostle_query *query = &sim->queries[sim->query_count++];
    *query =
        (jostle_query){.position = {x, y, z}, .direction = {1, 0, 0}, .distance = distance, .kind = kind};
    return query;
}

static const jostle_hit *hits_of(const struct sim *sim, uint32_t query) {
    return &sim->hits[sim->answers[query].first_hit];
}

static void assert_answer(const struct sim *sim, uint32_t query, uint32_t hit_count, uint32_t flags) {
    assert_int_equal(sim->answers[query].hit_count, hit_count);
    assert_int_equal(sim->answers[query].flags, flags);
}

static void answers_match_brute_force_on_random_scenes(void **state) {
    (void)state;
    uint32_t hit_count = 0;
    for (uint64_t seed = 1; seed <= 36; seed++) {
        struct sim *sim = with_capacity(random_scene(seed, seed % 4 ? 700 : 2500));
        add_random_queries(sim, seed, 150);
        sim_solve(sim);
        hit_count += check_answers(sim);
        sim_free(sim);
    }
    assert_true(hit_count > 10000);
}

/* Answers the last frame's queries again, and returns how many passes that takes. A task yields after a
 * bounded slice of work and its pass is repeated, so heavier queries take more passes. */
static uint32_t count_query_passes(struct sim *sim) {
    const struct frame frame = {
        .counts = {.agents = sim->count, .queries = sim->query_count, .hits = HIT_CAPACITY},
        .queries = sim->queries,
        .answers = sim->answers,
        .hits = sim->hits};
    memset(sim->answers, 0xff, sim->query_count * sizeof *sim->answers);
    solver_add_queries(sim->solver, &frame, 0);
    uint32_t passes = 0;
    for (uint32_t count; (count = solver_next_pass(sim->solver)) > 0; passes++)
        for (uint32_t task = 0; task < count; task++) solver_run_task(sim->solver, task);
    return passes;
}

static void heavy_queries_are_answered_in_slices(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1500));
    sim_add_square(sim, 1500, 1, 0, 0);
    for (uint32_t i = 0; i < 60; i++) add_query(sim, JOSTLE_QUERY_SPHERE, i, 0, 0, 1)->max_hits = 1500;
    sim_solve(sim);
    const uint32_t light_passes = count_query_passes(sim);
    for (uint32_t i = 0; i < 60; i++) sim->queries[i].distance = 200;
    assert_true(count_query_passes(sim) > light_passes + 5);
    assert_int_equal(check_answers(sim), 60 * 1500);
    sim_free(sim);
}

/* All agents of a ring are equally far from its centre, so each query there needs more than one slice of
 * work. */
static void heavy_nearest_queries_are_answered_in_slices(void **state) {
    (void)state;
    enum { RING_AGENTS = 9000, QUERIES = 20 };
    struct sim *sim = with_capacity(sim_new(RING_AGENTS));
    for (uint32_t i = 0; i < RING_AGENTS; i++) {
        const double angle = 2 * M_PI * i / RING_AGENTS;
        sim_add(sim, 1200 * cos(angle), 1200 * sin(angle), 0);
    }
    for (uint32_t i = 0; i < QUERIES; i++) add_query(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 2000);
    sim_solve(sim);
    assert_true(count_query_passes(sim) >= QUERIES);
    for (uint32_t i = 0; i < QUERIES; i++) {
        assert_int_equal(sim->answers[i].hit_count, 1);
        assert_near(hits_of(sim, i)->distance, 1199.6, 0.01);
    }
    sim_free(sim);
}

static void a_team_filter_finds_lone_enemies_among_allies(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(4096));
    sim_add_square(sim, 4096, 0.9, 0, 0);
    for (uint32_t i = 0; i < sim->count; i++)
        sim->agents[i].team = sim->agents[i].position[0] > 10 || i % 577 == 0 ? 2 : 1;
    add_random_queries(sim, 5, 200);
    for (uint32_t i = 0; i < sim->count; i += 7) {
        const jostle_agent *agent = &sim->agents[i];
        add_query(sim, JOSTLE_QUERY_NEAREST, agent->position[0], agent->position[1], 0, 5)->filter =
            (jostle_filter){.team = agent->team, .team_rule = JOSTLE_TEAM_ENEMIES};
    }
    sim_solve(sim);
    assert_true(check_answers(sim) > 300);
    sim_free(sim);
}

static void agents_thrown_far_from_their_cells_are_found_where_they_end(void **state) {
    (void)state;
    for (uint32_t substeps = 1; substeps <= 4; substeps += 3) {
        struct sim *sim = with_capacity(sim_new(2600));
        sim->setup.settings.substeps = substeps;
        sim_add_square(sim, 2500, 1.5, 0, 0);
        for (uint32_t i = 0; i < 25; i++) {
            const uint32_t ram = sim_add_coasting(sim, 37.8, 3.0 * i - 36.7, 400);
            sim->agents[ram].flags = JOSTLE_AGENT_KINEMATIC;
            sim_add(sim, 39, 3.0 * i - 36.6, 0);
        }
        for (uint32_t i = 0; i < 400; i++)
            add_query(sim, i % 4 ? JOSTLE_QUERY_SPHERE : JOSTLE_QUERY_SWEEP, 39 + i % 7, 0.19 * i - 37, 1, 2)
                ->max_hits = 8;
        sim_solve(sim);
        assert_true(sim->results[2501].position[0] > 41);
        assert_true(check_answers(sim) > 100);
        sim_free(sim);
    }
}

static void answers_are_identical_for_any_order_threads_and_isa(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct sim *sim = with_capacity(random_scene(seed, 1500));
        add_random_queries(sim, seed, 2200);
        sim_solve(sim);
        assert_same_in_any_order(sim);
        sim_free(sim);
    }
}

/* Adds the queries of a game that picks a target for each agent. The solver answers such queries in SIMD
 * packets. */
static void add_nearest_query_per_agent(struct sim *sim, uint64_t seed) {
    for (const jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++) {
        const double *feet = agent->position;
        const float distance = random_between(&seed, 0, 8) * sim->setup.settings.units_per_metre;
        jostle_query *query = add_query(sim, JOSTLE_QUERY_NEAREST, feet[0], feet[1], feet[2], distance);
        query->filter =
            agent->id % 3 ? random_filter(&seed, agent->id) : (jostle_filter){.ignore_id = agent->id};
        query->max_hits = 1;
    }
}

static void a_nearest_query_per_agent_matches_brute_force(void **state) {
    (void)state;
    uint32_t hit_count = 0;
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct sim *sim = with_capacity(random_scene(seed, 900));
        add_nearest_query_per_agent(sim, seed);
        sim_solve(sim);
        hit_count += check_answers(sim);
        assert_same_in_any_order(sim);
        sim_free(sim);
    }
    assert_true(hit_count > 300 * scaled_count(12));
}

static void ties_for_the_nearest_go_to_the_lowest_id(void **state) {
    (void)state;
    enum { SIDE = 30 };
    struct sim *sim = with_capacity(sim_new(SIDE * SIDE));
    for (uint32_t row = 0; row < SIDE; row++)
        for (uint32_t column = 0; column < SIDE; column++) sim_add(sim, column, row, 0);
    for (const jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++)
        add_query(sim, JOSTLE_QUERY_NEAREST, agent->position[0], agent->position[1], 1, 5)->filter.ignore_id =
            agent->id;
    sim_solve(sim);
    for (uint32_t i = SIDE; i < sim->count; i++)
        assert_int_equal(hits_of(sim, i)->id, sim->agents[i - SIDE].id);
    sim_free(sim);
}

static void hits_past_the_capacity_are_flagged_and_change_nothing(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(100));
    sim_add_square(sim, 100, 0.7, 0, 0);
    struct sim *without_queries = sim_copy(sim);
    sim->setup.capacity.hits = 10;
    sim->hits[10].id = 777;
    for (uint32_t i = 0; i < 4; i++) add_query(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 5)->max_hits = 4;
    add_query(sim, JOSTLE_QUERY_NEAREST, 100, 0, 1, 5);
    sim_solve(sim);
    sim_solve(without_queries);
    assert_answer(sim, 1, 4, 0);
    assert_answer(sim, 2, 2, JOSTLE_ANSWER_TRUNCATED);
    assert_memory_equal(hits_of(sim, 2), hits_of(sim, 0), 2 * sizeof(jostle_hit));
    assert_answer(sim, 3, 0, JOSTLE_ANSWER_TRUNCATED);
    assert_answer(sim, 4, 0, 0);
    assert_int_equal(sim->hits[10].id, 777);
    assert_int_equal(sim->report.hash, without_queries->report.hash);
    sim_free(sim);
    sim_free(without_queries);
}

static void a_bad_query_is_rejected_and_harms_no_other(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1));
    sim_add(sim, 3, 0, 0);
    add_query(sim, 0, 0, 0, 1, 5);
    add_query(sim, JOSTLE_QUERY_GROUND + 1, 0, 0, 1, 5);
    add_query(sim, JOSTLE_QUERY_SPHERE, NAN, 0, 1, 5);
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 3e6, 5);
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, -1);
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, INFINITY);
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->max_hits = UINT32_MAX;
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->flags = 64;
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->flags = JOSTLE_QUERY_FROM_AGENT;
    add_query(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 5)->flags = JOSTLE_QUERY_IN_SIGHT;
    add_query(sim, JOSTLE_QUERY_SECTOR, 0, 0, 1, 5)->flags = JOSTLE_QUERY_FIND_GEOMETRY;
    add_query(sim, JOSTLE_QUERY_BOX, 0, 0, 1, 5)->radius = 0;
    add_query(sim, JOSTLE_QUERY_BOX, 0, 0, 1, 0)->radius = 1;
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->filter.team_rule = 4;
    add_query(sim, JOSTLE_QUERY_SECTOR, 0, 0, 1, 5)->half_angle = 3.2f;
    add_query(sim, JOSTLE_QUERY_SECTOR, 0, 0, 1, 5)->direction[0] = 0;
    add_query(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 5)->direction[2] = INFINITY;
    add_query(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 5)->radius = NAN;
    const uint32_t good = sim->query_count;
    add_query(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, FLT_MAX);
    sim_solve(sim);
    for (uint32_t i = 0; i < good; i++) assert_answer(sim, i, 0, JOSTLE_ANSWER_REJECTED);
    assert_answer(sim, good, 1, 0);
    assert_int_equal(sim->answers[good].first_hit, 0);
    assert_near(sim->hits[0].distance, 2.6, 1e-5);
    sim_free(sim);
}

static void a_sweep_orders_agents_and_geometry_together(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(2));
    sim_add(sim, 3, 0, 0);
    sim_add(sim, 9, 0, 0);
    sim->obstacles[sim->obstacle_count++] = (jostle_obstacle){
        .position = {6, 0, 1}, .half_extents = {1, 1, 1}, .id = 50, .shape = JOSTLE_SHAPE_BOX};
    for (uint32_t i = 0; i < 5; i++)
        add_query(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 20)->max_hits = i < 3 ? 4 : 2;
    sim->queries[1].flags = JOSTLE_QUERY_SKIP_AGENTS;
    sim->queries[2].flags = JOSTLE_QUERY_SKIP_GEOMETRY;
    sim->queries[4].flags = JOSTLE_QUERY_FIRST_HITS;
    sim_solve(sim);
    assert_answer(sim, 0, 3, 0);
    const jostle_hit *wall = &sim->hits[1];
    assert_int_equal(sim->hits[0].id, 1);
    assert_int_equal(wall->id, 50);
    assert_int_equal(sim->hits[2].id, 2);
    assert_int_equal(wall->kind, JOSTLE_KIND_GEOMETRY);
    assert_int_equal(wall->index, UINT32_MAX);
    assert_near(wall->point[0], 5, 1e-4);
    assert_near(wall->normal[0], -1, 1e-4);
    assert_answer(sim, 1, 1, 0);
    assert_answer(sim, 2, 2, 0);
    assert_answer(sim, 3, 2, JOSTLE_ANSWER_TRUNCATED);
    assert_answer(sim, 4, 2, 0);
    sim_free(sim);
}

static void a_frame_with_no_agents_still_answers(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1));
    sim_add(sim, 0, 0, 0);
    sim->setup.settings.up_axis = JOSTLE_UP_Y;
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 0, 5);
    add_query(sim, JOSTLE_QUERY_SWEEP, 0, 3, 7, 5)->direction[1] = -1;
    sim_solve(sim);
    assert_answer(sim, 0, 1, 0);
    sim->count = 0;
    sim_solve(sim);
    assert_answer(sim, 0, 0, 0);
    assert_answer(sim, 1, 1, 0);
    const jostle_hit *floor = hits_of(sim, 1);
    assert_int_equal(floor->id, 0);
    assert_int_equal(floor->kind, JOSTLE_KIND_GEOMETRY);
    assert_near(floor->normal[1], 1, 0);
    assert_near(floor->point[0], 3, 1e-4);
    assert_near(floor->point[2], 7, 1e-4);
    sim_free(sim);
}

/* If a query's cost grew with the area that it covers, these would exhaust their work budget and be flagged
 * as truncated. */
static void unbounded_queries_cross_a_sparse_world(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(4000));
    for (uint32_t i = 0; i < 4; i++)
        sim_add_square(sim, 1000, 1.0, i % 2 ? 1.9e6 : -1.9e6, i < 2 ? 1.9e6 : -1.9e6);
    sim->agents[3500].team = 7;
    add_query(sim, JOSTLE_QUERY_NEAREST, -1.9e6, 1.9e6, 0, FLT_MAX)->filter =
        (jostle_filter){.team = 7, .team_rule = JOSTLE_TEAM_ALLIES};
    add_query(sim, JOSTLE_QUERY_SPHERE, 0, 0, 0, FLT_MAX)->max_hits = 4000;
    jostle_query *ray = add_query(sim, JOSTLE_QUERY_SWEEP, -1.8e6, -1.8e6, 1, FLT_MAX);
    ray->direction[1] = 1;
    ray->max_hits = 100;
    sim_solve(sim);
    assert_answer(sim, 0, 1, 0);
    assert_int_equal(sim->hits[0].id, 3501);
    assert_answer(sim, 1, 4000, 0);
    assert_answer(sim, 2, 31, 0);
    sim_free(sim);
}

static void nearest_queries_in_piles_are_identical_on_every_isa(void **state) {
    (void)state;
    for (uint32_t spacing_mm = 10; spacing_mm <= 160; spacing_mm *= 4) {
        struct sim *sim = with_capacity(sim_new(1600));
        sim->setup.settings.substeps = sim->profile_count = 1;
        sim->profiles[0].mask = 0;
        sim_add_square(sim, 1600, spacing_mm / 1000.0, 0, 0);
        for (uint32_t i = 0; i < sim->count; i++) sim->agents[i].team = (uint16_t)(1 + (i % 97 == 0));
        add_nearest_query_per_agent(sim, spacing_mm);
        sim_solve(sim);
        assert_same_in_any_order(sim);
        sim_free(sim);
    }
}

static void a_pile_up_truncates_a_query_identically_with_and_without_simd(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(20000));
    sim->setup.settings.substeps = 1;
    sim->profile_count = 1;
    sim->profiles[0].mask = 0;
    sim_add_square(sim, 20000, 0, 0, 0);
    add_query(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 1)->max_hits = 3;
    struct sim *scalar = sim_copy(sim);
    scalar->setup.isa = ISA_SCALAR;
    sim_solve(sim);
    sim_solve(scalar);
    assert_answer(sim, 0, 3, JOSTLE_ANSWER_TRUNCATED);
    assert_memory_equal(sim->hits, scalar->hits, 3 * sizeof(jostle_hit));
    sim_free(sim);
    sim_free(scalar);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_match_brute_force_on_random_scenes),
        cmocka_unit_test(heavy_queries_are_answered_in_slices),
        cmocka_unit_test(heavy_nearest_queries_are_answered_in_slices),
        cmocka_unit_test(a_team_filter_finds_lone_enemies_among_allies),
        cmocka_unit_test(agents_thrown_far_from_their_cells_are_found_where_they_end),
        cmocka_unit_test(answers_are_identical_for_any_order_threads_and_isa),
        cmocka_unit_test(a_nearest_query_per_agent_matches_brute_force),
        cmocka_unit_test(ties_for_the_nearest_go_to_the_lowest_id),
        cmocka_unit_test(nearest_queries_in_piles_are_identical_on_every_isa),
        cmocka_unit_test(hits_past_the_capacity_are_flagged_and_change_nothing),
        cmocka_unit_test(a_bad_query_is_rejected_and_harms_no_other),
        cmocka_unit_test(a_sweep_orders_agents_and_geometry_together),
        cmocka_unit_test(a_frame_with_no_agents_still_answers),
        cmocka_unit_test(unbounded_queries_cross_a_sparse_world),
        cmocka_unit_test(a_pile_up_truncates_a_query_identically_with_and_without_simd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
