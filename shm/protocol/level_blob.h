/* A level's geometry as one run of bytes. In order: the header, the obstacles, the planes, a record for each
 * heightfield, one for each mesh, each heightfield's heights and holes, and each mesh's vertices and indices.
 * Every array is padded with zeros to a multiple of 8 bytes.
 *
 * There are no offsets, so no two arrays can share bytes, and the same geometry always gives the same blob.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/geometry.h"

enum { LEVEL_BLOB_MAGIC = 0x314c564c /* "LVL1" */ };

#define MAX_LEVEL_BLOB_BYTES (UINT64_C(1) << 32)

struct blob_header {
    uint32_t magic;
    uint32_t obstacle_count, plane_count, heightfield_count, mesh_count;
    uint32_t flags; /* JOSTLE_GEOMETRY_* */
};

struct blob_heightfield {
    double position[3];
    float spacing[2];
    uint32_t columns, rows;
    uint32_t id, layer;
    uint32_t has_holes; /* 0 or 1 */
    uint32_t reserved;
};

struct blob_mesh {
    double position[3];
    uint32_t vertex_count, triangle_count;
    uint32_t id, layer;
};

_Static_assert(sizeof(struct blob_header) == 24 && sizeof(struct blob_heightfield) == 56 &&
                   sizeof(struct blob_mesh) == 40,
               "wire layout moved");

/* Moves an offset past an array and its padding, unless that would pass the end, which is at most
 * MAX_LEVEL_BLOB_BYTES. */
static inline bool blob_advance(uint64_t *offset, uint64_t count, uint64_t item_bytes, uint64_t end) {
    const uint64_t left = (end - *offset) / 8 * 8;
    if (count > left / item_bytes) return false;
    *offset += (count * item_bytes + 7) / 8 * 8;
    return true;
}

static inline uint64_t blob_cell_count(uint32_t columns, uint32_t rows) {
    return columns && rows ? (uint64_t)(columns - 1) * (rows - 1) : 0;
}
