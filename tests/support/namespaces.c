/* Sets up private namespaces, fake cgroup files and small disks in a test's child processes. */
#include "tests/support/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tests/support/test.h"
#include "tests/support/wait.h"

static void check_or_exit(bool succeeded, const char *what) {
    if (succeeded) return;
    perror(what);
    _exit(126);
}

static void write_text(const char *path, const char *text) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    check_or_exit(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text), path);
    close(fd);
}

void enter_namespaces(void *unused) {
    (void)unused;
    char user_map[32], group_map[32];
    (void)snprintf(user_map, sizeof user_map, "0 %u 1", geteuid());
    (void)snprintf(group_map, sizeof group_map, "0 %u 1", getegid());
    check_or_exit(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "unshare");
    write_text("/proc/self/setgroups", "deny");
    write_text("/proc/self/uid_map", user_map);
    write_text("/proc/self/gid_map", group_map);
    check_or_exit(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mount");
}

void require_namespaces(void) {
    const pid_t child = fork_child();
    if (child == 0) {
        enter_namespaces(NULL);
        _exit(0);
    }
    /* ThreadSanitizer starts a thread in the child, and a process with threads cannot enter a user namespace.
     */
    skip_unless(await_exit(child) == 0, IS_SANITIZED ? "no-sanitizer" : "user-namespaces");
}

/* The daemon reads the limit of every ancestor of its cgroup, so files at the root of the hierarchy are
 * enough. */
void enter_fake_cgroup(void *cgroup) {
    const struct fake_cgroup *fake = cgroup;
    enter_namespaces(NULL);
    check_or_exit(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0, "mount");
    check_or_exit(mkdir("/sys/fs/cgroup/memory", 0755) == 0, "mkdir");
    write_text("/sys/fs/cgroup/memory.max", fake->memory_max);
    write_text("/sys/fs/cgroup/memory/memory.limit_in_bytes", fake->memory_max);
    if (!fake->memory_stat) return;
    write_text("/sys/fs/cgroup/memory.stat", fake->memory_stat);
    write_text("/sys/fs/cgroup/memory/memory.stat", fake->memory_stat);
}

void mount_small_disk(const char *folder, const char *options) {
    enter_namespaces(NULL);
    check_or_exit(mount("none", folder, "tmpfs", 0, options) == 0, "mount");
}

static void hold_small_disk(int ready_fd) {
    char options[32];
    (void)snprintf(options, sizeof options, "size=%d", SMALL_DISK_BYTES);
    mount_small_disk("/tmp", options);
    check_or_exit(write(ready_fd, "", 1) == 1, "write");
    for (;;) pause();
}

struct small_disk small_disk_open(void) {
    require_namespaces();
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct small_disk disk = {.holder = fork_child()};
    if (disk.holder == 0) hold_small_disk(ends[1]);
    close(ends[1]);
    char ready;
    assert_int_equal(read(ends[0], &ready, 1), 1);
    close(ends[0]);
    (void)snprintf(disk.file, sizeof disk.file, "/proc/%d/root/tmp/file", disk.holder);
    return disk;
}

void small_disk_close(const struct small_disk *disk) {
    assert_int_equal(kill(disk->holder, SIGKILL), 0);
    (void)await_exit(disk->holder);
}

/* One page is added because the recording's final block may have used a page of the reserve. */
void assert_only_the_reserve_is_free(const struct small_disk *disk) {
    struct statvfs space;
    assert_int_equal(statvfs(disk->file, &space), 0);
    assert_in_range((space.f_bavail + 1) * space.f_frsize, SMALL_DISK_BYTES / 20, SMALL_DISK_BYTES / 4);
}
