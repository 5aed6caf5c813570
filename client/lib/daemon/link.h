/* The state of one world's connection to the daemon. Only backend.c and the tests use it. */
#pragma once
#include <sys/types.h>

#include "client/lib/daemon/level_uploads.h"
#include "client/lib/daemon/remote_recorder.h"
#include "shm/ring/segment.h"

struct link {
    struct backend
        base; /* its poll_fd is an epoll set of the socket and the timer, and outlives every socket */
    enum { LINK_DOWN, LINK_AWAITS_WELCOME, LINK_AWAITS_ATTACHED, LINK_UP } state;
    int socket;   /* -1 while the link is down */
    int timer_fd; /* expires when there is something to do that the socket will not signal */
    bool is_timer_set;
    pid_t opener;
    struct timeout timeout; /* all zero except while reconnecting */
    uint64_t request_ns;    /* when the message that awaits a reply was sent */
    bool is_last_attempt;   /* the timeout was already over when this connection was made */
    struct socket_path path;
    struct hello hello;
    uint64_t world_key; /* from the last welcome */
    struct segment segments[RING_SEGMENT_COUNT];
    int token_fd; /* the rejoin token of a shared world, or -1 */
    struct uploads uploads;
    struct env_recording recording;
};

static inline struct link *link_of(struct backend *backend) { return (struct link *)backend; }
