#include "daemon/world/roll.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/ring/segment.h"
#include "shm/validate/ranges.h"

/* Over Linux's highest pid. */
enum { SEAT_BYTES = 1 << 23 };
_Static_assert(MAX_MEMBERS == 64, "each seat has a bit of a word");

/* Unlike dup, this gives a description with locks of its own. It must not wait for a member's lease. */
static int reopen(int fd) {
    char path[40];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_taken(const struct roll *roll, uint32_t seat, uint32_t *pid) {
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)seat * SEAT_BYTES, .l_len = 1};
    if (fcntl(roll->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK) return false;
    *pid = lock.l_len > 0 && lock.l_len <= SEAT_BYTES ? (uint32_t)(lock.l_len - 1) : 0;
    return true;
}

/* Takes the descriptor, which may be -1 with errno. */
static bool open_roll(int fd, struct roll *roll, struct error *error) {
    if (fd < 0)
        return error_set(error, "the daemon cannot open a named world's list of members: %s",
                         strerror(errno));
    *roll = (struct roll){.fd = fd, .knows_pids = true};
    return true;
}

bool roll_create(struct roll *roll, struct error *error) {
    return open_roll(open_empty_memfd("jostle-seat"), roll, error);
}

bool roll_adopt(int seat_fd, uint32_t seat, uint32_t pid, struct roll *roll, struct error *error) {
    if (!open_roll(reopen(seat_fd), roll, error)) return false;
    uint32_t written_pid = 0;
    roll->unreturned = UINT64_MAX;
    roll->knows_pids = is_taken(roll, seat, &written_pid) && written_pid == pid;
    return true;
}

/* The numbers of memfds' inodes wrap round, so the time must match too. */
bool roll_has_seat(const struct roll *roll, int seat_fd) {
    struct stat own, seat;
    return roll->fd >= 0 && fstat(roll->fd, &own) == 0 && fstat(seat_fd, &seat) == 0 &&
           own.st_dev == seat.st_dev && own.st_ino == seat.st_ino &&
           own.st_ctim.tv_sec == seat.st_ctim.tv_sec && own.st_ctim.tv_nsec == seat.st_ctim.tv_nsec;
}

void roll_close(struct roll *roll) {
    if (roll->fd >= 0) close(roll->fd);
    *roll = (struct roll){.fd = -1};
}

int roll_issue_seat(struct roll *roll, uint32_t pid, uint32_t *seat) {
    uint32_t vacant = 0, holder = 0;
    while (vacant < MAX_MEMBERS && is_taken(roll, vacant, &holder)) vacant++;
    errno = EUSERS;
    const int fd = vacant < MAX_MEMBERS ? reopen(roll->fd) : -1;
    if (fd < 0) return -1;
    const struct flock lock = {.l_type = F_RDLCK,
                               .l_whence = SEEK_SET,
                               .l_start = (off_t)vacant * SEAT_BYTES,
                               .l_len = 1 + pid % SEAT_BYTES};
    if (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
        const int err = errno;
        close(fd);
        errno = err;
        return -1;
    }
    roll_mark_present(roll, vacant);
    *seat = vacant;
    return fd;
}

/* False if that cannot be told. */
static bool has_ended(uint32_t pid) {
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (process.fd < 0) return errno == ESRCH;
    const bool ended = poll(&process, 1, 0) > 0;
    close(process.fd);
    return ended;
}

bool roll_find_absentee(struct roll *roll, uint32_t *pid) {
    while (roll->unreturned) {
        const uint32_t seat = (uint32_t)__builtin_ctzll(roll->unreturned);
        if (is_taken(roll, seat, pid)) {
            if (!roll->knows_pids) *pid = 0;
            if (*pid == 0 || !has_ended(*pid)) return true;
        }
        roll_mark_present(roll, seat);
    }
    return false;
}
