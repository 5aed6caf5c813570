/* Serialises a level's geometry into one block of bytes, called a blob, and reads it back. A client sends the
 * blob to the daemon, a recording stores it, and the level's hash is computed from it.
 *
 * A blob holds, in order: the header, the obstacles, the planes, a record for each heightfield, a record for
 * each mesh, each heightfield's heights and holes, and each mesh's vertices and indices. Every array is
 * padded with zeros to a multiple of 8 bytes. There are no offsets, so arrays cannot overlap, and equal
 * geometry gives an equal blob.
 *
 * Trust: unpacking checks that every array lies inside the blob. level_build checks the values. */
#pragma once
#include <stdint.h>

#include "jostle/geometry.h"
#include "shm/base/error.h"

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
               "recordings store this layout");

/* Writes into a blob that starts zeroed. Returns false, with errno, on failure. */
typedef bool level_writer(void *context, const void *bytes, uint64_t size_bytes, uint64_t offset);

/* Computes the blob's size, and writes the blob unless `write` is NULL. */
bool level_pack(const jostle_geometry *geometry, level_writer *write, void *context, uint64_t *size_bytes,
                struct error *error);

/* The blob must be aligned to 8 bytes, have at most MAX_LEVEL_BLOB_BYTES, stay unchanged, and outlive the
 * geometry. Release the geometry after a success. */
bool level_unpack(const void *blob, uint64_t size_bytes, jostle_geometry *geometry, struct error *error);
void level_unpack_release(jostle_geometry *geometry);
