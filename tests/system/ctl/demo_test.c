/* jostlectl demo: its output on a pipe and on a terminal, and its clean-up however it ends. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "tests/support/child.h"

#define SHORT_DEMO "bin/jostlectl demo --agents 400 --frames 6"
#define ENDLESS_DEMO "bin/jostlectl demo --agents 400 --frames 10M"
#define ALTERNATE_SCREEN "\033[?1049h"
#define NORMAL_SCREEN "\033[?25h\033[?1049l"
#define HALF_BLOCK "\xE2\x96\x80"

static bool echoes(const struct child *child) {
    struct termios modes;
    assert_int_equal(tcgetattr(child->out_fd, &modes), 0);
    return (modes.c_lflag & ECHO) != 0;
}

static void press_key(const struct child *child, char key) {
    assert_int_equal(write(child->out_fd, &key, 1), 1);
}

static void start_endless_demo(struct fixture *fixture) {
    child_start_on_terminal(fixture, ENDLESS_DEMO, 60, 20);
    child_await(&fixture->child, "q stops");
}

static void on_a_pipe_the_demo_prints_progress_and_results(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bin/jostlectl demo 800 --frames 90"), 0);
    assert_null(strpbrk(out->bytes, "\033\r"));
    assert_contains(out, "Started a private jostled");
    assert_contains(out, "frame 45 of 90\n");
    assert_contains(out, "agents      800\n");
    assert_contains(out, "ms per frame");
    assert_contains(out, "arrived     0 of 800; 0 had no route\n");
    assert_nothing_left(fixture);
}

static void the_demo_ends_when_all_have_arrived(void **state) {
    struct fixture *fixture = *state;
    assert_int_equal(child_run(fixture, "bin/jostlectl demo 3"), 0);
    assert_contains(&fixture->child.out, "arrived     3 of 3; 0 had no route\n");
    assert_lacks(&fixture->child.out, "frame 1,728 of 1,728");
}

static void on_a_terminal_the_demo_draws_and_then_restores_the_screen(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    child_start_on_terminal(fixture, SHORT_DEMO, 60, 20);
    const char *const in_order[] = {ALTERNATE_SCREEN, "two armies",  "\033[38;5;",
                                    HALF_BLOCK,       NORMAL_SCREEN, "hash"};
    for (size_t i = 0; i < COUNT_OF(in_order); i++) child_await(child, in_order[i]);
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, "\033[20;1H");
    assert_lacks(&child->out, "\033[21;1H");
    assert_nothing_left(fixture);
}

static void the_demo_draws_only_what_the_terminal_supports(void **state) {
    struct fixture *fixture = *state;
    static const struct {
        const char *variable, *shown, *absent;
    } cases[] = {
        {"COLORTERM=truecolor", "\033[38;2;", "8;5;"},
        {"NO_COLOR=1", "xxx", "8;5;"},
        {"NO_COLOR=1", "ooo", HALF_BLOCK},
        {"NO_COLOR=1", "*", HALF_BLOCK}, /* a goal */
        {"LC_ALL=C", "\033[38;5;", HALF_BLOCK},
        {"TERM=dumb", "frame 6 of 6", "\033"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture->environment[0] = cases[i].variable;
        child_start_on_terminal(fixture, SHORT_DEMO, 60, 20);
        assert_int_equal(child_finish(&fixture->child), 0);
        assert_contains(&fixture->child.out, cases[i].shown);
        assert_lacks(&fixture->child.out, cases[i].absent);
    }
}

static void the_demo_follows_a_resize_and_q_ends_it_with_the_results(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    start_endless_demo(fixture);
    assert_false(echoes(child));
    child_resize(child, 1, 1);
    child_await(child, "\033[1m \033[0m");
    child_resize(child, 100, 37);
    child_await(child, "\033[36;1H");

    press_key(child, 'q');
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, "hash");
    assert_true(echoes(child));
}

