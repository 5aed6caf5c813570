/* Samples the parts of the geometry (see geometry/parts.h) at the cells of a grid. */
#pragma once
#include "daemon/engine/navigation/navmesh/cell_grid.h"

/* Adds the walkable surfaces of the grid's parts, and the world's floor, to the columns. */
void rasterize_floors(struct cell_grid *grid);

/* Flags the floors at which solid parts are in the walker's way, and applies the costs of the other parts.
 * The floors must have their rises. */
void rasterize_walls(struct cell_grid *grid);
