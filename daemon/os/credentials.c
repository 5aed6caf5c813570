/* Interprets peer credentials, including those from outside the daemon's user namespace. */
#include "daemon/os/credentials.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DEFAULT_OVERFLOW_UID = 65534 };

/* The service's ProcSubset=pid hides /proc/sys, in which case the kernel's default is assumed. */
static uint32_t read_overflow_uid(void) {
    FILE *file = fopen("/proc/sys/kernel/overflowuid", "re");
    if (!file) return DEFAULT_OVERFLOW_UID;
    char line[16];
    const bool is_read = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    return is_read ? (uint32_t)strtoul(line, NULL, 10) : DEFAULT_OVERFLOW_UID;
}

/* A line of uid_map is "first id inside, first id outside, count". */
static uint64_t count_in_line(char *line) {
    uint64_t number = 0;
    for (int i = 0; i < 3; i++) number = strtoull(line, &line, 10);
    return number;
}

/* A kernel without user namespaces has no uid_map. Without /proc there is no way to tell, and the safe answer
 * is that some ids are unmapped. */
static bool maps_every_uid(void) {
    FILE *file = fopen("/proc/self/uid_map", "re");
    if (!file) return errno == ENOENT && access("/proc/self", F_OK) == 0;
    uint64_t mapped_count = 0;
    char line[64];
    while (fgets(line, sizeof line, file)) mapped_count += count_in_line(line);
    (void)fclose(file);
    return mapped_count >= UINT32_MAX;
}

static uint32_t unmapped_uid;

static void read_unmapped_uid(void) { unmapped_uid = maps_every_uid() ? UNKNOWN_OWNER : read_overflow_uid(); }

/* The id that the kernel reports for unmapped users, or UNKNOWN_OWNER if every user is mapped. A namespace's
 * map cannot change once it is written, so it is read once. */
static uint32_t uid_of_unmapped_users(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, read_unmapped_uid);
    return unmapped_uid;
}

bool user_is_admin(uint32_t uid) { return uid != uid_of_unmapped_users() && (uid == 0 || uid == geteuid()); }

struct credentials credentials_of_peer(const struct ucred *peer) {
    return (struct credentials){.uid = peer->uid,
                                .pid = peer->pid > 0 ? (uint32_t)peer->pid : 0,
                                .is_admin = user_is_admin(peer->uid),
                                .is_unmapped = peer->uid == uid_of_unmapped_users()};
}

bool credentials_may_open(const struct credentials *caller, const char *name, uint32_t owner,
                          const struct name_list *shared_names) {
    for (uint32_t i = 0; i < shared_names->count; i++) {
        const char *pattern = shared_names->names[i];
        const size_t length = strcspn(pattern, "*");
        if (strncmp(pattern, name, length) == 0 && (pattern[length] == '*' || name[length] == '\0'))
            return true;
    }
    return credentials_own(caller, owner);
}
