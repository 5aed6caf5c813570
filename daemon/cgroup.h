/* Reads how much processor time a process's control groups allow it. */
#pragma once
#include <stdint.h>

/* The tightest quota from its own group up to the root, in CPUs, rounded up; 0 if there is none. The
 * arguments are normally /proc/self/cgroup and /sys/fs/cgroup. Knows both versions of cgroups. */
uint32_t cgroup_cpu_quota(const char *membership_file, const char *mount);
