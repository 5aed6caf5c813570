/* Finds the daemon's socket, connects to it, and waits for its messages.
 *
 * Errors: a function that returns a jostle_status leaves its message in jostle_last_error(). */
#pragma once
#include "client/lib/backend.h"
#include "shm/protocol/message.h"
#include "shm/protocol/socket_path.h"

/* How long a daemon may take to restart, or to answer. */
enum { TIMEOUT_S = 10 };

/* The time left for finding a daemon, in two halves. The second half starts only when the game sees that the
 * first is over. A game that was suspended or busy for the whole time therefore still tries to connect before
 * it gives up. */
struct timeout {
    uint64_t deadline_ns; /* the end of the current half */
    bool is_second_half;
};

struct timeout timeout_begin(void);

/* Starts the second half if the first has ended. Returns whether both are over. */
bool timeout_update(struct timeout *timeout);

/* Returns the socket that jostle_open uses for this value of options->socket, which may be NULL. If no daemon
 * is at a default path, that is the path where this user's own daemon would listen. */
jostle_status resolve_socket(const char *given, struct socket_path *path);

/* Returns the user's socket, unless no daemon is there and one is at the system's. */
const struct socket_path *choose_socket(const struct socket_path *user, const struct socket_path *system);

/* Returns a blocking socket, or -errno. It never waits: a full backlog is -EAGAIN. */
int connect_once(const struct socket_path *path);

/* Retries while the backlog is full. */
jostle_status connect_before(const struct socket_path *path, uint64_t deadline_ns, int *socket);

/* Returns when the descriptor is readable, at the deadline, or after a signal. */
void await_readable(int fd, uint64_t deadline_ns);

/* As message_receive, but it waits until the deadline, and then returns -ETIMEDOUT. */
int receive_before(int socket, uint64_t deadline_ns, struct message *message);

/* Shuts the socket down, and waits until the daemon has done so too. Unlike close, this reaches the daemon
 * even if a forked child still has the socket. */
void shut_down_and_wait(int socket, uint64_t timeout_ns);

/* Reports a failure of receive_before. */
jostle_status fail_unanswered(const struct socket_path *path, int err);

/* Reports a message that is not the expected reply: either an error, or one from another release or program.
 */
jostle_status client_fail_message(const struct message *message);
