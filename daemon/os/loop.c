/* Implements the event loop and its two back ends. */
#include "daemon/os/loop.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "shm/base/array.h"
#include "shm/base/clock.h"

/* liburing defines this from version 2.2, but the running kernel may support it with an older liburing. */
#ifndef IORING_SETUP_COOP_TASKRUN
#define IORING_SETUP_COOP_TASKRUN (1U << 8)
#endif

enum { EVENTS_PER_WAIT = 64, URING_ENTRIES = 256, NO_TOKEN = 0 };

struct watch {
    loop_handler *handler;
    void *context;
    /* Identifies the watch in events; NO_TOKEN if the descriptor is not watched. The low half is the
     * descriptor. The high half is a serial number, so that a late event is not delivered to a reused
     * descriptor. */
    uint64_t token;
};

struct loop {
    bool uses_uring;
    struct io_uring ring;
    int epoll_fd;
    struct array watches; /* of struct watch, indexed by descriptor */
    uint32_t serial;
    bool stopping, yielding;
};

/* ---- The back ends. Their functions return 0 or a count, or -errno.
 *
 * io_uring polls are one-shot, and are renewed by the system call that waits for the next events. A client
 * that floods its socket therefore gets one call in each iteration like any other, and no request owns a
 * buffer that could outlive its client. */

static struct io_uring_sqe *uring_next_entry(struct io_uring *ring) {
    if (io_uring_sq_space_left(ring) == 0) (void)io_uring_submit(ring);
    return io_uring_get_sqe(ring);
}

static int uring_open(struct io_uring *ring) {
    /* The flag saves an interrupt for each event. Linux 5.18 does not have it yet. */
    int err = io_uring_queue_init(URING_ENTRIES, ring, IORING_SETUP_COOP_TASKRUN);
    if (err == -EINVAL) err = io_uring_queue_init(URING_ENTRIES, ring, 0);
    if (err) return err;
    /* A seccomp filter may allow io_uring_setup and deny io_uring_enter, so submit one request as a test. */
    struct io_uring_sqe *entry = uring_next_entry(ring);
    io_uring_prep_nop(entry);
    entry->user_data = NO_TOKEN;
    const int result = io_uring_submit(ring);
    if (result < 0) io_uring_queue_exit(ring);
    return result < 0 ? result : 0;
}

static int uring_poll(struct io_uring *ring, int fd, uint64_t token) {
    struct io_uring_sqe *entry = uring_next_entry(ring);
    if (!entry) return -EBUSY;
    io_uring_prep_poll_add(entry, fd, POLLIN);
    entry->user_data = token;
    return 0;
}

/* A pending poll keeps its file open, so the cancellation is submitted now, before the caller's close. */
static void uring_cancel(struct io_uring *ring, uint64_t token) {
    struct io_uring_sqe *entry = uring_next_entry(ring);
    if (!entry) return;
    /* io_uring_prep_poll_remove is avoided because its argument changed type after liburing 2.1. */
    io_uring_prep_rw(IORING_OP_POLL_REMOVE, entry, -1, NULL, 0, 0);
    entry->addr = token;
    entry->user_data = NO_TOKEN;
    (void)io_uring_submit(ring);
}

static int uring_wait_for_tokens(struct io_uring *ring, uint64_t tokens[EVENTS_PER_WAIT]) {
    const int result = io_uring_submit_and_wait(ring, 1);
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) return result;

    /* A failed poll is reported like a successful one. Its handler finds nothing to read, and it is renewed.
     */
    struct io_uring_cqe *completions[EVENTS_PER_WAIT];
    const unsigned completed = io_uring_peek_batch_cqe(ring, completions, EVENTS_PER_WAIT);
    int count = 0;
    for (unsigned i = 0; i < completed; i++)
        if (completions[i]->user_data != NO_TOKEN) tokens[count++] = completions[i]->user_data;
    io_uring_cq_advance(ring, completed);
    return count;
}

static int epoll_add(int epoll_fd, int fd, uint64_t token) {
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = token};
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

static int epoll_wait_for_tokens(int epoll_fd, uint64_t tokens[EVENTS_PER_WAIT]) {
    struct epoll_event events[EVENTS_PER_WAIT];
    const int count = epoll_wait(epoll_fd, events, EVENTS_PER_WAIT, -1);
    if (count < 0) return errno == EINTR ? 0 : -errno;
    for (int i = 0; i < count; i++) tokens[i] = events[i].data.u64;
    return count;
}

