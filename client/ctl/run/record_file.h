/* The file that --record names. The library does the recording, as for any game. */
#pragma once
#include <stdint.h>

#include "shm/problem.h"

/* The library would pass over a file with content for a numbered name, so that one is refused, or else is
 * removed if `may_replace`. */
bool record_file_clear(const char *path, bool may_replace, struct problem *problem);

/* Once the world is closed: prints what the file holds, and fails if that is not the whole run. */
bool record_file_confirm(const char *path, uint32_t frame_count, struct problem *problem);
