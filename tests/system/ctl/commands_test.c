/* Tests how jostlectl parses its command line, and runs its status and bench commands against a real daemon.
 */
#include <float.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jostle.h"
#include "shm/base/version.h"
#include "tests/support/child.h"

static void help_and_version_need_no_daemon(void **state) {
    struct fixture *fixture = *state;
    static const char *const cases[][2] = {
        {"bin/jostlectl --help", "Commands:\n  status"},
        {"bin/jostlectl help", "Commands:\n  status"},
        {"bin/jostlectl help bench", "--scene SCENE"},
        {"bin/jostlectl demo --agents 5 -h", "Usage: jostlectl demo"},
        {"bin/jostlectl --version", "jostlectl " RELEASE_VERSION "\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(child_run(fixture, cases[i][0]), 0);
        assert_contains(&fixture->child.out, cases[i][1]);
        assert_string_equal(fixture->child.err.bytes, "");
    }
}

static void a_bad_command_line_gets_an_error_that_names_the_mistake(void **state) {
    struct fixture *fixture = *state;
    static const char *const cases[][2] = {
        {"bin/jostlectl", "Usage:"},
        {"bin/jostlectl stauts", "unknown command 'stauts'; did you mean 'status'?"},
        {"bin/jostlectl xyzzy", "unknown command 'xyzzy'\n"},
        {"bin/jostlectl --verison", "did you mean '--version'?"},
        {"bin/jostlectl bench --agnets 5", "did you mean '--agents'?"},
        {"bin/jostlectl bench swram", "unordered, y-up; did you mean 'swarm'?"},
        {"bin/jostlectl bench --solver abvd", "--solver: 'abvd' is not one of pbd, avbd"},
        {"bin/jostlectl bench siege --agents 1M", "siege has room for 500,000"},
        {"bin/jostlectl bench swarm clash", "unexpected argument 'clash'"},
        {"bin/jostlectl bench --agents", "--agents needs a value"},
        {"bin/jostlectl bench --agents --frames 3", "--agents needs a value"},
        {"bin/jostlectl bench --agents many", "--agents: \"many\" is not a number"},
        {"bin/jostlectl bench --frames -1", "--frames: \"-1\""},
        {"bin/jostlectl demo --agents=0", "from 1 to 16,777,216"},
        {"bin/jostlectl demo --substeps 65", "from 1 to 64, or auto"},
        {"bin/jostlectl demo --private=no", "--private takes no value"},
        {"bin/jostlectl status --jsno", "did you mean '--json'?"},
        {"bin/jostlectl top --interval 0", "--interval: '0' is not a time from 10ms to 3600s"},
        {"bin/jostlectl top --interval 5ms", "--interval: '5ms'"},
        {"bin/jostlectl top --interval 1m", "--interval: '1m'"},
        {"bin/jostlectl top --count -1", "--count: \"-1\""},
        {"bin/jostlectl store delete land --forc", "unknown option '--forc'; did you mean '--force'?"},
        {"bin/jostlectl status -xy", "unknown option '-xy'"},
        {"bin/jostlectl status --socket=", "--socket needs a value"},
        {"bin/jostlectl status -- --help", "unexpected argument '--help'"},
        {"bin/jostlectl bench --agents -1,000", "is ambiguous: write -1000 or -1"},
        {"bin/jostlectl status now", "unexpected argument 'now'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(child_run(fixture, cases[i][0]), 2);
        assert_contains(&fixture->child.err, cases[i][1]);
        assert_string_equal(fixture->child.out.bytes, "");
    }
}

static void status_without_a_daemon_says_how_to_start_one(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 3);
    assert_contains(&fixture->child.err, fixture->daemon.socket);
    assert_contains(&fixture->child.err, "start it with");
}

static void status_shows_the_daemon_and_its_worlds(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "capacity: {agents: 50000}"});
    const jostle_options options = {
        .size = sizeof options, .socket = fixture->daemon.socket, .max_agents = 12345, .substeps = 7};
    jostle_world *world;
    assert_int_equal(jostle_open(&options, &world), JOSTLE_OK);
    const jostle_geometry nothing = {.size = sizeof nothing};
    jostle_level *level;
    assert_int_equal(jostle_create_level(world, &nothing, &level), JOSTLE_OK);
    const int status = child_run(fixture, "bin/jostlectl status");
    jostle_close(world);

    const struct text *out = &fixture->child.out;
    assert_int_equal(status, 0);
    assert_int_equal((pid_t)number_after(out, "process"), fixture->daemon.pid);
    assert_contains(out, "12,345 of 50,000 reserved");
    assert_int_equal((pid_t)number_after(out, "NAME\n    1"), getpid());
    assert_contains(out, "12,345        0        7      1");
    assert_contains(out, "obstacles   1,024 of 1,000,000 reserved");
    assert_contains(out, "levels      1, in 0.0 of 5,120 MiB");
}

