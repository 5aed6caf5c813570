/* Runs a private jostled, which serves only this process and never outlives it. It has the default settings,
 * except that its capacity allows the largest world. Commands such as `jostlectl demo` start one when no
 * daemon is running. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "shm/base/error.h"
#include "shm/protocol/socket_path.h"
#include "shm/protocol/status.h"

/* A temporary folder that is removed even if this process is killed. A small child process waits for the end
 * of a socket that this process holds, and then removes the folder and the files in it. */
struct scratch {
    char path[80]; /* short enough for the path of a Unix socket in it */
    pid_t cleaner_pid;
    int cleaner_fd;
};

bool scratch_create(struct scratch *scratch, struct error *error);

/* Returns once the folder has been removed. */
void scratch_remove(const struct scratch *scratch);

struct private_daemon {
    struct socket_path socket;
    struct daemon_summary summary;
    struct scratch folder;
    pid_t pid;
};

/* Returns once the daemon answers. If `program` is NULL, jostled is taken from the folder of the running
 * executable, or else from PATH. */
bool private_daemon_start(struct private_daemon *daemon, const char *program, struct error *error);

/* Simulates a crash. The next call must be private_daemon_revive. */
void private_daemon_kill(const struct private_daemon *daemon);

/* Restarts the daemon on the same socket, without waiting for it to answer. A failure removes its folder. */
bool private_daemon_revive(struct private_daemon *daemon, const char *program, struct error *error);

/* Stops the daemon and removes its folder. Fails if the daemon had crashed or exits with an error. */
bool private_daemon_stop(const struct private_daemon *daemon, struct error *error);

/* Returns the CPU time of all of the daemon's threads so far, or 0 if it is unavailable. */
uint64_t private_daemon_cpu_ns(const struct private_daemon *daemon);

/* Returns the daemon's resident set size, which includes shared memory, or 0 if it is unavailable. */
uint64_t private_daemon_resident_bytes(const struct private_daemon *daemon);

/* The daemon that a command uses: either one that was already running, or a private one. */
struct command_daemon {
    struct socket_path socket;
    struct daemon_summary summary;
    bool is_private;
    struct private_daemon own; /* valid if is_private */
};

/* Calls `work` with the daemon at `socket`, or with a private daemon if none answers there or `force_private`
 * is set, and then stops the private daemon. Prints which daemon is used. A NULL socket is the default one.
 */
bool with_daemon(const char *socket, bool force_private,
                 bool (*work)(const struct command_daemon *server, void *context, struct error *error),
                 void *context, struct error *error);
