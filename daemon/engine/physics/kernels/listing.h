/* Puts a block's rows in order. Each lane's pairs that need the full test go first, so that one giant or
 * flyer does not slow all the pairs of its block. Pairs that can never touch are dropped. The order of a
 * lane's pairs thus depends on its block, so nothing may go by it. */
#pragma once
#include "daemon/engine/physics/kernels/search.h"

struct listing {
    uint32_t slot, row_count;
    uint32_t *rows;
    uint32_t counts[LANE_COUNT];
};

INLINE uint32_t longest(const uint32_t counts[LANE_COUNT]) {
    uint32_t most = 0;
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) most = counts[lane] > most ? counts[lane] : most;
    return most;
}

/* A bit for each lane whose pair is not plain. */
INLINE uint32_t special_lanes(const struct crowd *crowd, const lanes own[4], const uint32_t *list) {
    lanes other[4];
    rows_load4(rows_at(crowd->stances, list, sizeof(struct stance)), other);
    return mask_bits(words_less(lanes_bits(other[1]), lanes_bits(own[0])) |
                     words_less(lanes_bits(own[1]), lanes_bits(other[0])) |
                     words_lack(lanes_bits(own[2]) & lanes_bits(other[3]), UINT32_MAX) |
                     words_lack(lanes_bits(own[3]) & lanes_bits(other[2]), UINT32_MAX));
}

/* Closes the gaps that dropped pairs have left in some lanes. */
static void close_gaps(const struct crowd *crowd, struct listing *listing, uint32_t gapped) {
    for (; gapped; gapped &= gapped - 1) {
        const uint32_t lane = lowest_bit(gapped);
        uint32_t *column = listing->rows + lane, kept = 0;
        for (size_t row = 0; row < listing->counts[lane]; row++) {
            const uint32_t other = column[row * LANE_COUNT];
            column[row * LANE_COUNT] = crowd->nobody;
            column[(size_t)kept * LANE_COUNT] = other;
            kept += other != crowd->nobody;
        }
        listing->counts[lane] = kept;
    }
    listing->row_count = longest(listing->counts);
}

NEVER_INLINE static uint32_t bring_forward(const struct crowd *crowd, struct listing *listing,
                                           const uint16_t *specials) {
    uint32_t full_counts[LANE_COUNT] = {0}, gapped = 0;
    for (size_t row = 0; row < listing->row_count; row++) {
        for (uint32_t left = specials[row]; left; left &= left - 1) {
            const uint32_t lane = lowest_bit(left);
            uint32_t *column = listing->rows + lane;
            const uint32_t other = column[row * LANE_COUNT];
            if (other == crowd->nobody) continue;
            if (may_touch(crowd, listing->slot + lane, other)) {
                const size_t front = full_counts[lane]++;
                column[row * LANE_COUNT] = column[front * LANE_COUNT];
                column[front * LANE_COUNT] = other;
            } else {
                column[row * LANE_COUNT] = crowd->nobody;
                gapped |= 1U << lane;
            }
        }
    }
    if (gapped) close_gaps(crowd, listing, gapped);
    return longest(full_counts);
}

/* Returns how many rows need the full test. */
INLINE uint32_t sort_out_pairs(const struct crowd *crowd, struct listing *listing) {
    uint16_t specials[MOST_NEIGHBOURS];
    uint32_t any = 0;
    lanes own[4];
    rows_load4(rows_at(&crowd->stances[listing->slot], NULL, sizeof(struct stance)), own);
    for (size_t row = 0; row < listing->row_count; row++) {
        specials[row] = (uint16_t)special_lanes(crowd, own, &listing->rows[row * LANE_COUNT]);
        any |= specials[row];
    }
    return any ? bring_forward(crowd, listing, specials) : 0;
}