static void status_counts_the_substeps_that_follow_dt(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    test_daemon_start(&fixture->daemon, NULL);
    const jostle_options options = {.size = sizeof options, .socket = fixture->daemon.socket};
    jostle_world *world;
    assert_int_equal(jostle_open(&options, &world), JOSTLE_OK);
    assert_int_equal(jostle_get_info(world)->options->substeps, JOSTLE_SUBSTEPS_AUTO);
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 0);
    assert_contains(out, " auto 4 ");

    jostle_frame *frame;
    assert_int_equal(jostle_begin_frame(world, &frame), JOSTLE_OK);
    frame->dt = 1.0f / 30;
    assert_int_equal(jostle_submit(world, NULL), JOSTLE_OK);
    assert_int_equal(jostle_wait(world, 1, -1, NULL), JOSTLE_OK);
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 0);
    assert_contains(out, " auto 8 ");
    assert_int_equal(child_run(fixture, "bin/jostlectl status --json"), 0);
    assert_contains(out, "\"substeps\": 8,");
    assert_contains(out, "\"auto_substeps\": true");
    assert_int_equal(child_run(fixture, "bin/jostlectl metrics"), 0);
    assert_contains(out, "substeps=\"auto\"");
    jostle_close(world);
}

static void the_socket_option_overrides_the_environment_on_either_side_of_the_command(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    char elsewhere[128], line[160];
    (void)snprintf(elsewhere, sizeof elsewhere, "JOSTLE_SOCKET=%s/elsewhere", fixture->daemon.folder);
    fixture->environment[0] = elsewhere;
    assert_int_equal(child_run(fixture, "bin/jostlectl status"), 3);

    (void)snprintf(line, sizeof line, "bin/jostlectl --socket %s status", fixture->daemon.socket);
    assert_int_equal(child_run(fixture, line), 0);
    (void)snprintf(line, sizeof line, "bin/jostlectl status --socket=%s", fixture->daemon.socket);
    assert_int_equal(child_run(fixture, line), 0);
    fixture->environment[0] = NULL;
}

static void bench_gives_one_hash_on_a_private_and_on_a_running_daemon(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bin/jostlectl bench --agents 1k --frames 40 --substeps 5"), 0);
    assert_contains(out, "Started a private jostled");
    assert_contains(out, "agents      1,000\n");
    assert_contains(out, "40 of swarm, with 5 substeps");
    static const char *const labels[] = {"  time", ", substeps", "overlap", "core speed", "memory"};
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        assert_real_in_range(number_after(out, labels[i]), DBL_MIN, DBL_MAX);
    assert_contains(&fixture->child.err, "frame 40 of 40");
    assert_nothing_left(fixture);
    const uint64_t hash = hash_after(out, "hash");

    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){.yaml = "physics: {substeps: 5}"});
    assert_int_equal(child_run(fixture, "bin/jostlectl bench SWARM --agents 1e3 --frames=40"), 0);
    assert_contains(out, fixture->daemon.socket);
    assert_null(strstr(out->bytes, "memory"));
    assert_int_equal(hash_after(out, "hash"), hash);

    assert_int_equal(child_run(fixture, "bin/jostlectl bench --scene press --agents 1_000 --frames 40"), 0);
    assert_int_not_equal(hash_after(out, "hash"), hash);
}

static void a_full_daemon_refuses_and_a_private_one_serves(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, &(struct test_daemon_options){
                                            .yaml = "capacity: {agents: 100, agents_per_client: 100}"});
    assert_int_equal(child_run(fixture, "bin/jostlectl bench --agents 200 --frames 2"), 1);
    assert_contains(&fixture->child.err, "capacity");
    assert_int_equal(child_run(fixture, "bin/jostlectl bench --agents 200 --frames 2 --private"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(help_and_version_need_no_daemon),
        DAEMON_TEST(a_bad_command_line_gets_an_error_that_names_the_mistake),
        DAEMON_TEST(status_without_a_daemon_says_how_to_start_one),
        DAEMON_TEST(status_shows_the_daemon_and_its_worlds),
        DAEMON_TEST(status_counts_the_substeps_that_follow_dt),
        DAEMON_TEST(the_socket_option_overrides_the_environment_on_either_side_of_the_command),
        DAEMON_TEST(bench_gives_one_hash_on_a_private_and_on_a_running_daemon),
        DAEMON_TEST(a_full_daemon_refuses_and_a_private_one_serves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
