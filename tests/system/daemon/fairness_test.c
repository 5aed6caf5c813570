/* Worlds that share the workers, and the memory in which small frames are solved. */
#include <sched.h>
#include <stdio.h>

#include "daemon/engine/frame_runner.h"
#include "shm/validate/ranges.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"

/* With one worker there are four desks. */
enum { MORE_THAN_THE_DESKS = 6 };

static void start_with_one_worker(struct test_daemon *daemon) {
    char yaml[32];
    (void)snprintf(yaml, sizeof yaml, "cores: [%d]", sched_getcpu());
    start_daemon(daemon, yaml);
}

static void frames_that_take_turns_in_one_memory_keep_their_bits(void **state) {
    enum { FRAMES = 3 };
    static const uint32_t sizes[] = {1, 256, 257, 1500, SMALL_FRAME_AGENTS, SMALL_FRAME_AGENTS + 1};
    start_with_one_worker(*state);
    struct game games[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        games[i] = game_open(sizes[i], (jostle_options){.max_agents = 9000});
    for (uint64_t sequence = 1; sequence <= FRAMES; sequence++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) game_submit(&games[i]);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) game_finish(&games[i], sequence);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(games[i].hash, expected_hash(sizes[i], FRAMES));
        game_close(&games[i]);
    }
}

/* Its frame takes thousands of times as long as the small world's. */
static struct game start_pile_up(uint32_t agent_count) {
    struct game game = game_open(
        agent_count,
        (jostle_options){.solver = JOSTLE_SOLVER_AVBD, .substeps = MAX_SUBSTEPS, .sweeps = MAX_SWEEPS});
    for (uint32_t i = 0; i < agent_count; i++)
        memset(game.agents[i].position, 0, sizeof game.agents[i].position);
    game_submit(&game);
    return game;
}

static void a_small_world_plays_on_within_one_frame_of_many_pile_ups(void **state) {
    enum { AGENTS = 600, FRAMES = 5 };
    start_with_one_worker(*state);
    const uint64_t expected = expected_hash(AGENTS, FRAMES);
    struct game small = game_open(AGENTS, (jostle_options){0}), piles[MORE_THAN_THE_DESKS];
    for (int i = 0; i < MORE_THAN_THE_DESKS; i++)
        piles[i] = start_pile_up(i == 0 ? 20000 : SMALL_FRAME_AGENTS);
    game_play(&small, FRAMES);
    assert_int_equal(small.hash, expected);
    for (int i = 0; i < MORE_THAN_THE_DESKS; i++)
        assert_status(jostle_wait(piles[i].world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    for (int i = 0; i < MORE_THAN_THE_DESKS; i++) game_close(&piles[i]);
    game_play(&small, FRAMES);
    assert_int_equal(small.hash, expected_hash(AGENTS, 2 * FRAMES));
    game_close(&small);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(frames_that_take_turns_in_one_memory_keep_their_bits),
        DAEMON_TEST(a_small_world_plays_on_within_one_frame_of_many_pile_ups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
