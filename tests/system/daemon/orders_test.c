/* Sends goals, orders, areas and path queries through the daemon, in private and shared worlds. The tests of
 * the engine check where the agents go. */
#include <math.h>

#include "shm/validate/ranges.h"
#include "tests/support/fixture.h"
#include "tests/support/split_crowd.h"
#include "tests/support/walker.h"

static const jostle_options with_goals = {.max_goals = BUSY_GOAL_COUNT};

static const jostle_output *solve(const struct game *game) {
    uint64_t sequence = 0;
    const jostle_output *output = NULL;
    assert_ok(jostle_submit(game->world, &sequence));
    assert_ok(jostle_wait(game->world, sequence, TEST_TIMEOUT_MS, &output));
    return output;
}

/* Equal outputs prove little unless routes were found, and the agents that are sent behind the wall
 * had none. */
static void assert_routes_were_used(const jostle_output *output) {
    assert_int_equal(output->rejected_count, 0);
    assert_int_not_equal(output->orders[4].memory, 0);
    assert_false(output->results[4].flags & JOSTLE_RESULT_NO_ROUTE);
    assert_true(output->results[2].flags & JOSTLE_RESULT_NO_ROUTE);
    assert_int_not_equal(output->answers[BUSY_PATH_QUERY].hit_count, 0);
}

/* ---- A private world */

static void the_daemons_warm_cache_gives_the_bits_of_a_new_solver(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(100, with_goals);
    struct test_level *source = test_level_make(4, 1);
    jostle_level *level = NULL;
    assert_ok(jostle_create_level(game.world, &source->geometry, &level));
    for (int frame = 0; frame < 8; frame++) assert_routes_were_used(play_busy_frame(&game, source, level));
    test_level_free(source);
    game_close(&game);
}

static uint64_t hash_after_crashes(struct test_daemon *daemon, uint32_t crash_count) {
    struct game game = game_open(100, with_goals);
    jostle_level *level = NULL;
    assert_ok(test_level_create(game.world, 4, 1, &level));
    for (uint32_t frame = 1; frame <= 40; frame++) {
        (void)fill_busy_frame(&game, level);
        if (frame % 10 == 0 && frame / 10 <= crash_count) {
            test_daemon_kill(daemon);
            start_daemon(daemon, "capacity: {route_cache_mib: 100}");
        }
        game_apply(&game, solve(&game));
    }
    assert_int_equal(jostle_get_info(game.world)->options->route_cache_mib, DEFAULT_ROUTE_CACHE_MIB);
    const uint64_t hash = game.hash;
    game_close(&game);
    return hash;
}

static void a_restarted_daemon_continues_orders_with_the_same_hashes(void **state) {
    start_daemon(*state, NULL);
    const uint64_t undisturbed = hash_after_crashes(*state, 0);
    assert_int_equal(hash_after_crashes(*state, 3), undisturbed);
}

static void a_bad_goal_or_area_fails_the_submit_and_can_be_corrected(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(4, with_goals);
    jostle_frame *frame = (jostle_frame *)fill_busy_frame(&game, NULL).frame;
    const jostle_goal goals[] = {{.id = 0},
                                 {.id = 1, .flags = 2},
                                 {.id = 1, .reserved = 1},
                                 {.id = 1, .position = {0, NAN}},
                                 {.id = 1, .radius = -1}};
    const jostle_area areas[] = {
        {.cost = 1}, {.layer = 1, .cost = 1, .flags = 2}, {.layer = 1}, {.layer = 1, .cost = 101}};
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        frame->goals[1] = goals[i];
        assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID,
                     LIST("goals[1].id", "goals[1].flags", "goals[1].reserved", "goals[1].position[1]",
                          "goals[1].radius")[i]);
    }
    frame->goals[1] = frame->goals[2];
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        frame->areas[0] = areas[i];
        assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID,
                     LIST("areas[0].layer", "areas[0].flags", "areas[0].cost", "areas[0].cost")[i]);
    }
    frame->areas[0] = (jostle_area){.layer = 2, .flags = JOSTLE_AREA_BARRED};
    frame->goal_count++;
    assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "max_goals 4");
    frame->goal_count--;
    assert_int_equal(solve(&game)->rejected_count, 0);
    game_close(&game);
}

