#include "shm/protocol/level_format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/validate/ranges.h"

/* Moves an offset past an array and its padding. Returns false if that would pass `end`. */
static bool blob_advance(uint64_t *offset, uint64_t count, uint64_t item_bytes, uint64_t end) {
    const uint64_t left = (end - *offset) / 8 * 8;
    if (count > left / item_bytes) return false;
    *offset += (count * item_bytes + 7) / 8 * 8;
    return true;
}

static uint64_t blob_cell_count(uint32_t columns, uint32_t rows) {
    return columns && rows ? (uint64_t)(columns - 1) * (rows - 1) : 0;
}

/* ---- Packing */

struct packer {
    level_writer *write; /* NULL while only measuring */
    void *context;
    uint64_t offset;
    char prefix[32]; /* names the mesh or heightfield that is being packed, for messages */
    bool has_failed;
    struct error *error;
};

static bool try_put(struct packer *packer, const char *name, const void *items, uint64_t count,
                    uint64_t item_bytes) {
    const uint64_t offset = packer->offset;
    if (!items) return error_set(packer->error, "%s%s is NULL", packer->prefix, name);
    if (!blob_advance(&packer->offset, count, item_bytes, MAX_LEVEL_BLOB_BYTES))
        return error_set(packer->error, "%s%s takes the geometry past its limit of %u GiB; check its count",
                         packer->prefix, name, (unsigned)(MAX_LEVEL_BLOB_BYTES >> 30));
    if (!packer->write || packer->write(packer->context, items, count * item_bytes, offset)) return true;
    if (errno == EFAULT)
        return error_set(packer->error, "%s%s is shorter than its count, or is a bad pointer", packer->prefix,
                         name);
    return error_set_status(packer->error, JOSTLE_E_SYSTEM, "cannot copy the level: %s", strerror(errno));
}

/* Does nothing after an earlier failure. */
static void put(struct packer *packer, const char *name, const void *items, uint64_t count,
                uint64_t item_bytes) {
    if (!packer->has_failed && count > 0)
        packer->has_failed = !try_put(packer, name, items, count, item_bytes);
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
    for (uint32_t i = 0; i < geometry->heightfield_count && !packer->has_failed; i++)
        put_heightfield_record(packer, &geometry->heightfields[i]);
    for (uint32_t i = 0; i < geometry->mesh_count && !packer->has_failed; i++)
        put_mesh_record(packer, &geometry->meshes[i]);
}

static void put_geometry(struct packer *packer, const jostle_geometry *geometry) {
    put_records(packer, geometry);
    for (uint32_t i = 0; i < geometry->heightfield_count && !packer->has_failed; i++) {
        const jostle_heightfield *field = &geometry->heightfields[i];
        (void)snprintf(packer->prefix, sizeof packer->prefix, "heightfields[%u].", i);
        put(packer, "heights", field->heights, (uint64_t)field->columns * field->rows, sizeof(float));
        if (field->holes) put(packer, "holes", field->holes, blob_cell_count(field->columns, field->rows), 1);
    }
    for (uint32_t i = 0; i < geometry->mesh_count && !packer->has_failed; i++) {
        const jostle_mesh *mesh = &geometry->meshes[i];
        (void)snprintf(packer->prefix, sizeof packer->prefix, "meshes[%u].", i);
        put(packer, "vertices", mesh->vertices, mesh->vertex_count, 3 * sizeof(float));
        put(packer, "indices", mesh->indices, mesh->triangle_count, 3 * sizeof(uint32_t));
    }
}

bool level_pack(const jostle_geometry *geometry, level_writer *write, void *context, uint64_t *size_bytes,
                struct error *error) {
    if (geometry->heightfield_count && !geometry->heightfields)
        return error_set(error, "heightfields is NULL");
    if (geometry->mesh_count && !geometry->meshes) return error_set(error, "meshes is NULL");
    struct packer packer = {.write = write, .context = context, .error = error};
    put_geometry(&packer, geometry);
    *size_bytes = packer.offset;
    return !packer.has_failed;
}

/* ---- Unpacking */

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

/* These two counts decide how much is allocated here, before the daemon has reserved memory for the level. */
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

static bool read_arrays(struct reader *reader, struct records records, jostle_geometry *geometry,
                        struct error *error) {
    jostle_heightfield *fields = calloc(geometry->heightfield_count + 1, sizeof *fields);
    jostle_mesh *meshes = calloc(geometry->mesh_count + 1, sizeof *meshes);
    geometry->heightfields = fields;
    geometry->meshes = meshes;
    if (!fields || !meshes)
        return error_set_status(error, JOSTLE_E_SYSTEM, "there is no memory to unpack the level");
    for (uint32_t i = 0; i < geometry->heightfield_count; i++)
        if (!read_heightfield(reader, &records.fields[i], i, &fields[i], error)) return false;
    for (uint32_t i = 0; i < geometry->mesh_count; i++)
        if (!read_mesh(reader, &records.meshes[i], i, &meshes[i], error)) return false;
    return reader->offset == reader->end ||
           error_set(error, "the level has %" PRIu64 " bytes after its last array",
                     reader->end - reader->offset);
}

bool level_unpack(const void *blob, uint64_t size_bytes, jostle_geometry *geometry, struct error *error) {
    struct reader reader = {.bytes = blob, .end = size_bytes};
    jostle_geometry read = {.size = sizeof read};
    struct records records = {0};
    if (!read_records(&reader, &read, &records, error)) return false;
    if (!read_arrays(&reader, records, &read, error)) {
        level_unpack_release(&read);
        return false;
    }
    *geometry = read;
    return true;
}

void level_unpack_release(jostle_geometry *geometry) {
    free((void *)geometry->heightfields);
    free((void *)geometry->meshes);
    *geometry = (jostle_geometry){0};
}
