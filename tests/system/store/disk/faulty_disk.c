/* A simulated disk that is linked into a test build of the daemon. It consists of a SQLite VFS that replaces
 * the store's, and linker wrappers around the system calls that the daemon uses on its other files. They fail
 * as the shared plan (plan.h) says. A sync never reaches the real disk, and is recorded instead. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/sqlite/connection.h"
#include "tests/system/store/disk/plan.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker fixes these names. */
#define WRAPPED(type, name, ...)     \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)
WRAPPED(ssize_t, pread, int fd, void *bytes, size_t size_bytes, off_t offset);
WRAPPED(ssize_t, pwrite, int fd, const void *bytes, size_t size_bytes, off_t offset);
WRAPPED(int, fsync, int fd);
WRAPPED(int, fdatasync, int fd);
WRAPPED(int, ftruncate, int fd, off_t size_bytes);
WRAPPED(int, rename, const char *from, const char *to);
WRAPPED(int, unlink, const char *path);

static struct disk_plan *plan;
static char home[128], state[160];
static int synced_fd;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void require(bool condition, const char *action) {
    if (condition) return;
    perror(action);
    abort();
}

static bool is_in_state(const char *path) { return strncmp(path, state, strlen(state)) == 0; }

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool fails(enum disk_operation operation, const char *path) {
    pthread_mutex_lock(&lock);
    const bool counts = plan->fault != FAULT_NONE && plan->operations & operation &&
                        ends_with(path, plan->suffix) && (is_in_state(path) || strcmp(path, home) == 0);
    const bool begins = counts && plan->countdown > 0 && --plan->countdown == 0;
    const bool is_faulty = begins || (counts && plan->countdown == 0 && plan->fault != FAULT_ONCE);
    pthread_mutex_unlock(&lock);
    if (!is_faulty || plan->fault != FAULT_STALL) return is_faulty && plan->fault != FAULT_NONE;
    while (plan->fault == FAULT_STALL) (void)usleep(1000);
    return false;
}

/* ---- The record of what is synced */

static void record_names(void) {
    DIR *record = fdopendir(openat(synced_fd, ".", O_RDONLY | O_CLOEXEC)), *present = opendir(state);
    require(record && present, "list");
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; (entry = readdir(record));)
        if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0)
            (void)unlinkat(synced_fd, entry->d_name, 0);
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; (entry = readdir(present));) {
        char name[NAME_MAX + 8];
        (void)snprintf(name, sizeof name, NAME_PREFIX "%s", entry->d_name);
        (void)linkat(dirfd(present), entry->d_name, synced_fd, name, 0);
    }
    closedir(record);
    closedir(present);
}

static void record_content(const char *path) {
    struct stat file;
    char name[64];
    const int from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0) return;
    require(fstat(from, &file) == 0, path);
    (void)snprintf(name, sizeof name, INODE_PREFIX "%ju", (uintmax_t)file.st_ino);
    (void)linkat(AT_FDCWD, path, synced_fd, name, 0);
    const int to = openat(synced_fd, "copy", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(sendfile(to, from, NULL, (size_t)file.st_size) >= 0, "copy");
    close(to);
    close(from);
    (void)snprintf(name, sizeof name, CONTENT_PREFIX "%ju", (uintmax_t)file.st_ino);
    (void)unlinkat(synced_fd, name, 0);
    require(renameat(synced_fd, "copy", synced_fd, name) == 0, name);
}

static bool sync_path(const char *path) {
    if (fails(DISK_SYNC, path)) return false;
    pthread_mutex_lock(&lock);
    if (strcmp(path, home) == 0)
        (void)mknodat(synced_fd, FOLDER_MARK, S_IFREG | 0600, 0);
    else if (strcmp(path, state) == 0)
        record_names();
    else if (is_in_state(path))
        record_content(path);
    pthread_mutex_unlock(&lock);
    return true;
}

/* ---- The daemon's own system calls */

struct fd_path {
    char text[PATH_MAX];
};

static struct fd_path path_of(int fd) {
    char link[32];
    struct fd_path path = {""};
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    require(readlink(link, path.text, sizeof path.text - 1) >= 0, link);
    return path;
}

static int fail_with_eio(void) {
    errno = EIO;
    return -1;
}

ssize_t __wrap_pread(int fd, void *bytes, size_t size_bytes, off_t offset) {
    return fails(DISK_READ, path_of(fd).text) ? fail_with_eio() : __real_pread(fd, bytes, size_bytes, offset);
}

ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size_bytes, off_t offset) {
    return fails(DISK_WRITE, path_of(fd).text) ? fail_with_eio()
                                               : __real_pwrite(fd, bytes, size_bytes, offset);
}

