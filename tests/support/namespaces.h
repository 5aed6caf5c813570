/* Puts a child process in Linux namespaces of its own, where it can be shown other users, a small disk or a
 * memory limit. Nothing outside that process changes. */
#pragma once
#include <sys/types.h>

/* Skips the present test where the system forbids user and mount namespaces. */
void require_namespaces(void);

/* As `unshare -U -r -m`. It fits test_daemon_options.before_exec, and ends the process if it fails. */
void enter_namespaces(void *unused);

/* The text of files in a cgroup's folder, for both versions of cgroups. `memory_stat` may be NULL. */
struct pretended_cgroup {
    const char *memory_max, *memory_stat;
};

/* As enter_namespaces, and replaces /sys/fs/cgroup with a struct pretended_cgroup. Nothing is enforced. */
void enter_pretended_cgroup(void *cgroup);

/* As enter_namespaces, and mounts a tmpfs with those options on the folder. */
void mount_small_disk(const char *folder, const char *options);

enum { SMALL_DISK_BYTES = 2 << 20 };

/* A tmpfs of SMALL_DISK_BYTES, which lasts as long as the process that has mounted it. */
struct small_disk {
    pid_t holder;
    char file[64]; /* a free path on it */
};

struct small_disk small_disk_open(void);
void small_disk_close(const struct small_disk *disk);

/* Requires that the disk has its reserve of a twentieth left, and not much more. */
void assert_only_the_reserve_is_free(const struct small_disk *disk);
