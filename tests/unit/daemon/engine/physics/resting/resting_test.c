/* Agents come to rest, are skipped, and wake in the frame in which anything reaches them.
 * resting_property_test.c checks that skipping changes no bit. */
#include "tests/support/physics/orders_sim.h"

enum { SIDE = 21, CAMP = SIDE * SIDE, MIDDLE = CAMP / 2, SETTLING_FRAMES = 20 };

/* Standing on the floor, with the middle one near the origin. */
static struct sim *new_camp(void) {
    struct sim *sim = sim_new(CAMP + 1);
    sim_reserve(sim,
                (struct record_counts){.obstacles = 4, .pushes = 1, .blasts = 1, .queries = 1, .hits = 1});
    sim_add_square(sim, CAMP, 1.5, 0, 0);
    return sim;
}

static void rest(struct sim *sim) {
    sim_run(sim, SETTLING_FRAMES);
    assert_int_equal(sim->report.skipped_count, sim->count);
}

/* Runs one frame, in which the middle agent must move, and most of the others must still be skipped. */
static void assert_middle_wakes(struct sim *sim) {
    sim_run(sim, 1);
    assert_true(sim->changes[MIDDLE] & CHANGE_MOVED);
    assert_int_equal(sim->changes[0], 0);
    assert_in_range(sim->report.skipped_count, CAMP / 2, CAMP - 1);
}

static void a_resting_camp_needs_no_search_and_no_pair(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    rest(sim);
    assert_int_equal(sim_work(sim), 0);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), CAMP);
    sim_free(sim);
}

static void a_neighbour_wakes_an_agent(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    rest(sim);
    sim_add_coasting(sim, -0.85, 0, 10);
    assert_middle_wakes(sim);
    assert_true(sim->agents[MIDDLE].velocity[0] > 1);
    sim_free(sim);
}

static void a_push_wakes_an_agent_and_it_rests_again(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    rest(sim);
    sim->pushes[sim->push_count++] = (jostle_push){.id = sim->agents[MIDDLE].id, .impulse = {40}};
    assert_middle_wakes(sim);
    rest(sim);
    sim_free(sim);
}

static void a_blast_wakes_an_agent(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    rest(sim);
    sim->blasts[sim->blast_count++] = (jostle_blast){.position = {0.6, 0, 1}, .radius = 0.5f, .impulse = 200};
    assert_middle_wakes(sim);
    assert_true(sim->agents[MIDDLE].velocity[0] < 0);
    sim_free(sim);
}

static void an_obstacle_that_moves_into_an_agent_wakes_it(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    jostle_obstacle *cart = add_block_obstacle(sim, -0.9, -0.2, 0, -0.45, 0.2, 2);
    rest(sim);
    cart->velocity[0] = 6;
    assert_middle_wakes(sim);
    assert_true(sim->agents[MIDDLE].position[0] > 0.03);
    sim_free(sim);
}

static void an_agent_falls_in_the_frame_in_which_its_support_goes(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    add_block_obstacle(sim, 100, 100, 0, 101, 101, 1);
    add_block_obstacle(sim, -0.5, -0.5, 0, 0.5, 0.5, 2);
    sim->agents[MIDDLE].position[2] = 2;
    rest(sim);
    sim->obstacle_count--;
    assert_middle_wakes(sim);
    assert_true(sim->agents[MIDDLE].velocity[2] < 0);
    sim_free(sim);
}

static void everyone_falls_in_the_frame_in_which_the_level_changes(void **state) {
    (void)state;
    struct sim *sim = new_camp(), *lower = sim_new(1);
    sim_set_level(sim, (jostle_geometry){.plane_count = 1, .planes = &(jostle_plane){.normal = {0, 0, 1}}});
    sim_set_level(lower,
                  (jostle_geometry){.plane_count = 1,
                                    .planes = &(jostle_plane){.position = {0, 0, -5}, .normal = {0, 0, 1}}});
    rest(sim);
    const struct level *own = sim->level;
    sim->level = lower->level;
    sim_run(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_GROUNDED), 0);
    sim->level = own;
    sim_free_with_level(sim);
    sim_free_with_level(lower);
}

static void a_query_finds_a_resting_agent_without_waking_it(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    sim->queries[sim->query_count++] =
        (jostle_query){.position = {0.5, 0, 1}, .distance = 3, .kind = JOSTLE_QUERY_NEAREST};
    rest(sim);
    assert_int_equal(sim->answers[0].hit_count, 1);
    assert_int_equal(sim->hits[0].index, MIDDLE);
    sim_free(sim);
}

/* Returns how often the solver had to start a frame again. */
static uint32_t run_beside_new_solvers(struct sim *sim, int frames) {
    uint32_t retry_count = 0;
    for (int frame = 0; frame < frames; frame++) {
        struct sim *cold = sim_copy(sim);
        sim_solve(cold);
        sim_run(sim, 1);
        assert_memory_equal(sim->results, cold->results, sim->count * sizeof *sim->results);
        retry_count += sim->report.retry_count;
        sim_free(cold);
    }
    return retry_count;
}

