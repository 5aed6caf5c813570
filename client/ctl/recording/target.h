/* The file that jostlectl records to. Nothing that exists is lost unless the user says so, and even then
 * only once the recording has begun. */
#pragma once
#include <limits.h>

#include "shm/base/error.h"

struct target_file {
    int fd;
    const char *path;        /* borrowed; "-" is standard output */
    char made[PATH_MAX];     /* the file that was created for it, if any */
    char replaced[PATH_MAX]; /* the one whose place that is to take, if any */
};

bool target_open(struct target_file *target, const char *path, bool replaces, struct error *error);

/* Puts it in the place of the file that it replaces. */
bool target_commit(struct target_file *target, struct error *error);

/* Syncs it, or removes what was never committed. False, with errno, if it has not reached the disk. */
bool target_close(const struct target_file *target);