static void a_bad_order_rejects_only_its_agent_and_is_explained(void **state) {
    enum { CROWDED_ID = 9 };
    const struct {
        jostle_order order;
        const char *reason;
    } cases[] = {
        {{.goal = 8, .memory = 5}, "agent 1: order.goal is 8, and the frame has no goal with that id"},
        {{.goal = CROWDED_ID}, "agent 2: order.goal is 9, and 4097 goals have that id"},
        {{.goal = 1, .speed = -1}, "agent 3: order.speed is -1"},
        {{.goal = 1, .offset = {NAN}}, "agent 4: order.offset[0] is nan"},
        {{.goal = 1, .offset = {0, 1e9f}}, "agent 5: order.offset[1] is 1e+09"}};
    start_daemon(*state, NULL);
    struct game game = game_open(20, (jostle_options){.max_goals = BUSY_GOAL_COUNT + MAX_GOALS_PER_ID + 1});
    for (size_t i = 0; i < COUNT_OF(cases); i++) game.orders[i] = cases[i].order;
    game.orders[10] = (jostle_order){.goal = 0, .speed = NAN};
    jostle_frame *frame = (jostle_frame *)fill_busy_frame(&game, NULL).frame;
    while (frame->goal_count < frame->max_goals)
        frame->goals[frame->goal_count++] = (jostle_goal){.id = CROWDED_ID};
    frame->handoffs[8].desired_velocity[0] = NAN; /* its order replaces this */
    const jostle_output *output = solve(&game);
    assert_int_equal(output->rejected_count, COUNT_OF(cases));
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        const char *reason = NULL;
        assert_ok(jostle_explain_rejection(game.world, output->sequence, i, &reason));
        assert_non_null(reason);
        assert_contains(reason, cases[i].reason);
        assert_memory_equal(&output->orders[i], &cases[i].order, sizeof(jostle_order));
    }
    assert_contains(first_row(*state).last_fault, cases[0].reason);
    game_close(&game);
}

static void a_frame_without_goals_ignores_its_orders_and_returns_them(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(20, with_goals);
    for (uint64_t sequence = 1; sequence <= 3; sequence++) {
        game.orders[7].memory = sequence;
        const jostle_frame *frame = game_fill(&game);
        const jostle_output *output = solve(&game);
        assert_int_equal(output->rejected_count, 0);
        assert_memory_equal(output->orders, game.orders, frame->agent_count * sizeof *game.orders);
        game_apply(&game, output);
    }
    assert_int_equal(game.hash, expected_hash(20, 3));
    game_close(&game);
}

static void a_world_without_max_goals_has_no_orders_and_rejects_path_queries(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(2, (jostle_options){.route_cache_mib = 1});
    assert_int_equal(jostle_get_info(game.world)->options->route_cache_mib, 0);
    jostle_frame *frame = game_fill(&game);
    assert_null(frame->orders);
    frame->queries[frame->query_count++] =
        (jostle_query){.kind = JOSTLE_QUERY_PATH, .direction = {5}, .filter.ignore_id = 1};
    const jostle_output *output = solve(&game);
    assert_null(output->orders);
    assert_int_equal(output->answers[0].flags, JOSTLE_ANSWER_REJECTED);
    game_close(&game);
}

/* ---- A shared world */

static void members_with_their_own_goal_ids_get_the_bits_of_one_process(void **state) {
    start_daemon(*state, NULL);
    static const uint32_t sizes[] = {100, 4500}; /* the second takes several tasks to merge */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct split_crowd crowd = split_crowd_open(sizes[i], 2, with_goals);
        split_crowd_play(&crowd, 3);
        split_crowd_join(&crowd);
        split_crowd_play(&crowd, 2);
        if (i == 0) assert_routes_were_used(crowd.whole.output);
        split_crowd_leave(&crowd, 0);
        split_crowd_play(&crowd, 2);
        split_crowd_close(&crowd);
    }
}

static void a_shared_frame_with_orders_survives_a_restart(void **state) {
    start_daemon(*state, NULL);
    struct split_crowd crowd = split_crowd_open(100, 3, with_goals);
    split_crowd_play(&crowd, 4);
    test_daemon_pause(*state);
    split_crowd_submit(&crowd);
    test_daemon_kill(*state);
    start_daemon(*state, NULL);
    split_crowd_finish(&crowd);
    split_crowd_play(&crowd, 2);
    assert_routes_were_used(crowd.whole.output);
    split_crowd_close(&crowd);
}

/* The walker stands at x, and has an order to its own goal 1. */
static struct walker open_ordered_walker(uint64_t id, double x, double goal_x) {
    struct walker walker = walker_open(id, x, with_goals);
    walker.goal = (jostle_goal){.id = 1, .position = {goal_x}};
    walker.order = (jostle_order){.goal = 1, .speed = 2};
    return walker;
}

