/* Finds the triangles of a convex shape, of which Godot gives only the points. */
#pragma once
#include "client/bindings/godot/scene/affine.h"

enum { MAX_HULL_CORNERS = 4096 };

/* Appends three vector3 to `vertices` for each triangle. The points must be finite. Flat ones give a polygon,
 * and those on a line give nothing. Returns false, and appends nothing, past MAX_HULL_CORNERS. */
bool convex_hull(const vector3 *points, size_t count, struct array *vertices);
