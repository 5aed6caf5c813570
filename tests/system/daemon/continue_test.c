/* Tests jostle_continue_frame and jostle_next_moved against the real daemon. A continuing game is compared
 * with one that keeps its own arrays, and fills every frame. */
#include <math.h>
#include <stdlib.h>

#include "tests/support/fixture.h"
#include "tests/support/game.h"
#include "tests/support/random.h"

/* The daemon skips resting agents only in a crowd above SMALL_FRAME_AGENTS, unless the world has goals. */
enum { CAMP_AGENTS = 4300, CAMP_COLUMNS = 66 };

struct pair_of_games {
    struct game filling;
    jostle_handoff *handoffs; /* the filling game's */
    jostle_world *continuing;
    uint64_t sequence, random;
    uint32_t most_resting;
};

static struct pair_of_games open_camps(jostle_options options, const char *name) {
    struct pair_of_games games = {game_open(CAMP_AGENTS, options),
                                  calloc(CAMP_AGENTS, sizeof(jostle_handoff)), .random = 1};
    options.size = sizeof options;
    options.max_agents = CAMP_AGENTS;
    options.name = name;
    assert_ok(jostle_open(&options, &games.continuing));
    for (uint32_t i = 0; i < CAMP_AGENTS; i++) {
        const uint32_t row = i / CAMP_COLUMNS;
        games.filling.agents[i].position[0] = 1.5 * (i % CAMP_COLUMNS);
        games.filling.agents[i].position[1] = 1.5 * row;
        games.handoffs[i].max_acceleration = 10;
        if (games.filling.orders && i >= 8) games.filling.orders[i].goal = 0;
    }
    return games;
}

static void close_camps(struct pair_of_games *games) {
    game_close(&games->filling);
    jostle_close(games->continuing);
    free(games->handoffs);
}

static void fill(const struct pair_of_games *games, jostle_frame *frame) {
    const struct game *game = &games->filling;
    frame->dt = 1.0f / 50;
    frame->agent_count = game->agent_count;
    memcpy(frame->agents, game->agents, game->agent_count * sizeof *game->agents);
    memcpy(frame->handoffs, games->handoffs, game->agent_count * sizeof *games->handoffs);
    frame->profiles[frame->profile_count++] = jostle_default_profile(1);
    frame->obstacles[frame->obstacle_count++] =
        (jostle_obstacle){.position = {-5}, .half_extents = {1, 1, 1}, .shape = JOSTLE_SHAPE_BOX};
    if (!game->orders) return;
    memcpy(frame->orders, game->orders, game->agent_count * sizeof *game->orders);
    for (uint32_t id = 1; id <= CROWD_GOAL_IDS; id++)
        frame->goals[frame->goal_count++] = (jostle_goal){.position = {3.0 * id, -3}, .id = id};
}

static void assert_same_inputs(const jostle_frame *continued, const jostle_frame *filled) {
    assert_true(continued->dt == filled->dt);
    assert_int_equal(continued->agent_count, filled->agent_count);
    assert_int_equal(continued->profile_count, filled->profile_count);
    assert_int_equal(continued->obstacle_count, filled->obstacle_count);
    assert_int_equal(continued->goal_count, filled->goal_count);
    assert_int_equal(continued->query_count, 0);
    assert_memory_equal(continued->agents, filled->agents, filled->agent_count * sizeof *filled->agents);
    assert_memory_equal(continued->handoffs, filled->handoffs,
                        filled->agent_count * sizeof *filled->handoffs);
    assert_memory_equal(continued->obstacles, filled->obstacles, sizeof *filled->obstacles);
    if (filled->orders)
        assert_memory_equal(continued->orders, filled->orders, filled->agent_count * sizeof *filled->orders);
}

/* An impulse on an agent that it cannot move must be spent too. */
static void act(jostle_frame *frame, uint64_t random) {
    const uint32_t index = random_below(&random, frame->agent_count), action = random_below(&random, 6);
    frame->handoffs[index].impulse[0] = action < 4 ? 100 : 0;
    frame->handoffs[index].desired_velocity[1] = action == 4 ? 1 : 0;
    if (action == 0) frame->agents[index].flags = JOSTLE_AGENT_DISABLED;
    if (action == 1) frame->agents[index].flags = JOSTLE_AGENT_KINEMATIC;
    if (action == 5) frame->agents[index] = frame->agents[--frame->agent_count];
    assert_ok(jostle_add_push(frame, &(jostle_push){.id = 1 + index / 2, .impulse = {0, 20}}));
    frame->queries[frame->query_count++] = (jostle_query){.distance = 5, .kind = JOSTLE_QUERY_NEAREST};
}

static bool differs(const jostle_agent *agent, const jostle_result *result) {
    jostle_agent applied = *agent;
    jostle_apply(&applied, result, 1);
    return memcmp((const char *)&applied, (const char *)agent, sizeof applied) != 0;
}

