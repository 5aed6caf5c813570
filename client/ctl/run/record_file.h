/* The file that --record names. The library does the recording, as for any game. */
#pragma once
#include <stdint.h>

#include "client/ctl/recording/target.h"

/* The library would pass over a file with content for a numbered name, so that one is refused, or else a
 * draft is made beside it if `may_replace`. Gives the path to record to, or NULL. */
const char *record_file_prepare(struct target_file *draft, const char *path, bool may_replace,
                                struct error *error);

/* Once the world is closed, however the run went: a draft that has a frame replaces the file. */
bool record_file_settle(struct target_file *draft, struct error *error);

/* After that: prints what the file holds, and fails if that is not the whole run. */
bool record_file_confirm(const char *path, uint32_t frame_count, struct error *error);
