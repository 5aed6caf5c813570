/* Sets up and tears down the test fixture, and reads a daemon's status and /proc entries. */
#include "tests/support/fixture.h"

#include <glob.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/child.h"

static const char *event_loop = "auto";

int fixture_set_up(void **state) {
    static struct fixture fixture;
    fixture = (struct fixture){.child = {.out_fd = -1, .error_fd = -1}};
    test_daemon_prepare(&fixture.daemon);
    /* A world that is opened without a socket must reach this daemon, and never the system's. */
    setenv("JOSTLE_SOCKET", fixture.daemon.socket, 1);
    *state = &fixture;
    return 0;
}

int fixture_tear_down(void **state) {
    struct fixture *fixture = *state;
    child_forget(&fixture->child);
    test_daemon_clean(&fixture->daemon);
    return 0;
}

bool machine_has_io_uring(void) {
    struct io_uring_params parameters = {0};
    const int fd = (int)syscall(SYS_io_uring_setup, 1, &parameters);
    if (fd >= 0) close(fd);
    return fd >= 0;
}

int run_with_each_loop(const struct CMUnitTest *tests, size_t count) {
    static const char *const loops[] = {"io_uring", "epoll"};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        event_loop = loops[i];
        print_message("With %s:\n", event_loop);
        failed += _cmocka_run_group_tests(event_loop, tests, count, NULL, NULL);
    }
    return failed;
}

void start_daemon(struct test_daemon *daemon, const char *yaml) {
    if (strcmp(event_loop, "io_uring") == 0) skip_unless(machine_has_io_uring(), "io_uring");
    char text[1024];
    (void)snprintf(text, sizeof text, "event_loop: %s\n%s\n", event_loop, yaml ? yaml : "");
    test_daemon_start(daemon, &(struct test_daemon_options){.yaml = text});
}

struct daemon_summary summary_of(const struct test_daemon *daemon) {
    struct daemon_status status;
    assert_ok(daemon_status_fetch(daemon->socket, &status));
    daemon_status_free(&status);
    return status.summary;
}

struct world_status first_row(const struct test_daemon *daemon) {
    struct daemon_status status;
    assert_ok(daemon_status_fetch(daemon->socket, &status));
    assert_int_not_equal(status.world_count, 0);
    const struct world_status row = status.worlds[0];
    daemon_status_free(&status);
    return row;
}

unsigned count_mappings(pid_t pid, const char *word) {
    char line[4096];
    (void)snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *file = fopen(line, "re");
    assert_non_null(file);
    unsigned count = 0;
    while (fgets(line, sizeof line, file)) count += strstr(line, word) != NULL;
    (void)fclose(file);
    return count;
}

static glob_t list_process_folder(pid_t pid, const char *name) {
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "/proc/%d/%s/*", pid, name);
    glob_t entries = {0};
    assert_int_equal(glob(pattern, 0, NULL, &entries), 0);
    return entries;
}

unsigned count_descriptors(pid_t pid) {
    glob_t entries = list_process_folder(pid, "fd");
    const unsigned count = (unsigned)entries.gl_pathc;
    globfree(&entries);
    return count;
}

/* Returns NULL if the thread has ended, which it may do between the open and the read. */
static const char *try_thread_status(pid_t pid, pid_t thread, const char *key) {
    static char line[4096];
    (void)snprintf(line, sizeof line, "/proc/%d/task/%d/status", pid, thread);
    FILE *file = fopen(line, "re");
    if (!file) return NULL;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) found = strncmp(line, key, strlen(key)) == 0;
    (void)fclose(file);
    if (!found) return NULL;
    line[strcspn(line, "\n")] = '\0';
    return line + strlen(key) + strlen(":\t");
}

const char *thread_status(pid_t pid, pid_t thread, const char *key) {
    const char *value = try_thread_status(pid, thread, key);
    assert_non_null(value);
    return value;
}

pid_t find_thread(pid_t pid, const char *name) {
    glob_t entries = list_process_folder(pid, "task");
    pid_t found = 0;
    for (size_t i = 0; i < entries.gl_pathc; i++) {
        const pid_t thread = (pid_t)strtol(strrchr(entries.gl_pathv[i], '/') + 1, NULL, 10);
        const char *its_name = try_thread_status(pid, thread, "Name");
        if (its_name && strcmp(its_name, name) == 0) found = thread;
    }
    globfree(&entries);
    return found;
}
