/* Writes an output file so that a failure never damages the file that it replaces. The new file is written
 * under a temporary name in the same folder, and is renamed when it is committed. An uncommitted file is
 * removed by atomic_file_discard, and by SIGINT, SIGTERM, SIGHUP or SIGQUIT unless the program handles or
 * ignores that signal itself. New files have mode 0600.
 *
 * Ownership: a process has one open at a time, since the signal handler knows of one. Borrows the path. */
#pragma once
#include <limits.h>

#include "shm/base/error.h"

enum {
    /* Replaces an existing regular file. Without this flag the error advises --force. */
    ATOMIC_FILE_REPLACE = 1,
    /* For a recording, which others may read while it grows. The file is opened for appending and locked with
     * flock, and a file that another writer has locked is refused. A symbolic link is followed. Only a file
     * with content needs a temporary name: a new file, an empty file, a pipe, a device and standard output
     * are written directly. Without this flag, anything but a regular file is refused. */
    ATOMIC_FILE_STREAM = 2,
};

struct atomic_file {
    int fd;
    unsigned flags;
    const char *path;              /* as the user gave it */
    char temporary_path[PATH_MAX]; /* the file that was created; empty if none was, and after the commit */
    char final_path[PATH_MAX];     /* the name that the commit gives it; empty if it needs no renaming */
};

/* The path "-" means standard output. Without ATOMIC_FILE_STREAM the data is then collected in $TMPDIR, and
 * atomic_file_close copies it to standard output. */
bool atomic_file_open(struct atomic_file *file, const char *path, unsigned flags, struct error *error);

/* Opens a file in $TMPDIR, which can only be discarded. */
bool atomic_file_open_temporary(struct atomic_file *file, struct error *error);

/* Gives the file its final name now, and leaves it open for more writes. */
bool atomic_file_rename_into_place(struct atomic_file *file, struct error *error);

/* Renames the file into place if that has not been done, syncs it and closes it. It is closed after a failure
 * too. */
bool atomic_file_close(struct atomic_file *file, struct error *error);

/* Closes the file, and removes it unless it has been committed. */
void atomic_file_discard(struct atomic_file *file);

/* Copies everything after the current offset of one descriptor to the other. Sets errno on failure. */
bool copy_stream(int from, int to);
