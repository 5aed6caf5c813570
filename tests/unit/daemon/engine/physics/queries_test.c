/* Queries about agents, checked against brute force. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/physics/query_oracle.h"
#include "tests/support/physics/random_scene.h"

enum { QUERY_CAPACITY = 4500, HIT_CAPACITY = 100000 };

static struct sim *with_capacity(struct sim *sim) {
    sim_reserve(sim, (struct record_counts){.obstacles = 8, .queries = QUERY_CAPACITY, .hits = HIT_CAPACITY});
    return sim;
}

static jostle_query *ask(struct sim *sim, uint32_t kind, double x, double y, double z, float distance) {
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
        ask_at_random(sim, seed, 150);
        sim_solve(sim);
        hit_count += check_answers(sim);
        sim_free(sim);
    }
    assert_true(hit_count > 10000);
}

static uint32_t passes_to_ask_again(struct sim *sim) {
    const struct frame member = {
        .counts = {.agents = sim->count, .queries = sim->query_count, .hits = HIT_CAPACITY},
        .queries = sim->queries,
        .answers = sim->answers,
        .hits = sim->hits};
    memset(sim->answers, 0xff, sim->query_count * sizeof *sim->answers);
    solver_add_queries(sim->solver, &member, 0);
    uint32_t passes = 0;
    for (uint32_t count; (count = solver_next_pass(sim->solver)) > 0; passes++)
        for (uint32_t task = 0; task < count; task++) solver_run_task(sim->solver, task);
    return passes;
}

static void heavy_queries_are_answered_in_slices(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1500));
    sim_add_square(sim, 1500, 1, 0, 0);
    for (uint32_t i = 0; i < 60; i++) ask(sim, JOSTLE_QUERY_SPHERE, i, 0, 0, 1)->max_hits = 1500;
    sim_solve(sim);
    const uint32_t light_passes = passes_to_ask_again(sim);
    for (uint32_t i = 0; i < 60; i++) sim->queries[i].distance = 200;
    assert_true(passes_to_ask_again(sim) > light_passes + 5);
    assert_int_equal(check_answers(sim), 60 * 1500);
    sim_free(sim);
}

/* From the middle of a ring everyone ties, so each of these is more than a slice's work. */
static void heavy_queries_for_the_nearest_are_answered_in_slices(void **state) {
    (void)state;
    enum { RING_AGENTS = 9000, QUERIES = 20 };
    struct sim *sim = with_capacity(sim_new(RING_AGENTS));
    for (uint32_t i = 0; i < RING_AGENTS; i++) {
        const double angle = 2 * M_PI * i / RING_AGENTS;
        sim_add(sim, 1200 * cos(angle), 1200 * sin(angle), 0);
    }
    for (uint32_t i = 0; i < QUERIES; i++) ask(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 2000);
    sim_solve(sim);
    assert_true(passes_to_ask_again(sim) >= QUERIES);
    for (uint32_t i = 0; i < QUERIES; i++) {
        assert_int_equal(sim->answers[i].hit_count, 1);
        assert_near(hits_of(sim, i)->distance, 1199.6, 0.01);
    }
    sim_free(sim);
}

static void groups_of_one_team_hide_no_enemy(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(4096));
    sim_add_square(sim, 4096, 0.9, 0, 0);
    for (uint32_t i = 0; i < sim->count; i++)
        sim->agents[i].team = sim->agents[i].position[0] > 10 || i % 577 == 0 ? 2 : 1;
    ask_at_random(sim, 5, 200);
    for (uint32_t i = 0; i < sim->count; i += 7) {
        const jostle_agent *agent = &sim->agents[i];
        ask(sim, JOSTLE_QUERY_NEAREST, agent->position[0], agent->position[1], 0, 5)->filter =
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
            ask(sim, i % 4 ? JOSTLE_QUERY_SPHERE : JOSTLE_QUERY_SWEEP, 39 + i % 7, 0.19 * i - 37, 1, 2)
                ->max_hits = 8;
        sim_solve(sim);
        assert_true(sim->results[2501].position[0] > 41);
        assert_true(check_answers(sim) > 100);
        sim_free(sim);
    }
}

static void assert_same_answers(const struct sim *sim, const struct sim *reversed) {
    assert_memory_equal(sim->answers, reversed->answers, sim->query_count * sizeof *sim->answers);
    for (uint32_t query = 0; query < sim->query_count; query++) {
        for (uint32_t i = 0; i < sim->answers[query].hit_count; i++) {
            jostle_hit hit = hits_of(reversed, query)[i];
            if (hit.kind == JOSTLE_KIND_AGENT) hit.index = sim->count - 1 - hit.index;
            assert_memory_equal(&hits_of(sim, query)[i], &hit, sizeof hit);
        }
    }
}

