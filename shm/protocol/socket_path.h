/* The path of a daemon's socket, and its defaults, on which the daemon and its clients must agree. */
#pragma once
#include <stdbool.h>

#include "shm/base/error.h"

#define SYSTEM_SOCKET "/run/jostle/jostle.sock"

struct socket_path {
    char text[108]; /* the size of sun_path; libjostle-embedded cannot include <sys/un.h> */
};

/* Fails if the path is empty, or too long for a socket. */
bool socket_path_set(struct socket_path *path, const char *text, struct error *error);

/* The caller must include <sys/un.h>. */
struct sockaddr_un socket_path_address(const struct socket_path *path);

/* $JOSTLE_SOCKET, or NULL if it is unset or empty. */
const char *socket_from_environment(void);

/* Finds the user's default socket: $XDG_RUNTIME_DIR/jostle.sock or, without that folder,
 * jostle-UID/jostle.sock under $TMPDIR or /tmp. Fails if another user owns the fallback folder or can write
 * to it. Creates the fallback folder if make_folder is set. */
bool user_socket_path(bool make_folder, struct socket_path *path, struct error *error);
