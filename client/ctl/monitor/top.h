/* Lays out one screenful of `jostlectl top` as plain text. Rates and means come from the difference between
 * two samples of the daemon's status. The layout is exported for the tests. */
#pragma once
#include <stdio.h>

#include "client/ctl/term/screen.h"
#include "client/lib/daemon/connect.h"
#include "client/lib/daemon/status.h"

struct status_sample {
    struct daemon_status status; /* all zero if no daemon answered */
    uint64_t request_ns, reply_ns;
};

/* Prints lines that fit within the size. A narrow page shortens names and drops columns, and a short page
 * drops worlds and stores. `fetch_error` says why the current sample has no status, and is NULL if it has
 * one. Returns false if memory runs out. */
bool top_page_print(FILE *out, struct screen_size size, const struct status_sample *previous,
                    const struct status_sample *current, const char *fetch_error);
