/* For gathering a tier that is outnumbered, whose neighbours are in no cache when it comes to them. */
#pragma once
#include "daemon/engine/physics/kernels/listing.h"

enum { MOST_HINTED_ROWS = 12 * LANE_COUNT };

INLINE void prefetch_footprints(const struct footprints *footprints, size_t slot) {
    PREFETCH_FAR(&footprints->x[slot]);
    PREFETCH_FAR(&footprints->y[slot]);
    PREFETCH_FAR(&footprints->reach[slot]);
}

/* A search of a fuller tier waits twice for each row of cells: for where its slots start, and for the slots.
 * This has all of a block's searches wait at once. */
static inline void prefetch_searches(const struct crowd *crowd, const struct batch *batch, uint32_t slot,
                                     uint32_t searching) {
    const struct grid *grid = &crowd->grid;
    const uint32_t *starts[MOST_HINTED_ROWS];
    uint32_t count = 0;
    for (; searching; searching &= searching - 1) {
        const struct search search = search_from(crowd, slot + lowest_bit(searching), NULL, 0);
        for (const struct tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
            if (tier->count <= grid->tiers[batch->tier].count) continue;
            const uint32_t distance = (uint32_t)(search.reach + tier->widest) + 1;
            const uint32_t column = cells_within(grid, tier, 0, search.x, distance).first;
            const struct cell_range rows = cells_within(grid, tier, 1, search.y, distance);
            for (uint32_t row = rows.first; row <= rows.last && count < MOST_HINTED_ROWS; row++) {
                starts[count] = &crowd->bucket_starts[tier_bucket(tier, column, row)];
                PREFETCH(starts[count++]);
            }
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        prefetch_footprints(&crowd->footprints, *starts[i]);
        prefetch_footprints(&crowd->footprints, *starts[i] + LANE_COUNT - 1);
    }
}

INLINE void prefetch_listed(const struct crowd *crowd, const struct listing *listing) {
    for (size_t i = 0; i < (size_t)listing->row_count * LANE_COUNT; i++) {
        PREFETCH_FAR(&crowd->stances[listing->rows[i]]);
        PREFETCH_FAR(&crowd->extents[listing->rows[i]]);
    }
}
