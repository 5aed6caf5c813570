#include "client/ctl/recording/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/file_mode.h"

enum { WRITE_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY };

/* A link stays, and the file that it leads to is replaced. */
static int make_file(struct target_file *target, bool beside) {
    if (beside && !realpath(target->path, target->replaced)) return -1;
    errno = ENAMETOOLONG;
    if (snprintf(target->made, sizeof target->made, "%s%s", beside ? target->replaced : target->path,
                 beside ? ".partial-XXXXXX" : "") >= (int)sizeof target->made)
        return -1;
    return beside ? mkostemp(target->made, O_APPEND | O_CLOEXEC)
                  : open(target->made, WRITE_FLAGS | O_CREAT | O_EXCL, PRIVATE_MODE);
}

/* Every writer of a recording holds this lock. */
static bool is_locked(int fd) { return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; }

static bool is_being_written(const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    const bool is_taken = is_locked(fd);
    close(fd);
    return is_taken;
}

static int open_file(struct target_file *target, bool replaces) {
    struct stat file;
    const bool exists = stat(target->path, &file) == 0,
               has_content = exists && S_ISREG(file.st_mode) && file.st_size > 0,
               is_taken = has_content && is_being_written(target->path);
    errno = is_taken ? EBUSY : EEXIST;
    if (is_taken || (has_content && !replaces)) return -1;
    const int fd = exists && !has_content ? open(target->path, WRITE_FLAGS) : make_file(target, has_content);
    if (fd < 0) return -1;
    const bool is_busy = is_locked(fd);
    if (!is_busy && (*target->made || restrict_file_mode(fd, PRIVATE_MODE))) return fd;
    close(fd);
    errno = is_busy ? EBUSY : EPERM;
    return -1;
}

/* A shell makes the file for a redirection with the umask. Under sudo it is another user's, who chose it. */
static int open_standard_output(void) {
    (void)restrict_file_mode(STDOUT_FILENO, PRIVATE_MODE);
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

bool target_open(struct target_file *target, const char *path, bool replaces, struct error *error) {
    *target = (struct target_file){.path = path};
    const bool to_output = strcmp(path, "-") == 0;
    if (to_output && isatty(STDOUT_FILENO))
        return error_set(error, "a recording is not text; name a file, or redirect the output");
    target->fd = to_output ? open_standard_output() : open_file(target, replaces);
    if (target->fd >= 0) return true;
    if (errno == EEXIST) return error_set(error, "%s exists; --force replaces it", path);
    if (errno == EBUSY) return error_set(error, "another recording is being written to %s", path);
    if (errno == EPERM) return error_set(error, "cannot write %s: this user may not make it private", path);
    return error_set(error, "cannot write %s: %s", path, strerror(errno));
}

bool target_commit(struct target_file *target, struct error *error) {
    if (*target->replaced && rename(target->made, target->replaced) < 0)
        return error_set(error, "cannot replace %s: %s", target->path, strerror(errno));
    *target->made = '\0';
    return true;
}

bool target_close(const struct target_file *target) {
    if (*target->made) (void)unlink(target->made);
    /* A pipe or a socket has nothing to sync. */
    const int err = fsync(target->fd) == 0 || errno == EINVAL || errno == EROFS ? 0 : errno;
    close(target->fd);
    errno = err;
    return err == 0;
}
