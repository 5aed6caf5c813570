/* The part of a recording that a page is made from. */
#pragma once
#include "client/ctl/recording/reader.h"

struct excerpt {
    struct recording *recording;
    const char *path;
    size_t first, count;            /* of frames */
    uint64_t first_tick, last_tick; /* either may be in a gap */
};

/* Fails if the recording has frames, and none of them from the one tick to the other. Borrows both. */
bool excerpt_choose(struct excerpt *excerpt, struct recording *recording, const char *path, uint64_t from,
                    uint64_t to, struct error *error);

/* Frames are counted from the excerpt's first. */
static inline const struct recorded_frame *excerpt_head(const struct excerpt *excerpt, size_t frame) {
    return recording_head(excerpt->recording, excerpt->first + frame);
}

/* Cuts a gap down to what is in the excerpt. False if nothing is. */
bool excerpt_clip(const struct excerpt *excerpt, struct recording_gap *gap);
