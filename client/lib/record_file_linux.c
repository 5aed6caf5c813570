/* The parts of client/lib/record_file.h that are particular to Linux. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/file_mode.h"
#include "client/lib/record_file.h"
#include "shm/recording/file_name.h"

const char *record_variable(void) { return secure_getenv(RECORD_VARIABLE); }

enum { WRITE_FLAGS = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK };

static int close_and_fail(int fd, int err) {
    close(fd);
    errno = err;
    return -1;
}

/* The lock lasts as long as the game or a daemon has the file. */
int record_open_exclusive(const char *name) {
    int fd = open(name, WRITE_FLAGS | O_EXCL, PRIVATE_MODE);
    const bool is_new = fd >= 0;
    if (fd < 0) fd = open(name, WRITE_FLAGS, PRIVATE_MODE);
    struct stat file;
    if (fd < 0) {
        const int err = errno;
        errno = err == EACCES && stat(name, &file) == 0 && S_ISREG(file.st_mode) ? EEXIST : err;
        return -1;
    }
    const bool is_locked = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (is_locked || fstat(fd, &file) < 0 || (S_ISREG(file.st_mode) && file.st_size > 0))
        return close_and_fail(fd, EEXIST);
    return is_new || restrict_file_mode(fd, PRIVATE_MODE) ? fd : close_and_fail(fd, EPERM);
}
