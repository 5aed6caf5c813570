/* Writes a file under a temporary name, then renames it into place. */
#include "client/ctl/cli/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/file_mode.h"

enum { STREAM_OPEN_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY };

/* A copy of the open file's temporary_path, for the signal handler. */
static char path_to_remove[PATH_MAX];

static void remove_and_reraise(int number) {
    unlink(path_to_remove);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* The handler ends the process at once. Deferring the signal, as interrupt.h does, would leave the user no
 * way to stop a command that is waiting for an unresponsive daemon. */
static void remove_on_signals(const struct atomic_file *file) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    memcpy(path_to_remove, file->temporary_path, sizeof path_to_remove);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction current;
        if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            (void)signal(numbers[i], remove_and_reraise);
    }
}

static void forget_temporary_path(struct atomic_file *file) {
    path_to_remove[0] = file->temporary_path[0] = file->final_path[0] = '\0';
}

static bool is_standard_output(const struct atomic_file *file) { return strcmp(file->path, "-") == 0; }

static bool write_error(const struct atomic_file *file, struct error *error) {
    if (errno == EEXIST) return error_set(error, "%s exists; --force replaces it", file->path);
    return error_set(error, "cannot write %s: %s", is_standard_output(file) ? "the output" : file->path,
                     strerror(errno));
}

/* Creates the file stem + suffix. A suffix, if there is one, is a template for mkostemp. */
static bool create(struct atomic_file *file, const char *stem, const char *suffix) {
    errno = ENAMETOOLONG;
    if (snprintf(file->temporary_path, PATH_MAX, "%s%s", stem, suffix) >= PATH_MAX) return false;
    const int append = file->flags & ATOMIC_FILE_STREAM ? O_APPEND : 0;
    file->fd = *suffix ? mkostemp(file->temporary_path, append | O_CLOEXEC)
                       : open(file->temporary_path, STREAM_OPEN_FLAGS | O_CREAT | O_EXCL, PRIVATE_MODE);
    if (file->fd >= 0) remove_on_signals(file);
    return file->fd >= 0;
}

static bool open_regular(struct atomic_file *file, struct error *error) {
    struct stat status;
    if (lstat(file->path, &status) == 0) {
        if (S_ISDIR(status.st_mode)) return error_set(error, "%s is a folder; name a file in it", file->path);
        if (!S_ISREG(status.st_mode))
            return error_set(error, "%s is a link, a pipe or a device; give - and redirect the output",
                             file->path);
        errno = EEXIST;
        if (!(file->flags & ATOMIC_FILE_REPLACE)) return write_error(file, error);
    } else if (errno != ENOENT) {
        return write_error(file, error);
    }
    (void)snprintf(file->final_path, sizeof file->final_path, "%s", file->path);
    return create(file, file->path, ".partial-XXXXXX") || write_error(file, error);
}

/* Takes the lock that every writer of a recording holds. Fails only if another writer has it. */
static bool lock(const struct atomic_file *file, int fd, struct error *error) {
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           error_set(error, "another recording is being written to %s", file->path);
}

static bool check_replaceable(const struct atomic_file *file, struct error *error) {
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    const bool is_free = fd < 0 || lock(file, fd, error);
    if (fd >= 0) close(fd);
    errno = EEXIST;
    return is_free && (file->flags & ATOMIC_FILE_REPLACE || write_error(file, error));
}

static bool open_stream(struct atomic_file *file, struct error *error) {
    struct stat status;
    const bool exists = stat(file->path, &status) == 0;
    if (!exists) {
        create(file, file->path, "");
    } else if (S_ISREG(status.st_mode) && status.st_size > 0) {
        if (!check_replaceable(file, error)) return false;
        if (realpath(file->path, file->final_path)) create(file, file->final_path, ".partial-XXXXXX");
    } else {
        file->fd = open(file->path, STREAM_OPEN_FLAGS);
    }
    if (file->fd < 0) return write_error(file, error);

    const bool ok = lock(file, file->fd, error) &&
                    (*file->temporary_path || restrict_file_mode(file->fd, PRIVATE_MODE) ||
                     error_set(error, "cannot write %s: this user may not make it private", file->path));
    if (!ok) atomic_file_discard(file);
    return ok;
}

