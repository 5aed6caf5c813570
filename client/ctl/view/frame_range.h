/* The frames of a recording that a page covers. They are numbered from the start of the range.
 *
 * Ownership: a range borrows the recording and the path. */
#pragma once
#include "client/ctl/recording/reader.h"

struct frame_range {
    struct recording *recording;
    const char *path;
    size_t first, count;            /* frame indices in the recording */
    uint64_t first_tick, last_tick; /* either may be inside a gap */
};

/* Selects the ticks from `from` to `to`, inclusive. Fails if the recording has frames but none in
 * that range. */
bool frame_range_select(struct frame_range *range, struct recording *recording, const char *path,
                        uint64_t from, uint64_t to, struct error *error);

static inline const struct recorded_frame *frame_header(const struct frame_range *range, size_t frame) {
    return recording_head(range->recording, range->first + frame);
}

/* Returns NULL if the frame is damaged. The result is valid until the next call. */
const struct recording_frame *read_frame(const struct frame_range *range, size_t frame);

/* Returns the largest count of each kind of record in any frame. */
struct record_counts frame_range_max_counts(const struct frame_range *range);

/* Clips the gap to the given ticks. Returns false if nothing of it remains. */
bool clip_gap(struct recording_gap *gap, uint64_t from, uint64_t to);
