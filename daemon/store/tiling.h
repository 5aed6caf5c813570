/* How a store cuts the ground into chunks. Chunk n along an axis is from n * size up to, but without,
 * (n + 1) * size. Those products are exact, so no position is on two sides of an edge. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/validate/ranges.h"

enum { TILE_BIAS = 1 << 30, TILE_BITS = 31 };

struct tiling {
    double chunk_size;
    double limit;    /* of every coordinate, either way */
    int second_axis; /* on the ground; the first is x */
};

/* The chunks from min to max, with both. */
struct tile_range {
    int32_t min[2], max[2];
};

static inline struct tiling tiling_of(float chunk_size, float units_per_metre, uint32_t up_axis) {
    return (struct tiling){.chunk_size = chunk_size,
                           .limit = MAX_COORDINATE_M * units_per_metre,
                           .second_axis = up_axis == JOSTLE_UP_Y ? 2 : 1};
}

static inline int ground_axis(const struct tiling *tiling, int side) {
    return side ? tiling->second_axis : 0;
}

static inline bool tiling_holds(const struct tiling *tiling, const double position[3]) {
    return fabs(position[0]) <= tiling->limit && fabs(position[1]) <= tiling->limit &&
           fabs(position[2]) <= tiling->limit;
}

/* For a coordinate within the limit. */
static inline int32_t tile_at(const struct tiling *tiling, double coordinate) {
    const int32_t tile = (int32_t)(coordinate / tiling->chunk_size);
    return tile - (coordinate < tile * tiling->chunk_size);
}

/* Never 0, under 2^63, and ordered by the first tile and then the second. */
static inline uint64_t key_of_tiles(int32_t first, int32_t second) {
    return (uint64_t)(first + TILE_BIAS) << TILE_BITS | (uint64_t)(second + TILE_BIAS);
}

static inline int32_t tile_of_key(uint64_t key, int side) {
    return (int32_t)((side ? key : key >> TILE_BITS) & ((UINT64_C(1) << TILE_BITS) - 1)) - TILE_BIAS;
}

static inline uint64_t key_at(const struct tiling *tiling, const double position[3]) {
    return key_of_tiles(tile_at(tiling, position[0]), tile_at(tiling, position[tiling->second_axis]));
}

static inline bool range_has(const struct tile_range *range, uint64_t key) {
    const int32_t first = tile_of_key(key, 0), second = tile_of_key(key, 1);
    return first >= range->min[0] && first <= range->max[0] && second >= range->min[1] &&
           second <= range->max[1];
}

static inline uint64_t range_size(const struct tile_range *range) {
    return (uint64_t)(range->max[0] - range->min[0] + 1) * (uint64_t)(range->max[1] - range->min[1] + 1);
}

/* The range's first key that is not below this one, or 0. */
static inline uint64_t range_key_from(const struct tile_range *range, uint64_t key) {
    const int32_t first = tile_of_key(key, 0), second = tile_of_key(key, 1);
    if (first < range->min[0]) return key_of_tiles(range->min[0], range->min[1]);
    if (second > range->max[1]) return first < range->max[0] ? key_of_tiles(first + 1, range->min[1]) : 0;
    return first <= range->max[0] ? key_of_tiles(first, second < range->min[1] ? range->min[1] : second) : 0;
}

static inline uint64_t range_next_key(const struct tile_range *range, uint64_t key) {
    return range_key_from(range, key + 1);
}

/* The chunks that a box touches. It may reach past the limit, but has no NaN. */
static inline struct tile_range range_of_box(const struct tiling *tiling, const double min[2],
                                             const double max[2]) {
    struct tile_range range;
    for (int side = 0; side < 2; side++) {
        range.min[side] = tile_at(tiling, fmin(fmax(min[side], -tiling->limit), tiling->limit));
        range.max[side] = tile_at(tiling, fmin(fmax(max[side], -tiling->limit), tiling->limit));
    }
    return range;
}

static inline bool ranges_meet(const struct tile_range *a, const struct tile_range *b) {
    return a->min[0] <= b->max[0] && b->min[0] <= a->max[0] && a->min[1] <= b->max[1] &&
           b->min[1] <= a->max[1];
}
