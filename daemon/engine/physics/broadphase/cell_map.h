/* A bit map of the plane, for asking cheaply whether anything of some kind may be near a point. Its cells are
 * squares, and it wraps around on both axes, so far places may share a bit. It can therefore give false
 * positives, but no false negatives. Lengths are in coarse units.
 *
 * Threads: any may mark and test at once. A test is sure to see only the marks of earlier passes. */
#pragma once
#include <stdatomic.h>
#include <string.h>

#include "daemon/engine/physics/math/vec.h"

/* A tile is 8 by 8 cells, in one word. */
enum { MAP_TILE_SHIFT = 3, MAP_TILE_MASK = 7, MAP_BIT_SHIFT = 2 * MAP_TILE_SHIFT };

#define MAP_FIRST_COLUMN UINT64_C(0x0101010101010101)

struct map_shape {
    uint32_t per_cell;     /* cells per coarse unit, times 2^32 */
    uint32_t tile_bits[2]; /* log2 of the number of tiles along x and along y */
};

typedef _Atomic uint64_t map_tile;

/* Cells, before wrapping. Both ends are included. */
struct map_box {
    uint32_t low[2], high[2];
};

static inline size_t map_tile_count(const struct map_shape *shape) {
    return (size_t)1 << (shape->tile_bits[0] + shape->tile_bits[1]);
}

static inline void map_clear(const struct map_shape *shape, map_tile *tiles) {
    memset((void *)tiles, 0, map_tile_count(shape) * sizeof *tiles);
}

static inline uint32_t map_cell(const struct map_shape *shape, int64_t coarse) {
    const int64_t offset = coarse - INT32_MIN;
    return (uint32_t)((uint64_t)(offset < 0            ? 0
                                 : offset < UINT32_MAX ? offset
                                                       : UINT32_MAX) *
                          shape->per_cell >>
                      32);
}

static inline struct map_box map_box_of(const struct map_shape *shape, const int32_t low[2],
                                        const int32_t high[2], float margin) {
    const int64_t whole = (int64_t)minf(margin, 0x1p32f) + 1;
    return (struct map_box){{map_cell(shape, low[0] - whole), map_cell(shape, low[1] - whole)},
                            {map_cell(shape, high[0] + whole), map_cell(shape, high[1] + whole)}};
}

static inline struct map_box map_box_around(const struct map_shape *shape, int32_t x, int32_t y,
                                            float radius) {
    const int32_t centre[2] = {x, y};
    return map_box_of(shape, centre, centre, radius);
}

/* Returns how many tiles marking or testing the box would visit. */
static inline uint64_t map_box_tiles(struct map_box box) {
    return (uint64_t)((box.high[0] >> MAP_TILE_SHIFT) - (box.low[0] >> MAP_TILE_SHIFT) + 1) *
           ((box.high[1] >> MAP_TILE_SHIFT) - (box.low[1] >> MAP_TILE_SHIFT) + 1);
}

static inline uint32_t map_tile_index(const struct map_shape *shape, uint32_t tile_x, uint32_t tile_y) {
    return (tile_y & ((1U << shape->tile_bits[1]) - 1)) << shape->tile_bits[0] |
           (tile_x & ((1U << shape->tile_bits[0]) - 1));
}

/* Returns the index of a point's bit. */
static inline uint32_t map_bit(const struct map_shape *shape, int32_t x, int32_t y) {
    const uint32_t column = map_cell(shape, x), row = map_cell(shape, y);
    return map_tile_index(shape, column >> MAP_TILE_SHIFT, row >> MAP_TILE_SHIFT) << MAP_BIT_SHIFT |
           (row & MAP_TILE_MASK) << MAP_TILE_SHIFT | (column & MAP_TILE_MASK);
}

static inline bool map_has_bit(const map_tile *tiles, uint32_t bit) {
    return atomic_load_explicit(&tiles[bit >> MAP_BIT_SHIFT], memory_order_relaxed) >> bit % 64 & 1U;
}

/* Returns the bits of a tile's rows or columns that are in a range of cells. `step` is the bits for each. */
static inline uint64_t map_span(uint32_t low, uint32_t high, uint32_t tile, uint32_t step) {
    const uint32_t start = tile << MAP_TILE_SHIFT, first = max_u32(low, start) - start,
                   last = min_u32(high - start, MAP_TILE_MASK);
    return UINT64_MAX >> (64 - step * (last - first + 1)) << step * first;
}

static inline uint64_t map_box_bits(struct map_box box, uint32_t tile_x, uint32_t tile_y) {
    return map_span(box.low[0], box.high[0], tile_x, 1) * MAP_FIRST_COLUMN &
           map_span(box.low[1], box.high[1], tile_y, MAP_TILE_MASK + 1);
}

#define FOR_EACH_TILE(tile_x, tile_y, box)                                                                  \
    for (uint32_t tile_y = (box).low[1] >> MAP_TILE_SHIFT; (tile_y) <= (box).high[1] >> MAP_TILE_SHIFT;     \
         (tile_y)++)                                                                                        \
        for (uint32_t tile_x = (box).low[0] >> MAP_TILE_SHIFT; (tile_x) <= (box).high[0] >> MAP_TILE_SHIFT; \
             (tile_x)++)

/* Returns true if the box is small, and all its bits are set. Unlike a loop over its tiles, this has no
 * branch that is hard to predict. */
static inline bool map_has_small_box(const struct map_shape *shape, const map_tile *tiles,
                                     struct map_box box) {
    const uint32_t width = box.high[0] - box.low[0], height = box.high[1] - box.low[1];
    if ((width | height) > MAP_TILE_MASK) return false;
    const uint32_t x = box.low[0] >> MAP_TILE_SHIFT, y = box.low[1] >> MAP_TILE_SHIFT,
                   first_row = (box.low[1] & MAP_TILE_MASK) << MAP_TILE_SHIFT;
    const uint32_t columns = ((2U << width) - 1) << (box.low[0] & MAP_TILE_MASK);
    const uint64_t rows = MAP_FIRST_COLUMN >> ((MAP_TILE_MASK - height) << MAP_TILE_SHIFT),
                   rows_in[2] = {rows << first_row, rows >> 1 >> (63 - first_row)};
    uint64_t missing = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < 4; i++)
        missing |=
            (columns >> 8 * (i % 2) & 0xff) * rows_in[i / 2] &
            ~atomic_load_explicit(&tiles[map_tile_index(shape, x + i % 2, y + i / 2)], memory_order_relaxed);
    return missing == 0;
}

/* Returns whether any of the bits was clear. Reading first spares most of the writes in a dense crowd. */
static inline bool map_mark(const struct map_shape *shape, map_tile *tiles, struct map_box box) {
    bool is_new = false;
    FOR_EACH_TILE (x, y, box) {
        map_tile *tile = &tiles[map_tile_index(shape, x, y)];
        const uint64_t bits = map_box_bits(box, x, y);
        if ((atomic_load_explicit(tile, memory_order_relaxed) & bits) == bits) continue;
        atomic_fetch_or_explicit(tile, bits, memory_order_relaxed);
        is_new = true;
    }
    return is_new;
}

static inline bool map_has_any(const struct map_shape *shape, const map_tile *tiles, struct map_box box) {
    FOR_EACH_TILE (x, y, box)
        if (atomic_load_explicit(&tiles[map_tile_index(shape, x, y)], memory_order_relaxed) &
            map_box_bits(box, x, y))
            return true;
    return false;
}
