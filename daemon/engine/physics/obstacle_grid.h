/* The hashed 2D grid of a frame's obstacles.
 *
 * Each obstacle is stored once, in the cell of its low corner, in the first tier whose cells are as wide as
 * it is. So memory is bounded for any mix of sizes and places, and a large obstacle widens no search among
 * the small. The cells of a row have consecutive buckets, so a search reads a run of obstacles for each row.
 *
 * Ownership: lives in the memory that it is given. Never allocates. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/found.h"
#include "daemon/engine/physics/rules.h"

/* Cells are 4 to 8 m wide in the first tier, and four times as wide in each of the next. */
enum { FIRST_TIER_SHIFT = 12, OBSTACLE_TIERS = 11 };

struct obstacle_tier {
    struct bounds bounds; /* of all its obstacles */
    int64_t widest[2];    /* the most that any of them spans */
    uint32_t shift;       /* from coarse ticks to cells */
    uint32_t first, count;
    uint32_t first_bucket, bucket_mask;
};

struct obstacle_grid {
    uint32_t count, tier_count;
    struct obstacle_tier tiers[OBSTACLE_TIERS]; /* those in use */
    struct solid *solids;                       /* by bucket, then by content */
    struct found_piece *pieces;                 /* one for each solid */
    uint32_t *bucket_starts;

    /* Only for building, in the game's order. */
    struct solid *staged;
    struct bounds *staged_bounds;
    uint32_t *buckets, *order;
};

size_t obstacle_grid_bytes(uint32_t count);

/* The caller then fills in `staged`, and builds. The memory is aligned to 64 bytes. */
struct obstacle_grid *obstacle_grid_init(void *memory, uint32_t count);
void obstacle_grid_build(struct obstacle_grid *grid, const struct rules *rules);

/* False if the search was given up. */
bool obstacle_grid_find(const struct obstacle_grid *grid, struct piece_search *search);

/* Both ends included. None if first > last. */
struct cell_span {
    int64_t first, last;
};

struct obstacle_run {
    uint32_t first, end;
};

static inline int64_t obstacle_cell(const struct obstacle_tier *tier, int64_t coarse) {
    return coarse >> tier->shift;
}

/* The columns, for axis 0, or the rows that hold the obstacles which may reach between two coordinates. */
static inline struct cell_span obstacle_cells(const struct obstacle_tier *tier, int axis, int64_t low,
                                              int64_t high) {
    const int64_t from = low - tier->widest[axis], start = tier->bounds.low[axis];
    const int64_t end = tier->bounds.high[axis];
    return (struct cell_span){obstacle_cell(tier, from > start ? from : start),
                              obstacle_cell(tier, high < end ? high : end)};
}

/* The obstacles in some columns of a row, each once, among strangers that share their buckets. There are two
 * runs because buckets wrap around. A stranger can turn up in its own row too, so check the row. */
void obstacle_runs(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                   struct cell_span columns, struct obstacle_run runs[2]);
