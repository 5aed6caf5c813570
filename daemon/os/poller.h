/* The part of the event loop that differs between io_uring and epoll: waiting until descriptors are readable.
 * One that stays readable is reported again and again. Functions return 0 or a count, or -errno. */
#pragma once
#include <stdint.h>

enum { POLLER_BATCH = 64 };

struct poller {
    const char *name;
    /* The token comes back from wait. It is never 0. */
    int (*add)(struct poller *poller, int fd, uint64_t token);
    /* Call after handling a token whose descriptor has not been removed. */
    int (*resume)(struct poller *poller, int fd, uint64_t token);
    /* The token may still come back from a wait. The descriptor can be closed at once. */
    void (*remove)(struct poller *poller, int fd, uint64_t token);
    int (*wait)(struct poller *poller, uint64_t tokens[POLLER_BATCH]);
    void (*destroy)(struct poller *poller);
};

/* NULL, with errno, on failure. */
struct poller *uring_poller_create(void);
struct poller *epoll_poller_create(void);
