#include "daemon/store/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "shm/base/entropy.h"

#define DAMAGE_SUFFIX "-damaged"

struct path path_with(const char *path, const char *suffix) {
    struct path whole;
    (void)snprintf(whole.text, sizeof whole.text, "%s%s", path, suffix);
    return whole;
}

struct path path_of_draft(const char *path) {
    char suffix[32];
    (void)snprintf(suffix, sizeof suffix, DRAFT_INFIX "%016" PRIx64, random_number());
    return path_with(path, suffix);
}

static struct path folder_of(const char *path) {
    struct path copy = path_with(path, "");
    return path_with(dirname(copy.text), "");
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 || errno != ENOENT;
}

uint64_t path_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

uint64_t paths_size(const char *path) {
    return path_size(path) + path_size(path_with(path, LOG_SUFFIX).text);
}

/* A file system that gives no size sets no limit that could be known ahead. */
uint64_t path_free_bytes(const char *path) {
    struct statvfs status;
    if (statvfs(folder_of(path).text, &status) != 0 || status.f_blocks == 0) return UINT64_MAX / 8;
    return (uint64_t)status.f_bavail * status.f_frsize;
}

/* Some file systems cannot sync a folder, and have no need to. */
bool path_sync(const char *path, struct failure *failure) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_synced =
        (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || failed_for_path(failure, "sync", path);
    if (fd >= 0) close(fd);
    return is_synced;
}

bool path_sync_folder(const char *path, struct failure *failure) {
    return path_sync(folder_of(path).text, failure);
}

/* The daemon cannot have created a name in a folder that it may not write. */
bool path_sync_ancestors(const char *path, struct failure *failure) {
    for (struct path folder = folder_of(path); access(folder.text, R_OK | W_OK) == 0;) {
        if (!path_sync(folder.text, failure)) return false;
        const struct path above = folder_of(folder.text);
        if (strcmp(above.text, folder.text) == 0) break;
        folder = above;
    }
    return true;
}

bool paths_delete_log(const char *path) {
    (void)unlink(path_with(path, "-shm").text);
    (void)unlink(path_with(path, "-journal").text);
    return unlink(path_with(path, LOG_SUFFIX).text) == 0 || errno == ENOENT;
}

void paths_delete_companions(const char *path) {
    (void)paths_delete_log(path);
    (void)unlink(path_with(path, CONTROL_SUFFIX).text);
    (void)unlink(path_with(path, CLAIMS_SUFFIX).text);
    damage_note_remove(path);
}

/* The note takes the file's time of change. On a full disk it may stay empty, and counts all the same. */
void damage_note_write(const char *path, const struct failure *damage) {
    struct stat status;
    if (stat(path, &status) != 0) return;
    const int fd = open(path_with(path, DAMAGE_SUFFIX).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                        S_IRUSR | S_IWUSR);
    if (fd < 0) return;
    (void)dprintf(fd, "%s\n", damage->error.text);
    (void)futimens(fd, (const struct timespec[]){status.st_mtim, status.st_mtim});
    close(fd);
}

void damage_note_remove(const char *path) { (void)unlink(path_with(path, DAMAGE_SUFFIX).text); }

bool damage_note_check(const char *path, struct failure *damage) {
    struct stat status, noted;
    if (stat(path_with(path, DAMAGE_SUFFIX).text, &noted) != 0 || stat(path, &status) != 0) return true;
    if (noted.st_mtim.tv_sec == status.st_mtim.tv_sec && noted.st_mtim.tv_nsec == status.st_mtim.tv_nsec)
        return failed(damage, JOSTLE_E_STORAGE,
                      "%s was found to be damaged; run `jostlectl store check`, and if that fails, "
                      "`jostlectl store restore`",
                      path);
    damage_note_remove(path);
    return true;
}
