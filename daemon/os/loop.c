#include "daemon/os/loop.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/os/log.h"
#include "daemon/os/poller.h"
#include "daemon/os/timeslice.h"
#include "shm/base/clock.h"

struct watch {
    loop_handler *handler;
    void *context;
    /* The descriptor in the low half and a serial number in the high, so that a late event for a closed
     * descriptor is not taken for its successor's. 0: not watched. */
    uint64_t token;
};

struct loop {
    struct poller *poller;
    struct watch *watches; /* by descriptor */
    size_t watch_count;
    uint32_t serial;
    bool stopping, yielding;
};

static struct poller *create_poller(enum event_loop_choice choice, struct error *error) {
    if (choice != EVENT_LOOP_EPOLL) {
        struct poller *uring = uring_poller_create();
        if (uring) return uring;
        if (choice == EVENT_LOOP_IO_URING) {
            error_set(error, "io_uring is not available (%s); set event_loop to auto or epoll",
                      strerror(errno));
            return NULL;
        }
        log_line(LEVEL_INFO, "io_uring is not available (%s); using epoll", strerror(errno));
    }
    struct poller *epoll = epoll_poller_create();
    if (!epoll) error_set(error, "cannot set up epoll: %s", strerror(errno));
    return epoll;
}

struct loop *loop_create(enum event_loop_choice choice, struct error *error) {
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        error_set(error, "out of memory");
        return NULL;
    }
    loop->poller = create_poller(choice, error);
    if (loop->poller) return loop;
    free(loop);
    return NULL;
}

void loop_destroy(struct loop *loop) {
    loop->poller->destroy(loop->poller);
    free(loop->watches);
    free(loop);
}

const char *loop_name(const struct loop *loop) { return loop->poller->name; }

static bool make_room(struct loop *loop, size_t index) {
    if (index < loop->watch_count) return true;
    const size_t count = 2 * index + 1;
    struct watch *watches = reallocarray(loop->watches, count, sizeof *watches);
    if (!watches) return false;
    memset(watches + loop->watch_count, 0, (count - loop->watch_count) * sizeof *watches);
    loop->watches = watches;
    loop->watch_count = count;
    return true;
}

bool loop_watch(struct loop *loop, int fd, loop_handler *handler, void *context) {
    if (!make_room(loop, (size_t)fd)) return false;
    if (++loop->serial == 0) loop->serial = 1;
    const uint64_t token = (uint64_t)loop->serial << 32 | (uint32_t)fd;
    const int err = loop->poller->add(loop->poller, fd, token);
    if (err) {
        errno = -err;
        return false;
    }
    loop->watches[fd] = (struct watch){.handler = handler, .context = context, .token = token};
    return true;
}

void loop_forget(struct loop *loop, int fd) {
    if (fd < 0 || (size_t)fd >= loop->watch_count || loop->watches[fd].token == 0) return;
    loop->poller->remove(loop->poller, fd, loop->watches[fd].token);
    loop->watches[fd] = (struct watch){0};
}

static int dispatch(struct loop *loop, uint64_t token) {
    const int fd = (int)(uint32_t)token;
    if (loop->watches[fd].token == token) loop->watches[fd].handler(loop->watches[fd].context);
    return loop->watches[fd].token == token ? loop->poller->resume(loop->poller, fd, token) : 0;
}

bool loop_turn(struct loop *loop, struct error *error) {
    uint64_t tokens[POLLER_BATCH];
    const int count = loop->poller->wait(loop->poller, tokens);
    int err = count < 0 ? count : 0;
    for (int i = 0; i < count && !err; i++) err = dispatch(loop, tokens[i]);
    return !err || error_set(error, "%s has failed: %s", loop_name(loop), strerror(-err));
}

bool loop_run(struct loop *loop, struct error *error) {
    timeslice_shorten();
    while (!loop->stopping) {
        if (!loop_turn(loop, error)) return false;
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

void loop_close(struct loop *loop, int fd) {
    loop_forget(loop, fd);
    if (fd >= 0) close(fd);
}
