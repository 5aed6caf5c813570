/* Triangulates a mesh's polygons and writes the triangles out.
 *
 * The triangulation is our own ear clipping. Assimp 5.2's and tinyobjloader 2.0's both give wrong triangles
 * for many concave polygons with collinear corners, such as floor plans and walls with doorways. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "client/ctl/importer/transform.h"
#include "shm/base/error.h"

enum { MAX_POLYGON_CORNERS = 4096 };

#define TOO_MANY_CORNERS "a face has over %d corners; export the mesh triangulated"

struct polygon {
    uint32_t corner_count; /* at least 3 */
    double corners[MAX_POLYGON_CORNERS][3];
};

/* Writes corner_count - 2 triangles, as indices of corners. Some may have zero area. A polygon that
 * intersects itself gets that many triangles too, but they need not cover it exactly. */
void triangulate(const struct polygon *polygon, uint32_t (*triangles)[3]);

struct triangle_writer {
    FILE *out;
    struct transform transform; /* applied to each corner */
    uint32_t triangle_count;    /* written so far */
};

/* Writes the polygon's triangles as nine floats each. Fails if the total exceeds what a level may hold. */
bool write_polygon(struct triangle_writer *writer, const struct polygon *polygon, struct error *error);
