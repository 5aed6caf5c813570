/* A private temporary folder that does not outlive this process, even if that is killed: a small child
 * process removes it, with the files in it, as soon as this one lets go or is gone. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "shm/base/error.h"

struct scratch {
    char path[80]; /* short enough to hold a socket */
    pid_t sweeper;
    int lifeline;
};

bool scratch_create(struct scratch *scratch, struct error *error);

/* Returns once the folder is gone. */
void scratch_remove(const struct scratch *scratch);
