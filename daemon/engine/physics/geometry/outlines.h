/* The outlines by which parts are put in a part_grid. */
#pragma once
#include "daemon/engine/physics/geometry/part_grid.h"
#include "daemon/engine/physics/rules.h"

/* These leave the outline's piece to the caller. */

/* The corners are measured from the origin. */
void outline_triangle(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                      const struct rules *rules);

/* Of the triangle's edges from corner n to corner n + 1, for each set bit n. */
void outline_rim(struct part_outline *outline, const struct triangle *triangle, uint32_t edges,
                 const double origin[3], const struct rules *rules);

/* For a grid with no apron. */
void outline_ground(struct part_outline *outline, const struct triangle *triangle, const double origin[3],
                    const struct rules *rules);

/* A moving solid is widened on every side by how far any point of it can travel in the frame. */
void outline_solid(struct part_outline *outline, const struct solid *solid, const struct rules *rules);

void outline_box(struct part_outline *outline, const struct bounds *bounds);
