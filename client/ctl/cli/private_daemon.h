/* A jostled that serves this process alone and never outlives it. It has the default settings, and room
 * for the largest world. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "client/ctl/cli/scratch.h"
#include "shm/base/error.h"
#include "shm/protocol/socket_path.h"
#include "shm/protocol/status.h"

struct private_daemon {
    struct socket_path socket;
    struct daemon_summary summary;
    struct scratch folder;
    pid_t pid;
};

/* Returns once it answers. Given no program, it takes jostled from beside this one, else from PATH. */
bool private_daemon_start(struct private_daemon *daemon, const char *program, struct error *error);

/* As a crash would. Only private_daemon_revive may follow. */
void private_daemon_kill(const struct private_daemon *daemon);

/* Starts the program at the same socket, and does not wait for it. A failure cleans up. */
bool private_daemon_revive(struct private_daemon *daemon, const char *program, struct error *error);

/* Always cleans up. False if the daemon had crashed or ended badly. */
bool private_daemon_stop(const struct private_daemon *daemon, struct error *error);

/* The processor time of all its threads so far. 0 if the kernel does not say. */
uint64_t private_daemon_cpu_ns(const struct private_daemon *daemon);

/* Includes the shared memory that it has touched. 0 where /proc does not say. */
uint64_t private_daemon_resident_bytes(const struct private_daemon *daemon);
