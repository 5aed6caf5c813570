/* realtime_priority and lock_memory, where they are permitted and where they are not. */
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

static int priority_of(pid_t thread) {
    struct sched_param parameters = {0};
    assert_true(thread > 0 && sched_getparam(thread, &parameters) == 0);
    return sched_getscheduler(thread) == SCHED_FIFO ? parameters.sched_priority : 0;
}

static void assert_priority(const struct test_daemon *daemon, int priority) {
    char last_worker[32];
    (void)snprintf(last_worker, sizeof last_worker, "worker-%u", summary_of(daemon).worker_count - 1);
    assert_int_equal(priority_of(daemon->pid), priority);
    assert_int_equal(priority_of(find_thread(daemon->pid, "worker-0")), priority);
    assert_int_equal(priority_of(find_thread(daemon->pid, last_worker)), priority);
    for (const char *const *name = LIST("janitor", "builder-0", "builder-1", "builder-2"); *name; name++)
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

static void helpers_do_not_inherit_a_real_time_start(void **state) {
    start_or_skip(*state, (struct test_daemon_options){.yaml = "realtime_priority: 1",
                                                       .before_exec = become_real_time});
    assert_priority(*state, 1);
    test_daemon_reload(*state, "");
    assert_priority(*state, 2);
}

static void confine_to_cpu(void *cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(*(const size_t *)cpu, &set);
    (void)sched_setaffinity(0, sizeof set, &set);
}

/* The test keeps off the daemon's one CPU, where it would not run until the frame had ended. */
static void a_real_time_worker_lets_the_loop_take_a_small_frame(void **state) {
    cpu_set_t all, others;
    size_t cpu = (size_t)sched_getcpu();
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    skip_unless(CPU_COUNT(&all) >= 2, "two-cpus");
    start_or_skip(*state, (struct test_daemon_options){.yaml = "realtime_priority: 1",
                                                       .before_exec = confine_to_cpu,
                                                       .context = &cpu});
    struct game large = game_open(50000, (jostle_options){.substeps = 64, .solver = JOSTLE_SOLVER_AVBD});
    struct game small = game_open(10, (jostle_options){0});
    others = all;
    CPU_CLR(cpu, &others);
    assert_int_equal(sched_setaffinity(0, sizeof others, &others), 0);
    const uint64_t sequence = game_submit(&large);
    game_play(&small, 5);
    const jostle_status status = jostle_wait(large.world, sequence, 0, NULL);
    game_close(&large);
    game_close(&small);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(status, JOSTLE_E_TIMEOUT);
}

static long kib_of(const struct test_daemon *daemon, const char *key) {
    return strtol(thread_status(daemon->pid, daemon->pid, key), NULL, 10);
}

static void locking_commits_no_memory_that_is_only_reserved(void **state) {
    skip_unless(mlockall(0) != 0,
                "no-sanitizer"); /* the kernel would refuse that, so a sanitizer has disabled the call */
    start_or_skip(*state, (struct test_daemon_options){.yaml = "lock_memory: yes"});
    const long locked_kib = kib_of(*state, "VmLck"), resident_kib = kib_of(*state, "VmRSS");
    assert_true(locked_kib > 0);
    struct game game = game_open(100, (jostle_options){.max_agents = 100000});
    game_play(&game, 1);
    assert_true(kib_of(*state, "VmRSS") - resident_kib < (kib_of(*state, "VmLck") - locked_kib) / 2);
    test_daemon_reload(*state, "");
    assert_int_equal(kib_of(*state, "VmLck"), 0);
    test_daemon_reload(*state, "lock_memory: yes");
    assert_true(kib_of(*state, "VmLck") > locked_kib);
    assert_true(kib_of(*state, "VmRSS") - resident_kib < (kib_of(*state, "VmLck") - locked_kib) / 2);
    game_close(&game);
}

/* Root gets its capabilities anew at exec, as far as the bounding set has them. */
static void give_up_privileges(void *unused) {
    (void)unused;
    (void)prctl(PR_CAPBSET_DROP, CAP_SYS_NICE);
    (void)prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
    (void)setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0});
    (void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20});
}

static void a_refusal_says_how_to_permit_them_and_the_daemon_goes_on(void **state) {
    test_daemon_start(*state, &(struct test_daemon_options){.yaml = "realtime_priority: 7\nlock_memory: on",
                                                            .before_exec = give_up_privileges});
    assert_contains(test_daemon_log(*state), "warning: realtime_priority: 7 is not permitted");
    assert_contains(test_daemon_log(*state), "LimitRTPRIO=7");
    assert_contains(test_daemon_log(*state), "warning: lock_memory is not permitted");
    assert_contains(test_daemon_log(*state), "LimitMEMLOCK=infinity");
    assert_int_equal(kib_of(*state, "VmLck"), 0);
    assert_ok(try_open((jostle_options){0}));
    assert_priority(*state, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(only_the_threads_that_frames_wait_for_are_real_time),
        DAEMON_TEST(helpers_do_not_inherit_a_real_time_start),
        DAEMON_TEST(a_real_time_worker_lets_the_loop_take_a_small_frame),
        DAEMON_TEST(locking_commits_no_memory_that_is_only_reserved),
        DAEMON_TEST(a_refusal_says_how_to_permit_them_and_the_daemon_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
