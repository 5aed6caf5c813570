/* The listening socket: systemd's if it passed one, else the daemon's own. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "shm/base/error.h"
#include "shm/protocol/socket_path.h"

#define NO_GROUP ((gid_t)-1)

struct listener {
    int fd; /* does not block */
    struct socket_path path;
    bool inherited;
    dev_t device; /* of the file that the daemon made */
    ino_t inode;
};

/* An empty path means the user's default. The socket has mode 0660 and the given group, or mode 0600 with
 * NO_GROUP. Replaces a socket that nobody listens on, and nothing else. Call it before there are threads,
 * since it changes the umask for a moment. */
bool listener_open(const char *path, gid_t group, struct listener *listener, struct error *error);

/* Removes the socket's file, unless it is systemd's or has been replaced. */
void listener_close(struct listener *listener);
