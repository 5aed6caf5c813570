/* Runs a program of this build as a user would, on a pipe or a terminal, and keeps what it prints.
 *
 * Its $JOSTLE_SOCKET and $TMPDIR are those of the fixture, whose daemon runs only if a test starts it.
 * A function that cannot do its job fails the present test. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/types.h>

#include "tests/support/daemon.h"

struct text {
    char *bytes; /* terminated */
    size_t length;
};

struct child {
    pid_t pid;    /* 0 once it has ended */
    int out_fd;   /* the pipe, or the terminal's master side; -1: closed */
    int error_fd; /* a file in memory */
    struct text out, err;
    size_t awaited; /* how much of the output child_await has passed */
};

struct fixture {
    struct test_daemon daemon;
    struct child child;
    const char *environment[4]; /* further "NAME=value" entries */
};

int child_fixture_set_up(void **state);
int child_fixture_tear_down(void **state);
#define fixture_test(name) \
    cmocka_unit_test_setup_teardown(name, child_fixture_set_up, child_fixture_tear_down)

/* Spaces separate the line's words. The first is a path from the build folder, or an absolute one. */
void child_start(struct fixture *fixture, const char *line);
void child_start_on_closed_pipe(struct fixture *fixture, const char *line);
void child_start_on_terminal(struct fixture *fixture, const char *line, int columns, int rows);

void child_resize(const struct child *child, int columns, int rows);

/* Reads until the text appears, after whatever was awaited before. */
void child_await(struct child *child, const char *text);

/* Reads the rest. Gives the exit status, or minus the signal that ended it. */
int child_finish(struct child *child);

/* Kills it if it runs, and frees what it printed. */
void child_forget(struct child *child);

/* Starts and finishes. */
int child_run(struct fixture *fixture, const char *line);

void assert_contains(const struct text *text, const char *part);

/* The number that follows the label's first appearance. */
double number_after(const struct text *text, const char *label);
uint64_t hash_after(const struct text *text, const char *label);

/* Requires that no process and no temporary folder is left. The fixture's daemon must not be running. */
void assert_nothing_left(const struct fixture *fixture);
