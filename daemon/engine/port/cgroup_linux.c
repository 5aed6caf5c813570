#include "daemon/engine/port/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX + 32];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* A missing number, or a word such as "max", reads as 0. */
static void read_two_numbers(const char *folder, const char *name, long long numbers[2]) {
    char line[64];
    numbers[0] = numbers[1] = 0;
    FILE *file = open_in(folder, name);
    if (!file) return;
    if (fgets(line, sizeof line, file)) {
        char *rest = NULL;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

/* ---- One group. Each function returns UINT64_MAX where the group has no limit. */

typedef uint64_t group_measure(const char *folder, bool unified);

static uint64_t cpus_of(long long quota_us, long long period_us) {
    return quota_us > 0 && period_us > 0 ? (uint64_t)((quota_us - 1) / period_us + 1) : UINT64_MAX;
}

static uint64_t quota_in(const char *folder, bool unified) {
    long long quota[2], period[2];
    read_two_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (unified) return cpus_of(quota[0], quota[1]);
    read_two_numbers(folder, "cpu.cfs_period_us", period);
    return cpus_of(quota[0], period[0]);
}

/* Version 1 shows the absence of a limit as a number just under 2^63. */
static uint64_t memory_limit_in(const char *folder, bool unified) {
    long long limit[2];
    read_two_numbers(folder, unified ? "memory.max" : "memory.limit_in_bytes", limit);
    return limit[0] > 0 && limit[0] < LLONG_MAX / 2 ? (uint64_t)limit[0] : UINT64_MAX;
}

static uint64_t value_after(const char *line, const char *key) {
    return strncmp(line, key, strlen(key)) == 0 ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t unreclaimable_bytes_in(const char *folder, bool unified) {
    FILE *file = open_in(folder, "memory.stat");
    if (!file) return 0;
    uint64_t bytes = 0;
    char line[128];
    while (fgets(line, sizeof line, file))
        bytes += value_after(line, unified ? "anon " : "total_rss ") +
                 value_after(line, unified ? "shmem " : "total_shmem ");
    (void)fclose(file);
    return bytes;
}

static uint64_t memory_available_in(const char *folder, bool unified) {
    const uint64_t limit_bytes = memory_limit_in(folder, unified);
    if (limit_bytes == UINT64_MAX) return UINT64_MAX;
    const uint64_t max_bytes = limit_bytes / 4 * 3, used_bytes = unreclaimable_bytes_in(folder, unified);
    return used_bytes < max_bytes ? max_bytes - used_bytes : 0;
}

/* ---- A group and its ancestors */

struct search {
    const char *mount, *controller;
    group_measure *measure;
};

static uint64_t lower_of(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* In a container the group's own folder may be mounted as the root, so the search includes the root. */
static uint64_t search_up_from(const struct search *search, char *group, bool unified) {
    uint64_t lowest = UINT64_MAX;
    for (;;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/%s%s", search->mount, unified ? "" : search->controller,
                     group) < (int)sizeof folder)
            lowest = lower_of(lowest, search->measure(folder, unified));
        char *last_slash = strrchr(group, '/');
        if (!last_slash) return lowest;
        *last_slash = '\0';
    }
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name = strsep(&controllers, ","); name; name = strsep(&controllers, ","))
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

/* A line is "id:controllers:/group", with no controllers in version 2. */
static uint64_t search_line(const struct search *search, char *line) {
    line[strcspn(line, "\n")] = '\0';
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line) return UINT64_MAX;
    const bool unified = *controllers == '\0';
    return unified || lists(controllers, search->controller) ? search_up_from(search, line, unified)
                                                             : UINT64_MAX;
}

static uint64_t find_lowest(const char *membership_file, struct search search) {
    FILE *file = fopen(membership_file, "re");
    if (!file) return UINT64_MAX;
    uint64_t lowest = UINT64_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) lowest = lower_of(lowest, search_line(&search, line));
    (void)fclose(file);
    return lowest;
}

uint32_t cgroup_cpu_quota(const char *membership_file, const char *mount) {
    const uint64_t cpus = find_lowest(membership_file, (struct search){mount, "cpu", quota_in});
    return cpus == UINT64_MAX ? 0 : (uint32_t)lower_of(cpus, UINT32_MAX);
}

uint64_t cgroup_memory_limit(const char *membership_file, const char *mount) {
    return find_lowest(membership_file, (struct search){mount, "memory", memory_limit_in});
}

uint64_t cgroup_memory_available(const char *membership_file, const char *mount) {
    return find_lowest(membership_file, (struct search){mount, "memory", memory_available_in});
}
