/* The file that JOSTLE_RECORD names, for either library. */
#pragma once
#include "jostle.h"

/* Gives a path to free, or NULL if nothing is to be recorded. */
jostle_status record_file_wanted(char **path);

/* Replaces the path if that file is taken. The descriptor is set only on success. */
jostle_status record_file_open(char **path, int *fd);

/* ---- Each system has its own of these. */

/* Its value, or NULL. */
const char *record_variable(void);

/* Opens a file for writing, and keeps other worlds and other users from it. Gives -1 with errno: EEXIST if it
 * is taken, and EPERM if it cannot be made private. */
int record_claim(const char *name);

/* The verdict of jostle_check_recording, from why the recording has ended and why it lacks frames. Each is
 * NULL if it does not apply. */
jostle_status record_file_judge(const char *path, const char *ending, const char *loss);

#define WRITER_WAS_BEHIND "its writer could not keep up"
