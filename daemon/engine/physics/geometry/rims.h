/* Finds where the gentle surfaces of a level's meshes end.
 *
 * A gentle triangle's edge is a rim unless another triangle in the same layers shares it, and is either steep
 * or carries the surface on. So a character that keeps clear of the rims and the steep triangles need not be
 * tested against the gentle ones: each of their surfaces lies wholly over or under it. */
#pragma once
#include "daemon/engine/physics/level.h"

/* A rim's piece holds its triangle's index, and below that a bit for each edge from corner n to corner n + 1.
 */
enum { RIM_TRIANGLE_SHIFT = 3, ALL_EDGES = (1 << RIM_TRIANGLE_SHIFT) - 1 };

struct rims {
    uint32_t count;
    uint32_t *pieces; /* rising; the caller frees them */
};

/* The level has its meshes and triangles. False if there is no memory. */
bool find_rims(const struct level *level, struct rims *rims);
