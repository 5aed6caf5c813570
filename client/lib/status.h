/* Finds a daemon and asks how it is doing. For jostlectl and the tests: libjostle does not export this.
 *
 * Errors: as in jostle.h, a failed call leaves its words in jostle_last_error(). */
#pragma once
#include <stdint.h>

#include "client/lib/connect.h"
#include "jostle.h"
#include "shm/base/clock.h"
#include "shm/protocol/socket_path.h"
#include "shm/protocol/status.h"

/* The socket that jostle_open would use now, given this as options->socket, which may be NULL. If no daemon
 * is at any default place, it is the one where this user's own daemon would listen. */
jostle_status resolve_socket(const char *given, struct socket_path *path);

#define DAEMON_STATUS_TIMEOUT_NS (TIMEOUT_S * NS_PER_S)

struct daemon_status {
    struct socket_path socket;
    struct daemon_summary summary; /* its texts are terminated and printable */
    uint32_t row_count;
    struct world_row *rows; /* by rising id; their texts are terminated, and may hold any bytes */
    uint32_t store_count;
    struct store_row *stores; /* in strcmp order of names; their texts are as those of the worlds */
};

/* The socket is as for resolve_socket. JOSTLE_E_UNAVAILABLE if no daemon answers. Free a successful result.
 * A daemon that is still scanning its stores is given two seconds to finish, or half of the time until the
 * deadline if that is less. If is_scanning is set even then, stores may be missing from the rows and sums. */
jostle_status daemon_status_fetch(const char *socket, struct daemon_status *status);

/* The same with a deadline other than DAEMON_STATUS_TIMEOUT_NS from now, on the clock of monotonic_ns. */
jostle_status daemon_status_fetch_before(const char *socket, uint64_t deadline_ns,
                                         struct daemon_status *status);

void daemon_status_free(struct daemon_status *status);
