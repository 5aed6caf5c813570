/* Tests a cell's entries of a part_grid against a cylinder, with an entry in each lane. */
#pragma once
#include "daemon/engine/physics/geometry/part_grid.h"
#include "daemon/engine/physics/kernels/names.h"

enum { SIFTED_ENTRIES = 128 };

/* The cylinder in the units of one cell's entries. */
struct cell_search {
    float x, y, radius;
    uint32_t bottom, span;
    uint32_t key; /* shares a bit in each of its three parts with every entry that can match */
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

/* A bit for each of the first lanes. */
INLINE uint32_t first_lanes(uint32_t count) { return count < LANE_COUNT ? (1U << count) - 1 : ALL_LANES; }

/* A struct cell_search in each lane. */
struct cell_searches {
    lanes x, y, radius;
    words bottom, span;
};

/* Which lanes' entries, each a struct part_entry, cannot meet their cylinders. */
INLINE words miss_entries(const struct cell_searches *search, const lanes entries[4]) {
    const words heights = lanes_bits(entries[1]), box = lanes_bits(entries[2]), slab = lanes_bits(entries[3]);
    const words above = (search->bottom + search->span - heights) & 0xffffU;
    const lanes dx = lanes_positive(distance_to_range(search->x + PART_BYTE_ZERO, box, 0)),
                dy = lanes_positive(distance_to_range(search->y + PART_BYTE_ZERO, box, 2));
    const lanes x = search->x * (1.0f / PART_NORMAL_SCALE), y = search->y * (1.0f / PART_NORMAL_SCALE);
    const lanes across =
        unpack_byte(slab, 0) * x + unpack_byte(slab, 1) * y + PART_BYTE_ZERO * (1.0f - x - y);
    return words_less((heights >> 16) + search->span, above) |
           lanes_less(search->radius * search->radius, dx * dx + dy * dy) |
           lanes_less(search->radius, distance_to_range(across, slab, 2));
}

/* Appends the pieces of those of so many entries, up to LANE_COUNT, that may meet the cylinder. */
INLINE uint32_t match_entries(const struct cell_search *search, struct rows entries, uint32_t count,
                              uint32_t *pieces) {
    const struct cell_searches all = {lanes_splat(search->x), lanes_splat(search->y),
                                      lanes_splat(search->radius), words_splat(search->bottom),
                                      words_splat(search->span)};
    lanes row[4];
    rows_load4(entries, row);
    return append_words(pieces, lanes_bits(row[0]), first_lanes(count) & ~mask_bits(miss_entries(&all, row)));
}

INLINE uint32_t key_of_search(const struct cell_search *search) {
    const float low = PART_BYTE_ZERO - 1 - search->radius, high = PART_BYTE_ZERO + 1 + search->radius;
    return key_slices((int32_t)(search->x + low), (int32_t)(search->x + high)) |
           key_slices((int32_t)(search->y + low), (int32_t)(search->y + high)) << 8 |
           key_heights(search->bottom, search->span);
}

INLINE words miss_key(words shared) {
    return words_lack(shared, KEY_X) | words_lack(shared, KEY_Y) | words_lack(shared, ~(uint32_t)KEY_LEVEL);
}

/* Lists the entries from `first` on whose keys match, until the end or until the list is nearly full. */
INLINE uint32_t sift_entries(const struct part_grid *grid, uint32_t key, uint32_t *first, uint32_t end,
                             uint32_t indices[SIFTED_ENTRIES + 2 * LANE_COUNT]) {
    uint32_t count = 0;
    for (; *first < end && count < SIFTED_ENTRIES; *first += LANE_COUNT) {
        const uint32_t missed = mask_bits(miss_key(words_load(&grid->keys[*first]) & key));
        count += append_indices(&indices[count], *first, first_lanes(end - *first) & ~missed);
    }
    words_store(&indices[count], words_splat(0));
    return count;
}

/* Appends to a list, in order, the pieces of the entries that may meet the cylinder. It stops once the list
 * is over its capacity, by a vector at most. Returns the list's length. */
INLINE uint32_t list_matches(const struct part_grid *grid, const struct cell_search *search, uint32_t first,
                             uint32_t end, uint32_t *pieces, uint32_t count, uint32_t capacity) {
    if (end - first <= LANE_COUNT) {
        if (count <= capacity)
            count += match_entries(search, rows_at(&grid->entries[first], NULL, sizeof *grid->entries),
                                   end - first, &pieces[count]);
        return count;
    }
    while (first < end && count <= capacity) {
        uint32_t indices[SIFTED_ENTRIES + 2 * LANE_COUNT];
        const uint32_t sifted = sift_entries(grid, search->key, &first, end, indices);
        for (uint32_t i = 0; i < sifted && count <= capacity; i += LANE_COUNT)
            count += match_entries(search, rows_at(grid->entries, &indices[i], sizeof *grid->entries),
                                   sifted - i, &pieces[count]);
    }
    return count;
}
