/* Checks that worlds share a worker fairly, so that a slow frame does not delay a small world, and that they
 * share the scratch memory for small frames safely. */
#include <sched.h>
#include <stdio.h>

#include "daemon/engine/frame_runner.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"

/* A daemon with one worker has four scratch blocks, so this many worlds at once exhaust them. */
enum { HEAVY_WORLD_COUNT = 6 };

/* The scheduler switches worlds every few milliseconds. A frame that is shorter than this margin may fairly
 * end before a small one that was submitted later. */
#define LONG_FRAME_NS (100 * NS_PER_MS)

static void start_with_one_worker(struct test_daemon *daemon) {
    char yaml[32];
    (void)snprintf(yaml, sizeof yaml, "cores: [%d]", sched_getcpu());
    start_daemon(daemon, yaml);
}

static void worlds_that_reuse_scratch_memory_get_the_right_results(void **state) {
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

/* Submits a frame with every agent at one point and the costliest settings. It is thousands of times as much
 * work as a frame of the small world. */
static struct game submit_heavy_frame(uint32_t agent_count) {
    struct game game = game_open(
        agent_count,
        (jostle_options){.solver = JOSTLE_SOLVER_AVBD, .substeps = MAX_SUBSTEPS, .sweeps = MAX_SWEEPS});
    for (uint32_t i = 0; i < agent_count; i++)
        memset(game.agents[i].position, 0, sizeof game.agents[i].position);
    game_submit(&game);
    return game;
}

static bool has_finished_a_long_frame(const struct game *game) {
    const jostle_output *output = NULL;
    const jostle_status status = jostle_wait(game->world, 1, 0, &output);
    if (status == JOSTLE_E_TIMEOUT) return false;
    assert_ok(status);
    return output->solve_ns >= LONG_FRAME_NS;
}

/* Submits the heavy frames, and then plays a small world. Returns whether the small world finished before
 * every long frame, which fair scheduling implies at any solver speed.
 *
 * The answer can also be false because this process was descheduled, so the tests try again until they time
 * out. An unfair daemon fails every attempt. */
static bool small_world_overtakes(uint32_t heavy_count, uint32_t small_agent_count) {
    enum { FRAMES = 5 };
    struct game small = game_open(small_agent_count, (jostle_options){0}), heavy[HEAVY_WORLD_COUNT];
    /* The first frame runs pass by pass. Each of the others borrows a scratch block, and starts as a single
     * task. */
    for (uint32_t i = 0; i < heavy_count; i++)
        heavy[i] = submit_heavy_frame(i == 0 ? 20000 : SMALL_FRAME_AGENTS);
    game_play(&small, FRAMES);
    bool has_overtaken = true;
    for (uint32_t i = 0; i < heavy_count; i++) has_overtaken &= !has_finished_a_long_frame(&heavy[i]);
    assert_int_equal(small.hash, expected_hash(small_agent_count, FRAMES));

    /* Closing worlds in the middle of their frames must leave the worker and the scratch blocks usable. */
    for (uint32_t i = 0; i < heavy_count; i++) game_close(&heavy[i]);
    game_play(&small, FRAMES);
    assert_int_equal(small.hash, expected_hash(small_agent_count, 2 * FRAMES));
    game_close(&small);
    return has_overtaken;
}

static void a_small_world_does_not_wait_for_heavy_frames(void **state) {
    start_with_one_worker(*state);
    AWAIT(small_world_overtakes(HEAVY_WORLD_COUNT, 600));
}

static void confine_to_cpu(void *cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(*(const size_t *)cpu, &set);
    (void)sched_setaffinity(0, sizeof set, &set);
}

/* The event loop and the worker share one CPU at the same SCHED_FIFO priority, so the loop sees a new frame
 * only if the worker yields. The test keeps off that CPU, where it could not run until the heavy frame had
 * ended. It must be the last test, since a failure leaves this process's affinity changed. */
static void a_real_time_worker_yields_to_the_event_loop(void **state) {
    cpu_set_t all, others;
    size_t cpu = (size_t)sched_getcpu();
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    skip_unless(CPU_COUNT(&all) >= 2, "two-cpus");
    test_daemon_start(*state, &(struct test_daemon_options){.yaml = "realtime_priority: 1",
                                                            .before_exec = confine_to_cpu,
                                                            .context = &cpu});
    skip_unless(!strstr(test_daemon_log(*state), "not permitted"), "realtime-priority");
    others = all;
    CPU_CLR(cpu, &others);
    assert_int_equal(sched_setaffinity(0, sizeof others, &others), 0);
    AWAIT(small_world_overtakes(1, 10));
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(worlds_that_reuse_scratch_memory_get_the_right_results),
        DAEMON_TEST(a_small_world_does_not_wait_for_heavy_frames),
        DAEMON_TEST(a_real_time_worker_yields_to_the_event_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
