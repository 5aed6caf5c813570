/* A level: the game's fixed geometry, validated, converted to the solver's axes and indexed for searching.
 *
 * Threads: a built level never changes, so any number of worlds and threads may share it. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/geometry/part_grid.h"
#include "jostle/geometry.h"
#include "shm/base/error.h"

/* A triangle whose normal has this much of an upward part is gentle. That is just under the default slope
 * limit. */
#define GENTLE_COSINE 0.65f
#define GENTLE_TANGENT 1.17f

/* Lanes have no doubles, so they hold a place as a whole number of the grid's finest cells, and a rest. */
struct mesh {
    double origin[3];
    vec3 whole; /* this and the rest each start a row */
    uint32_t id;
    vec3 rest;
    uint32_t layer;
};

struct mesh_triangle {
    struct triangle triangle;
    uint32_t mesh;
};

struct level {
    uint32_t primitive_count, plane_count, heightfield_count, mesh_count, triangle_count;
    uint32_t first_gentle;  /* the steep triangles come before */
    uint32_t skipped_count; /* degenerate triangles */
    size_t size_bytes;
    const struct primitive *primitives;
    const struct plane *planes;
    const struct heightfield *heightfields;
    const struct mesh *meshes;
    const struct mesh_triangle *triangles;
    const struct bvh *bvh;   /* over primitives, fields and triangles, for casts and very large agents */
    struct part_grid parts;  /* boundaries, primitives and triangles, for other agents */
    struct part_grid ground; /* the gentle triangles again, to find those over and under a point */
    struct part_grid heightfield_parts;
    struct bounds heightfield_bounds; /* of them all */
};

/* Validates the geometry, and names the first invalid element. Degenerate triangles are valid. */
bool check_level_geometry(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error);

/* The geometry must not change during the call, and is not needed after it. It can take seconds. NULL, with
 * the element named in the problem, if the geometry is broken or there is no memory. */
struct level *level_build(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error);

/* Asked before a level keeps more memory, with the size that it would then have. A refusal sets the problem.
 */
struct level_budget {
    bool (*allows)(void *context, uint64_t size_bytes, struct error *error);
    void *context;
};

/* The same, but it is also NULL as soon as the budget refuses. */
struct level *level_build_within(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                                 const struct level_budget *budget, struct error *error);

void level_free(struct level *level);

/* ---- Mesh boundaries ----
 *
 * Finds where the gentle surfaces of a level's meshes end.
 *
 * A gentle triangle's edge is a boundary unless another triangle in the same layers shares it, and is either
 * steep or carries the surface on. So a character that keeps clear of the boundaries and the steep triangles
 * need not be tested against the gentle ones: each of their surfaces lies wholly over or under it. */

/* A boundary's part holds its triangle's index, and below that a bit for each edge from corner n to corner n
 * + 1.  */
enum { BOUNDARY_TRIANGLE_SHIFT = 3, ALL_EDGES = (1 << BOUNDARY_TRIANGLE_SHIFT) - 1 };

struct boundary_list {
    uint32_t count;
    uint32_t *refs; /* rising; the caller frees them */
};

/* The level has its meshes and triangles. False if there is no memory. */
bool find_boundary_edges(const struct level *level, struct boundary_list *boundaries);
