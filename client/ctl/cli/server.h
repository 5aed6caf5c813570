/* The daemon that a command plays on: the one that is running, or else a private one. */
#pragma once
#include <stdbool.h>

#include "client/ctl/cli/private_daemon.h"

struct server {
    struct socket_path socket;
    struct daemon_summary summary;
    bool is_private;
    struct private_daemon own;
};

/* Does the work between getting a daemon and, if it is private, stopping it. Says on standard output which
 * daemon it is. The socket is as for resolve_socket. */
bool server_use(const char *socket, bool insist_on_private,
                bool (*work)(const struct server *server, void *context, struct error *error), void *context,
                struct error *error);
