/* Writes the changes that patches make to the heightfields in a page. A change lists the samples of one span
 * (see page_levels.h) whose heights differ from those in the frame before, so a rollback is a change like any
 * other. The changes of many frames share a section. page/geometry.js reads them.
 *
 * Ownership: borrows the output and the budget. Zero the other fields, and free with page_patches_free. */
#pragma once
#include "client/ctl/view/geometry_data.h"
#include "client/ctl/view/page_output.h"
#include "shm/protocol/level_edits.h"

/* A piece of geometry, and the frames of the timeline that show it. */
struct piece_span {
    int32_t section;
    uint32_t stride;                 /* of a heightfield */
    uint32_t first_frame, end_frame; /* the end is exclusive */
};

/* A level whose heightfields have the spans from number `first_span` on. */
struct patched_level {
    const jostle_geometry *base;
    const struct piece_span *spans;
    uint32_t first_span;
};

struct page_patches {
    struct page_output *output;
    struct map_axes axes;
    uint64_t *budget_bytes;

    struct array sections;         /* of int32_t: the numbers of those that have been written */
    struct array changes, samples; /* those that are not written yet */
    struct array old_tiles, new_tiles;
    struct section section;
    uint64_t sample_count; /* in the whole page */
    bool is_full;          /* a change did not fit, and no later one is added */
    uint32_t first_omitted_frame;
};

/* Adds the difference between two versions of a level. Frames must come in order. The budget must not fall
 * below page_patches_pending_bytes afterward. Returns false if memory runs out. */
bool page_patches_add(struct page_patches *patches, struct patched_level level,
                      const struct level_edits *from, const struct level_edits *to, uint32_t frame);

/* Returns an upper bound on what the next page_patches_flush takes from the budget. */
uint64_t page_patches_pending_bytes(const struct page_patches *patches);

/* Writes the pending changes. Returns false if memory runs out. */
bool page_patches_flush(struct page_patches *patches);

void page_patches_free(struct page_patches *patches);
