/* The walkable cells of one tile and a border around it, from which the tile's rectangles are made. This is a
 * heightfield with several floors in a column, as in Recast, but each floor is a sample at the cell's centre
 * and is tested against the exact geometry. A door therefore needs to be only one cell wider than the walker.
 *
 * The rules follow character/walkable.h, on the safe side. Lengths are in cells; see walker_class.h. */
#pragma once
#include "daemon/engine/navigation/navmesh/tile.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { MAX_GRID_BORDER = 2 * MAX_RADIUS_CELLS + 1, MAX_GRID_WIDTH = TILE_CELLS + 2 * MAX_GRID_BORDER };

enum {
    FLOOR_NEAR_WALL = 1 << 0,   /* the walker would overlap geometry here */
    FLOOR_IN_WALL = 1 << 1,     /* the geometry is within the cell itself */
    FLOOR_IN_LOW_WALL = 1 << 2, /* and it is low enough that the floors around may have missed it */
    FLOOR_NEAR_LEDGE = 1 << 3,
    FLOOR_IN_AREA = 1 << 4, /* its cost is from a volume, rather than from its ground */
};

enum { NO_FLOOR_INDEX = 0, NO_RECTANGLE = UINT16_MAX };

struct floor {
    double height;
    float gradient[2];
    float rise;         /* how much higher the connected ground is, at most, within the walker's radius */
    float rise_along_x; /* the same in its own row of cells */
    uint32_t below;     /* the next floor of the column */
    uint32_t links[SIDE_COUNT]; /* the floors of the adjacent columns that the walker can step to */
    uint16_t cost, rectangle;
    uint8_t flags; /* FLOOR_* */
};

static inline bool is_free(const struct floor *floor) {
    return !(floor->flags & (FLOOR_NEAR_WALL | FLOOR_NEAR_LEDGE)) && floor->cost != BARRED_COST;
}

struct cell_grid {
    const struct walker_class *walker;
    const struct static_geometry *geometry;
    const struct step_params *params;
    struct cell_box box; /* with the border */
    int32_t width;
    struct lowest_range lowest;
    int64_t work_left; /* it becomes negative if the geometry is too complex */

    /* The caller supplies these two arrays. Floor 0 stands for none, and is never free. */
    struct floor *floors;
    struct part_proxy *parts;
    uint32_t floor_count, floor_capacity, part_count, part_capacity;
    bool overflows;                                 /* one of them was too small */
    uint32_t tops[MAX_GRID_WIDTH * MAX_GRID_WIDTH]; /* the highest floor of each column */
};

static inline uint32_t column_at(const struct cell_grid *grid, int32_t x, int32_t y) {
    return (uint32_t)((y - grid->box.low[1]) * grid->width + (x - grid->box.low[0]));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_FLOOR(name, grid, x, y)                                                                    \
    for (struct floor *name = &(grid)->floors[(grid)->tops[column_at(grid, x, y)]]; name != (grid)->floors; \
         name = &(grid)->floors[name->below])
/* NOLINTEND(bugprone-macro-parentheses) */
