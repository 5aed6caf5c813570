/* A tile's rectangles and points while it is being built, in no particular order. tile.h defines
 * the terms. */
#pragma once
#include "daemon/engine/navigation/navmesh/cell_grid.h"
#include "daemon/engine/navigation/navmesh/open_ground.h"

enum { NOT_A_NODE = SIDE_COUNT };

struct outline_point {
    struct point point; /* its rectangles are indices in the outline */
    uint8_t side;       /* of the tile, or NOT_A_NODE */
};

/* The caller supplies the two arrays. Rectangles have no region and no points yet. */
struct tile_outline {
    struct cell_box box;
    struct rectangle *rectangles;
    struct outline_point *points;
    uint32_t rectangle_count, rectangle_capacity, point_count, point_capacity;
    bool overflows;
};

/* Covers the free floors inside the outline's box with rectangles, and finds their points. */
void outline_cells(struct tile_outline *outline, struct cell_grid *grid);

void outline_open_ground(struct tile_outline *outline, const struct walker_class *walker,
                         const struct open_ground *ground);