static void members_without_goals_follow_their_handoffs_beside_one_with_goals(void **state) {
    start_daemon(*state, NULL);
    struct walker plain = walker_open(1, 0, (jostle_options){0}), ordered = open_ordered_walker(2, 10, 15),
                  idle = open_ordered_walker(3, 20, 25);
    plain.speed = idle.speed = -1;
    /* The idle member's order from its first frame is still in the merged array afterwards. */
    for (int frame = 0; frame < 20; frame++) {
        const jostle_order order = idle.order;
        walker_submit(&idle);
        assert_null(step_together(&plain, &ordered)->orders);
        assert_int_equal(walker_finish(&idle)->rejected_count, 0);
        if (idle.goal.id == 0) assert_memory_equal(&idle.order, &order, sizeof order);
        idle.goal.id = 0;
    }
    assert_real_in_range(plain.agent.velocity[0], -1.01, -0.99);
    assert_real_in_range(ordered.agent.velocity[0], 1.9, 2.1);
    assert_real_in_range(idle.agent.velocity[0], -1.01, -0.99);
    jostle_close(plain.world);
    jostle_close(ordered.world);
    jostle_close(idle.world);
}

static void an_order_cannot_name_another_members_goal(void **state) {
    start_daemon(*state, NULL);
    struct walker first = open_ordered_walker(1, 0, 5), second = open_ordered_walker(2, 10, 15);
    first.goal.id = first.order.goal = second.order.goal = 2;
    assert_int_equal(step_together(&first, &second)->rejected_count, 0);
    const char *reason = NULL;
    assert_ok(jostle_explain_rejection(second.world, 1, 0, &reason));
    assert_non_null(reason);
    assert_contains(reason, "order.goal is 2, and the frame has no goal");
    assert_contains(first_row(*state).last_fault, reason);
    jostle_close(first.world);
    jostle_close(second.world);
}

/* The library would refuse these records, so they are spoiled after the submit. */
static void a_goal_or_area_corrupted_after_submit_fails_only_its_member(void **state) {
    start_daemon(*state, NULL);
    struct walker first = open_ordered_walker(1, 0, -5), last = open_ordered_walker(2, 10, 15);
    step_together(&first, &last);
    for (int is_area = 0; is_area < 2; is_area++) {
        jostle_frame *frame = walker_fill(&first);
        frame->areas[frame->area_count++] = (jostle_area){.layer = 1, .cost = 1};
        frame->goals[frame->goal_count++] = (jostle_goal){.id = 2};
        walker_send(&first);
        *(is_area ? &frame->areas[0].cost : &frame->goals[1].radius) = -1;
        const jostle_output *output = walker_step(&last);
        assert_int_equal(output->flags, JOSTLE_OUTPUT_PARTIAL);
        assert_int_equal(output->rejected_count, 0);
        assert_fails(jostle_wait(first.world, first.sequence, -1, NULL), JOSTLE_E_INVALID,
                     is_area ? "areas[0].cost is -1" : "goals[1].radius is -1");
    }
    assert_int_equal(step_together(&first, &last)->flags, 0);
    assert_real_in_range(last.agent.velocity[0], 1, 2.1);
    jostle_close(first.world);
    jostle_close(last.world);
}

static void a_late_member_stands_still_and_then_resumes_its_order(void **state) {
    start_daemon(*state, "physics: {straggler_timeout: 1ms}");
    struct walker late = open_ordered_walker(1, 0, -5), prompt = open_ordered_walker(2, 10, 15);
    while (step_together(&late, &prompt)->flags & JOSTLE_OUTPUT_PARTIAL) {
    }
    const struct walker before = late;
    for (int frame = 0; frame < 20; frame++) {
        const jostle_output *output = walker_step(&prompt);
        assert_int_equal(output->flags, JOSTLE_OUTPUT_PARTIAL);
        assert_int_equal(output->rejected_count, 0);
    }
    assert_real_in_range(prompt.agent.velocity[0], 1.9, 2.1);
    walker_finish(&late); /* reads the same output again */
    assert_memory_equal(&late.order, &before.order, sizeof late.order);
    assert_memory_equal(&late.agent, &before.agent, sizeof late.agent);
    for (int frame = 0; frame < 10; frame++) walker_step(&late);
    assert_real_in_range(late.agent.velocity[0], -2.1, -1.9);
    jostle_close(late.world);
    jostle_close(prompt.world);
}

/* ---- The route cache */

static jostle_status try_cache(const char *name, uint32_t size_mib) {
    return try_open(
        (jostle_options){.name = name, .max_agents = 2, .max_goals = 1, .route_cache_mib = size_mib});
}

