/* A peer's driver, running as a child process with a stream socket as its standard output. Both ends come
 * from one build, so structs are sent as raw bytes. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

#include "tests/bench/plan.h"

/* All zero if there is no process. */
struct driver_process {
    const char *title;
    pid_t pid;
    int fd;
};

enum { DRIVER_MAX_ARGUMENTS = 4 };

/* `arguments` is NULL, or has DRIVER_MAX_ARGUMENTS entries, of which the unused ones are NULL. */
bool driver_start(struct driver_process *driver, enum study_peer peer, const char *const *arguments,
                  struct error *error);

/* After a failure the process has been reaped, and the error says how it ended. */
bool driver_send(struct driver_process *driver, const void *bytes, size_t size, struct error *error);
bool driver_receive(struct driver_process *driver, void *bytes, size_t size, struct error *error);

/* Sends the byte that asks for one frame, and receives the reply. */
bool driver_play_frame(struct driver_process *driver, void *reply, size_t size, struct error *error);

/* Does nothing if there is no process. */
void driver_stop(struct driver_process *driver);
