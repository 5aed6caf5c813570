/* Writes a recording as one self-contained HTML page, within a size limit. It chooses which frames to
 * include, and warns of whatever it leaves out. */
#pragma once
#include <stdio.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/view/frame_range.h"

/* The smallest limit leaves some room beside the page's own scripts. */
enum { MIN_PAGE_BYTES = 300000 };

struct page_text {
    char text[3072];
};

struct page_report {
    uint64_t page_bytes;
    size_t snapshot_count;
    struct page_text warnings; /* printable "Topic: explanation" lines, which the page shows too */
};

/* Omits frames and simplifies levels as needed to stay within the limit, and shows progress on standard
 * error. Flushes `out`, and fails if a write did. */
bool page_write(FILE *out, const struct frame_range *range, uint64_t limit_bytes, struct page_report *report,
                struct error *error);

/* Uses decimal units, as the limits on attachments do: "312 kB", "19.9 MB" */
struct formatted format_page_bytes(uint64_t bytes);

/* Returns whether the file was written by page_write, in this release or another. */
bool is_generated_page(const char *path);
