/* The grid that divides the ground plane into square chunks. Along each ground axis, cell n covers
 * [n * chunk_size, (n + 1) * chunk_size). These products are exact in a double, so every position is in
 * exactly one cell. A chunk is identified by a key, which packs its two cell coordinates into one integer.
 *
 * A parameter named `side` selects a ground axis: 0 is x, and 1 is y or z, whichever is not up. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/validate/ranges.h"

enum { CELL_BIAS = 1 << 30, CELL_BITS = 31 };

struct chunk_grid {
    double chunk_size;
    double limit;    /* the largest magnitude that a coordinate may have */
    int second_axis; /* the ground axis other than x */
};

/* A rectangle of chunks, in cell coordinates. Both bounds are inclusive. */
struct chunk_range {
    int32_t min[2], max[2];
};

static inline struct chunk_grid grid_make(float chunk_size, float units_per_metre, uint32_t up_axis) {
    return (struct chunk_grid){.chunk_size = chunk_size,
                               .limit = MAX_COORDINATE_M * units_per_metre,
                               .second_axis = up_axis == JOSTLE_UP_Y ? 2 : 1};
}

static inline int ground_axis(const struct chunk_grid *grid, int side) {
    return side ? grid->second_axis : 0;
}

static inline bool grid_contains(const struct chunk_grid *grid, const double position[3]) {
    return fabs(position[0]) <= grid->limit && fabs(position[1]) <= grid->limit &&
           fabs(position[2]) <= grid->limit;
}

/* Returns floor(coordinate / chunk_size), for a coordinate within the limit. */
static inline int32_t cell_at(const struct chunk_grid *grid, double coordinate) {
    const int32_t cell = (int32_t)(coordinate / grid->chunk_size);
    return cell - (coordinate < cell * grid->chunk_size);
}

/* A key is never 0 and is below 2^63. Keys sort by the first cell coordinate, then by the second. */
static inline uint64_t key_of_cell(int32_t first, int32_t second) {
    return (uint64_t)(first + CELL_BIAS) << CELL_BITS | (uint64_t)(second + CELL_BIAS);
}

static inline int32_t cell_of_key(uint64_t key, int side) {
    return (int32_t)((side ? key : key >> CELL_BITS) & ((UINT64_C(1) << CELL_BITS) - 1)) - CELL_BIAS;
}

static inline uint64_t key_at(const struct chunk_grid *grid, const double position[3]) {
    return key_of_cell(cell_at(grid, position[0]), cell_at(grid, position[grid->second_axis]));
}

static inline bool range_contains(const struct chunk_range *range, uint64_t key) {
    const int32_t first = cell_of_key(key, 0), second = cell_of_key(key, 1);
    return first >= range->min[0] && first <= range->max[0] && second >= range->min[1] &&
           second <= range->max[1];
}

/* The number of chunks in the range. */
static inline uint64_t range_size(const struct chunk_range *range) {
    return (uint64_t)(range->max[0] - range->min[0] + 1) * (uint64_t)(range->max[1] - range->min[1] + 1);
}

/* Returns the smallest key in the range that is at least `key`, or 0 if there is none. */
static inline uint64_t range_lower_bound(const struct chunk_range *range, uint64_t key) {
    const int32_t first = cell_of_key(key, 0), second = cell_of_key(key, 1);
    if (first < range->min[0]) return key_of_cell(range->min[0], range->min[1]);
    if (second > range->max[1]) return first < range->max[0] ? key_of_cell(first + 1, range->min[1]) : 0;
    return first <= range->max[0] ? key_of_cell(first, second < range->min[1] ? range->min[1] : second) : 0;
}

static inline uint64_t range_next_key(const struct chunk_range *range, uint64_t key) {
    return range_lower_bound(range, key + 1);
}

/* The chunks that a box touches. The box is clamped to the grid's limit, and must not contain a NaN. */
static inline struct chunk_range range_of_box(const struct chunk_grid *grid, const double min[2],
                                              const double max[2]) {
    struct chunk_range range;
    for (int side = 0; side < 2; side++) {
        range.min[side] = cell_at(grid, fmin(fmax(min[side], -grid->limit), grid->limit));
        range.max[side] = cell_at(grid, fmin(fmax(max[side], -grid->limit), grid->limit));
    }
    return range;
}

static inline bool ranges_overlap(const struct chunk_range *a, const struct chunk_range *b) {
    return a->min[0] <= b->max[0] && b->min[0] <= a->max[0] && a->min[1] <= b->max[1] &&
           b->min[1] <= a->max[1];
}
