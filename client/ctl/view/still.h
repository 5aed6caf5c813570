/* One frame's agents and obstacles as the page holds them: where they ended, in the order of their ids. Each
 * still stands alone, so a page can leave any out and show any at once. */
#pragma once
#include "client/ctl/view/axes.h"
#include "client/ctl/view/parcel.h"
#include "shm/recording/format.h"

/* Counts values that are not 0, by the upper half of their bits. */
struct spread {
    uint64_t counts[1 << 15];
};

/* The value that so large a share are at or under. 0 if there were none. */
float spread_quantile(const struct spread *spread, double share);

/* Starts all zero, and is used again for each frame. */
struct still {
    struct parcel roster; /* who is there, which is often as in the frame before */
    struct parcel motion; /* what drawing needs */
    struct parcel detail; /* what only a click needs */
    struct buffer places;
    struct spread speeds, pressures; /* in m/s and N, over every frame so far */
};

/* Seals the three parcels. False if memory runs out. */
bool still_take(struct still *still, const struct recording_frame *frame, const struct axes *axes);
void still_free(const struct still *still);
