/* Builds a cell grid from the geometry. */
#pragma once
#include "daemon/engine/navigation/navmesh/cell_grid.h"

/* Fills the grid for a tile's square. The caller has set the walker, the geometry, the parameters and the two
 * arrays. Returns false if an array overflows or the work runs out. */
bool cell_grid_build(struct cell_grid *grid, const struct cell_box *square);
