/* Moves a child process into new user and mount namespaces, in which a test can give it unmapped users, a
 * small disk or a fake memory limit. Nothing outside that process changes. */
#pragma once
#include <sys/types.h>

/* Skips the current test if the system forbids user and mount namespaces. */
void require_namespaces(void);

/* Equivalent to `unshare -U -r -m`, for use as test_daemon_options.before_exec. Exits the process on failure.
 */
void enter_namespaces(void *unused);

/* The contents of a fake cgroup's memory files, written under both their v1 and v2 names. `memory_stat` may
 * be NULL. */
struct fake_cgroup {
    const char *memory_max, *memory_stat;
};

/* Calls enter_namespaces, and hides /sys/fs/cgroup behind the files of a struct fake_cgroup. The kernel
 * does not enforce the limit. */
void enter_fake_cgroup(void *cgroup);

/* Calls enter_namespaces, and mounts a tmpfs on `folder` with the given mount options. */
void mount_small_disk(const char *folder, const char *options);

enum { SMALL_DISK_BYTES = 2 << 20 };

/* A tmpfs of SMALL_DISK_BYTES, mounted in the namespace of a child process and reached through that process's
 * /proc/PID/root. */
struct small_disk {
    pid_t holder;
    char file[64]; /* an unused path on the disk */
};

struct small_disk small_disk_open(void);
void small_disk_close(const struct small_disk *disk);

/* Requires that a recording stopped near the 5% of the disk that the recorder must leave free. */
void assert_only_the_reserve_is_free(const struct small_disk *disk);
