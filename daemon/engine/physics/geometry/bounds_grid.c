#include "daemon/engine/physics/geometry/bounds_grid.h"

enum {
    FINEST_SHIFT = 13, /* cells of 8 to 16 m; those of each further scale are four times as wide */
    CELLS_PER_BOX = 4,
    BUCKETS_PER_BOX = 8,
    MIN_BUCKETS = 1024,
};

/* Records that a box overlaps a cell. */
struct grid_entry {
    uint64_t cell;
    uint32_t box;
};

struct cell_range {
    uint64_t low[2], high[2];
};

static uint32_t buckets_for(uint32_t count) { return count > 0 ? MIN_BUCKETS + BUCKETS_PER_BOX * count : 0; }

void bounds_grid_allocate(struct bounds_grid *grid, struct bump_allocator *allocator, uint32_t max_count) {
    BUMP_ARRAY(allocator, grid->entries, (size_t)max_count * CELLS_PER_BOX);
    BUMP_ARRAY(allocator, grid->bucket_starts, buckets_for(max_count) + 1);
    grid->scales = 0;
}

static uint32_t shift_of(uint32_t scale) { return FINEST_SHIFT + 2 * scale; }

static uint64_t cell_along(int32_t coarse, uint32_t scale) {
    return (uint64_t)((int64_t)coarse - INT32_MIN) >> shift_of(scale);
}

static struct cell_range cells_of(const struct bounds *box, uint32_t scale) {
    return (struct cell_range){{cell_along(box->low[0], scale), cell_along(box->low[1], scale)},
                               {cell_along(box->high[0], scale), cell_along(box->high[1], scale)}};
}

static uint32_t scale_of(const struct bounds *box) {
    const uint64_t width = max_u32((uint32_t)box->high[0] - (uint32_t)box->low[0],
                                   (uint32_t)box->high[1] - (uint32_t)box->low[1]);
    uint32_t scale = 0;
    while (width >> shift_of(scale)) scale++;
    return scale;
}

static uint64_t cell_key(uint32_t scale, uint64_t column, uint64_t row) {
    return (uint64_t)scale << 56 | row << 28 | column;
}

static uint32_t *bucket_of(const struct bounds_grid *grid, uint64_t cell) {
    return &grid->bucket_starts[hash_to_range(mix64(cell), grid->bucket_count)];
}

/* The two halves of a counting sort: counts the box's cells, or if `placing`, stores their entries. */
static void insert_box(struct bounds_grid *grid, uint32_t index, bool placing) {
    const uint32_t scale = scale_of(&grid->boxes[index]);
    const struct cell_range cells = cells_of(&grid->boxes[index], scale);
    grid->scales |= 1U << scale;
    for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++) {
        for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++) {
            const uint64_t cell = cell_key(scale, column, row);
            uint32_t *start = bucket_of(grid, cell);
            if (placing)
                grid->entries[--*start] = (struct grid_entry){cell, index};
            else
                ++*start;
        }
    }
}

void bounds_grid_build(struct bounds_grid *grid, const struct bounds *boxes, uint32_t count) {
    grid->scales = 0;
    if (count == 0) return;
    grid->boxes = boxes;
    grid->total = boxes[0];
    grid->bucket_count = buckets_for(count);
    uint32_t *starts = grid->bucket_starts;
    memset(starts, 0, (grid->bucket_count + 1) * sizeof *starts);
    for (uint32_t i = 0; i < count; i++) {
        bounds_include(&grid->total, &boxes[i]);
        insert_box(grid, i, false);
    }
    for (uint32_t bucket = 0; bucket < grid->bucket_count; bucket++) starts[bucket + 1] += starts[bucket];
    for (uint32_t i = 0; i < count; i++) insert_box(grid, i, true);
}

static int32_t max_i32(int32_t a, int32_t b) { return a > b ? a : b; }

/* Two boxes may share several cells, so they are paired only in the lowest of them. */
static uint32_t find_in_cell(const struct bounds_grid *grid, const struct bounds *box, uint32_t scale,
                             uint64_t cell, uint16_t *found) {
    const uint32_t *starts = bucket_of(grid, cell);
    uint32_t count = 0;
    for (const struct grid_entry *entry = grid->entries + starts[0]; entry < grid->entries + starts[1];
         entry++) {
        const struct bounds *other = &grid->boxes[entry->box];
        if (bounds_overlap(other, box) && entry->cell == cell &&
            cell == cell_key(scale, cell_along(max_i32(box->low[0], other->low[0]), scale),
                             cell_along(max_i32(box->low[1], other->low[1]), scale)))
            found[count++] = (uint16_t)entry->box;
    }
    return count;
}

uint32_t bounds_grid_find(const struct bounds_grid *grid, const struct bounds *box, uint16_t *found) {
    if (grid->scales == 0 || !bounds_overlap(&grid->total, box)) return 0;
    uint32_t count = 0;
    for (uint32_t scale = 0; grid->scales >> scale; scale++) {
        if (!(grid->scales >> scale & 1U)) continue;
        const struct cell_range cells = cells_of(box, scale);
        for (uint64_t row = cells.low[1]; row <= cells.high[1]; row++)
            for (uint64_t column = cells.low[0]; column <= cells.high[0]; column++)
                count += find_in_cell(grid, box, scale, cell_key(scale, column, row), found + count);
    }
    return count;
}
