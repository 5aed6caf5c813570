/* Finds and starts the other programs of this project. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "shm/base/error.h"

struct program_path {
    char text[PATH_MAX];
};

/* Looks for an executable at a path relative to the folder of the running one. */
bool program_find_beside(const char *relative, struct program_path *path);

bool program_find_on_path(const char *name, struct program_path *path);

/* As fork. The child is killed when this process dies, and does not hear the terminal's Ctrl-C, so that this
 * process decides when it ends. */
pid_t program_fork(void);

/* Runs argv[0] in such a child, with the given standard output and error. */
bool program_start(const char *const *argv, int out_fd, int error_fd, pid_t *pid, struct error *error);

/* Reaps the child, and gives its status as waitpid does. */
int program_wait(pid_t pid);

/* Always false. Says how a child with that status ended. */
bool program_refuse_ending(const char *name, int status, struct error *error);