static void assert_moved_are_listed(const jostle_agent *given, const jostle_output *output, bool has_orders) {
    uint32_t next = jostle_next_moved(output, 0);
    for (uint32_t i = 0; i < output->agent_count; i++) {
        if (!has_orders || next != i) assert_int_equal(next == i, differs(&given[i], &output->results[i]));
        if (next == i) next = jostle_next_moved(output, i + 1);
    }
    assert_int_equal(next, output->agent_count);
}

/* With `refills`, the continuing game fills its frame like the other. `daemon` is restarted unless NULL. */
static void play_frame(struct pair_of_games *games, bool refills, struct test_daemon *daemon) {
    struct game *game = &games->filling;
    jostle_frame *filled, *continued;
    assert_ok(jostle_begin_frame(game->world, &filled));
    fill(games, filled);
    assert_ok(refills ? jostle_begin_frame(games->continuing, &continued)
                      : jostle_continue_frame(games->continuing, &continued));
    if (refills || games->sequence == 0) fill(games, continued);
    assert_same_inputs(continued, filled);
    act(filled, ++games->random);
    act(continued, games->random);
    game->agent_count = filled->agent_count;
    memcpy(game->agents, filled->agents, game->agent_count * sizeof *game->agents);
    memcpy(games->handoffs, filled->handoffs, game->agent_count * sizeof *games->handoffs);

    if (daemon) test_daemon_kill(daemon);
    assert_ok(jostle_submit(game->world, NULL));
    assert_ok(jostle_submit(games->continuing, &games->sequence));
    if (daemon) start_daemon(daemon, NULL);
    const jostle_output *expected, *output;
    assert_ok(jostle_wait(game->world, games->sequence, -1, &expected));
    assert_ok(jostle_wait(games->continuing, games->sequence, -1, &output));
    assert_int_equal(output->hash, expected->hash);
    assert_memory_equal(output->results, expected->results, game->agent_count * sizeof *output->results);
    assert_moved_are_listed(game->agents, output, game->orders);
    game_apply(game, expected);
    for (uint32_t i = 0; i < game->agent_count; i++) games->handoffs[i].impulse[0] = 0;
    if (output->resting_count > games->most_resting) games->most_resting = output->resting_count;
}

static void play_camps(void **state, jostle_options options, const char *name) {
    start_daemon(*state, NULL);
    struct pair_of_games games = open_camps(options, name);
    for (int frame = 0; frame < 45; frame++) play_frame(&games, frame % 11 >= 9, frame == 25 ? *state : NULL);
    assert_in_range(games.most_resting, CAMP_AGENTS * 9 / 10, CAMP_AGENTS);
    close_camps(&games);
}

static void continuing_equals_filling_even_across_a_restart(void **state) {
    play_camps(state, (jostle_options){0}, NULL);
}

static void orders_are_continued(void **state) {
    play_camps(state, (jostle_options){.max_goals = CROWD_GOAL_IDS}, NULL);
}

static void a_member_of_a_shared_world_continues(void **state) {
    play_camps(state, (jostle_options){.max_goals = CROWD_GOAL_IDS}, "camp");
}

static jostle_frame *continue_with(jostle_world *world, uint64_t id, double x) {
    jostle_frame *frame;
    assert_ok(jostle_continue_frame(world, &frame));
    frame->handoffs[frame->agent_count] = (jostle_handoff){.max_acceleration = 10};
    frame->agents[frame->agent_count++] =
        (jostle_agent){.id = id, .position = {x}, .radius = 0.4f, .height = 1.8f, .mass = 80};
    return frame;
}

static void each_member_is_told_which_of_its_own_agents_moved(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.size = sizeof options, .name = "pair", .members = 2, .max_agents = 4};
    jostle_world *worlds[2];
    for (int i = 0; i < 2; i++) assert_ok(jostle_open(&options, &worlds[i]));
    for (uint64_t sequence = 1; sequence <= 3; sequence++) {
        for (uint32_t i = 0; i < 2; i++) {
            jostle_frame *frame =
                continue_with(worlds[i], 10 * sequence + i, 10.0 * (double)sequence + 5 * i);
            frame->handoffs[0].desired_velocity[1] = (float)i;
            assert_ok(jostle_submit(worlds[i], NULL));
        }
        for (int i = 0; i < 2; i++) assert_ok(jostle_wait(worlds[i], sequence, -1, NULL));
    }
    for (uint32_t i = 0; i < 2; i++) {
        const jostle_output *output;
        assert_ok(jostle_wait(worlds[i], 3, 0, &output));
        assert_int_equal(jostle_next_moved(output, 0), i == 0 ? 2 : 0); /* the newest has got its carry */
        assert_int_equal(jostle_next_moved(output, 1), 2);
        assert_int_equal(jostle_next_moved(output, UINT32_MAX), 3);
    }
    for (int i = 0; i < 2; i++) jostle_close(worlds[i]);
}

