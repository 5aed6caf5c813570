/* Opens the file of a recording, such as the one that JOSTLE_RECORD names, for either back end. */
#pragma once
#include <limits.h>

#include "jostle.h"

/* Sets `path` to a string that the caller frees, or to NULL if nothing is to be recorded. */
jostle_status record_file_wanted(char **path);

/* If the file is in use, this replaces `path` with the numbered name that it opens instead. */
jostle_status record_file_open(char **path, int *fd);

/* Opens a file that the game names, or a numbered one if that is in use. `name` gets the one it opens. */
jostle_status record_file_create(const char *path, char name[PATH_MAX], int *fd);

/* Returns the result for jostle_check_recording. `failure` says why the recording has ended, and `loss` why
 * it lacks frames. Each is NULL if it does not apply. */
jostle_status record_file_status(const char *path, const char *failure, const char *loss);

#define WRITER_WAS_BEHIND "its writer could not keep up"

/* ---- Each operating system implements these two. */

/* Returns the variable's value, or NULL. */
const char *record_variable(void);

/* Opens a file for writing, and locks other worlds and other users out of it. Returns -1 with errno, which is
 * EEXIST if the file is in use, and EPERM if it cannot be made private. */
int record_open_exclusive(const char *name);
