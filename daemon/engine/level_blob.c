#include "daemon/engine/level_blob.h"

#include <stdlib.h>

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/geometry/level.h"
#include "shm/base/mix.h"

struct level_blob *level_blob_create(const struct arena *memory, size_t size_bytes, bool is_file_backed) {
    struct level_blob *blob = malloc(sizeof *blob);
    if (blob)
        *blob = (struct level_blob){.memory = *memory,
                                    .size_bytes = size_bytes,
                                    .is_file_backed = is_file_backed,
                                    .reference_count = 1};
    return blob;
}

struct level_blob *level_blob_retain(struct level_blob *blob) {
    if (blob) atomic_fetch_add(&blob->reference_count, 1);
    return blob;
}

void level_blob_release(struct level_blob *blob) {
    if (!blob || atomic_fetch_sub(&blob->reference_count, 1) > 1) return;
    arena_release(&blob->memory);
    free(blob);
}

void level_blob_evict(const struct level_blob *blob) {
    if (blob->is_file_backed) arena_drop_pages(&blob->memory);
}

struct digest level_digest(const void *blob, uint64_t size_bytes, float units_per_metre, uint32_t up_axis) {
    return digest_of(blob, (size_t)size_bytes, (uint64_t)up_axis << 32 | float_bits(units_per_metre));
}

/* A part, which is a triangle or a solid, has its bounds, a share of a hierarchy whose nodes are full, and an
 * entry in each grid cell that it comes near. The apron is wider than half a cell, so even a point comes near
 * four. A sample has its height, and its cell's flatness. */
enum {
    BYTES_PER_PART = sizeof(struct part_proxy) + sizeof(struct bvh_node) / (BVH_WIDTH - 1) / BVH_LEAF_PARTS +
                     4 * sizeof(struct part_entry),
    BYTES_PER_SAMPLE = sizeof(float) + 1,
};

uint64_t level_build_estimate(const jostle_geometry *geometry) {
    uint64_t bytes = sizeof(struct level) +
                     (uint64_t)geometry->obstacle_count * (sizeof(struct primitive) + BYTES_PER_PART) +
                     (uint64_t)geometry->plane_count * sizeof(struct plane);
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        bytes += sizeof(struct heightfield) + (uint64_t)geometry->heightfields[i].columns *
                                                  geometry->heightfields[i].rows * BYTES_PER_SAMPLE;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        bytes += sizeof(struct mesh) + (uint64_t)geometry->meshes[i].triangle_count *
                                           (sizeof(struct mesh_triangle) + BYTES_PER_PART);
    return bytes;
}
