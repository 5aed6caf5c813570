/* Runs the real jostled, from $JOSTLE_BUILD/bin, on a private socket in a temporary folder.
 *
 * A function that cannot do its job fails the present cmocka test. A daemon dies with the test program. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct test_daemon {
    pid_t pid; /* 0 while none runs */
    char folder[64];
    char socket[96];
    char *log; /* private to test_daemon_log */
};

struct test_daemon_options {
    const char *program;                /* under $JOSTLE_BUILD; NULL: bin/jostled */
    const char *yaml;                   /* text of its configuration file; NULL: no file */
    const char *const *arguments;       /* further ones, ended by NULL; may be NULL */
    const char *const *environment;     /* further "NAME=value" entries, ended by NULL; may be NULL */
    bool no_socket_argument;            /* leave out --socket */
    void (*before_exec)(void *context); /* runs in the child */
    void *context;
};

/* Makes the folder, and starts nothing. */
void test_daemon_prepare(struct test_daemon *daemon);

/* Starts a daemon and waits until it is ready. The struct is zeroed, prepared, or that of a daemon which has
 * ended, whose socket the new one then takes. The options may be NULL. */
void test_daemon_start(struct test_daemon *daemon, const struct test_daemon_options *options);

/* As test_daemon_start, but waits for it to exit by itself, and gives its exit status. */
int test_daemon_run(struct test_daemon *daemon, const struct test_daemon_options *options);

/* Sends SIGTERM, and requires exit status 0, which also catches a sanitizer's report. */
void test_daemon_stop(struct test_daemon *daemon);

/* The same, but gives the exit status. */
int test_daemon_terminate(struct test_daemon *daemon);

/* Sends SIGKILL and waits for its end. */
void test_daemon_kill(struct test_daemon *daemon);

/* Stops it with SIGSTOP, returning once it has stopped, and lets it go on. */
void test_daemon_pause(const struct test_daemon *daemon);
void test_daemon_resume(const struct test_daemon *daemon);

/* Standard output and error of the daemon started last. Valid until the next call. */
const char *test_daemon_log(struct test_daemon *daemon);

/* Waits until the log holds the text. */
void test_daemon_await_log(struct test_daemon *daemon, const char *text);

void test_daemon_write_config(const struct test_daemon *daemon, const char *yaml);

/* Writes the file unless the YAML is NULL, sends SIGHUP and waits for the outcome. Gives what has been logged
 * since, as test_daemon_log does. */
const char *test_daemon_reload(struct test_daemon *daemon, const char *yaml);

/* Stops the daemon if it runs, removes the folder with all in it, and zeroes the struct. */
void test_daemon_clean(struct test_daemon *daemon);
