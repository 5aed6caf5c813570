/* All the geometry of one frame: the level, and the frame's obstacles. It is static in that agents cannot
 * move it, although an obstacle may have a velocity of its own.
 *
 * Threads: one task builds it, and then any number may search it. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/geometry/level.h"
#include "daemon/engine/physics/geometry/parts.h"
#include "daemon/engine/physics/params.h"
#include "daemon/engine/physics/simd/compiler.h"
#include "daemon/engine/physics/solver_types.h"

/* ---- The obstacle grid ----
 *
 * The hashed 2D grid of a frame's obstacles.
 *
 * Each obstacle is stored once, in the cell of its low corner, in the first tier whose cells are as wide as
 * it is. So memory is bounded for any mix of sizes and places, and a large obstacle widens no search among
 * the small. The cells of a row have consecutive buckets, so a search reads a run of obstacles for each row.
 *
 * Ownership: lives in the memory that it is given. Never allocates. */

/* Cells are 4 to 8 m wide in the first tier, and four times as wide in each of the next. */
enum { FIRST_TIER_SHIFT = 12, OBSTACLE_TIERS = 11 };

struct obstacle_tier {
    struct bounds bounds; /* of all its obstacles */
    int64_t max_size[2];  /* the most that any of them spans */
    uint32_t shift;       /* from coarse units to cells */
    uint32_t first, count;
    uint32_t first_bucket, bucket_mask;
};

struct obstacle_grid {
    uint32_t count, tier_count;
    struct obstacle_tier tiers[OBSTACLE_TIERS]; /* those in use */
    struct primitive *primitives;               /* by bucket, then by content */
    struct part_proxy *proxies;                 /* one for each primitive */
    uint32_t *bucket_starts;

    /* Only for building, in the game's order. */
    struct primitive *staged;
    struct bounds *staged_bounds;
    uint32_t *buckets, *order;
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
    const int64_t from = low - tier->max_size[axis], start = tier->bounds.low[axis];
    const int64_t end = tier->bounds.high[axis];
    return (struct cell_span){obstacle_cell(tier, from > start ? from : start),
                              obstacle_cell(tier, high < end ? high : end)};
}

/* The obstacles in some columns of a row, each once, among strangers that share their buckets. There are two
 * runs because buckets wrap around. A stranger can turn up in its own row too, so check the row. */
void obstacle_runs(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                   struct cell_span columns, struct obstacle_run runs[2]);

/* ---- The frame's geometry ---- */

struct static_geometry {
    const struct level *level; /* or NULL */
    uint32_t obstacle_count;
    /* In an order that follows from their contents alone, so that the game's order cannot matter. */
    const struct primitive *obstacles;
    struct obstacle_grid *grid;      /* for casts and very large agents; NULL if there are none */
    struct part_grid obstacle_parts; /* for other agents */
};

size_t static_geometry_bytes(uint32_t max_obstacles);

/* Copies and checks the frame's obstacles, once each, and builds their grid in the memory, which is aligned
 * to 64 bytes. Refuses a bad obstacle by name. */
bool static_geometry_build(struct static_geometry *geometry, void *memory, const struct frame *frame,
                           const struct step_params *params, struct error *error);

/* Finds, once each, the parts whose bounds overlap the box and whose layer is in the mask; a plane, where the
 * box reaches its solid side. Returns how many, or room + 1 if there are more, or if finding them would take
 * more than some multiple of `room` steps. */
uint32_t static_geometry_find(const struct static_geometry *geometry, const struct step_params *params,
                              const struct bounds *box, uint32_t mask, struct part_proxy *found,
                              uint32_t capacity);