static void frames_in_flight_after_a_continued_one_keep_their_own_inputs(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(50, (jostle_options){0});
    const uint32_t slot_count = jostle_get_info(game.world)->ring_slots;
    game_play(&game, 1);
    for (uint64_t first = 2; first < 2 + 3 * (uint64_t)slot_count; first += slot_count) {
        jostle_frame *frame;
        assert_ok(jostle_continue_frame(game.world, &frame));
        test_daemon_pause(*state);
        for (uint32_t i = 0; i < slot_count; i++) {
            if (i > 0) frame = game_fill(&game);
            frame->agents[0].position[0] = (double)(1000 * (first + i));
            assert_ok(jostle_submit(game.world, NULL));
        }
        test_daemon_resume(*state);
        for (uint64_t sequence = first; sequence < first + slot_count; sequence++) {
            const jostle_output *output;
            assert_ok(jostle_wait(game.world, sequence, -1, &output));
            assert_real_in_range(output->results[0].position[0] - (double)(1000 * sequence), -1, 1);
        }
    }
    game_close(&game);
}

static void a_failed_frame_is_continued_as_it_was(void **state) {
    start_daemon(*state, NULL);
    const jostle_options options = {.size = sizeof options, .name = "pair", .members = 2, .max_agents = 4};
    jostle_world *worlds[2];
    for (int i = 0; i < 2; i++) assert_ok(jostle_open(&options, &worlds[i]));
    for (uint32_t i = 0; i < 2; i++) {
        jostle_frame *frame = continue_with(worlds[i], 1 + i, 7 + 5 * i);
        frame->dt = 1.0f / (float)(30 + i);
        frame->handoffs[0].impulse[0] = 80;
        assert_ok(jostle_submit(worlds[i], NULL));
    }
    assert_fails(jostle_wait(worlds[0], 1, -1, NULL), JOSTLE_E_MISMATCH, "dt");
    const jostle_frame *frame = continue_with(worlds[0], 3, 20);
    assert_int_equal(frame->agent_count, 2);
    assert_true(frame->agents[0].position[0] == 7 && frame->handoffs[0].impulse[0] == 80);
    for (int i = 0; i < 2; i++) jostle_close(worlds[i]);
}

/* The allocator often gives the new level the address of the old one. */
static void a_destroyed_level_is_never_taken_for_a_new_one(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(3, (jostle_options){0});
    const jostle_plane floor = {.normal = {0, 0, 1}};
    const jostle_geometry geometry = {.size = sizeof geometry, .planes = &floor, .plane_count = 1};
    jostle_level *level;
    assert_ok(jostle_create_level(game.world, &geometry, &level));
    jostle_frame *frame = game_fill(&game);
    for (uint64_t sequence = 1; sequence <= 40; sequence++) {
        frame->level = level;
        assert_ok(jostle_submit(game.world, NULL));
        assert_ok(jostle_wait(game.world, sequence, -1, NULL));
        const bool continues_first = sequence % 2;
        if (continues_first) assert_ok(jostle_continue_frame(game.world, &frame));
        jostle_destroy_level(level);
        assert_ok(jostle_create_level(game.world, &geometry, &level));
        if (!continues_first) assert_ok(jostle_continue_frame(game.world, &frame));
        assert_fails(jostle_submit(game.world, NULL), JOSTLE_E_INVALID, "level is destroyed");
    }
    game_close(&game);
}

static void a_call_at_the_wrong_time_says_what_to_do(void **state) {
    start_daemon(*state, NULL);
    struct game game = game_open(3, (jostle_options){0});
    jostle_frame *frame;
    const char *reason;
    assert_fails(jostle_continue_frame(game.world, NULL), JOSTLE_E_INVALID, "frame is NULL");
    game.agents[1].mass = NAN;
    game_fill(&game);
    assert_fails(jostle_continue_frame(game.world, &frame), JOSTLE_E_INVALID, "submit it");
    assert_ok(jostle_submit(game.world, NULL));
    assert_fails(jostle_continue_frame(game.world, &frame), JOSTLE_E_BUSY, "wait for frame 1");
    game_finish(&game, 1);
    assert_ok(jostle_explain_rejection(game.world, 1, 1, &reason));
    assert_ok(jostle_continue_frame(game.world, &frame));
    assert_fails(jostle_explain_rejection(game.world, 1, 1, &reason), JOSTLE_E_EXPIRED, "has been continued");
    assert_ok(jostle_begin_frame(game.world, &frame));
    assert_int_equal(frame->agent_count, 0);
    game_close(&game);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(continuing_equals_filling_even_across_a_restart),
        DAEMON_TEST(orders_are_continued),
        DAEMON_TEST(a_member_of_a_shared_world_continues),
        DAEMON_TEST(each_member_is_told_which_of_its_own_agents_moved),
        DAEMON_TEST(frames_in_flight_after_a_continued_one_keep_their_own_inputs),
        DAEMON_TEST(a_failed_frame_is_continued_as_it_was),
        DAEMON_TEST(a_destroyed_level_is_never_taken_for_a_new_one),
        DAEMON_TEST(a_call_at_the_wrong_time_says_what_to_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
