/* Checks that worlds share a worker fairly, so that a slow frame does not delay a small world, and that they
 * share the scratch memory for small frames safely. */
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "daemon/engine/frame_runner.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"
#include "tests/support/fixture.h"
#include "tests/support/game.h"

/* A daemon with one worker has four scratch blocks, so this many worlds at once exhaust them. */
enum { HEAVY_WORLD_COUNT = 6 };

/* The scheduler switches worlds every few milliseconds, so a short frame may fairly end before a small one
 * that was submitted later. This much of the daemon's CPU time covers all such switches in a test, with a
 * wide margin. */
#define FAIR_DELAY_NS (250 * NS_PER_MS)

/* Confines this process to its current CPU, and starts a daemon there, which therefore has one worker. The
 * daemon then cannot run far ahead while the test is waiting for a CPU, however busy the machine is. */
static void start_on_this_cpu(struct test_daemon *daemon, const char *yaml) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)sched_getcpu(), &set);
    assert_int_equal(sched_setaffinity(0, sizeof set, &set), 0);
    start_daemon(daemon, yaml);
    assert_int_equal(summary_of(daemon).worker_count, 1);
}

static void worlds_that_reuse_scratch_memory_get_the_right_results(void **state) {
    enum { FRAMES = 3 };
    static const uint32_t sizes[] = {1, 256, 257, 1500, SMALL_FRAME_AGENTS, SMALL_FRAME_AGENTS + 1};
    start_on_this_cpu(*state, NULL);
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

static uint64_t cpu_time_ns(const struct test_daemon *daemon) {
    clockid_t clock;
    struct timespec used;
    assert_int_equal(clock_getcpuclockid(daemon->pid, &clock), 0);
    assert_int_equal(clock_gettime(clock, &used), 0);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

/* Submits heavy frames, and then plays a small world. With fair scheduling the small world finishes first,
 * unless the solver is so fast that a heavy frame fits within FAIR_DELAY_NS. */
static void assert_small_world_overtakes(const struct test_daemon *daemon, uint32_t heavy_count,
                                         uint32_t small_agent_count) {
    enum { FRAMES = 5 };
    struct game small = game_open(small_agent_count, (jostle_options){0}), heavy[HEAVY_WORLD_COUNT];
    /* The first frame runs pass by pass. Each of the others borrows a scratch block, and starts as a single
     * task. */
    for (uint32_t i = 0; i < heavy_count; i++)
        heavy[i] = submit_heavy_frame(i == 0 ? 20000 : SMALL_FRAME_AGENTS);
    const uint64_t start_ns = cpu_time_ns(daemon);
    for (int frame = 0; frame < FRAMES; frame++) {
        usleep(1000); /* lets the worker turn to a heavy frame */
        game_play(&small, 1);
    }
    const uint64_t delay_ns = cpu_time_ns(daemon) - start_ns;
    if (delay_ns > FAIR_DELAY_NS)
        for (uint32_t i = 0; i < heavy_count; i++)
            assert_status(jostle_wait(heavy[i].world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    assert_int_equal(small.hash, expected_hash(small_agent_count, FRAMES));

    /* Closing worlds in the middle of their frames must leave the worker and the scratch blocks usable. */
    for (uint32_t i = 0; i < heavy_count; i++) game_close(&heavy[i]);
    game_play(&small, FRAMES);
    assert_int_equal(small.hash, expected_hash(small_agent_count, 2 * FRAMES));
    game_close(&small);
}

static void a_small_world_does_not_wait_for_heavy_frames(void **state) {
    start_on_this_cpu(*state, NULL);
    assert_small_world_overtakes(*state, HEAVY_WORLD_COUNT, 600);
}

/* Each agent is sent to a goal of its own behind a wall, whose ends are kilometres away. */
static struct game submit_long_orders(void) {
    enum { AGENTS = 2000 };
    struct game game = game_open(AGENTS, (jostle_options){.max_goals = AGENTS, .route_cache_mib = 1024});
    jostle_frame *frame = game_fill(&game);
    frame->obstacles[frame->obstacle_count++] = (jostle_obstacle){
        .position = {100, 0, 1}, .half_extents = {1, 2000, 2}, .id = 1, .shape = JOSTLE_SHAPE_BOX};
    for (uint32_t i = 0; i < AGENTS; i++) {
        frame->goals[frame->goal_count++] = (jostle_goal){.id = i + 1, .position = {200, i}};
        frame->orders[i] = (jostle_order){.goal = i + 1, .speed = 3};
    }
    assert_ok(jostle_submit(game.world, NULL));
    return game;
}

/* The large frame's other passes take a few turns at most, so nearly all of the small frames are solved
 * between the tasks that build its tiles and search its routes. */
static void a_small_world_gets_frames_while_a_large_order_is_routed(void **state) {
    enum { AGENTS = 50, FRAMES = 60 };
    start_on_this_cpu(*state, NULL);
    struct game small = game_open(AGENTS, (jostle_options){0}), large = submit_long_orders();
    for (int frame = 0; frame < FRAMES; frame++) {
        usleep(1000); /* lets the worker turn to the large frame */
        game_play(&small, 1);
    }
    assert_status(jostle_wait(large.world, 1, 0, NULL), JOSTLE_E_TIMEOUT);
    game_close(&large);
    game_play(&small, 1);
    assert_int_equal(small.hash, expected_hash(AGENTS, FRAMES + 1));
    game_close(&small);
}

/* The event loop and the worker share one CPU at the same SCHED_FIFO priority, so the loop sees a new frame
 * only if the worker yields. The test takes a higher priority, so that it never waits for either. */
static void a_real_time_worker_yields_to_the_event_loop(void **state) {
    skip_unless(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                                   &(struct sched_param){.sched_priority = 2}) == 0,
                "realtime-priority");
    start_on_this_cpu(*state, "realtime_priority: 1");
    assert_int_equal(sched_getscheduler(((struct test_daemon *)*state)->pid) & ~SCHED_RESET_ON_FORK,
                     SCHED_FIFO);
    assert_small_world_overtakes(*state, 1, 10);
}

static int leave_real_time_and_tear_down(void **state) {
    (void)sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    return fixture_tear_down(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(worlds_that_reuse_scratch_memory_get_the_right_results),
        DAEMON_TEST(a_small_world_does_not_wait_for_heavy_frames),
        DAEMON_TEST(a_small_world_gets_frames_while_a_large_order_is_routed),
        cmocka_unit_test_setup_teardown(a_real_time_worker_yields_to_the_event_loop, fixture_set_up,
                                        leave_real_time_and_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
