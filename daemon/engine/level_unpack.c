#include "daemon/engine/level_unpack.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/bvh.h"
#include "daemon/engine/physics/level.h"
#include "shm/base/mix.h"
#include "shm/protocol/level_blob.h"
#include "shm/validate/level_ranges.h"

/* A part, which is a triangle or a solid, has its bounds, a share of a hierarchy whose nodes are full, and an
 * entry in each grid cell that it comes near. The apron is wider than half a cell, so even a point comes near
 * four. A sample has its height, and its cell's flatness. */
enum {
    BYTES_PER_PART = sizeof(struct found_piece) +
                     sizeof(struct bvh_node) / (BVH_WIDTH - 1) / BVH_LEAF_PIECES +
                     4 * sizeof(struct part_entry),
    BYTES_PER_SAMPLE = sizeof(float) + 1,
};

struct reader {
    const unsigned char *bytes;
    uint64_t offset, end;
    bool overran;
};

static const void *take(struct reader *reader, uint64_t count, uint64_t item_bytes) {
    const void *items = reader->bytes + reader->offset;
    if (!blob_advance(&reader->offset, count, item_bytes, reader->end)) reader->overran = true;
    return items;
}

static bool read_heightfield(struct reader *reader, const struct blob_heightfield *record, uint32_t index,
                             jostle_heightfield *field, struct error *error) {
    if (record->has_holes > 1 || record->reserved)
        return error_set(error, "the record of heightfields[%u] has unknown bits", index);
    *field = (jostle_heightfield){
        .columns = record->columns, .rows = record->rows, .id = record->id, .layer = record->layer};
    memcpy(field->position, record->position, sizeof field->position);
    memcpy(field->spacing, record->spacing, sizeof field->spacing);
    field->heights = take(reader, (uint64_t)field->columns * field->rows, sizeof(float));
    if (record->has_holes) field->holes = take(reader, blob_cell_count(field->columns, field->rows), 1);
    return !reader->overran || error_set(error, "heightfields[%u] reaches past the end of the level", index);
}

static bool read_mesh(struct reader *reader, const struct blob_mesh *record, uint32_t index,
                      jostle_mesh *mesh, struct error *error) {
    *mesh = (jostle_mesh){.vertex_count = record->vertex_count,
                          .triangle_count = record->triangle_count,
                          .id = record->id,
                          .layer = record->layer};
    memcpy(mesh->position, record->position, sizeof mesh->position);
    mesh->vertices = take(reader, mesh->vertex_count, 3 * sizeof(float));
    mesh->indices = take(reader, mesh->triangle_count, 3 * sizeof(uint32_t));
    return !reader->overran || error_set(error, "meshes[%u] reaches past the end of the level", index);
}

struct records {
    const struct blob_heightfield *fields;
    const struct blob_mesh *meshes;
};

/* These two counts size what is allocated here, before any capacity has been reserved. */
static bool check_counts(const struct blob_header *header, struct error *error) {
    if (header->heightfield_count > MAX_LEVEL_HEIGHTFIELDS)
        return error_set(error, "heightfield_count is %u; it must be at most %d", header->heightfield_count,
                         MAX_LEVEL_HEIGHTFIELDS);
    if (header->mesh_count > MAX_LEVEL_MESHES)
        return error_set(error, "mesh_count is %u; it must be at most %d", header->mesh_count,
                         MAX_LEVEL_MESHES);
    return true;
}

static bool read_records(struct reader *reader, jostle_geometry *geometry, struct records *records,
                         struct error *error) {
    const struct blob_header *header = take(reader, 1, sizeof *header);
    if (reader->overran || header->magic != LEVEL_BLOB_MAGIC)
        return error_set(error, "the level's header is not one that this daemon knows");
    if (!check_counts(header, error)) return false;
    geometry->obstacle_count = header->obstacle_count;
    geometry->plane_count = header->plane_count;
    geometry->heightfield_count = header->heightfield_count;
    geometry->mesh_count = header->mesh_count;
    geometry->flags = header->flags;
    geometry->obstacles = take(reader, header->obstacle_count, sizeof(jostle_obstacle));
    geometry->planes = take(reader, header->plane_count, sizeof(jostle_plane));
    records->fields = take(reader, header->heightfield_count, sizeof *records->fields);
    records->meshes = take(reader, header->mesh_count, sizeof *records->meshes);
    return !reader->overran || error_set(error, "the level's counts reach past its end");
}

static jostle_status read_arrays(struct reader *reader, struct records records, jostle_geometry *geometry,
                                 struct error *error) {
    jostle_heightfield *fields = calloc(geometry->heightfield_count + 1, sizeof *fields);
    jostle_mesh *meshes = calloc(geometry->mesh_count + 1, sizeof *meshes);
    geometry->heightfields = fields;
    geometry->meshes = meshes;
    if (!fields || !meshes) {
        error_set(error, "the daemon is out of memory");
        return JOSTLE_E_SYSTEM;
    }
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        if (!read_heightfield(reader, &records.fields[i], i, &fields[i], error)) return JOSTLE_E_INVALID;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        if (!read_mesh(reader, &records.meshes[i], i, &meshes[i], error)) return JOSTLE_E_INVALID;
    if (reader->offset == reader->end) return JOSTLE_OK;
    error_set(error, "the level has %" PRIu64 " bytes after its last array", reader->end - reader->offset);
    return JOSTLE_E_INVALID;
}

jostle_status level_unpack(const void *blob, uint64_t size_bytes, jostle_geometry *geometry,
                           struct error *error) {
    struct reader reader = {.bytes = blob, .end = size_bytes};
    jostle_geometry read = {.size = sizeof read};
    struct records records = {0};
    if (!read_records(&reader, &read, &records, error)) return JOSTLE_E_INVALID;
    const jostle_status refusal = read_arrays(&reader, records, &read, error);
    if (refusal)
        level_unpack_release(&read);
    else
        *geometry = read;
    return refusal;
}

void level_unpack_release(jostle_geometry *geometry) {
    free((void *)geometry->heightfields);
    free((void *)geometry->meshes);
    *geometry = (jostle_geometry){0};
}

struct digest level_digest(const void *blob, uint64_t size_bytes, float units_per_metre, uint32_t up_axis) {
    return digest_of(blob, (size_t)size_bytes, (uint64_t)up_axis << 32 | float_bits(units_per_metre));
}

uint64_t level_build_estimate(const jostle_geometry *geometry) {
    uint64_t bytes = sizeof(struct level) +
                     (uint64_t)geometry->obstacle_count * (sizeof(struct solid) + BYTES_PER_PART) +
                     (uint64_t)geometry->plane_count * sizeof(struct plane);
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        bytes += sizeof(struct field) + (uint64_t)geometry->heightfields[i].columns *
                                            geometry->heightfields[i].rows * BYTES_PER_SAMPLE;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        bytes += sizeof(struct mesh) + (uint64_t)geometry->meshes[i].triangle_count *
                                           (sizeof(struct mesh_triangle) + BYTES_PER_PART);
    return bytes;
}
