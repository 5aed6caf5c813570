/* Tests a cell's entries of a part_grid against a cylinder, with an entry in each lane. */
#pragma once
#include "daemon/physics/geometry/part_grid.h"
#include "daemon/physics/kernels/names.h"

/* The cylinder in the units of one cell's entries. */
struct cell_search {
    float x, y, radius;
    uint32_t bottom, span;
};

/* From coarse ticks to those units, for a radius. A rounded normal may be a little longer than 1. */
INLINE float radius_scale(const struct part_tier *tier) {
    return 1.01f / (float)(INT64_C(1) << (tier->shift - PART_UNIT_SHIFT));
}

INLINE struct cell_search search_in_cell(const struct part_search *search, const struct part_tier *tier,
                                         int32_t column, int32_t row) {
    const int64_t cell = INT64_C(1) << tier->shift;
    const int64_t centre_x = column * cell + cell / 2, centre_y = row * cell + cell / 2;
    const float per_unit = 1.0f / (float)(cell >> PART_UNIT_SHIFT);
    const int32_t bottom = search->bottom >> PART_HEIGHT_SHIFT;
    return (struct cell_search){.x = (float)(search->x - centre_x) * per_unit,
                                .y = (float)(search->y - centre_y) * per_unit,
                                .radius = (float)search->radius * radius_scale(tier),
                                .bottom = (uint32_t)bottom,
                                .span = (uint32_t)((search->top >> PART_HEIGHT_SHIFT) - bottom)};
}

INLINE lanes unpack_byte(words packed, uint32_t byte) { return words_to_lanes(packed >> (8 * byte) & 0xffU); }

/* From a value to a range, which is packed from the given byte on. It is negative inside. */
INLINE lanes distance_to_range(lanes value, words packed, uint32_t byte) {
    return lanes_max(unpack_byte(packed, byte) - value, value - unpack_byte(packed, byte + 1));
}

/* Returns a bit for each of the entries from `first` on, up to LANE_COUNT of them, that may meet it. Also
 * gives all their pieces. */
INLINE uint32_t match_entries(const struct cell_search *search, const struct part_entry *first,
                              const struct part_entry *end, words *pieces) {
    lanes row[4];
    rows_load4(rows_at(first, NULL, sizeof *first), row);
    *pieces = lanes_bits(row[0]);
    const words heights = lanes_bits(row[1]), box = lanes_bits(row[2]), slab = lanes_bits(row[3]);
    const words above = (search->bottom + search->span - heights) & 0xffffU;
    const uint32_t level = ~mask_bits(words_less((heights >> 16) + search->span, above)) &
                           (end - first < LANE_COUNT ? (1U << (end - first)) - 1 : ALL_LANES);

    const lanes dx = lanes_positive(distance_to_range(lanes_splat(search->x + PART_BYTE_ZERO), box, 0)),
                dy = lanes_positive(distance_to_range(lanes_splat(search->y + PART_BYTE_ZERO), box, 2));
    const float x = search->x * (1.0f / PART_NORMAL_SCALE), y = search->y * (1.0f / PART_NORMAL_SCALE);
    const lanes across =
        unpack_byte(slab, 0) * x + unpack_byte(slab, 1) * y + PART_BYTE_ZERO * (1.0f - x - y);
    const uint32_t missed = mask_bits(lanes_over(dx * dx + dy * dy, search->radius * search->radius) |
                                      lanes_over(distance_to_range(across, slab, 2), search->radius));
    return level & ~missed;
}
