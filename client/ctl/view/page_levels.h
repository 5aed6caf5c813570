/* Writes the static geometry of every frame of a page's timeline. The page holds pieces (see
 * geometry_data.h), each written once. A span says which frames show a piece, and page_patches.h how a
 * heightfield changes during its span, so the size depends on what differs between frames. page/geometry.js
 * reads them. */
#pragma once
#include "client/ctl/view/frame_range.h"
#include "client/ctl/view/geometry_data.h"
#include "client/ctl/view/page_output.h"

struct level_report {
    int32_t span_section; /* or NO_SECTION */

    /* These are reported as warnings. */
    bool omits_level, has_damaged_level, omits_patches;
    uint32_t first_unpatched_frame;
    struct simplification simplification; /* the worst of any level */
};

/* Levels are simplified, or else omitted, to keep within the budget, which must be free in the output.
 * Returns false if memory runs out. */
bool page_levels_write(struct page_output *output, const struct frame_range *range, uint64_t budget_bytes,
                       struct level_report *report);
