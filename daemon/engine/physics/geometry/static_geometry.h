/* All the geometry of one frame: its levels and its obstacles. It is static in that agents cannot
 * move it, although an obstacle may have a velocity of its own. parts.h defines parts and coarse units.
 *
 * Ownership: lives in memory that the caller provides, and never allocates. That memory keeps the last
 * build's obstacles, so that the next one works only on those that differ.
 *
 * Threads:   one task builds it, and then any number may search it. */
#pragma once
#include "daemon/engine/physics/geometry/level_set.h"
#include "daemon/engine/physics/solver_types.h"

/* ---- The obstacle grid ----
 * A hierarchical, hashed 2D grid of a frame's obstacles. A tier is one resolution of the grid.
 *
 * Each obstacle is stored once, in the cell of its minimum corner, in the finest tier whose cells are as wide
 * as the obstacle. So memory is bounded for any sizes and positions, and a large obstacle does not widen
 * searches among small ones. The cells of a row have consecutive buckets, which a search reads as one run. */

/* Cells are 4 to 8 m wide in the first tier, and each later tier's are four times as wide. */
enum { FIRST_TIER_SHIFT = 12, OBSTACLE_TIERS = 11 };

/* The obstacles with a velocity have tiers and a part grid of their own, after those of the rest. A frame in
 * which only they change then rebuilds little. */
enum obstacle_set { STILL_OBSTACLES, MOVING_OBSTACLES, OBSTACLE_SET_COUNT };

struct obstacle_tier {
    struct bounds bounds; /* the union over its obstacles */
    int64_t max_size[2];  /* the largest extent of any of its obstacles, along x and y */
    uint32_t shift;       /* cell = coarse coordinate >> shift */
    uint32_t first, count;
    uint32_t first_bucket, bucket_mask;
};

struct obstacle_grid {
    uint32_t count, tier_count;
    struct obstacle_tier tiers[OBSTACLE_SET_COUNT * OBSTACLE_TIERS]; /* the non-empty tiers */
    struct primitive *primitives;                                    /* sorted by bucket, then by content */
    struct part_proxy *proxies;                                      /* one for each primitive */
    uint32_t *bucket_starts;
};

struct obstacle_run {
    uint32_t first, end;
};

static inline int64_t obstacle_cell(const struct obstacle_tier *tier, int64_t coarse) {
    return coarse >> tier->shift;
}

/* Returns the columns (axis 0) or rows (axis 1) that store the obstacles that may overlap [low, high]. */
static inline struct cell_span obstacle_cells(const struct obstacle_tier *tier, int axis, int64_t low,
                                              int64_t high) {
    const int64_t from = low - tier->max_size[axis], start = tier->bounds.low[axis];
    const int64_t end = tier->bounds.high[axis];
    return (struct cell_span){obstacle_cell(tier, from > start ? from : start),
                              obstacle_cell(tier, high < end ? high : end)};
}

/* Finds the obstacles stored in some columns of a row. There are two runs because bucket indices wrap. The
 * runs also hold obstacles of other cells with the same buckets, so check each one's row. */
void obstacle_runs(const struct obstacle_grid *grid, const struct obstacle_tier *tier, int64_t row,
                   struct cell_span columns, struct obstacle_run runs[2]);

/* ---- The frame's geometry ---- */

/* While this stays the same, a search lists any two obstacles in the same order, whatever others there are.
 */
struct obstacle_layout {
    uint32_t bucket_masks[OBSTACLE_SET_COUNT][OBSTACLE_TIERS]; /* 0 for an empty tier */
    uint32_t max_cells[OBSTACLE_SET_COUNT];                    /* of the part grids' plans */
};

struct sensor {
    struct primitive primitive;
    bool starts_empty;
};

struct static_geometry {
    const struct level_set *levels;        /* or NULL */
    uint32_t obstacle_count, moving_count; /* the moving ones come last */
    /* Their order depends only on their contents, so the game's order cannot affect any result. */
    const struct primitive *obstacles;
    struct obstacle_grid *grid; /* for casts and very large agents; NULL if there are no obstacles */
    struct part_grid obstacle_parts[OBSTACLE_SET_COUNT]; /* for all other agents */
    struct obstacle_layout layout;
    /* The old and the new outlines' bounds of the obstacles that differ from those of the last build. */
    const struct bounds *changed_bounds;
    uint32_t changed_count;
    /* The obstacles that are sensors, in the game's order. They are in none of the above. */
    uint32_t sensor_count;
    const struct sensor *sensors;
    const struct bounds *sensor_bounds; /* over the whole frame */
};

/* The ref is a PART_OBSTACLE or a PART_PRIMITIVE. */
static inline const struct primitive *primitive_at(const struct static_geometry *geometry, uint32_t ref) {
    return ref >> PART_KIND_SHIFT == PART_OBSTACLE ? &geometry->obstacles[ref & PART_INDEX_MASK]
                                                   : level_primitive(geometry->levels, ref & PART_INDEX_MASK);
}

/* `memory` must be aligned to 64 bytes. All the builds in it must have the same units and axes. */
size_t static_geometry_bytes(uint32_t max_obstacles);
void static_geometry_init(void *memory, uint32_t max_obstacles);

/* Copies and validates the frame's obstacles, reading each only once, and builds their grids in `memory`.
 * The error names the first invalid obstacle. */
bool static_geometry_build(struct static_geometry *geometry, void *memory, const struct frame *frame,
                           const struct step_params *params, struct error *error);

/* Finds, without duplicates, the parts that have a layer in `mask` and whose bounds overlap `box`. A plane
 * matches if the box reaches its solid side. Returns the count, or capacity + 1 if there are too many parts
 * or the search exceeds a work budget that grows with `capacity`. */
uint32_t static_geometry_find(const struct static_geometry *geometry, const struct step_params *params,
                              const struct bounds *box, uint32_t mask, struct part_proxy *found,
                              uint32_t capacity);

/* The same, for a search that the caller has set up. Returns false if it ran out of steps or capacity. */
bool static_geometry_search(const struct static_geometry *geometry, const struct step_params *params,
                            struct proxy_search *search);
