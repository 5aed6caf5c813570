/* Runs a program of this build as a user would, on a pipe or a pseudo-terminal, and captures its output.
 *
 * The program's $JOSTLE_SOCKET and $TMPDIR belong to the fixture's daemon, which runs only if the test starts
 * it. Any error in these functions fails the current test. */
#pragma once
#include <sys/types.h>

#include "tests/support/fixture.h"

struct text {
    char *bytes; /* null-terminated */
    size_t length;
};

struct child {
    pid_t pid;    /* 0 once it has exited */
    int out_fd;   /* the pipe or the terminal's master side; -1 if closed */
    int error_fd; /* a memfd that collects standard error */
    struct text out, err;
    size_t awaited; /* the offset in `out` from which child_await searches */
};

/* The state that fixture_set_up gives each test. */
struct fixture {
    struct test_daemon daemon; /* must stay first; see fixture.h */
    struct child child;
    const char *environment[4]; /* extra "NAME=value" entries for the child */
};

/* `line` is split at spaces. The first word is the program: an absolute path, or one relative to the build
 * folder. */
void child_start(struct fixture *fixture, const char *line);
void child_start_on_closed_pipe(struct fixture *fixture, const char *line);
void child_start_on_terminal(struct fixture *fixture, const char *line, int columns, int rows);

void child_resize(const struct child *child, int columns, int rows);

/* Reads standard output until `text` appears after the previous match. */
void child_await(struct child *child, const char *text);

/* Reads the remaining output and waits for the child. Returns its exit status, or minus the signal that
 * killed it. */
int child_finish(struct child *child);

/* Kills the child if it is running, and frees its output. */
void child_forget(struct child *child);

/* child_start followed by child_finish. */
int child_run(struct fixture *fixture, const char *line);

/* Runs bash commands with child_run. In them, `ctl` is jostlectl and $source is the root of the source tree.
 */
int run_script(struct fixture *fixture, const char *script);

/* Requires the script to print exactly `expected`, write nothing to standard error, and exit with 0. */
void assert_prints(struct fixture *fixture, const char *script, const char *expected);

void assert_lacks(const struct text *text, const char *part);
void assert_ascii_lines(const struct text *text);

/* These parse the decimal or hexadecimal number that follows the first occurrence of `label`. */
double number_after(const struct text *text, const char *label);
uint64_t hash_after(const struct text *text, const char *label);

/* Requires that the children left no process or temporary folder behind. The fixture's daemon must not be
 * running. */
void assert_nothing_left(const struct fixture *fixture);

/* Skips the current test unless Prometheus's promtool is on PATH. */
void need_promtool(void);