static void assert_same_in_reverse_on_all_lanes(const struct sim *sim) {
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa)) continue;
        struct sim *other = sim_copy(sim);
        other->setup.isa = isa;
        other->thread_count = 1 + isa;
        for (uint32_t i = 0; i < sim->count; i++) {
            other->agents[i] = sim->agents[sim->count - 1 - i];
            other->handoffs[i] = sim->handoffs[sim->count - 1 - i];
        }
        sim_solve(other);
        assert_same_answers(sim, other);
        sim_free(other);
    }
}

static void answers_have_the_same_bits_in_any_order_and_on_any_threads_and_lanes(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct sim *sim = with_capacity(random_scene(seed, 1500));
        ask_at_random(sim, seed, 2200);
        sim_solve(sim);
        assert_same_in_reverse_on_all_lanes(sim);
        sim_free(sim);
    }
}

/* As a game does that picks targets. Such queries are answered several at a time. */
static void ask_for_everyones_nearest(struct sim *sim, uint64_t seed) {
    for (const jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++) {
        const double *feet = agent->position;
        const float distance = random_between(&seed, 0, 8) * sim->setup.settings.units_per_metre;
        jostle_query *query = ask(sim, JOSTLE_QUERY_NEAREST, feet[0], feet[1], feet[2], distance);
        query->filter =
            agent->id % 3 ? random_filter(&seed, agent->id) : (jostle_filter){.ignore_id = agent->id};
        query->max_hits = 1;
    }
}

static void everyones_nearest_matches_brute_force(void **state) {
    (void)state;
    uint32_t hit_count = 0;
    for (uint64_t seed = 1; seed <= effort(12); seed++) {
        struct sim *sim = with_capacity(random_scene(seed, 900));
        ask_for_everyones_nearest(sim, seed);
        sim_solve(sim);
        hit_count += check_answers(sim);
        assert_same_in_reverse_on_all_lanes(sim);
        sim_free(sim);
    }
    assert_true(hit_count > 300 * effort(12));
}

static void ties_for_the_nearest_go_to_the_lowest_id(void **state) {
    (void)state;
    enum { SIDE = 30 };
    struct sim *sim = with_capacity(sim_new(SIDE * SIDE));
    for (uint32_t row = 0; row < SIDE; row++)
        for (uint32_t column = 0; column < SIDE; column++) sim_add(sim, column, row, 0);
    for (const jostle_agent *agent = sim->agents; agent < sim->agents + sim->count; agent++)
        ask(sim, JOSTLE_QUERY_NEAREST, agent->position[0], agent->position[1], 1, 5)->filter.ignore_id =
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
    struct sim *unasked = sim_copy(sim);
    sim->setup.capacity.hits = 10;
    sim->hits[10].id = 777;
    for (uint32_t i = 0; i < 4; i++) ask(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 5)->max_hits = 4;
    ask(sim, JOSTLE_QUERY_NEAREST, 100, 0, 1, 5);
    sim_solve(sim);
    sim_solve(unasked);
    assert_answer(sim, 1, 4, 0);
    assert_answer(sim, 2, 2, JOSTLE_ANSWER_TRUNCATED);
    assert_memory_equal(hits_of(sim, 2), hits_of(sim, 0), 2 * sizeof(jostle_hit));
    assert_answer(sim, 3, 0, JOSTLE_ANSWER_TRUNCATED);
    assert_answer(sim, 4, 0, 0);
    assert_int_equal(sim->hits[10].id, 777);
    assert_int_equal(sim->report.hash, unasked->report.hash);
    sim_free(sim);
    sim_free(unasked);
}

static void a_bad_query_is_rejected_and_harms_no_other(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(1));
    sim_add(sim, 3, 0, 0);
    ask(sim, 0, 0, 0, 1, 5);
    ask(sim, JOSTLE_QUERY_SWEEP + 1, 0, 0, 1, 5);
    ask(sim, JOSTLE_QUERY_SPHERE, NAN, 0, 1, 5);
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 3e6, 5);
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, -1);
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, INFINITY);
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->max_hits = UINT32_MAX;
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->flags = 8;
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->reserved = 1;
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 1, 5)->filter.team_rule = 3;
    ask(sim, JOSTLE_QUERY_SECTOR, 0, 0, 1, 5)->half_angle = 3.2f;
    ask(sim, JOSTLE_QUERY_SECTOR, 0, 0, 1, 5)->direction[0] = 0;
    ask(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 5)->direction[2] = INFINITY;
    ask(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 5)->radius = NAN;
    const uint32_t good = sim->query_count;
    ask(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, FLT_MAX);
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
    for (uint32_t i = 0; i < 5; i++) ask(sim, JOSTLE_QUERY_SWEEP, 0, 0, 1, 20)->max_hits = i < 3 ? 4 : 2;
    sim->queries[1].flags = JOSTLE_QUERY_SKIP_AGENTS;
    sim->queries[2].flags = JOSTLE_QUERY_SKIP_GEOMETRY;
    sim->queries[4].flags = JOSTLE_QUERY_FIRST_HITS;
    sim_solve(sim);
    assert_answer(sim, 0, 3, 0);
    const jostle_hit *wall = &sim->hits[1];
    assert_true(sim->hits[0].id == 1 && wall->id == 50 && sim->hits[2].id == 2);
    assert_true(wall->kind == JOSTLE_KIND_GEOMETRY && wall->index == UINT32_MAX);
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
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 0, 5);
    ask(sim, JOSTLE_QUERY_SWEEP, 0, 3, 7, 5)->direction[1] = -1;
    sim_solve(sim);
    assert_answer(sim, 0, 1, 0);
    sim->count = 0;
    sim_solve(sim);
    assert_answer(sim, 0, 0, 0);
    assert_answer(sim, 1, 1, 0);
    const jostle_hit *floor = hits_of(sim, 1);
    assert_true(floor->id == 0 && floor->kind == JOSTLE_KIND_GEOMETRY && floor->normal[1] == 1);
    assert_near(floor->point[0], 3, 1e-4);
    assert_near(floor->point[2], 7, 1e-4);
    sim_free(sim);
}

