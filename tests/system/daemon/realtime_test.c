/* Tests the settings realtime_priority and lock_memory, both with and without the privileges that they
 * need. */
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/game.h"

static void start_or_skip(struct test_daemon *daemon, struct test_daemon_options options) {
    test_daemon_start(daemon, &options);
    skip_unless(!strstr(test_daemon_log(daemon), "not permitted"),
                strstr(options.yaml, "lock_memory") ? "memory-locking" : "realtime-priority");
}

/* Returns the thread's SCHED_FIFO priority, or 0 if it has another policy. */
static int priority_of(pid_t thread) {
    struct sched_param parameters = {0};
    assert_int_not_equal(thread, 0);
    assert_int_equal(sched_getparam(thread, &parameters), 0);
    return sched_getscheduler(thread) == SCHED_FIFO ? parameters.sched_priority : 0;
}

/* Requires that the event loop and the workers have this priority, and that background threads are not
 * real-time. */
static void assert_priority(const struct test_daemon *daemon, int priority) {
    char last_worker[32];
    (void)snprintf(last_worker, sizeof last_worker, "worker-%u", summary_of(daemon).worker_count - 1);
    assert_int_equal(priority_of(daemon->pid), priority);
    assert_int_equal(priority_of(find_thread(daemon->pid, "worker-0")), priority);
    assert_int_equal(priority_of(find_thread(daemon->pid, last_worker)), priority);
    for (const char *const *name = LIST("cleanup", "builder-0", "builder-1", "builder-2"); *name; name++)
        AWAIT(priority_of(find_thread(daemon->pid, *name)) == 0);
    assert_daemon_serves();
}

static void only_the_threads_that_frames_wait_for_are_real_time(void **state) {
    start_or_skip(*state, (struct test_daemon_options){.yaml = "realtime_priority: 3"});
    assert_priority(*state, 3);
    test_daemon_reload(*state, "realtime_priority: 2");
    assert_priority(*state, 2);
    test_daemon_reload(*state, "");
    assert_priority(*state, 0);
}

static void become_real_time(void *unused) {
    (void)unused;
    (void)sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
}

static void background_threads_do_not_inherit_a_real_time_policy(void **state) {
    start_or_skip(*state, (struct test_daemon_options){.yaml = "realtime_priority: 1",
                                                       .before_exec = become_real_time});
    assert_priority(*state, 1);
    test_daemon_reload(*state, "");
    assert_priority(*state, 2);
}

static long status_kib(const struct test_daemon *daemon, const char *key) {
    return strtol(thread_status(daemon->pid, daemon->pid, key), NULL, 10);
}

static void locking_commits_no_memory_that_is_only_reserved(void **state) {
    /* The kernel rejects flags of 0, so success means that a sanitizer has replaced mlockall with a stub. */
    skip_unless(mlockall(0) != 0, "no-sanitizer");
    start_or_skip(*state, (struct test_daemon_options){.yaml = "lock_memory: yes"});
    const long locked_kib = status_kib(*state, "VmLck"), resident_kib = status_kib(*state, "VmRSS");
    assert_int_not_equal(locked_kib, 0);
    struct game game = game_open(100, (jostle_options){.max_agents = 100000});
    game_play(&game, 1);
    assert_real_in_range(status_kib(*state, "VmRSS") - resident_kib, -resident_kib,
                         0.5 * (double)(status_kib(*state, "VmLck") - locked_kib) - 1);
    test_daemon_reload(*state, "");
    assert_int_equal(status_kib(*state, "VmLck"), 0);
    test_daemon_reload(*state, "lock_memory: yes");
    assert_in_range(status_kib(*state, "VmLck"), locked_kib + 1, UINT64_MAX);
    assert_real_in_range(status_kib(*state, "VmRSS") - resident_kib, -resident_kib,
                         0.5 * (double)(status_kib(*state, "VmLck") - locked_kib) - 1);
    game_close(&game);
}

/* Root regains at exec every capability in its bounding set, so the capabilities are dropped from that
 * set. */
static void drop_privileges(void *unused) {
    (void)unused;
    (void)prctl(PR_CAPBSET_DROP, CAP_SYS_NICE);
    (void)prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
    (void)setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0});
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20});
}

static void without_privileges_the_daemon_warns_and_keeps_running(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.yaml = "realtime_priority: 7\nlock_memory: on",
                                                            .before_exec = drop_privileges});
    assert_contains(test_daemon_log(*state), "warning: realtime_priority: 7 is not permitted");
    assert_contains(test_daemon_log(*state), "LimitRTPRIO=7");
    assert_contains(test_daemon_log(*state), "warning: lock_memory is not permitted");
    assert_contains(test_daemon_log(*state), "LimitMEMLOCK=infinity");
    assert_int_equal(status_kib(*state, "VmLck"), 0);
    assert_ok(try_open((jostle_options){0}));
    assert_priority(*state, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(only_the_threads_that_frames_wait_for_are_real_time),
        DAEMON_TEST(background_threads_do_not_inherit_a_real_time_policy),
        DAEMON_TEST(locking_commits_no_memory_that_is_only_reserved),
        DAEMON_TEST(without_privileges_the_daemon_warns_and_keeps_running),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
