/* Collects static shapes as the geometry of one level. */
#pragma once
#include "client/bindings/godot/scene/shapes.h"

/* A zeroed one is empty. */
struct level_geometry {
    struct array obstacles, planes, heightfields,
        meshes;            /* of jostle's records, whose arrays are owned here */
    struct array counting; /* 0, 1, 2 and so on, as the meshes' indices */
};

/* Whether the shape is a height map that becomes a heightfield, and so is not tilted or turned by other than
 * right angles. Sets whether its level then needs JOSTLE_GEOMETRY_FLIP_DIAGONALS. */
bool is_heightfield(const struct shape *shape, bool *flips_diagonals);

/* The shape must be valid. Returns false if it had too many corners, and its box was added instead. */
bool level_geometry_add(struct level_geometry *geometry, const struct shape *shape, uint32_t id,
                        uint32_t layer);

/* The result points into the geometry. Its flags are left to the caller. */
jostle_geometry level_geometry_finish(struct level_geometry *geometry);

void level_geometry_free(struct level_geometry *geometry);
