#include "client/ctl/recording/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY };

static int make_file(struct target_file *target, bool beside) {
    errno = ENAMETOOLONG;
    if (snprintf(target->made, sizeof target->made, "%s%s", target->path, beside ? ".partial-XXXXXX" : "") >=
        (int)sizeof target->made)
        return -1;
    return beside ? mkostemp(target->made, O_APPEND | O_CLOEXEC)
                  : open(target->made, WRITE_FLAGS | O_CREAT | O_EXCL, 0600);
}

/* The lock is the one by which games know that an empty file is taken. */
static int open_file(struct target_file *target, bool replaces) {
    struct stat file;
    const bool exists = stat(target->path, &file) == 0,
               has_content = exists && S_ISREG(file.st_mode) && file.st_size > 0;
    errno = EEXIST;
    if (has_content && !replaces) return -1;
    const int fd = exists && !has_content ? open(target->path, WRITE_FLAGS) : make_file(target, has_content);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return fd;
    close(fd);
    errno = EBUSY;
    return -1;
}

bool target_open(struct target_file *target, const char *path, bool replaces, struct problem *problem) {
    *target = (struct target_file){.path = path};
    const bool to_output = strcmp(path, "-") == 0;
    if (to_output && isatty(STDOUT_FILENO))
        return refuse(problem, "a recording is not text; name a file, or redirect the output");
    target->fd = to_output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_file(target, replaces);
    if (target->fd >= 0) return true;
    if (errno == EEXIST) return refuse(problem, "%s exists; --force replaces it", path);
    return refuse(problem, "cannot write %s: %s", path, strerror(errno));
}

bool target_commit(struct target_file *target, struct problem *problem) {
    if (*target->made && rename(target->made, target->path) < 0)
        return refuse(problem, "cannot replace %s: %s", target->path, strerror(errno));
    *target->made = '\0';
    return true;
}

bool target_close(const struct target_file *target) {
    if (*target->made) (void)unlink(target->made);
    /* A pipe or a socket has nothing to sync. */
    const int error = fsync(target->fd) == 0 || errno == EINVAL || errno == EROFS ? 0 : errno;
    close(target->fd);
    errno = error;
    return error == 0;
}
