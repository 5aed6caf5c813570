/* Finds a daemon's socket and connects to it. */
#pragma once
#include <stdint.h>

#include "jostle.h"
#include "shm/protocol/message.h"
#include "shm/protocol/socket_path.h"

#define NO_DEADLINE UINT64_MAX

/* How long a daemon may take to come back, or to answer. */
enum { TIMEOUT_S = 10 };

/* The time left for finding a daemon. Its second half begins only when the game sees that the first is over.
 * So a game that was stopped or busy, and could not see a daemon come, still seeks one before it gives up. */
struct timeout {
    uint64_t deadline_ns; /* the end of the present half */
    bool is_second_half;
};

struct timeout timeout_begin(void);

/* Begins the second half if the first has ended. Returns whether both are over. */
bool timeout_update(struct timeout *timeout);

/* Returns a blocking socket, or -errno. Does not wait itself: a full backlog is -EAGAIN. */
int dial(const struct socket_path *path);

/* Waits out a full backlog, and puts a failure into words. */
jostle_status dial_patiently(const struct socket_path *path, uint64_t deadline_ns, int *socket);

/* The user's socket, unless no daemon is there and one is at the system's. */
const struct socket_path *choose_socket(const struct socket_path *user, const struct socket_path *system);

/* Returns when the descriptor is readable, at the deadline, or after a signal. */
void await_readable(int fd, uint64_t deadline_ns);

/* As message_receive, but gives -ETIMEDOUT rather than -EAGAIN, and only at the deadline. */
int receive_before(int socket, uint64_t deadline_ns, struct message *message);

/* Waits, for so long at most, until the daemon has hung up too. It hears of this even if a forked child holds
 * the socket. */
void say_goodbye(int socket, uint64_t timeout_ns);

/* For a failure of receive_before. */
jostle_status fail_unanswered(const struct socket_path *path, int err);

/* For a message that is not the awaited answer: a refusal, or nonsense. */
jostle_status client_fail_message(const struct message *message);