static void the_route_caches_size_has_a_range_and_a_configured_default(void **state) {
    start_daemon(*state, "capacity: {route_cache_mib: 77}");
    assert_fails(try_cache(NULL, MIN_ROUTE_CACHE_MIB - 1), JOSTLE_E_INVALID, "route_cache_mib is");
    assert_fails(try_cache(NULL, MAX_ROUTE_CACHE_MIB + 1), JOSTLE_E_INVALID, "route_cache_mib is");
    assert_ok(try_cache(NULL, MIN_ROUTE_CACHE_MIB));
    assert_ok(try_cache(NULL, MAX_ROUTE_CACHE_MIB));
    struct game game = game_open(1, with_goals);
    assert_int_equal(jostle_get_info(game.world)->options->route_cache_mib, 77);
    game_close(&game);
}

/* The query's route goes around a wall that is 200 km long. */
static void a_route_that_overflows_the_cache_fails_one_frame_for_every_member(void **state) {
    if (IS_SANITIZED) return; /* filling the cache takes too long */
    start_daemon(*state, NULL);
    struct walker plain = walker_open(1, 0, (jostle_options){0}),
                  asker = walker_open(
                      2, 5, (jostle_options){.max_goals = 1, .route_cache_mib = MIN_ROUTE_CACHE_MIB});
    walker_submit(&plain);
    jostle_frame *frame = walker_fill(&asker);
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){.position = {100, 0, 1},
                                                                  .half_extents = {1, MAX_HALF_EXTENT_M, 2},
                                                                  .id = 1,
                                                                  .shape = JOSTLE_SHAPE_BOX};
    const jostle_query path = {.kind = JOSTLE_QUERY_PATH, .direction = {200}, .filter.ignore_id = 2};
    frame->queries[frame->query_count++] = path;
    walker_send(&asker);
    assert_fails(jostle_wait(asker.world, 1, -1, NULL), JOSTLE_E_CAPACITY, "raise route_cache_mib");
    assert_fails(jostle_wait(plain.world, 1, -1, NULL), JOSTLE_E_CAPACITY, "raise route_cache_mib");

    walker_submit(&asker);
    frame = walker_fill(&plain);
    frame->queries[frame->query_count++] = path;
    walker_send(&plain);
    assert_real_in_range(walker_finish(&plain)->hits[0].distance, 199, 201);
    jostle_close(plain.world);
    jostle_close(asker.world);
}

/* Besides its cache, each of these clients counts as under 10 MiB. */
static void a_route_cache_counts_once_for_each_world_against_the_memory_limit(void **state) {
    start_daemon(*state, "capacity: {world_mib: 200}");
    assert_fails(try_cache(NULL, 200), JOSTLE_E_CAPACITY, "lower route_cache_mib");
    const jostle_options options = {.max_goals = 1, .route_cache_mib = 120};
    const struct walker first = walker_open(1, 0, options), second = walker_open(2, 5, options);
    assert_fails(try_cache(NULL, 80), JOSTLE_E_CAPACITY, "capacity.world_mib");
    assert_ok(try_cache(NULL, 50));
    assert_fails(try_cache("walk", 200), JOSTLE_E_CAPACITY, "capacity.world_mib");
    assert_ok(try_cache("walk", 170));
    jostle_close(first.world);
    jostle_close(second.world);
    assert_ok(try_cache(NULL, 190));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_daemons_warm_cache_gives_the_bits_of_a_new_solver),
        DAEMON_TEST(a_restarted_daemon_continues_orders_with_the_same_hashes),
        DAEMON_TEST(a_bad_goal_or_area_fails_the_submit_and_can_be_corrected),
        DAEMON_TEST(a_bad_order_rejects_only_its_agent_and_is_explained),
        DAEMON_TEST(a_frame_without_goals_ignores_its_orders_and_returns_them),
        DAEMON_TEST(a_world_without_max_goals_has_no_orders_and_rejects_path_queries),
        DAEMON_TEST(members_with_their_own_goal_ids_get_the_bits_of_one_process),
        DAEMON_TEST(a_shared_frame_with_orders_survives_a_restart),
        DAEMON_TEST(members_without_goals_follow_their_handoffs_beside_one_with_goals),
        DAEMON_TEST(an_order_cannot_name_another_members_goal),
        DAEMON_TEST(a_goal_or_area_corrupted_after_submit_fails_only_its_member),
        DAEMON_TEST(a_late_member_stands_still_and_then_resumes_its_order),
        DAEMON_TEST(the_route_caches_size_has_a_range_and_a_configured_default),
        DAEMON_TEST(a_route_that_overflows_the_cache_fails_one_frame_for_every_member),
        DAEMON_TEST(a_route_cache_counts_once_for_each_world_against_the_memory_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
