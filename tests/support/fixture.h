/* The cmocka fixture of every test that runs jostled or another program, and helpers that inspect a running
 * daemon through its status socket and /proc. */
#pragma once
#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"
#include "tests/support/wait.h"

/* The test's state becomes a `struct fixture` (see child.h), whose daemon has a folder but is not yet
 * running. The daemon is the first member, so a test that needs nothing else can use its state as a `struct
 * test_daemon *`. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define DAEMON_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* These check the status of a library call, and show jostle_last_error() on failure. */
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

/* Runs the tests twice: once with io_uring as the event loop that start_daemon selects, and once with epoll.
 */
int run_with_each_loop(const struct CMUnitTest *tests, size_t count);
bool machine_has_io_uring(void);

/* Starts the daemon with extra settings in `yaml`, which may be NULL. */
void start_daemon(struct test_daemon *daemon, const char *yaml);

/* These fetch the daemon's status, and return its summary or the row of its first world. */
struct daemon_summary summary_of(const struct test_daemon *daemon);
struct world_status first_row(const struct test_daemon *daemon);

/* Counts the lines of /proc/PID/maps that contain `word`. */
unsigned count_mappings(pid_t pid, const char *word);
unsigned count_descriptors(pid_t pid);

/* Returns the id of the process's thread with that name, or 0 if there is none. */
pid_t find_thread(pid_t pid, const char *name);

/* Returns the value of `key` in /proc/PID/task/THREAD/status. The string is valid until the next call. */
const char *thread_status(pid_t pid, pid_t thread, const char *key);
