#include "daemon/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is missing, or is a word such as "max", reads as 0. */
static void read_two_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_MAX + 32], line[64];
    numbers[0] = numbers[1] = 0;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fgets(line, sizeof line, file)) {
        char *rest = NULL;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

static uint32_t cpus_of(long long quota_us, long long period_us) {
    if (quota_us <= 0 || period_us <= 0) return 0;
    const long long cpus = (quota_us - 1) / period_us + 1;
    return cpus > UINT32_MAX ? UINT32_MAX : (uint32_t)cpus;
}

static uint32_t quota_in(const char *folder, bool unified) {
    long long quota[2], period[2];
    read_two_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (unified) return cpus_of(quota[0], quota[1]);
    read_two_numbers(folder, "cpu.cfs_period_us", period);
    return cpus_of(quota[0], period[0]);
}

static uint32_t tighter(uint32_t a, uint32_t b) { return a == 0 || (b != 0 && b < a) ? b : a; }

/* In a container the group's own folder may be mounted as the root, which the way up ends at. */
static uint32_t quota_up_from(const char *mount, char *group, bool unified) {
    uint32_t cpus = 0;
    for (;;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", group) <
            (int)sizeof folder)
            cpus = tighter(cpus, quota_in(folder, unified));
        char *last_slash = strrchr(group, '/');
        if (!last_slash) return cpus;
        *last_slash = '\0';
    }
}

static bool names_cpu(char *controllers) {
    for (const char *name = strsep(&controllers, ","); name; name = strsep(&controllers, ","))
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* A line is "id:controllers:/group", with no controllers in version 2. */
static uint32_t quota_of_line(char *line, const char *mount) {
    line[strcspn(line, "\n")] = '\0';
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line) return 0;
    const bool unified = *controllers == '\0';
    return unified || names_cpu(controllers) ? quota_up_from(mount, line, unified) : 0;
}

uint32_t cgroup_cpu_quota(const char *membership_file, const char *mount) {
    FILE *file = fopen(membership_file, "re");
    if (!file) return 0;
    uint32_t cpus = 0;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) cpus = tighter(cpus, quota_of_line(line, mount));
    (void)fclose(file);
    return cpus;
}
