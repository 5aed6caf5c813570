/* Fetches a daemon's status. Only jostlectl and the tests use this, and libjostle does not export it.
 *
 * Errors: a failed call leaves its message in jostle_last_error(). */
#pragma once
#include "client/lib/daemon/connect.h"
#include "shm/base/clock.h"

#define DAEMON_STATUS_TIMEOUT_NS (TIMEOUT_S * NS_PER_S)

struct daemon_status {
    struct socket_path socket;
    struct daemon_summary summary; /* its texts are terminated and printable */
    uint32_t world_count;
    struct world_status *worlds; /* by rising id; their texts are terminated, and may hold any bytes */
    uint32_t store_count;
    struct store_status *stores; /* in strcmp order of names; their texts may hold any bytes too */
};

/* The socket is as for resolve_socket. Returns JOSTLE_E_UNAVAILABLE if no daemon answers. Free the status
 * after a success. A daemon that is still scanning its stores gets two seconds to finish, or half of the time
 * until the deadline if that is less. If is_scanning is set even then, stores may be missing from the rows
 * and sums. */
jostle_status daemon_status_fetch(const char *socket, struct daemon_status *status);

/* The same, with a deadline on the clock of monotonic_ns in place of DAEMON_STATUS_TIMEOUT_NS. */
jostle_status daemon_status_fetch_before(const char *socket, uint64_t deadline_ns,
                                         struct daemon_status *status);

void daemon_status_free(struct daemon_status *status);
