/* Writes a recording as one self-contained HTML page, within a size limit. It chooses which frames to
 * include, and warns of whatever it leaves out. */
#pragma once
#include <stdio.h>

#include "client/ctl/recording/reader.h"

/* The frames of a recording that a page covers. It borrows the recording and the path. */
struct frame_range {
    struct recording *recording;
    const char *path;
    size_t first, count;            /* frame indices in the recording */
    uint64_t first_tick, last_tick; /* either may be inside a gap */
};

struct page_text {
    char text[2048];
};

struct page_report {
    uint64_t page_bytes;
    size_t snapshot_count;
    struct page_text warnings; /* printable "Topic: explanation" lines, which the page shows too */
};

/* Selects the ticks from `from` to `to`, inclusive. Fails if the recording has frames but none in
 * that range. */
bool frame_range_select(struct frame_range *range, struct recording *recording, const char *path,
                        uint64_t from, uint64_t to, struct error *error);

/* Omits frames and simplifies levels as needed to stay within the limit, and shows progress on standard
 * error. Flushes `out`, and fails if a write did. */
bool page_write(FILE *out, const struct frame_range *range, uint64_t limit_bytes, struct page_report *report,
                struct error *error);

/* Returns whether the file was written by page_write, in this release or another. */
bool is_generated_page(const char *path);
