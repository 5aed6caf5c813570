/* Writes the page: the sources of page/, and then parcels. The first parcel is the timeline, the last says
 * which of the others make up each still, and page/reel.js reads both. */
#pragma once
#include "client/ctl/cli/progress.h"
#include "client/ctl/view/notes.h"

/* Never writes more than the limit. Fails too if the file has an error. */
bool page_write(FILE *out, const struct excerpt *excerpt, uint64_t limit_bytes, struct progress *progress,
                struct findings *findings, struct error *error);

/* Whether a file is one that page_write made, in any release. */
bool page_is_at(const char *path);
