#include "daemon/engine/record/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/engine/port/cgroup.h"

enum { LOOK_EVERY_MS = 100 };

bool outlet_examine(struct outlet *outlet, struct error *error) {
    struct stat file;
    const int flags = fcntl(outlet->fd, F_GETFL);
    if (flags < 0 || fstat(outlet->fd, &file) < 0)
        return error_set(error, "cannot examine the file: %s", strerror(errno));
    outlet->is_file = S_ISREG(file.st_mode);
    /* A device may act on a write with the daemon's rights rather than the client's. */
    if (!outlet->is_file && !S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode))
        return error_set(error, "a recording must go to a file, a pipe or a socket");
    return (flags & O_ACCMODE) != O_RDONLY || error_set(error, "the file is not open for writing");
}

struct outlet_space outlet_measure(const struct outlet *outlet) {
    struct statfs disk;
    if (fstatfs(outlet->fd, &disk) < 0) return (struct outlet_space){.memory_bytes = UINT64_MAX};
    const bool is_in_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;
    return (struct outlet_space){.total_bytes = disk.f_blocks * (uint64_t)disk.f_frsize,
                                 .free_bytes = disk.f_bavail * (uint64_t)disk.f_frsize,
                                 .memory_bytes = is_in_memory ? cgroup_memory_room(OWN_CGROUPS, CGROUP_MOUNT)
                                                              : UINT64_MAX};
}

static bool await_room(const struct outlet *outlet) {
    struct pollfd watch = {.fd = outlet->fd, .events = POLLOUT};
    for (int waited_ms = 0; waited_ms < OUTLET_TIMEOUT_MS;) {
        if (poll(&watch, 1, LOOK_EVERY_MS) > 0) return true;
        if (outlet->is_ending(outlet->context)) waited_ms += LOOK_EVERY_MS;
    }
    errno = ETIMEDOUT;
    return false;
}

/* O_NONBLOCK is shared with the client, so a pipe is instead given no more than poll has promised room for.
 */
bool outlet_write(struct outlet *outlet, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        const size_t left = size_bytes - done;
        if (!outlet->is_file && !await_room(outlet)) return false;
        const ssize_t count = write(outlet->fd, (const char *)bytes + done,
                                    outlet->is_file || left < PIPE_BUF ? left : PIPE_BUF);
        if (count < 0 && (errno == EINTR || (errno == EAGAIN && !outlet->is_file))) continue;
        if (count == 0) errno = EIO;
        if (count <= 0) return false;
        done += (size_t)count;
        outlet->written_bytes += (uint64_t)count;
    }
    return true;
}
