/* Implements rejoin tokens with locks on byte ranges of a memfd. */
#include "daemon/world/rejoin_tokens.h"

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

/* The range of each token is longer than Linux's highest pid. */
enum { TOKEN_BYTES = 1 << 23 };
_Static_assert(MAX_MEMBERS == 64, "each token has one bit of `awaited`");

/* Unlike dup, this creates a file description with locks of its own. O_NONBLOCK keeps it from waiting for a
 * lease that a member has taken. */
static int reopen(int fd) {
    char path[40];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_taken(const struct token_table *table, uint32_t index, uint32_t *pid) {
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)index * TOKEN_BYTES, .l_len = 1};
    if (fcntl(table->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK) return false;
    *pid = lock.l_len > 0 && lock.l_len <= TOKEN_BYTES ? (uint32_t)(lock.l_len - 1) : 0;
    return true;
}

/* Takes ownership of the descriptor, which may be -1 with errno. */
static bool open_table(int fd, struct token_table *table, struct error *error) {
    if (fd < 0)
        return error_set(error, "the daemon cannot open a shared world's list of members: %s",
                         strerror(errno));
    *table = (struct token_table){.fd = fd, .knows_pids = true};
    return true;
}

bool token_table_create(struct token_table *table, struct error *error) {
    return open_table(open_empty_memfd("jostle-token"), table, error);
}

bool token_table_adopt(int token_fd, uint32_t index, uint32_t pid, struct token_table *table,
                       struct error *error) {
    if (!open_table(reopen(token_fd), table, error)) return false;
    uint32_t written_pid = 0;
    table->awaited = UINT64_MAX;
    table->knows_pids = is_taken(table, index, &written_pid) && written_pid == pid;
    return true;
}

/* The inode numbers of memfds can wrap, so the creation time must match too. */
bool token_table_contains(const struct token_table *table, int token_fd) {
    struct stat own, token;
    return table->fd >= 0 && fstat(table->fd, &own) == 0 && fstat(token_fd, &token) == 0 &&
           own.st_dev == token.st_dev && own.st_ino == token.st_ino &&
           own.st_ctim.tv_sec == token.st_ctim.tv_sec && own.st_ctim.tv_nsec == token.st_ctim.tv_nsec;
}

void token_table_close(struct token_table *table) {
    if (table->fd >= 0) close(table->fd);
    *table = (struct token_table){.fd = -1};
}

int token_table_issue(struct token_table *table, uint32_t pid, uint32_t *index) {
    uint32_t unused = 0, holder = 0;
    while (unused < MAX_MEMBERS && is_taken(table, unused, &holder)) unused++;
    errno = EUSERS;
    const int fd = unused < MAX_MEMBERS ? reopen(table->fd) : -1;
    if (fd < 0) return -1;
    const struct flock lock = {.l_type = F_RDLCK,
                               .l_whence = SEEK_SET,
                               .l_start = (off_t)unused * TOKEN_BYTES,
                               .l_len = 1 + pid % TOKEN_BYTES};
    if (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
        const int err = errno;
        close(fd);
        errno = err;
        return -1;
    }
    token_table_mark_present(table, unused);
    *index = unused;
    return fd;
}

/* Returns false if the kernel cannot say. */
static bool has_ended(uint32_t pid) {
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (process.fd < 0) return errno == ESRCH;
    const bool ended = poll(&process, 1, 0) > 0;
    close(process.fd);
    return ended;
}

bool token_table_find_awaited(struct token_table *table, uint32_t *pid) {
    while (table->awaited) {
        const uint32_t index = (uint32_t)__builtin_ctzll(table->awaited);
        if (is_taken(table, index, pid)) {
            if (!table->knows_pids) *pid = 0;
            if (*pid == 0 || !has_ended(*pid)) return true;
        }
        token_table_mark_present(table, index);
    }
    return false;
}
