/* Runs the daemon in a fake cgroup with a memory limit. The kernel does not enforce the limit, so the tests
 * compare the daemon's peak memory with it instead. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/lib/daemon/remote_recorder.h"
#include "tests/support/fixture.h"
#include "tests/support/namespaces.h"
#include "tests/support/test_level.h"

static struct fake_cgroup half_a_gib = {.memory_max = "536870912"}, small = {.memory_max = "134217728"},
                          unlimited = {.memory_max = "max"};

static struct test_daemon_options options_in_cgroup(struct fake_cgroup *cgroup, const char *yaml) {
    require_namespaces();
    return (struct test_daemon_options){.yaml = yaml, .before_exec = enter_fake_cgroup, .context = cgroup};
}

static void start_in_cgroup(struct test_daemon *daemon, struct fake_cgroup *cgroup) {
    const struct test_daemon_options options = options_in_cgroup(cgroup, NULL);
    test_daemon_start(daemon, &options);
}

static void assert_check_prints(struct test_daemon *daemon, struct test_daemon_options options,
                                const char *const *lines) {
    options.arguments = LIST("--check");
    assert_int_equal(test_daemon_run(daemon, &options), 0);
    for (; *lines; lines++) assert_contains(test_daemon_log(daemon), *lines);
}

static void default_capacities_scale_with_the_limit_and_configured_ones_do_not(void **state) {
    assert_check_prints(*state, options_in_cgroup(&unlimited, NULL),
                        LIST(" agents: 2000000\n", "world_mib: unlimited\n", "level_mib: 5120\n",
                             "route_cache_mib: 256\n", "total_mib: unlimited\n"));
    assert_check_prints(*state, options_in_cgroup(&half_a_gib, NULL),
                        LIST(" agents: 141281\n", "agents_per_client: 35320\n", "world_mib: 256\n",
                             "level_mib: 64\n", "route_cache_mib: 64\n", "recording_queue_mib: 8\n",
                             "total_mib: 128\n", "memory_mib: 128\n", "import_mib: 128\n"));
    assert_check_prints(*state, options_in_cgroup(&small, NULL),
                        LIST("world_mib: 64\n", "route_cache_mib: 24\n"));
    assert_check_prints(
        *state,
        options_in_cgroup(
            &half_a_gib,
            "capacity: {agents_per_client: 200k, level_mib: 5120}\nstore: {total_mib: unlimited}"),
        LIST(" agents: 200000\n", "agents_per_client: 200000\n", "world_mib: 256\n", "level_mib: 5120\n",
             "total_mib: unlimited\n", "memory_mib: 2048\n"));
}

static void a_world_or_level_that_could_exceed_the_limit_is_refused(void **state) {
    start_in_cgroup(*state, &half_a_gib);
    assert_fails(try_open((jostle_options){.max_agents = 1000000}), JOSTLE_E_CAPACITY, "capacity.agents");
    assert_ok(try_open((jostle_options){.max_agents = 100000}));
    assert_fails(try_open((jostle_options){.max_agents = 100000, .solver = JOSTLE_SOLVER_AVBD}),
                 JOSTLE_E_CAPACITY, "capacity.world_mib");
    assert_fails(
        try_open((jostle_options){.max_agents = 10000, .max_queries = 2000000, .max_pushes = 1000000}),
        JOSTLE_E_CAPACITY, "capacity.world_mib");
    assert_ok(try_open((jostle_options){.solver = JOSTLE_SOLVER_AVBD}));
    assert_ok(try_open((jostle_options){.max_goals = 1000}));

    struct game game = game_open(1, (jostle_options){0});
    jostle_level *level;
    assert_fails(test_level_create(game.world, 500, 1, &level), JOSTLE_E_CAPACITY, "capacity.level_mib");
    game_close(&game);
}

/* Records world 1 into a pipe that is never read. Returns the pipe's read end, or -1 if the daemon lacks
 * capacity. */
static int start_stalled_recording(const struct test_daemon *daemon, struct remote_recorder *recorder) {
    struct socket_path path;
    int ends[2];
    assert_ok(resolve_socket(daemon->socket, &path));
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    const jostle_status status =
        remote_recorder_start(recorder, &path, &(struct record_options){.world = "1"}, ends[1]);
    close(ends[1]);
    if (status == JOSTLE_OK) return ends[0];
    assert_fails(status, JOSTLE_E_CAPACITY, "the recording can take");
    close(ends[0]);
    return -1;
}

/* If the recorder's queue were unbounded, these 200 frames of 4,200 agents would take the cgroup's whole 128
 * MiB. */
static void a_full_daemon_with_a_stalled_recording_stays_within_the_limit(void **state) {
    enum { AGENTS = 4200, FRAMES = 200, MAX_GAMES = 8 };
    const struct test_daemon *daemon = *state;
    const jostle_options options = {.max_agents = AGENTS, .substeps = 1};
    start_in_cgroup(*state, &small);
    struct game games[MAX_GAMES] = {game_open(AGENTS, options)};
    struct remote_recorder recorder, second;
    const int reader = start_stalled_recording(daemon, &recorder);
    assert_int_not_equal(reader, -1);
    game_play(&games[0], FRAMES);
    size_t count = 1;
    for (; count < MAX_GAMES && try_open(options) == JOSTLE_OK; count++) {
        games[count] = game_open(AGENTS, options);
        game_play(&games[count], 2);
    }
    assert_fails(try_open(options), JOSTLE_E_CAPACITY, "capacity.world_mib");
    assert_int_equal(start_stalled_recording(daemon, &second), -1);
    const long peak_kib = strtol(thread_status(daemon->pid, daemon->pid, "VmHWM"), NULL, 10);
    if (!IS_SANITIZED) assert_in_range(peak_kib, 1, 64 << 10);
    close(reader);
    remote_recorder_close(&recorder);
    while (count > 0) game_close(&games[--count]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(default_capacities_scale_with_the_limit_and_configured_ones_do_not),
        DAEMON_TEST(a_world_or_level_that_could_exceed_the_limit_is_refused),
        DAEMON_TEST(a_full_daemon_with_a_stalled_recording_stays_within_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
