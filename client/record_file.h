/* The file that JOSTLE_RECORD names, for either library. */
#pragma once
#include <stdint.h>

#include "jostle.h"

/* Gives a path to free, or NULL if nothing is to be recorded. */
jostle_status record_file_wanted(char **path);

/* Replaces the path if that file is taken. The descriptor is set only on success. */
jostle_status record_file_open(char **path, int *fd);

/* These write a line to standard error; the second only if the count is not 0. */
void record_file_tell(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
void record_file_tell_lost(const char *path, uint64_t frame_count);

/* ---- Each system has its own of these. */

/* Its value, or NULL. */
const char *record_variable(void);

/* Opens a file for writing, and keeps other worlds from it. Gives -1 with errno: EEXIST if it is taken. */
int record_claim(const char *name);
