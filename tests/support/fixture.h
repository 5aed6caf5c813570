/* Gives each test a prepared daemon as its state, and looks into a running one from outside. */
#pragma once
#include "client/lib/status.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define DAEMON_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* These show the library's words when they fail. */
#define assert_status(call, expected)                                                              \
    do {                                                                                           \
        const jostle_status got_status = (call);                                                   \
        if (got_status != (expected))                                                              \
            fail_msg("%s gave %d, not %s: %s", #call, got_status, #expected, jostle_last_error()); \
    } while (0)
#define assert_ok(call) assert_status(call, JOSTLE_OK)
#define assert_fails(call, expected, words)          \
    do {                                             \
        assert_status(call, expected);               \
        assert_contains(jostle_last_error(), words); \
    } while (0)

/* Runs the tests once for each event loop. start_daemon then starts a daemon with that loop. */
int run_with_each_loop(const struct CMUnitTest *tests, size_t count);
bool machine_has_io_uring(void);

/* The YAML may be NULL. */
void start_daemon(struct test_daemon *daemon, const char *yaml);

struct daemon_summary summary_of(const struct test_daemon *daemon);
struct world_row first_row(const struct test_daemon *daemon);

/* Of the lines of /proc/PID/maps, those that hold the word. */
unsigned count_mappings(pid_t pid, const char *word);
unsigned count_descriptors(pid_t pid);

/* 0 if the process has no thread of that name. */
pid_t find_thread(pid_t pid, const char *name);

/* What follows the key in /proc/PID/task/THREAD/status. Valid until the next call. */
const char *thread_status(pid_t pid, pid_t thread, const char *key);
