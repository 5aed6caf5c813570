/* Polls are one-shot, and renewed by the same system call that waits for the next. So a client that floods
 * its socket gets one turn a round like any other, and no request owns a buffer that could outlive its
 * client. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>

#include "daemon/os/poller.h"

/* liburing has the name from 2.2. The kernel that runs the daemon may have the feature all the same. */
#ifndef IORING_SETUP_COOP_TASKRUN
#define IORING_SETUP_COOP_TASKRUN (1U << 8)
#endif

enum { QUEUE_ENTRIES = 256, NO_TOKEN = 0 };

struct uring_poller {
    struct poller poller;
    struct io_uring ring;
};

static struct io_uring *ring_of(struct poller *poller) { return &((struct uring_poller *)poller)->ring; }

static struct io_uring_sqe *take_entry(struct io_uring *ring) {
    if (io_uring_sq_space_left(ring) == 0) (void)io_uring_submit(ring);
    return io_uring_get_sqe(ring);
}

static int add(struct poller *poller, int fd, uint64_t token) {
    struct io_uring_sqe *entry = take_entry(ring_of(poller));
    if (!entry) return -EBUSY;
    io_uring_prep_poll_add(entry, fd, POLLIN);
    entry->user_data = token;
    return 0;
}

/* A pending poll holds its file open, so the request goes in now, ahead of the caller's close. */
static void remove_fd(struct poller *poller, int fd, uint64_t token) {
    (void)fd;
    struct io_uring_sqe *entry = take_entry(ring_of(poller));
    if (!entry) return;
    /* io_uring_prep_poll_remove takes the token as a pointer up to liburing 2.1, and as an integer after. */
    io_uring_prep_rw(IORING_OP_POLL_REMOVE, entry, -1, NULL, 0, 0);
    entry->addr = token;
    entry->user_data = NO_TOKEN;
    (void)io_uring_submit(ring_of(poller));
}

static int wait_for_tokens(struct poller *poller, uint64_t tokens[POLLER_BATCH]) {
    struct io_uring *ring = ring_of(poller);
    const int result = io_uring_submit_and_wait(ring, 1);
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) return result;

    /* A poll that failed counts as ready too: its handler finds nothing, and it is renewed. */
    struct io_uring_cqe *completions[POLLER_BATCH];
    const unsigned completed = io_uring_peek_batch_cqe(ring, completions, POLLER_BATCH);
    int count = 0;
    for (unsigned i = 0; i < completed; i++)
        if (completions[i]->user_data != NO_TOKEN) tokens[count++] = completions[i]->user_data;
    io_uring_cq_advance(ring, completed);
    return count;
}

static void destroy(struct poller *poller) {
    io_uring_queue_exit(ring_of(poller));
    free(poller);
}

/* A seccomp filter may allow setting a ring up and yet refuse to enter it. */
static int try_ring(struct io_uring *ring) {
    if (!(ring->features & IORING_FEAT_NODROP)) return -EOPNOTSUPP;
    struct io_uring_sqe *entry = take_entry(ring);
    if (!entry) return -EBUSY;
    io_uring_prep_nop(entry);
    entry->user_data = NO_TOKEN;
    const int result = io_uring_submit(ring);
    return result < 0 ? result : 0;
}

static int open_ring(struct io_uring *ring) {
    /* The flag spares the loop an interrupt for each event. Linux has it from 5.19. */
    int err = io_uring_queue_init(QUEUE_ENTRIES, ring, IORING_SETUP_COOP_TASKRUN);
    if (err == -EINVAL) err = io_uring_queue_init(QUEUE_ENTRIES, ring, 0);
    if (err) return err;
    err = try_ring(ring);
    if (err) io_uring_queue_exit(ring);
    return err;
}

struct poller *uring_poller_create(void) {
    struct uring_poller *made = calloc(1, sizeof *made);
    if (!made) return NULL;
    made->poller = (struct poller){"io_uring", add, add, remove_fd, wait_for_tokens, destroy};
    const int err = open_ring(&made->ring);
    if (!err) return &made->poller;
    free(made);
    errno = -err;
    return NULL;
}
