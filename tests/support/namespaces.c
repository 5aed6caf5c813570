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

static void must(bool succeeded, const char *what) {
    if (succeeded) return;
    perror(what);
    _exit(126);
}

static void write_text(const char *path, const char *text) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    must(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text), path);
    close(fd);
}

void enter_namespaces(void *unused) {
    (void)unused;
    char user_map[32], group_map[32];
    (void)snprintf(user_map, sizeof user_map, "0 %u 1", geteuid());
    (void)snprintf(group_map, sizeof group_map, "0 %u 1", getegid());
    must(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "unshare");
    write_text("/proc/self/setgroups", "deny");
    write_text("/proc/self/uid_map", user_map);
    write_text("/proc/self/gid_map", group_map);
    must(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "mount");
}

void require_namespaces(void) {
    const pid_t child = fork_child();
    if (child == 0) {
        enter_namespaces(NULL);
        _exit(0);
    }
    skip_unless(await_exit(child) == 0, "user-namespaces");
}

/* The daemon looks at the root of the tree whichever group it is in, and either version may be in use. */
void enter_pretended_cgroup(void *cgroup) {
    const struct pretended_cgroup *pretended = cgroup;
    enter_namespaces(NULL);
    must(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0, "mount");
    must(mkdir("/sys/fs/cgroup/memory", 0755) == 0, "mkdir");
    write_text("/sys/fs/cgroup/memory.max", pretended->memory_max);
    write_text("/sys/fs/cgroup/memory/memory.limit_in_bytes", pretended->memory_max);
    if (!pretended->memory_stat) return;
    write_text("/sys/fs/cgroup/memory.stat", pretended->memory_stat);
    write_text("/sys/fs/cgroup/memory/memory.stat", pretended->memory_stat);
}

void mount_small_disk(const char *folder, const char *options) {
    enter_namespaces(NULL);
    must(mount("none", folder, "tmpfs", 0, options) == 0, "mount");
}

static void hold_small_disk(int ready_fd) {
    char options[32];
    (void)snprintf(options, sizeof options, "size=%d", SMALL_DISK_BYTES);
    mount_small_disk("/tmp", options);
    must(write(ready_fd, "", 1) == 1, "write");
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

/* The block that ends a recording may begin one more page. */
void assert_only_the_reserve_is_free(const struct small_disk *disk) {
    struct statvfs space;
    assert_int_equal(statvfs(disk->file, &space), 0);
    assert_in_range((space.f_bavail + 1) * space.f_frsize, SMALL_DISK_BYTES / 20, SMALL_DISK_BYTES / 4);
}
