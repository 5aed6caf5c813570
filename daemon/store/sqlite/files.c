/* Names, measures, syncs, renames and deletes the files of stores, and locks the state directory. */
#include "daemon/store/sqlite/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/store/chunk_memory.h"
#include "shm/base/entropy.h"

#define STORE_SUFFIX ".store"
#define DAMAGE_SUFFIX "-damaged"
#define TEMP_INFIX ".scratch"
#define LOCK_INFO_FILE "daemon.txt"
#define UNESCAPED_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* ---- Single files */

struct path path_with_suffix(const char *path, const char *suffix) {
    struct path joined;
    (void)snprintf(joined.text, sizeof joined.text, "%s%s", path, suffix);
    return joined;
}

struct path path_temporary(const char *path) {
    char suffix[32];
    (void)snprintf(suffix, sizeof suffix, TEMP_INFIX "%016" PRIx64, random_number());
    return path_with_suffix(path, suffix);
}

static struct path parent_directory(const char *path) {
    struct path copy = path_with_suffix(path, "");
    return path_with_suffix(dirname(copy.text), "");
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 || errno != ENOENT;
}

uint64_t path_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

/* A file system that reports no size is treated as unlimited. */
uint64_t path_free_bytes(const char *path) {
    struct statvfs status;
    if (statvfs(parent_directory(path).text, &status) != 0 || status.f_blocks == 0) return UINT64_MAX / 8;
    return (uint64_t)status.f_bavail * status.f_frsize;
}

/* EINVAL means that the file system cannot sync a directory, and has no need to. */
bool path_sync(const char *path, struct error *error) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_synced =
        (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || error_from_errno(error, "sync", path);
    if (fd >= 0) close(fd);
    return is_synced;
}

bool path_sync_directory(const char *path, struct error *error) {
    return path_sync(parent_directory(path).text, error);
}

/* Stops at the first directory that the daemon cannot write, since it cannot have created an entry there. */
bool path_sync_ancestors(const char *path, struct error *error) {
    for (struct path directory = parent_directory(path); access(directory.text, R_OK | W_OK) == 0;) {
        if (!path_sync(directory.text, error)) return false;
        const struct path above = parent_directory(directory.text);
        if (strcmp(above.text, directory.text) == 0) break;
        directory = above;
    }
    return true;
}

enum publish_result path_publish(const char *temp_path, const char *path, struct error *error) {
    if (rename(temp_path, path) == 0)
        return path_sync_directory(path, error) ? PUBLISH_DURABLE : PUBLISH_NOT_DURABLE;
    error_from_errno(error, "write", path);
    (void)unlink(temp_path);
    return PUBLISH_FAILED;
}

/* ---- A store's files */

uint64_t store_files_size(const char *path) {
    return path_size(path) + path_size(path_with_suffix(path, LOG_SUFFIX).text);
}

bool store_files_delete_log(const char *path) {
    (void)unlink(path_with_suffix(path, "-shm").text);
    (void)unlink(path_with_suffix(path, "-journal").text);
    return unlink(path_with_suffix(path, LOG_SUFFIX).text) == 0 || errno == ENOENT;
}

void store_files_delete_companions(const char *path) {
    (void)store_files_delete_log(path);
    (void)unlink(path_with_suffix(path, CONTROL_SUFFIX).text);
    (void)unlink(path_with_suffix(path, CLAIMS_SUFFIX).text);
    damage_marker_remove(path);
}

/* The marker copies the main file's modification time, and applies while the two are equal. Its text is only
 * for the operator, so it works even if a full disk leaves it empty. */
void damage_marker_write(const char *path, const struct error *damage) {
    struct stat status;
    if (stat(path, &status) != 0) return;
    const int fd = open(path_with_suffix(path, DAMAGE_SUFFIX).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                        S_IRUSR | S_IWUSR);
    if (fd < 0) return;
    (void)dprintf(fd, "%s\n", damage->text);
    (void)futimens(fd, (const struct timespec[]){status.st_mtim, status.st_mtim});
    close(fd);
}

void damage_marker_remove(const char *path) { (void)unlink(path_with_suffix(path, DAMAGE_SUFFIX).text); }

void damage_marker_read(const char *path, struct error *damage) {
    struct stat status, marker;
    if (stat(path_with_suffix(path, DAMAGE_SUFFIX).text, &marker) != 0 || stat(path, &status) != 0) return;
    if (marker.st_mtim.tv_sec == status.st_mtim.tv_sec && marker.st_mtim.tv_nsec == status.st_mtim.tv_nsec)
        error_set_status(damage, JOSTLE_E_STORAGE,
                         "%s was found to be damaged; run `jostlectl store check`, and if that fails, "
                         "`jostlectl store restore`",
                         path);
    else
        damage_marker_remove(path);
}

/* ---- The state directory */

