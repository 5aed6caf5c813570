/* Tests the placement of workers and the reading of cgroup limits, on simulated machines. */
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/engine/port/cgroup.h"
#include "daemon/os/cores.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* The machine has 8 CPUs, and the daemon's affinity is the given range. */
static struct machine machine_with(size_t first_cpu, size_t last_cpu, uint32_t quota) {
    struct machine machine = {.online_count = 8, .quota = quota};
    for (size_t cpu = 0; cpu < 8; cpu++) CPU_SET(cpu, &machine.usable);
    for (size_t cpu = first_cpu; cpu <= last_cpu; cpu++) CPU_SET(cpu, &machine.affinity);
    return machine;
}

static void background_work_avoids_the_workers_cpus_if_there_are_others(void **state) {
    (void)state;
    const struct machine machine = machine_with(0, 3, 0), others = machine_with(0, 1, 0);
    struct config config = {.pin_cores = true, .cores = {.count = 2, .cpus = {2, 3}}};
    struct core_plan plan;
    struct error error;
    assert_true(cores_plan(&config, &machine, &plan, &error));
    assert_true(CPU_EQUAL(&plan.spare, &others.affinity));
    config.cores.count = 0;
    assert_true(cores_plan(&config, &machine, &plan, &error));
    assert_true(CPU_EQUAL(&plan.spare, &machine.affinity));
}

static void workers_follow_the_list_the_affinity_and_the_quota(void **state) {
    (void)state;
    const struct {
        const char *cores;
        bool pin_cores;
        struct machine machine;
        const char *expected;
    } cases[] = {
        {"auto", true, machine_with(0, 7, 0), "8 on 0-7"},
        {"auto", true, machine_with(2, 5, 0), "4 pinned to 2-5"},
        {"auto", true, machine_with(2, 5, 4), "4 pinned to 2-5"},
        {"auto", true, machine_with(2, 5, 3), "3 on 2-5"},
        {"auto", false, machine_with(2, 5, 0), "4 on 2-5"},
        {"1,3-4,7", true, machine_with(0, 0, 1), "4 pinned to 1,3-4,7"},
        {"6-7", false, machine_with(0, 7, 0), "2 on 6-7"},
        {"7-8", true, machine_with(0, 7, 0), "cannot run on CPU 8; it may use 0-7"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config = {.pin_cores = cases[i].pin_cores};
        struct error outcome;
        struct core_plan plan;
        char cores[64];
        assert_true(config_parse_cores(cases[i].cores, &config.cores, &outcome));
        if (cores_plan(&config, &cases[i].machine, &plan, &outcome)) {
            cores_describe(&plan.cores, cores, sizeof cores);
            error_set(&outcome, "%u %s %s", plan.worker_count, plan.pinned ? "pinned to" : "on", cores);
        }
        assert_contains(outcome.text, cases[i].expected);
    }
}

static void a_long_list_of_cores_is_truncated_with_an_ellipsis(void **state) {
    (void)state;
    const struct core_list cores = {.count = 6, .cpus = {0, 2, 4, 6, 100, 101}};
    char text[12];
    cores_describe(&cores, text, sizeof text);
    assert_string_equal(text, "0,2,4,6,...");
}

/* Creates missing parent folders too. */
static void write_file(const char *root, const char *name, const char *text) {
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_not_equal(fputs(text, file), EOF);
    assert_int_equal(fclose(file), 0);
}

static uint32_t quota_for(const char *root, const char *membership) {
    char path[256];
    (void)snprintf(path, sizeof path, "%s/membership", root);
    write_file(root, "membership", membership);
    return cgroup_cpu_quota(path, root);
}

static void the_lowest_cpu_quota_of_any_ancestor_cgroup_applies(void **state) {
    (void)state;
    struct test_daemon scratch;
    test_daemon_prepare(&scratch);
    const char *root = scratch.folder;
    write_file(root, "pod/game/cpu.max", "max 100000\n");
    assert_int_equal(quota_for(root, "0::/pod/game\n"), 0);
    write_file(root, "pod/cpu.max", "250000 100000\n");
    assert_int_equal(quota_for(root, "0::/pod/game\n"), 3);
    write_file(root, "pod/game/cpu.max", "10000 100000\n");
    assert_int_equal(quota_for(root, "0::/pod/game\n"), 1);

    write_file(root, "cpu/cpu.cfs_period_us", "100000\n");
    write_file(root, "cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(quota_for(root, "4:cpu,cpuacct:/docker/unmounted\n"), 0);
    write_file(root, "cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(quota_for(root, "5:cpuset:/\n4:cpu,cpuacct:/docker/unmounted\n0::/\n"), 2);
    assert_int_equal(quota_for(root, "5:cpuset:/\nnonsense\n"), 0);
    test_daemon_clean(&scratch);
}

static void the_lowest_memory_limit_of_any_ancestor_cgroup_applies(void **state) {
    (void)state;
    struct test_daemon scratch;
    test_daemon_prepare(&scratch);
    const char *root = scratch.folder;
    char groups[256];
    (void)snprintf(groups, sizeof groups, "%s/groups", root);
    write_file(root, "groups", "4:memory:/docker/game\n0::/pod/game\n");
    write_file(root, "pod/game/memory.max", "max\n");
    write_file(root, "memory/docker/game/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(cgroup_memory_limit(groups, root), UINT64_MAX);
    assert_int_equal(cgroup_memory_available(groups, root), UINT64_MAX);

    write_file(root, "pod/memory.max", "8000000000\n");
    write_file(root, "pod/memory.stat", "anon 1000\nfile 70\nanon_thp 50\nshmem 2000\n");
    assert_int_equal(cgroup_memory_limit(groups, root), 8000000000);
    assert_int_equal(cgroup_memory_available(groups, root), 6000000000 - 3000);

    write_file(root, "memory/docker/memory.limit_in_bytes", "4000\n");
    write_file(root, "memory/docker/memory.stat", "rss 1\ntotal_rss 100\ntotal_shmem 200\n");
    assert_int_equal(cgroup_memory_limit(groups, root), 4000);
    assert_int_equal(cgroup_memory_available(groups, root), 2700);
    test_daemon_clean(&scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(background_work_avoids_the_workers_cpus_if_there_are_others),
        cmocka_unit_test(workers_follow_the_list_the_affinity_and_the_quota),
        cmocka_unit_test(a_long_list_of_cores_is_truncated_with_an_ellipsis),
        cmocka_unit_test(the_lowest_cpu_quota_of_any_ancestor_cgroup_applies),
        cmocka_unit_test(the_lowest_memory_limit_of_any_ancestor_cgroup_applies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
