/* Where daemons listen when nobody names a socket. */
#pragma once
#include <stdbool.h>

#include "shm/base/error.h"

#define SYSTEM_SOCKET "/run/jostle/jostle.sock"

struct socket_path {
    char text[108]; /* as sun_path, whose header libjostle-embedded must do without */
};

/* Refuses a path that is empty, or too long for a socket. */
bool socket_path_set(struct socket_path *path, const char *text, struct error *error);

/* Its callers include <sys/un.h>. */
struct sockaddr_un socket_path_address(const struct socket_path *path);

/* $JOSTLE_SOCKET, or NULL if it is unset or empty. */
const char *socket_from_environment(void);

/* $XDG_RUNTIME_DIR/jostle.sock or, for a user who has no such folder, jostle.sock in jostle-UID under $TMPDIR
 * or /tmp. Refuses a fallback folder that another user could have planted, and makes a missing one if asked.
 */
bool user_socket_path(bool make_folder, struct socket_path *path, struct error *error);