int __wrap_fsync(int fd) { return sync_path(path_of(fd).text) ? 0 : fail_with_eio(); }

int __wrap_fdatasync(int fd) { return __wrap_fsync(fd); }

int __wrap_ftruncate(int fd, off_t size_bytes) {
    return fails(DISK_TRUNCATE, path_of(fd).text) ? fail_with_eio() : __real_ftruncate(fd, size_bytes);
}

int __wrap_rename(const char *from, const char *to) {
    return fails(DISK_RENAME, to) ? fail_with_eio() : __real_rename(from, to);
}

int __wrap_unlink(const char *path) {
    return access(path, F_OK) == 0 && fails(DISK_RENAME, path) ? fail_with_eio() : __real_unlink(path);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* ---- The VFS. Its files are the real one's, with some methods replaced. */

static sqlite3_vfs *real_vfs;

/* Stored right after the real VFS's own struct. */
struct file_extension {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    const char *path;
};

static struct file_extension *extension_of(sqlite3_file *file) {
    return (void *)((char *)file + real_vfs->szOsFile);
}

/* The real VFS returns this code for EIO, and SQLite turns it into SQLITE_CORRUPT. */
static int read_file(sqlite3_file *file, void *bytes, int size_bytes, sqlite3_int64 offset) {
    const struct file_extension *extension = extension_of(file);
    return fails(DISK_READ, extension->path) ? SQLITE_IOERR_CORRUPTFS
                                             : extension->real->xRead(file, bytes, size_bytes, offset);
}

static int write_file(sqlite3_file *file, const void *bytes, int size_bytes, sqlite3_int64 offset) {
    const struct file_extension *extension = extension_of(file);
    return fails(DISK_WRITE, extension->path) ? SQLITE_IOERR_WRITE
                                              : extension->real->xWrite(file, bytes, size_bytes, offset);
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size_bytes) {
    const struct file_extension *extension = extension_of(file);
    return fails(DISK_TRUNCATE, extension->path) ? SQLITE_IOERR_TRUNCATE
                                                 : extension->real->xTruncate(file, size_bytes);
}

static int sync_file(sqlite3_file *file, int flags) {
    (void)flags;
    return sync_path(extension_of(file)->path) ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *out_flags) {
    (void)vfs;
    const int result = real_vfs->xOpen(real_vfs, path, file, flags, out_flags);
    if (result != SQLITE_OK) return result;
    struct file_extension *extension = extension_of(file);
    *extension = (struct file_extension){*file->pMethods, file->pMethods, path ? path : ""};
    extension->methods.xRead = read_file;
    extension->methods.xWrite = write_file;
    extension->methods.xTruncate = truncate_file;
    extension->methods.xSync = sync_file;
    file->pMethods = &extension->methods;
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *vfs, const char *path, int syncs_folder) {
    (void)vfs, (void)syncs_folder;
    return fails(DISK_RENAME, path) ? SQLITE_IOERR_DELETE : real_vfs->xDelete(real_vfs, path, 0);
}

/* Registers the VFS as the default, because SQLite prefers the default among VFSs that have the same name. */
__attribute__((constructor)) static void install(void) {
    static sqlite3_vfs vfs;
    const char *folder = getenv("XDG_STATE_HOME");
    require(folder != NULL, "XDG_STATE_HOME");
    (void)snprintf(home, sizeof home, "%s", folder);
    (void)snprintf(state, sizeof state, "%s/" STATE_FOLDER, home);
    const int home_fd = open(home, O_RDONLY | O_CLOEXEC),
              plan_fd = openat(home_fd, PLAN_FILE, O_RDWR | O_CLOEXEC);
    synced_fd = openat(home_fd, SYNCED_FOLDER, O_RDONLY | O_CLOEXEC);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, plan_fd, 0);
    real_vfs = sqlite3_vfs_find(STORE_VFS);
    require(plan != MAP_FAILED && synced_fd >= 0 && real_vfs, "the disk's plan");
    close(plan_fd);
    close(home_fd);
    vfs = *real_vfs;
    vfs.szOsFile += (int)sizeof(struct file_extension);
    vfs.xOpen = open_file;
    vfs.xDelete = delete_file;
    require(sqlite3_vfs_register(&vfs, 1) == SQLITE_OK, "sqlite3_vfs_register");
}