/* A query that cost by its area would run out of steps here, and be flagged. */
static void endless_queries_cross_a_scattered_world(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(4000));
    for (uint32_t i = 0; i < 4; i++)
        sim_add_square(sim, 1000, 1.0, i % 2 ? 1.9e6 : -1.9e6, i < 2 ? 1.9e6 : -1.9e6);
    sim->agents[3500].team = 7;
    ask(sim, JOSTLE_QUERY_NEAREST, -1.9e6, 1.9e6, 0, FLT_MAX)->filter =
        (jostle_filter){.team = 7, .team_rule = JOSTLE_TEAM_ALLIES};
    ask(sim, JOSTLE_QUERY_SPHERE, 0, 0, 0, FLT_MAX)->max_hits = 4000;
    jostle_query *ray = ask(sim, JOSTLE_QUERY_SWEEP, -1.8e6, -1.8e6, 1, FLT_MAX);
    ray->direction[1] = 1;
    ray->max_hits = 100;
    sim_solve(sim);
    assert_answer(sim, 0, 1, 0);
    assert_int_equal(sim->hits[0].id, 3501);
    assert_answer(sim, 1, 4000, 0);
    assert_answer(sim, 2, 31, 0);
    sim_free(sim);
}

static void everyones_nearest_in_piles_is_identical_on_all_lanes(void **state) {
    (void)state;
    for (uint32_t spacing_mm = 10; spacing_mm <= 160; spacing_mm *= 4) {
        struct sim *sim = with_capacity(sim_new(1600));
        sim->setup.settings.substeps = sim->profile_count = 1;
        sim->profiles[0].mask = 0;
        sim_add_square(sim, 1600, spacing_mm / 1000.0, 0, 0);
        for (uint32_t i = 0; i < sim->count; i++) sim->agents[i].team = (uint16_t)(1 + (i % 97 == 0));
        ask_for_everyones_nearest(sim, spacing_mm);
        sim_solve(sim);
        assert_same_in_reverse_on_all_lanes(sim);
        sim_free(sim);
    }
}

static void a_pile_up_truncates_a_query_identically_on_all_lanes(void **state) {
    (void)state;
    struct sim *sim = with_capacity(sim_new(20000));
    sim->setup.settings.substeps = 1;
    sim->profile_count = 1;
    sim->profiles[0].mask = 0;
    sim_add_square(sim, 20000, 0, 0, 0);
    ask(sim, JOSTLE_QUERY_NEAREST, 0, 0, 1, 1)->max_hits = 3;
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
        cmocka_unit_test(heavy_queries_for_the_nearest_are_answered_in_slices),
        cmocka_unit_test(groups_of_one_team_hide_no_enemy),
        cmocka_unit_test(agents_thrown_far_from_their_cells_are_found_where_they_end),
        cmocka_unit_test(answers_have_the_same_bits_in_any_order_and_on_any_threads_and_lanes),
        cmocka_unit_test(everyones_nearest_matches_brute_force),
        cmocka_unit_test(ties_for_the_nearest_go_to_the_lowest_id),
        cmocka_unit_test(everyones_nearest_in_piles_is_identical_on_all_lanes),
        cmocka_unit_test(hits_past_the_capacity_are_flagged_and_change_nothing),
        cmocka_unit_test(a_bad_query_is_rejected_and_harms_no_other),
        cmocka_unit_test(a_sweep_orders_agents_and_geometry_together),
        cmocka_unit_test(a_frame_with_no_agents_still_answers),
        cmocka_unit_test(endless_queries_cross_a_scattered_world),
        cmocka_unit_test(a_pile_up_truncates_a_query_identically_on_all_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
