/* Reads how much processor time and memory a process's control groups allow it.
 *
 * Each function returns the lowest value from the process's own group up to the root, for cgroups v1 or v2.
 * The arguments are normally OWN_CGROUPS and CGROUP_MOUNT. */
#pragma once
#include <stdint.h>

#define OWN_CGROUPS "/proc/self/cgroup"
#define CGROUP_MOUNT "/sys/fs/cgroup"

/* In CPUs, rounded up; 0 if there is no quota. */
uint32_t cgroup_cpu_quota(const char *membership_file, const char *mount);

/* In bytes; UINT64_MAX if there is no limit. */
uint64_t cgroup_memory_limit(const char *membership_file, const char *mount);

/* How many more bytes a group can take before the memory that the kernel cannot reclaim, which is anonymous
 * and shared memory, is three quarters of its limit. UINT64_MAX if there is no limit. */
uint64_t cgroup_memory_available(const char *membership_file, const char *mount);