static void a_signal_restores_the_terminal_and_stops_the_daemon(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        start_endless_demo(fixture);
        if (signals[i] == SIGINT)
            press_key(child, '\003');
        else
            kill(child->pid, signals[i]);
        assert_int_equal(child_finish(child), -signals[i]);
        assert_contains(&child->out, NORMAL_SCREEN);
        assert_string_equal(child->err.bytes, "");
        assert_true(echoes(child));
        assert_nothing_left(fixture);
    }
}

static void a_closed_pipe_ends_the_demo_quietly(void **state) {
    struct fixture *fixture = *state;
    child_start_on_closed_pipe(fixture, ENDLESS_DEMO);
    assert_int_equal(child_finish(&fixture->child), -SIGPIPE);
    assert_string_equal(fixture->child.err.bytes, "");
    assert_nothing_left(fixture);
}

static void a_killed_demo_leaves_no_daemon_or_files(void **state) {
    struct fixture *fixture = *state;
    child_start(fixture, ENDLESS_DEMO);
    child_await(&fixture->child, "Started a private jostled");
    kill(-fixture->child.pid, SIGKILL);
    assert_int_equal(child_finish(&fixture->child), -SIGKILL);
    while (wait(NULL) > 0) continue; /* A surviving daemon would hang the test here. */
    assert_nothing_left(fixture);
}

static void ctrl_c_works_while_the_daemon_hangs(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    start_endless_demo(fixture);
    test_daemon_pause(&fixture->daemon);
    press_key(&fixture->child, '\003');
    const int status = child_finish(&fixture->child);
    test_daemon_resume(&fixture->daemon);
    assert_int_equal(status, -SIGINT);
    assert_contains(&fixture->child.out, "Using the jostled at");
}

static void jostled_is_found_on_the_path_if_it_is_not_beside_jostlectl(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    char line[256], path[PATH_MAX];
    (void)snprintf(line, sizeof line, "/bin/cp bin/jostlectl %s", folder);
    assert_int_equal(child_run(fixture, line), 0);
    (void)snprintf(line, sizeof line, "%s/jostlectl demo --agents 10 --frames 1", folder);

    fixture->environment[0] = path;
    (void)snprintf(path, sizeof path, "PATH=%s", folder);
    assert_int_equal(child_run(fixture, line), 1);
    assert_contains(&fixture->child.err, "cannot find jostled");

    (void)snprintf(path, sizeof path, "PATH=%s::%s/bin", folder, getenv("JOSTLE_BUILD"));
    assert_int_equal(child_run(fixture, line), 0);
    fixture->environment[0] = NULL;
}

static void the_error_of_a_daemon_that_cannot_start_is_shown(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    char line[256];
    (void)snprintf(line, sizeof line, "/bin/cp bin/jostlectl %s", folder);
    assert_int_equal(child_run(fixture, line), 0);
    (void)snprintf(line, sizeof line, "/bin/cp /bin/ls %s/jostled", folder); /* ls rejects --config. */
    assert_int_equal(child_run(fixture, line), 0);

    (void)snprintf(line, sizeof line, "%s/jostlectl demo", folder);
    assert_int_equal(child_run(fixture, line), 1);
    assert_contains(&fixture->child.err, "the private jostled exited with status");
    assert_contains(&fixture->child.err, "--config");
    assert_nothing_left(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(on_a_pipe_the_demo_prints_progress_and_results),
        DAEMON_TEST(the_demo_ends_when_all_have_arrived),
        DAEMON_TEST(on_a_terminal_the_demo_draws_and_then_restores_the_screen),
        DAEMON_TEST(the_demo_draws_only_what_the_terminal_supports),
        DAEMON_TEST(the_demo_follows_a_resize_and_q_ends_it_with_the_results),
        DAEMON_TEST(a_signal_restores_the_terminal_and_stops_the_daemon),
        DAEMON_TEST(a_closed_pipe_ends_the_demo_quietly),
        DAEMON_TEST(a_killed_demo_leaves_no_daemon_or_files),
        DAEMON_TEST(ctrl_c_works_while_the_daemon_hangs),
        DAEMON_TEST(jostled_is_found_on_the_path_if_it_is_not_beside_jostlectl),
        DAEMON_TEST(the_error_of_a_daemon_that_cannot_start_is_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
