#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/os/poller.h"

struct epoll_poller {
    struct poller poller;
    int fd;
};

static int set_of(const struct poller *poller) { return ((const struct epoll_poller *)poller)->fd; }

static int add(struct poller *poller, int fd, uint64_t token) {
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = token};
    return epoll_ctl(set_of(poller), EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

/* A descriptor stays in the set. */
static int resume(struct poller *poller, int fd, uint64_t token) {
    (void)poller, (void)fd, (void)token;
    return 0;
}

static void remove_fd(struct poller *poller, int fd, uint64_t token) {
    (void)token;
    (void)epoll_ctl(set_of(poller), EPOLL_CTL_DEL, fd, NULL);
}

static int wait_for_tokens(struct poller *poller, uint64_t tokens[POLLER_BATCH]) {
    struct epoll_event events[POLLER_BATCH];
    const int count = epoll_wait(set_of(poller), events, POLLER_BATCH, -1);
    if (count < 0) return errno == EINTR ? 0 : -errno;
    for (int i = 0; i < count; i++) tokens[i] = events[i].data.u64;
    return count;
}

static void destroy(struct poller *poller) {
    close(set_of(poller));
    free(poller);
}

struct poller *epoll_poller_create(void) {
    struct epoll_poller *made = malloc(sizeof *made);
    if (!made) return NULL;
    made->poller = (struct poller){"epoll", add, resume, remove_fd, wait_for_tokens, destroy};
    made->fd = epoll_create1(EPOLL_CLOEXEC);
    if (made->fd >= 0) return &made->poller;
    free(made);
    return NULL;
}
