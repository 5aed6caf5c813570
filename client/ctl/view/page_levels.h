/* Writes the static geometry of a page. The page holds a list of pieces (see geometry_data.h), each written
 * once, and every snapshot shows one set of them.
 *
 * Ownership: borrows the recording and the output. Zero the other fields, and free with page_levels_free. */
#pragma once
#include "client/ctl/recording/reader.h"
#include "client/ctl/view/geometry_data.h"
#include "client/ctl/view/page_output.h"

enum { NO_PIECE_SET = -1 };

struct page_levels {
    struct recording *recording;
    struct page_output *output;
    struct map_axes axes;
    uint64_t budget_bytes; /* what remains of the levels' share of the page */

    void *known_pieces, *known_sets; /* tsearch trees, from a hash to a section's or a set's number */
    struct array set_sizes;          /* of uint32_t */
    struct array set_members;        /* of int32_t: the section numbers of each set in turn */

    /* These are reported as warnings. */
    bool omits_level, has_damaged_level;
    struct simplification simplification; /* the worst of any level */
};

/* Finds the set that a frame shows, and writes those of its pieces that the page lacks. They are simplified,
 * or else omitted, so as to leave `reserved_bytes` free. Returns false if memory runs out. */
bool page_levels_add(struct page_levels *levels, const struct recording_frame *frame, uint64_t reserved_bytes,
                     int32_t *set);

/* Adds the sets to the index. page_levels_add has set aside the space for them. */
void page_levels_add_columns(const struct page_levels *levels, struct section *index);

void page_levels_free(struct page_levels *levels);
