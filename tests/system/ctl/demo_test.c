/* jostlectl demo: on a pipe, on a terminal, and ended in every way. */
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
#define USUAL_SCREEN "\033[?25h\033[?1049l"
#define HALF_BLOCK "\xE2\x96\x80"

static bool echoes(const struct child *child) {
    struct termios modes;
    assert_int_equal(tcgetattr(child->out_fd, &modes), 0);
    return (modes.c_lflag & ECHO) != 0;
}

static void type(const struct child *child, char key) { assert_int_equal(write(child->out_fd, &key, 1), 1); }

static void start_endless_demo(struct fixture *fixture) {
    child_start_on_terminal(fixture, ENDLESS_DEMO, 60, 20);
    child_await(&fixture->child, "q stops");
}

static void piped_it_prints_plain_progress_and_the_figures_of_the_clash(void **state) {
    struct fixture *fixture = *state;
    const struct text *out = &fixture->child.out;
    assert_int_equal(child_run(fixture, "bin/jostlectl demo 800 --frames 90"), 0);
    assert_null(strpbrk(out->bytes, "\033\r"));
    assert_contains(out, "Started a private jostled");
    assert_contains(out, "frame 45 of 90\n");
    assert_contains(out, "agents      800\n");
    assert_contains(out, "ms per frame");
    assert_true(number_after(out, "overlap") > 0.0);
    assert_nothing_left(fixture);

    const uint64_t hash = hash_after(out, "hash");
    assert_int_equal(child_run(fixture, "bin/jostlectl bench clash --agents 800 --frames 90"), 0);
    assert_int_equal(hash_after(out, "hash"), hash);
}

static void on_a_terminal_it_draws_and_then_gives_the_screen_back(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    child_start_on_terminal(fixture, SHORT_DEMO, 60, 20);
    const char *const in_order[] = {ALTERNATE_SCREEN, "two armies", "\033[38;5;",
                                    HALF_BLOCK,       USUAL_SCREEN, "hash"};
    for (size_t i = 0; i < sizeof in_order / sizeof *in_order; i++) child_await(child, in_order[i]);
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, "\033[20;1H");
    assert_null(strstr(child->out.bytes, "\033[21;1H"));
    assert_nothing_left(fixture);
}

static void it_draws_only_what_the_terminal_can_show(void **state) {
    struct fixture *fixture = *state;
    static const struct {
        const char *variable, *shown, *absent;
    } cases[] = {
        {"COLORTERM=truecolor", "\033[38;2;", "8;5;"},
        {"NO_COLOR=1", "xxx", "8;5;"},
        {"NO_COLOR=1", "ooo", HALF_BLOCK},
        {"LC_ALL=C", "\033[38;5;", HALF_BLOCK},
        {"TERM=dumb", "frame 6 of 6", "\033"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        fixture->environment[0] = cases[i].variable;
        child_start_on_terminal(fixture, SHORT_DEMO, 60, 20);
        assert_int_equal(child_finish(&fixture->child), 0);
        assert_contains(&fixture->child.out, cases[i].shown);
        assert_null(strstr(fixture->child.out.bytes, cases[i].absent));
    }
}

static void it_follows_a_resize_and_q_ends_it_with_the_figures(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    start_endless_demo(fixture);
    assert_false(echoes(child));
    child_resize(child, 1, 1);
    child_await(child, "\033[1m \033[0m");
    child_resize(child, 100, 37);
    child_await(child, "\033[36;1H");

    type(child, 'q');
    assert_int_equal(child_finish(child), 0);
    assert_contains(&child->out, "hash");
    assert_true(echoes(child));
}

static void a_signal_restores_the_terminal_and_stops_the_daemon(void **state) {
    struct fixture *fixture = *state;
    struct child *child = &fixture->child;
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        start_endless_demo(fixture);
        if (signals[i] == SIGINT)
            type(child, '\003');
        else
            kill(child->pid, signals[i]);
        assert_int_equal(child_finish(child), -signals[i]);
        assert_contains(&child->out, USUAL_SCREEN);
        assert_string_equal(child->err.bytes, "");
        assert_true(echoes(child));
        assert_nothing_left(fixture);
    }
}

static void a_closed_pipe_ends_it_quietly(void **state) {
    struct fixture *fixture = *state;
    child_start_on_closed_pipe(fixture, ENDLESS_DEMO);
    assert_int_equal(child_finish(&fixture->child), -SIGPIPE);
    assert_string_equal(fixture->child.err.bytes, "");
    assert_nothing_left(fixture);
}

static void even_when_killed_it_leaves_nothing_behind(void **state) {
    struct fixture *fixture = *state;
    child_start(fixture, ENDLESS_DEMO);
    child_await(&fixture->child, "Started a private jostled");
    kill(-fixture->child.pid, SIGKILL);
    assert_int_equal(child_finish(&fixture->child), -SIGKILL);
    while (wait(NULL) > 0) continue; /* a daemon that lived on would hang the test here */
    assert_nothing_left(fixture);
}

static void ctrl_c_works_while_the_daemon_hangs(void **state) {
    struct fixture *fixture = *state;
    test_daemon_start(&fixture->daemon, NULL);
    start_endless_demo(fixture);
    test_daemon_pause(&fixture->daemon);
    type(&fixture->child, '\003');
    const int status = child_finish(&fixture->child);
    test_daemon_resume(&fixture->daemon);
    assert_int_equal(status, -SIGINT);
    assert_contains(&fixture->child.out, "Using the jostled at");
}

static void away_from_jostled_it_searches_the_path(void **state) {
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

static void a_daemon_that_cannot_start_is_quoted(void **state) {
    struct fixture *fixture = *state;
    const char *folder = fixture->daemon.folder;
    char line[256];
    (void)snprintf(line, sizeof line, "/bin/cp bin/jostlectl %s", folder);
    assert_int_equal(child_run(fixture, line), 0);
    (void)snprintf(line, sizeof line, "/bin/cp /bin/ls %s/jostled", folder); /* it refuses --config */
    assert_int_equal(child_run(fixture, line), 0);

    (void)snprintf(line, sizeof line, "%s/jostlectl demo", folder);
    assert_int_equal(child_run(fixture, line), 1);
    assert_contains(&fixture->child.err, "the private jostled exited with status");
    assert_contains(&fixture->child.err, "--config");
    assert_nothing_left(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(piped_it_prints_plain_progress_and_the_figures_of_the_clash),
        fixture_test(on_a_terminal_it_draws_and_then_gives_the_screen_back),
        fixture_test(it_draws_only_what_the_terminal_can_show),
        fixture_test(it_follows_a_resize_and_q_ends_it_with_the_figures),
        fixture_test(a_signal_restores_the_terminal_and_stops_the_daemon),
        fixture_test(a_closed_pipe_ends_it_quietly),
        fixture_test(even_when_killed_it_leaves_nothing_behind),
        fixture_test(ctrl_c_works_while_the_daemon_hangs),
        fixture_test(away_from_jostled_it_searches_the_path),
        fixture_test(a_daemon_that_cannot_start_is_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
