#include "client/lib/level_copy.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/error.h"
#include "client/lib/options.h"
#include "shm/protocol/level_blob.h"

enum { MAX_GEOMETRY_BYTES = 4096 };

struct packer {
    level_sink *sink; /* NULL while only measuring */
    void *context;
    uint64_t offset;
    char owner[32]; /* of the array at hand, for errors */
    jostle_status status;
};

static jostle_status fail_write(const struct packer *packer, const char *name) {
    if (errno != EFAULT) return client_fail_errno("copy the level");
    return client_fail(JOSTLE_E_INVALID, "%s%s is shorter than its count, or is a bad pointer", packer->owner,
                       name);
}

/* Does nothing once anything has failed. */
static void put(struct packer *packer, const char *name, const void *items, uint64_t count,
                uint64_t item_bytes) {
    if (packer->status != JOSTLE_OK || count == 0) return;
    const uint64_t offset = packer->offset;
    if (!items)
        packer->status = client_fail(JOSTLE_E_INVALID, "%s%s is NULL", packer->owner, name);
    else if (!blob_advance(&packer->offset, count, item_bytes, MAX_LEVEL_BLOB_BYTES))
        packer->status =
            client_fail(JOSTLE_E_INVALID, "%s%s takes the geometry past its limit of %u GiB; check its count",
                        packer->owner, name, (unsigned)(MAX_LEVEL_BLOB_BYTES >> 30));
    else if (packer->sink && !packer->sink(packer->context, items, count * item_bytes, offset))
        packer->status = fail_write(packer, name);
}

static void put_heightfield_record(struct packer *packer, const jostle_heightfield *field) {
    struct blob_heightfield record = {.columns = field->columns,
                                      .rows = field->rows,
                                      .id = field->id,
                                      .layer = field->layer,
                                      .has_holes = field->holes != NULL};
    memcpy(record.position, field->position, sizeof record.position);
    memcpy(record.spacing, field->spacing, sizeof record.spacing);
    put(packer, "heightfields", &record, 1, sizeof record);
}

static void put_mesh_record(struct packer *packer, const jostle_mesh *mesh) {
    struct blob_mesh record = {.vertex_count = mesh->vertex_count,
                               .triangle_count = mesh->triangle_count,
                               .id = mesh->id,
                               .layer = mesh->layer};
    memcpy(record.position, mesh->position, sizeof record.position);
    put(packer, "meshes", &record, 1, sizeof record);
}

static void put_records(struct packer *packer, const jostle_geometry *geometry) {
    const struct blob_header header = {.magic = LEVEL_BLOB_MAGIC,
                                       .obstacle_count = geometry->obstacle_count,
                                       .plane_count = geometry->plane_count,
                                       .heightfield_count = geometry->heightfield_count,
                                       .mesh_count = geometry->mesh_count,
                                       .flags = geometry->flags};
    put(packer, "header", &header, 1, sizeof header);
    put(packer, "obstacles", geometry->obstacles, geometry->obstacle_count, sizeof(jostle_obstacle));
    put(packer, "planes", geometry->planes, geometry->plane_count, sizeof(jostle_plane));
    for (uint32_t i = 0; i < geometry->heightfield_count && packer->status == JOSTLE_OK; i++)
        put_heightfield_record(packer, &geometry->heightfields[i]);
    for (uint32_t i = 0; i < geometry->mesh_count && packer->status == JOSTLE_OK; i++)
        put_mesh_record(packer, &geometry->meshes[i]);
}

static jostle_status put_geometry(struct packer *packer, const jostle_geometry *geometry) {
    put_records(packer, geometry);
    for (uint32_t i = 0; i < geometry->heightfield_count && packer->status == JOSTLE_OK; i++) {
        const jostle_heightfield *field = &geometry->heightfields[i];
        (void)snprintf(packer->owner, sizeof packer->owner, "heightfields[%u].", i);
        put(packer, "heights", field->heights, (uint64_t)field->columns * field->rows, sizeof(float));
        if (field->holes) put(packer, "holes", field->holes, blob_cell_count(field->columns, field->rows), 1);
    }
    for (uint32_t i = 0; i < geometry->mesh_count && packer->status == JOSTLE_OK; i++) {
        const jostle_mesh *mesh = &geometry->meshes[i];
        (void)snprintf(packer->owner, sizeof packer->owner, "meshes[%u].", i);
        put(packer, "vertices", mesh->vertices, mesh->vertex_count, 3 * sizeof(float));
        put(packer, "indices", mesh->indices, mesh->triangle_count, 3 * sizeof(uint32_t));
    }
    return packer->status;
}

static jostle_status check_struct(const jostle_geometry *geometry) {
    if (geometry->size < sizeof *geometry || geometry->size > MAX_GEOMETRY_BYTES)
        return client_fail(JOSTLE_E_INVALID, "geometry.size is %u; set it to sizeof(jostle_geometry)",
                           geometry->size);
    const jostle_status status = check_unknown_fields("geometry", geometry, sizeof *geometry, geometry->size);
    if (status != JOSTLE_OK) return status;
    if (geometry->heightfield_count && !geometry->heightfields)
        return client_fail(JOSTLE_E_INVALID, "heightfields is NULL");
    if (geometry->mesh_count && !geometry->meshes) return client_fail(JOSTLE_E_INVALID, "meshes is NULL");
    return JOSTLE_OK;
}

jostle_status level_measure(const jostle_geometry *geometry, uint64_t *size_bytes) {
    struct packer packer = {0};
    jostle_status status = check_struct(geometry);
    if (status == JOSTLE_OK) status = put_geometry(&packer, geometry);
    if (status == JOSTLE_OK) *size_bytes = packer.offset;
    return status;
}

jostle_status level_copy(const jostle_geometry *geometry, level_sink *sink, void *context) {
    struct packer packer = {.sink = sink, .context = context};
    return put_geometry(&packer, geometry);
}
