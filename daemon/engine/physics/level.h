/* A checked level, in the solver's axes, ready to be searched. It never changes, so any number of worlds and
 * threads may share it. */
#pragma once
#include <stddef.h>

#include "daemon/engine/physics/geometry/part_grid.h"
#include "jostle/geometry.h"
#include "shm/base/error.h"

struct height_range {
    float low, high;
};

enum { FIELD_RANKS = 16, PATCH_SHIFT = 3, PATCH_APRON = 4 };

struct field {
    double origin[3];
    float spacing[2], per_spacing[2];
    uint32_t columns, rows; /* of samples */
    const float *heights;   /* above the origin */
    /* For each cell, row by row: 0 for a hole, else 1 + the whole part of 254 times the lesser upward part of
     * its two normals. */
    const uint8_t *flatness;
    /* For each patch of cells, row by row: the least flatness within PATCH_APRON cells of it. Eight bytes may
     * be read from any. */
    const uint8_t *patch_flatness;
    uint32_t patch_columns;
    struct bounds bounds;
    uint32_t id, layer;
    bool flips_diagonals;
    bool has_holes, has_caves;          /* see caves.h */
    bool has_neighbours, is_stacked;    /* another field meets its footprint; lies over or under it */
    const struct height_range *pyramid; /* see field.h */
    uint32_t top_rank, rank_starts[FIELD_RANKS];
};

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
    uint32_t solid_count, plane_count, field_count, mesh_count, triangle_count;
    uint32_t first_gentle;  /* the steep triangles come before */
    uint32_t skipped_count; /* degenerate triangles */
    size_t size_bytes;
    const struct solid *solids;
    const struct plane *planes;
    const struct field *fields;
    const struct mesh *meshes;
    const struct mesh_triangle *triangles;
    const struct bvh *bvh;   /* over solids, fields and triangles, for casts and very large agents */
    struct part_grid parts;  /* rims, solids and triangles, for other agents */
    struct part_grid ground; /* the gentle triangles again, to find those over and under a point */
    struct part_grid field_parts;
    struct bounds field_bounds; /* of them all */
};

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
