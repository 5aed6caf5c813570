/* Process control for commands: starting the project's other programs as children, and deferring the signals
 * that end this process until the terminal has been restored and the children have been stopped. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "shm/base/clock.h"
#include "shm/base/error.h"

/* Defers SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGPIPE. A blocking call then fails with EINTR, and a long loop
 * must poll interrupt_pending. A signal that is already ignored, as under nohup, stays ignored. */
void interrupt_catch(void);

bool interrupt_pending(void);

/* Raises the deferred signal, if there is one, so that a calling script sees it and stops too. */
void interrupt_deliver(void);

/* Sleeps until a time on the clock of monotonic_ns. Returns early if a signal is handled. */
void sleep_until(uint64_t deadline_ns);

struct program_path {
    char text[PATH_MAX];
};

/* Looks for an executable at a path relative to the folder of the running executable. */
bool program_find_beside(const char *relative, struct program_path *path);

bool program_find_on_path(const char *name, struct program_path *path);

/* Like fork, but the child is killed when this process dies. The child also gets its own process group, so
 * that Ctrl-C at the terminal does not reach it and this process decides when it ends. */
pid_t program_fork(void);

/* Executes argv[0] in a child made by program_fork, with the given standard output and standard error. */
bool program_start(const char *const *argv, int out_fd, int error_fd, pid_t *pid, struct error *error);

/* Reaps the child, and returns its waitpid status. */
int program_wait(pid_t pid);

/* Sets the error to the exit status or the signal that a waitpid status describes. Returns false. */
bool program_exit_error(const char *name, int status, struct error *error);
