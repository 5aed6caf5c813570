/* The static geometry from which a level is built. Include <jostle.h> rather than this file.
 *
 * Each element has an id, which is reported in results, events and hits. It also has a layer, and blocks the
 * agents whose mask overlaps that layer. A layer of 0 means 1. */
#ifndef JOSTLE_GEOMETRY_H
#define JOSTLE_GEOMETRY_H

#include <stdint.h>

#include "records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An infinite plane. Everything behind it is solid. 48 bytes. */
typedef struct jostle_plane {
    double position[3]; /* any point on the plane */
    float normal[3];    /* points toward the open side; need not be normalised */
    uint32_t id, layer;
    uint32_t reserved;
} jostle_plane;

/* Terrain, as heights on a regular grid. The column index increases along x, and the row index along the
 * other horizontal axis. Each cell is two triangles, split from (column, row) to (column + 1, row + 1) unless
 * JOSTLE_GEOMETRY_FLIP_DIAGONALS is set. */
typedef struct jostle_heightfield {
    double position[3];     /* of column 0 and row 0, at a height of 0 */
    float spacing[2];       /* between columns, and between rows */
    uint32_t columns, rows; /* counted in samples; at least 2 each */
    const float *heights;   /* columns * rows samples, row by row */
    const uint8_t *holes;   /* NULL, or (columns - 1) * (rows - 1) cells by row; nonzero is a hole */
    uint32_t id, layer;
} jostle_heightfield;

/* A triangle mesh. Both sides are solid, so winding does not matter and the mesh need not be closed. */
typedef struct jostle_mesh {
    double position[3];      /* added to every vertex */
    const float *vertices;   /* three floats each */
    const uint32_t *indices; /* three per triangle */
    uint32_t vertex_count, triangle_count;
    uint32_t id, layer;
} jostle_mesh;

/* The input to jostle_create_level. Later versions may add fields at the end. */
typedef struct jostle_geometry {
    uint32_t size; /* sizeof(jostle_geometry) */
    uint32_t obstacle_count, plane_count, heightfield_count, mesh_count;
    uint32_t flags;                   /* JOSTLE_GEOMETRY_* */
    const jostle_obstacle *obstacles; /* must be at rest; put moving obstacles in each frame */
    const jostle_plane *planes;
    const jostle_heightfield *heightfields;
    const jostle_mesh *meshes;
} jostle_geometry;

/* New heights for a rectangle of one heightfield's samples, for jostle_patch_level. */
typedef struct jostle_patch {
    const float *heights;   /* row by row, relative to the heightfield's position */
    uint32_t row_stride;    /* the count of floats from one row to the next; 0 means `columns` */
    uint32_t heightfield;   /* an index into the geometry's heightfields */
    uint32_t column, row;   /* of the rectangle's first sample */
    uint32_t columns, rows; /* its size, in samples */
} jostle_patch;

/* Splits every heightfield cell along its other diagonal, from (column + 1, row) to (column, row + 1). */
enum { JOSTLE_GEOMETRY_FLIP_DIAGONALS = 1 << 0 };

#ifdef __cplusplus
}
#endif
#endif
