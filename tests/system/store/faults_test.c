/* Makes each disk operation of a random workload fail in turn, and then kills the daemon or cuts the power.
 * The store must then pass its check, and match the model at a commit that no reply has ruled out.
 * Usage: faults_test [STRIDE [SEED [STEPS]]]. A stride of 1 tries every operation. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/random.h"
#include "tests/system/store/disk/control.h"
#include "tests/system/store/disk/workload.h"

static uint32_t stride = 61, step_count = WORKLOAD_ROUND_STEPS;
static uint64_t seed = 1;

enum ending {
    CONTINUE,  /* to the end of the workload; then clear the fault and cut the power */
    KILL,      /* after the step that hit the fault */
    CUT_POWER, /* likewise */
};

struct scenario {
    const char *name;
    enum disk_fault fault;
    enum ending ending;
    bool is_crash; /* the fault simulates the moment of the crash itself */
};

static const struct scenario errors[] = {
    {"once, and the work goes on", FAULT_ONCE, CONTINUE, false},
    {"once, then kill -9", FAULT_ONCE, KILL, false},
    {"once, then a power cut", FAULT_ONCE, CUT_POWER, false},
    {"from then on, and the work goes on", FAULT_FROM_THEN_ON, CONTINUE, false},
    {"from then on, then kill -9", FAULT_FROM_THEN_ON, KILL, false},
    {"from then on, then a power cut", FAULT_FROM_THEN_ON, CUT_POWER, false},
};

static const struct scenario crashes[] = {
    {"kill -9, a sync and a power cut", FAULT_FROM_THEN_ON, KILL, true},
    {"a power cut", FAULT_FROM_THEN_ON, CUT_POWER, true},
};

static struct workload workload;
static uint32_t point_count, failed_call_count, doubt_count;
static char point[160];

static void work(const struct scenario *scenario) {
    while (workload.step < step_count && !workload.is_in_doubt &&
           (scenario->ending == CONTINUE || !disk_has_failed())) {
        if (scenario->is_crash)
            workload_step_until_crash(&workload, disk_has_failed);
        else
            workload_step(&workload);
    }
    /* Closing saves and checkpoints, and those operations can fail too. */
    if (scenario->ending == CONTINUE || !disk_has_failed()) workload_close(&workload);
}

static void assert_same(const struct store_state *contents, const struct store_state *expected) {
    if (memcmp(contents, expected, sizeof *contents) != 0)
        fail_msg("%s: the store is at commit %" PRIu64 ", and differs from the model at %" PRIu64, point,
                 contents->commit, expected->commit);
}

static struct store_state read_permitted_store(void) {
    const struct store_state contents = workload_read_store();
    if (!workload_permits(&workload, &contents))
        fail_msg("%s: after step %u the store is at commit %" PRIu64 ", in no state that is permitted", point,
                 workload.step, contents.commit);
    return contents;
}

/* The handle is closed afterwards, so that the daemon dies with the store open. */
static void end_daemon(struct test_daemon *daemon, enum ending ending, uint32_t n) {
    if (ending == KILL)
        disk_kill_daemon(daemon);
    else
        disk_cut_power(daemon, n % 4 ? mix64(seed + n) : 0);
    workload_close(&workload);
}

/* What has been read and synced must survive a power cut that loses everything unsynced. */
static void require_durable(struct test_daemon *daemon, const struct store_state *contents) {
    disk_cut_power(daemon, 0);
    const struct store_state after = workload_read_store();
    if (contents->exists) assert_same(&after, contents);
}

/* Returns false if the workload has fewer than n such operations. */
static bool try_point(struct test_daemon *daemon, const struct scenario *scenario, uint32_t operations,
                      uint32_t n) {
    (void)snprintf(point, sizeof point, "operation %u of kind %u fails %s", n, operations, scenario->name);
    disk_erase(daemon);
    workload_start(&workload, daemon, seed);
    disk_fail(scenario->fault, operations, n, "");
    work(scenario);
    const bool has_failed = disk_has_failed();
    if (!has_failed) assert_int_equal(workload.failure_count, 0);
    if (scenario->ending == CONTINUE && !workload.is_in_doubt) {
        disk_heal();
        const struct store_state contents = workload_read_store();
        assert_same(&contents, &workload.current);
        require_durable(daemon, &contents);
    } else {
        end_daemon(daemon, scenario->ending, n);
        const struct store_state contents = read_permitted_store();
        if (scenario->is_crash && scenario->ending == KILL) require_durable(daemon, &contents);
    }
    point_count += has_failed;
    failed_call_count += !scenario->is_crash && workload.failure_count > 0;
    doubt_count += !scenario->is_crash && workload.is_in_doubt;
    return has_failed;
}

/* Each scenario starts at a different operation, so that a long stride still covers many. */
static void try_fault_points(struct test_daemon *daemon, const struct scenario *scenarios, uint32_t count,
                             uint32_t operations) {
    const uint32_t points_before = point_count;
    start_faulty_daemon(daemon);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t n = 1 + i * 7 % stride; try_point(daemon, &scenarios[i], operations, n);) n += stride;
    point[0] = '\0';
    print_message("%u fault points.\n", point_count - points_before);
    assert_int_not_equal(point_count, points_before);
}

static void a_failed_read_loses_no_commit(void **state) {
    try_fault_points(*state, errors, COUNT_OF(errors), DISK_READ);
}

static void a_failed_write_loses_no_commit(void **state) {
    try_fault_points(*state, errors, COUNT_OF(errors), DISK_WRITE);
}

static void a_failed_sync_loses_no_commit(void **state) {
    try_fault_points(*state, errors, COUNT_OF(errors), DISK_SYNC);
}

static void a_failed_truncation_loses_no_commit(void **state) {
    try_fault_points(*state, errors, COUNT_OF(errors), DISK_TRUNCATE);
}

static void a_failed_rename_or_delete_loses_no_commit(void **state) {
    try_fault_points(*state, errors, COUNT_OF(errors), DISK_RENAME);
}

static void a_crash_loses_no_synced_commit(void **state) {
    try_fault_points(*state, crashes, COUNT_OF(crashes), DISK_CHANGES);
}

static int tear_down(void **state) {
    if (point[0]) print_error("The last fault was: %s.\n%s", point, test_daemon_log(*state));
    return fixture_tear_down(state);
}

#define SWEEP_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, tear_down)

int main(int argc, char **argv) {
    if (argc > 1) stride = (uint32_t)strtoul(argv[1], NULL, 10);
    if (argc > 2) seed = strtoull(argv[2], NULL, 10);
    if (argc > 3) step_count = (uint32_t)strtoul(argv[3], NULL, 10);
    if (stride == 0) return 2;
    const struct CMUnitTest tests[] = {
        SWEEP_TEST(a_failed_read_loses_no_commit),
        SWEEP_TEST(a_failed_write_loses_no_commit),
        SWEEP_TEST(a_failed_sync_loses_no_commit),
        SWEEP_TEST(a_failed_truncation_loses_no_commit),
        SWEEP_TEST(a_failed_rename_or_delete_loses_no_commit),
        SWEEP_TEST(a_crash_loses_no_synced_commit),
    };
    const int failure_count = cmocka_run_group_tests(tests, NULL, NULL);
    printf("Seed %" PRIu64
           ", %u steps: %u fault points. At %u of them a call failed, and at %u one was in doubt.\n",
           seed, step_count, point_count, failed_call_count, doubt_count);
    return failure_count;
}