/* ---- The loop */

static bool open_back_end(struct loop *loop, enum event_loop_choice choice, struct error *error) {
    if (choice != EVENT_LOOP_EPOLL) {
        const int err = uring_open(&loop->ring);
        loop->uses_uring = !err;
        if (!err) return true;
        if (choice == EVENT_LOOP_IO_URING)
            return error_set(error, "io_uring is not available (%s); set event_loop to auto or epoll",
                             strerror(-err));
        log_line(LEVEL_INFO, "io_uring is not available (%s); using epoll", strerror(-err));
    }
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return loop->epoll_fd >= 0 || error_set(error, "cannot set up epoll: %s", strerror(errno));
}

struct loop *loop_create(enum event_loop_choice choice, struct error *error) {
    struct loop *loop = calloc(1, sizeof *loop);
    if (loop ? open_back_end(loop, choice, error) : error_set(error, "out of memory")) return loop;
    free(loop);
    return NULL;
}

void loop_destroy(struct loop *loop) {
    if (loop->uses_uring)
        io_uring_queue_exit(&loop->ring);
    else
        close(loop->epoll_fd);
    array_free(&loop->watches);
    free(loop);
}

const char *loop_name(const struct loop *loop) { return loop->uses_uring ? "io_uring" : "epoll"; }

/* The result is invalid after loop_watch, which may move the array. */
static struct watch *watch_of(const struct loop *loop, int fd) {
    return (struct watch *)loop->watches.items + fd;
}

bool loop_watch(struct loop *loop, int fd, loop_handler *handler, void *context) {
    while (loop->watches.count <= (size_t)fd) {
        struct watch *added = array_add(&loop->watches, sizeof *added);
        if (!added) return false;
        *added = (struct watch){0};
    }
    if (++loop->serial == 0) loop->serial = 1;
    const uint64_t token = (uint64_t)loop->serial << 32 | (uint32_t)fd;
    const int err =
        loop->uses_uring ? uring_poll(&loop->ring, fd, token) : epoll_add(loop->epoll_fd, fd, token);
    if (err) {
        errno = -err;
        return false;
    }
    *watch_of(loop, fd) = (struct watch){.handler = handler, .context = context, .token = token};
    return true;
}

void loop_forget(struct loop *loop, int fd) {
    if (fd < 0 || (size_t)fd >= loop->watches.count || watch_of(loop, fd)->token == NO_TOKEN) return;
    if (loop->uses_uring)
        uring_cancel(&loop->ring, watch_of(loop, fd)->token);
    else
        (void)epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    *watch_of(loop, fd) = (struct watch){0};
}

void loop_close(struct loop *loop, int fd) {
    loop_forget(loop, fd);
    if (fd >= 0) close(fd);
}

static int dispatch(struct loop *loop, uint64_t token) {
    const int fd = (int)(uint32_t)token;
    const struct watch watch = *watch_of(loop, fd);
    if (watch.token == token) watch.handler(watch.context);
    return loop->uses_uring && watch_of(loop, fd)->token == token ? uring_poll(&loop->ring, fd, token) : 0;
}

bool loop_run_once(struct loop *loop, struct error *error) {
    uint64_t tokens[EVENTS_PER_WAIT] = {0};
    const int count = loop->uses_uring ? uring_wait_for_tokens(&loop->ring, tokens)
                                       : epoll_wait_for_tokens(loop->epoll_fd, tokens);
    int err = count < 0 ? count : 0;
    for (int i = 0; i < count && !err; i++) err = dispatch(loop, tokens[i]);
    return !err || error_set(error, "%s has failed: %s", loop_name(loop), strerror(-err));
}

bool loop_run(struct loop *loop, struct error *error) {
    while (!loop->stopping) {
        if (!loop_run_once(loop, error)) return false;
        if (loop->yielding) (void)sched_yield();
    }
    return true;
}

void loop_stop(struct loop *loop) { loop->stopping = true; }

void loop_set_yielding(struct loop *loop, bool yielding) { loop->yielding = yielding; }

int loop_add_timer(struct loop *loop, loop_handler *handler, void *context) {
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0 || loop_watch(loop, timer, handler, context)) return timer;
    const int err = errno;
    close(timer);
    errno = err;
    return -1;
}

/* Setting a timerfd also makes it unreadable. */
void loop_set_timer(int timer, uint64_t at_ns) {
    const struct itimerspec setting = {.it_value = timespec_from_ns(at_ns)};
    (void)timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL);
}