static void make_parent_directories(const char *directory) {
    char path[MAX_STATE_DIR_BYTES];
    (void)snprintf(path, sizeof path, "%s", directory);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static void write_lock_info(int directory_fd, const char *socket) {
    const int fd =
        openat(directory_fd, LOCK_INFO_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return;
    (void)dprintf(fd, "process %d, at %s\n", getpid(), socket);
    close(fd);
}

static void error_locked_by_other(const char *directory, int directory_fd, struct error *error) {
    char holder[160] = "";
    const int fd = openat(directory_fd, LOCK_INFO_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, holder, sizeof holder - 1) <= 0)
        (void)snprintf(holder, sizeof holder, "unidentified");
    if (fd >= 0) close(fd);
    error_set_status(
        error, JOSTLE_E_STORAGE,
        "another daemon (%.*s) keeps its stores in %s; use that one, or give this one another --state-dir",
        (int)strcspn(holder, "\n"), holder, directory);
}

int state_dir_lock(const char *directory, const char *socket, struct error *error) {
    if (!directory[0]) {
        error_set_status(error, JOSTLE_E_STORAGE,
                         "the daemon has nowhere to keep stores; start it with --state-dir");
        return -1;
    }
    make_parent_directories(directory);
    const int fd = mkdir(directory, S_IRWXU) == 0 || errno == EEXIST
                       ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                       : -1;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        write_lock_info(fd, socket);
        return fd;
    }
    if (fd >= 0 && errno == EWOULDBLOCK)
        error_locked_by_other(directory, fd, error);
    else
        error_set_status(error, JOSTLE_E_STORAGE,
                         "cannot keep stores in %s: %s; give the daemon another --state-dir", directory,
                         strerror(errno));
    if (fd >= 0) close(fd);
    return -1;
}

bool state_dir_is_locked(const char *directory, int fd) {
    struct stat named, locked;
    return fd >= 0 && stat(directory, &named) == 0 && fstat(fd, &locked) == 0 &&
           named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
}

void state_dir_unlock(int fd) {
    if (fd < 0) return;
    (void)unlinkat(fd, LOCK_INFO_FILE, 0);
    close(fd);
}

/* A leading '.' or '-' is escaped too, so that the file is neither hidden nor mistaken for an option. */
static void encode_name(const char *name, char file_name[NAME_MAX + 1]) {
    char *end = file_name;
    for (const char *at = name; *at; at++) {
        const bool is_plain = strchr(UNESCAPED_BYTES, *at) && !(at == name && (*at == '.' || *at == '-'));
        end += is_plain ? snprintf(end, 2, "%c", *at) : snprintf(end, 4, "%%%02X", (unsigned char)*at);
    }
    memcpy(end, STORE_SUFFIX, sizeof STORE_SUFFIX);
}

struct path state_dir_link_path(const char *directory, const char *name) {
    char file_name[NAME_MAX + 1];
    struct path path;
    encode_name(name, file_name);
    (void)snprintf(path.text, sizeof path.text, "%s/%s", directory, file_name);
    return path;
}

struct path state_dir_store_path(const char *directory, const char *name) {
    const struct path link = state_dir_link_path(directory, name);
    struct path target;
    return realpath(link.text, target.text) ? target : link;
}

/* A file belongs to a store only if encoding the decoded name gives exactly the file's name again. */
static bool decode_name(const char *file_name, struct store_name *name) {
    const size_t length = strlen(file_name);
    *name = (struct store_name){{0}};
    for (size_t at = 0, count = 0; at + strlen(STORE_SUFFIX) < length && count + 1 < sizeof name->text;
         count++) {
        const char digits[] = {file_name[at + 1], file_name[at + 2], '\0'};
        name->text[count] = (char)(file_name[at] == '%' ? strtol(digits, NULL, 16) : file_name[at]);
        at += file_name[at] == '%' ? 3 : 1;
    }
    char again[NAME_MAX + 1];
    encode_name(name->text, again);
    return name->text[0] && strcmp(again, file_name) == 0;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct store_name *)left)->text, ((const struct store_name *)right)->text);
}

bool state_dir_list(const char *directory, struct array *names, struct error *error) {
    DIR *listing = opendir(directory);
    if (!listing)
        return error_set_status(error, JOSTLE_E_STORAGE, "cannot list %s: %s", directory, strerror(errno));
    bool has_memory = true;
    struct store_name name;
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; has_memory && (entry = readdir(listing));)
        if (decode_name(entry->d_name, &name)) has_memory = append_or_error(names, &name, sizeof name, error);
    closedir(listing);
    array_sort(names, sizeof name, compare_names);
    return has_memory;
}

void state_dir_delete_temporaries(int fd) {
    DIR *listing = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing) return;
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch("*" STORE_SUFFIX TEMP_INFIX "*([0-9a-f])?(-wal|-shm|-journal)", entry->d_name,
                    FNM_EXTMATCH) == 0)
            (void)unlinkat(fd, entry->d_name, 0);
    closedir(listing);
}
