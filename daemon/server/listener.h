/* The listening socket: the one that systemd has passed, or otherwise one that the daemon creates. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "shm/base/error.h"
#include "shm/protocol/socket_path.h"

#define NO_GROUP ((gid_t)-1)

struct listener {
    int fd; /* non-blocking */
    struct socket_path path;
    bool inherited;
    dev_t device; /* this and the inode identify the file that the daemon created */
    ino_t inode;
};

/* An empty path means the user's default. The socket has mode 0660 and the given group, or mode 0600 with
 * NO_GROUP. An existing file is replaced only if it is a socket that no process listens on. Call this before
 * starting threads, since it briefly changes the umask. */
bool listener_open(const char *path, gid_t group, struct listener *listener, struct error *error);

/* Removes the socket's file, unless it is systemd's or has been replaced. */
void listener_close(struct listener *listener);
