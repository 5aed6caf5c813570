/* Runs the real jostled, from $JOSTLE_BUILD/bin, on a private socket in a temporary folder.
 *
 * Any error in these functions fails the current test. The daemon is killed if the test program exits. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct test_daemon {
    pid_t pid; /* 0 while no daemon is running */
    char folder[64];
    char socket[96];
    char *log; /* private to test_daemon_log */
};

struct test_daemon_options {
    const char *program;                /* relative to $JOSTLE_BUILD; NULL for bin/jostled */
    const char *yaml;                   /* the configuration file's text; NULL for no file */
    const char *const *arguments;       /* extra arguments, NULL-terminated; may be NULL */
    const char *const *environment;     /* extra "NAME=value" entries, likewise */
    bool no_socket_argument;            /* leave out --socket */
    void (*before_exec)(void *context); /* runs in the child, between fork and exec */
    void *context;
};

/* Creates the folder and chooses the socket path, without starting a daemon. */
void test_daemon_prepare(struct test_daemon *daemon);

/* Starts a daemon and waits until it is ready. `daemon` may be zeroed, prepared, or left by a daemon that has
 * exited, in which case the new daemon reuses its folder and socket. `options` may be NULL. */
void test_daemon_start(struct test_daemon *daemon, const struct test_daemon_options *options);

/* Like test_daemon_start, but waits for the daemon to exit by itself, and returns its exit status. */
int test_daemon_run(struct test_daemon *daemon, const struct test_daemon_options *options);

/* Sends SIGTERM, and requires exit status 0, which also catches a sanitizer's report. */
void test_daemon_stop(struct test_daemon *daemon);

/* Sends SIGTERM, and returns the exit status. */
int test_daemon_terminate(struct test_daemon *daemon);

/* Sends SIGKILL, and waits for the daemon to die. */
void test_daemon_kill(struct test_daemon *daemon);

/* These send SIGSTOP and SIGCONT. test_daemon_pause returns once the daemon has stopped. */
void test_daemon_pause(const struct test_daemon *daemon);
void test_daemon_resume(const struct test_daemon *daemon);

/* Returns the standard output and error of the latest daemon. The string is valid until the next call. */
const char *test_daemon_log(struct test_daemon *daemon);

/* Waits until the log contains the text. */
void test_daemon_await_log(struct test_daemon *daemon, const char *text);

void test_daemon_write_config(const struct test_daemon *daemon, const char *yaml);

/* Writes the configuration file unless `yaml` is NULL, sends SIGHUP, and waits for the reload to succeed or
 * fail. Returns what was logged since the signal, valid until the next call of test_daemon_log. */
const char *test_daemon_reload(struct test_daemon *daemon, const char *yaml);

/* Stops the daemon if it is running, removes the folder and its contents, and zeroes the struct. */
void test_daemon_clean(struct test_daemon *daemon);