bool atomic_file_open(struct atomic_file *file, const char *path, unsigned flags, struct error *error) {
    *file = (struct atomic_file){.fd = -1, .flags = flags, .path = path};
    if (!is_standard_output(file))
        return flags & ATOMIC_FILE_STREAM ? open_stream(file, error) : open_regular(file, error);
    if (!(flags & ATOMIC_FILE_STREAM)) return atomic_file_open_temporary(file, error);

    /* The shell creates a redirection's file with the umask, which is usually too open. Under sudo the file
     * belongs to another user, who chose its mode, so a failure to restrict it is not an error. */
    (void)restrict_file_mode(STDOUT_FILENO, PRIVATE_MODE);
    file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return file->fd >= 0 || write_error(file, error);
}

bool atomic_file_open_temporary(struct atomic_file *file, struct error *error) {
    const char *folder = getenv("TMPDIR");
    *file = (struct atomic_file){.fd = -1, .path = "-"};
    return create(file, folder && *folder ? folder : P_tmpdir, "/jostlectl-XXXXXX") ||
           error_set(error, "cannot write a temporary file: %s; set TMPDIR to a folder with free space",
                     strerror(errno));
}

/* EINVAL and EROFS mean that the descriptor is a pipe, a socket or the like, which has nothing to sync. */
static bool sync_file(int fd) { return fsync(fd) == 0 || errno == EINVAL || errno == EROFS; }

static bool sync_folder_of(const char *path) {
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    const int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return errno == EACCES; /* a write-only folder cannot be opened */
    const bool is_synced = sync_file(folder);
    close(folder);
    return is_synced;
}

/* Another process may have created the final path since it was checked. NFS lacks RENAME_NOREPLACE, but link
 * also refuses an existing name. */
static bool rename_into_place(const struct atomic_file *file) {
    const char *from = file->temporary_path, *to = file->final_path;
    if (file->flags & ATOMIC_FILE_REPLACE) return rename(from, to) == 0;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
    if (errno != EINVAL || link(from, to) < 0) return false;
    unlink(from);
    return true;
}

bool atomic_file_rename_into_place(struct atomic_file *file, struct error *error) {
    if (*file->final_path &&
        !(sync_file(file->fd) && rename_into_place(file) && sync_folder_of(file->final_path)))
        return write_error(file, error);
    forget_temporary_path(file);
    return true;
}

static void close_and_remove(struct atomic_file *file) {
    if (*file->temporary_path) unlink(file->temporary_path);
    forget_temporary_path(file);
    close(file->fd);
}

bool atomic_file_close(struct atomic_file *file, struct error *error) {
    bool ok;
    if (is_standard_output(file) && *file->temporary_path)
        ok = (lseek(file->fd, 0, SEEK_SET) == 0 && copy_stream(file->fd, STDOUT_FILENO) &&
              sync_file(STDOUT_FILENO)) ||
             write_error(file, error);
    else if (*file->final_path)
        ok = atomic_file_rename_into_place(file, error);
    else
        ok = atomic_file_rename_into_place(file, error) && (sync_file(file->fd) || write_error(file, error));
    close_and_remove(file);
    return ok;
}

void atomic_file_discard(struct atomic_file *file) {
    if (!*file->temporary_path) (void)sync_file(file->fd); /* the data that was written stays */
    close_and_remove(file);
}

bool copy_stream(int from, int to) {
    unsigned char bytes[1 << 16];
    for (;;) {
        const ssize_t size_bytes = TEMP_FAILURE_RETRY(read(from, bytes, sizeof bytes));
        if (size_bytes <= 0) return size_bytes == 0;
        for (ssize_t done = 0, written = 0; done < size_bytes; done += written)
            if ((written = TEMP_FAILURE_RETRY(write(to, bytes + done, (size_t)(size_bytes - done)))) < 0)
                return false;
    }
}
