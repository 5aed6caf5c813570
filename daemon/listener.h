/* The listening socket: systemd's if it passed one, else the daemon's own. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "shm/problem.h"
#include "shm/socket_path.h"

struct listener {
    int fd; /* does not block */
    struct socket_path path;
    bool inherited;
    dev_t device; /* of the file that the daemon made */
    ino_t inode;
};

/* An empty path means the user's default. Replaces a socket that nobody listens on, and nothing else. Call it
 * before there are threads, since it changes the umask for a moment. */
bool listener_open(const char *path, struct listener *listener, struct problem *problem);

/* Removes the socket's file, unless it is systemd's or has been replaced. */
void listener_close(struct listener *listener);