/* The solver's margins suit the camp's agents, and a push travels much farther along the large ones. */
static void a_push_travels_through_a_resting_rank_as_through_any_other(void **state) {
    (void)state;
    enum { RANK = 100 };
    struct sim *sim = sim_new(CAMP + RANK);
    sim->setup.settings.substeps = 16;
    for (uint32_t i = 0; i < RANK; i++) sim->agents[sim_add(sim, 8.0 * i, 0, 0)].radius = 4;
    sim_add_square(sim, CAMP, 1.5, 0, 100);
    rest(sim);
    sim->agents[0].mass = 1e5f;
    sim->agents[0].velocity[0] = 30;
    assert_int_not_equal(run_beside_new_solvers(sim, 20), 0);
    assert_true(sim->agents[20].velocity[0] > 1);
    sim_free(sim);
}

static void assert_jam_rests(float ally_softness, float friction, uint32_t frames) {
    struct sim *sim = sim_new(CAMP);
    sim->profile_count = 1;
    sim->profiles[0].ally_softness = ally_softness;
    sim->profiles[0].friction = friction;
    sim_add_square(sim, CAMP, 0.85, 0, 0);
    for (uint32_t i = 0; i < CAMP; i++) sim->agents[i].team = 1;
    sim_seek(sim, 0, 0, 0);
    sim_run(sim, 120);
    assert_true(sim->results[MIDDLE].pressure > 0);
    for (uint32_t i = 0; i < CAMP; i++) sim_steer(sim, i, 0, 0);
    sim_run(sim, frames);
    assert_int_equal(sim->report.skipped_count, CAMP);
    for (uint32_t i = 0; i < CAMP; i++)
        for (uint32_t j = 0; j < i; j++) assert_real_in_range(sim_distance(sim, i, j), 0.8 * 0.97, INFINITY);
    sim_free(sim);
}

static void a_jam_that_stops_comes_to_rest_within_seconds(void **state) {
    (void)state;
    assert_jam_rests(0, 0, 4 * 60);
    assert_jam_rests(0, 0.5f, 4 * 60);
    assert_jam_rests(0.3f, 0, 12 * 60);
}

static void an_army_rests_at_its_goal_until_the_goal_moves(void **state) {
    (void)state;
    enum { ARMY = 120 };
    struct sim *sim = orders_sim_new(ARMY);
    uint64_t seed = 1;
    jostle_goal *goal = add_goal(sim, 1, 5, 0, 0);
    add_column(sim, (struct column){ARMY, 12, 1, -5}, &seed);
    run_for(sim, 20);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), ARMY);
    assert_int_equal(sim->report.skipped_count, ARMY);
    goal->position[0] = 60;
    sim_run(sim, 1);
    assert_int_equal(sim_count_flagged(sim, JOSTLE_RESULT_ARRIVED), 0);
    assert_int_equal(sim->report.skipped_count, 0);
    sim_free(sim);
}

static void shuffling_the_array_changes_no_result_of_a_resting_camp(void **state) {
    (void)state;
    struct sim *sim = new_camp();
    rest(sim);
    const uint64_t digest = sim_digest(sim), hash = sim->report.hash;
    uint64_t random = 1;
    for (int frame = 0; frame < 10; frame++) {
        for (int swap = 0; swap < 1 << frame; swap++) {
            const uint32_t a = random_below(&random, CAMP), b = random_below(&random, CAMP);
            const jostle_agent agent = sim->agents[a];
            sim->agents[a] = sim->agents[b];
            sim->agents[b] = agent;
        }
        sim_run(sim, 1);
        assert_int_equal(sim_digest(sim), digest);
        assert_int_equal(sim->report.hash, hash);
    }
    sim_free(sim);
}

/* The ids descend, so that the frame also uses the arrays that find duplicates. */
static void most_of_a_resting_camp_can_leave_at_once_and_come_back(void **state) {
    (void)state;
    enum { COUNT = 4000 };
    struct sim *sim = sim_new(COUNT);
    sim_add_square(sim, COUNT, 1.5, 0, 0);
    for (uint32_t i = 0; i < COUNT; i++) sim->agents[i].id = COUNT - i;
    rest(sim);
    const uint64_t hash = sim->report.hash;
    for (uint32_t left = 10; left < COUNT; left *= 5) {
        sim->count = left;
        (void)run_beside_new_solvers(sim, 2);
        rest(sim);
        sim->count = COUNT;
        rest(sim);
        assert_int_equal(sim->report.hash, hash);
    }
    sim_free(sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resting_camp_needs_no_search_and_no_pair),
        cmocka_unit_test(a_neighbour_wakes_an_agent),
        cmocka_unit_test(a_push_wakes_an_agent_and_it_rests_again),
        cmocka_unit_test(a_blast_wakes_an_agent),
        cmocka_unit_test(an_obstacle_that_moves_into_an_agent_wakes_it),
        cmocka_unit_test(an_agent_falls_in_the_frame_in_which_its_support_goes),
        cmocka_unit_test(everyone_falls_in_the_frame_in_which_the_level_changes),
        cmocka_unit_test(a_query_finds_a_resting_agent_without_waking_it),
        cmocka_unit_test(a_push_travels_through_a_resting_rank_as_through_any_other),
        cmocka_unit_test(a_jam_that_stops_comes_to_rest_within_seconds),
        cmocka_unit_test(an_army_rests_at_its_goal_until_the_goal_moves),
        cmocka_unit_test(shuffling_the_array_changes_no_result_of_a_resting_camp),
        cmocka_unit_test(most_of_a_resting_camp_can_leave_at_once_and_come_back),
    };
    return run_with_both_solvers(tests);
}
