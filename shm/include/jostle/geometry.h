/* What a level is made of. Include <jostle.h> rather than this file.
 *
 * Each element has an id, which results, events and hits report, and a layer: it stops the agents whose mask
 * has it, and 0 counts as 1. */
#ifndef JOSTLE_GEOMETRY_H
#define JOSTLE_GEOMETRY_H

#include <stdint.h>

#include "records.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All that lies behind an endless plane is solid. 48 bytes. */
typedef struct jostle_plane {
    double position[3]; /* any point on it */
    float normal[3];    /* toward the open side; of any length */
    uint32_t id, layer;
    uint32_t reserved;
} jostle_plane;

/* Terrain: heights on a regular grid. Columns run along x, and rows along the other level axis. Each cell is
 * two triangles, split from (column, row) to (column + 1, row + 1) unless the geometry's flags say otherwise.
 */
typedef struct jostle_heightfield {
    double position[3];     /* of the first sample, were its height 0 */
    float spacing[2];       /* between columns, and between rows */
    uint32_t columns, rows; /* of samples; at least 2 each */
    const float *heights;   /* row by row */
    const uint8_t *holes;   /* NULL, or (columns - 1) * (rows - 1) cells, row by row: not 0 for a hole */
    uint32_t id, layer;
} jostle_heightfield;

/* Triangles that are solid from both sides, so winding does not matter and the mesh need not be closed. */
typedef struct jostle_mesh {
    double position[3];      /* added to every vertex */
    const float *vertices;   /* three floats each */
    const uint32_t *indices; /* three to a triangle */
    uint32_t vertex_count, triangle_count;
    uint32_t id, layer;
} jostle_mesh;

/* New fields are added at the end. */
typedef struct jostle_geometry {
    uint32_t size; /* sizeof(jostle_geometry) */
    uint32_t obstacle_count, plane_count, heightfield_count, mesh_count;
    uint32_t flags;                   /* JOSTLE_GEOMETRY_* */
    const jostle_obstacle *obstacles; /* with no velocity: what moves belongs in the frame */
    const jostle_plane *planes;
    const jostle_heightfield *heightfields;
    const jostle_mesh *meshes;
} jostle_geometry;

/* Splits every heightfield cell along its other diagonal, from (column + 1, row) to (column, row + 1). */
enum { JOSTLE_GEOMETRY_FLIP_DIAGONALS = 1 << 0 };

#ifdef __cplusplus
}
#endif
#endif
