/* Computes checksums, encodes and decodes the header, and validates chunks. */
#include "daemon/store/codec/encoding.h"

#include <inttypes.h>

/* ---- Checksums */

enum { CHECKSUM_ROTATION = 29 };

/* This is a bijection in each argument, so corruption within a single word always changes the checksum. */
static uint64_t absorb(uint64_t sum, uint64_t word) {
    const uint64_t product = (sum ^ word) * GOLDEN_GAMMA;
    return product << CHECKSUM_ROTATION | product >> (64 - CHECKSUM_ROTATION);
}

uint64_t store_checksum(uint64_t seed, const unsigned char *bytes, size_t size_bytes) {
    uint64_t sum = absorb(seed, size_bytes);
    size_t at = 0;
    for (; at + sizeof sum <= size_bytes; at += sizeof sum) sum = absorb(sum, get_u64(bytes + at));
    unsigned char rest[sizeof sum] = {0};
    if (at < size_bytes) memcpy(rest, bytes + at, size_bytes - at);
    return absorb(sum, get_u64(rest));
}

uint64_t chunk_checksum(uint64_t key, uint64_t version, const unsigned char *bytes, size_t size_bytes) {
    return store_checksum(key ^ version * GOLDEN_GAMMA, bytes, size_bytes);
}

/* ---- The header */

/* Offsets of the fixed fields, and of the fields within a component. */
enum {
    OWNER_AT = 0,
    UP_AXIS_AT = 4,
    CHUNK_SIZE_AT = 8,
    UNITS_AT = 12,
    COMMIT_AT = 16,
    ENTITIES_AT = 24,
    CHUNKS_AT = 32,
    NEXT_ID_AT = 40,
    HIGHEST_ID_AT = 48,
    COMPONENTS_AT = 56,
};

enum { COMPONENT_SIZE_AT = JOSTLE_STORE_NAME_BYTES, COMPONENT_TYPE_AT = COMPONENT_SIZE_AT + 2 };

static size_t component_offset(uint32_t index) {
    return HEADER_FIXED_BYTES + (size_t)index * HEADER_COMPONENT_BYTES;
}

size_t header_encode(const struct store_header *header, unsigned char bytes[MAX_HEADER_BYTES]) {
    put_u32(bytes + OWNER_AT, header->owner);
    put_u32(bytes + UP_AXIS_AT, header->up_axis);
    put_f32(bytes + CHUNK_SIZE_AT, header->chunk_size);
    put_f32(bytes + UNITS_AT, header->units_per_metre);
    put_u64(bytes + COMMIT_AT, header->commit);
    put_u64(bytes + ENTITIES_AT, header->entity_count);
    put_u64(bytes + CHUNKS_AT, header->chunk_count);
    put_u64(bytes + NEXT_ID_AT, header->next_id);
    put_u64(bytes + HIGHEST_ID_AT, header->highest_id);
    put_u32(bytes + COMPONENTS_AT, header->schema.count);
    for (uint32_t i = 0; i < header->schema.count; i++) {
        const jostle_component *component = &header->schema.components[i];
        memcpy(bytes + component_offset(i), component->name, sizeof component->name);
        put_u16(bytes + component_offset(i) + COMPONENT_SIZE_AT, (uint16_t)component->size_bytes);
        put_u16(bytes + component_offset(i) + COMPONENT_TYPE_AT, (uint16_t)component->type);
    }
    put_u32(bytes + component_offset(header->schema.count), header->flags);
    return component_offset(header->schema.count) + HEADER_FLAGS_BYTES;
}

bool header_decode_without_schema(const unsigned char *bytes, size_t size_bytes,
                                  struct store_header *header) {
    if (size_bytes < HEADER_FIXED_BYTES || get_u32(bytes + COMPONENTS_AT) > JOSTLE_MAX_COMPONENTS)
        return false;
    const size_t flags_at = component_offset(get_u32(bytes + COMPONENTS_AT));
    if (size_bytes != flags_at && size_bytes != flags_at + HEADER_FLAGS_BYTES) return false;
    header->owner = get_u32(bytes + OWNER_AT);
    header->up_axis = get_u32(bytes + UP_AXIS_AT);
    header->flags = size_bytes > flags_at ? get_u32(bytes + flags_at) : 0;
    header->chunk_size = get_f32(bytes + CHUNK_SIZE_AT);
    header->units_per_metre = get_f32(bytes + UNITS_AT);
    header->commit = get_u64(bytes + COMMIT_AT);
    header->entity_count = get_u64(bytes + ENTITIES_AT);
    header->chunk_count = get_u64(bytes + CHUNKS_AT);
    header->next_id = get_u64(bytes + NEXT_ID_AT);
    header->highest_id = get_u64(bytes + HIGHEST_ID_AT);
    header->schema.count = 0;
    return true;
}

bool header_decode(const unsigned char *bytes, size_t size_bytes, struct store_header *header) {
    struct error ignored;
    *header = (struct store_header){.commit = 0};
    if (!header_decode_without_schema(bytes, size_bytes, header)) return false;
    for (uint32_t i = 0; i < get_u32(bytes + COMPONENTS_AT); i++) {
        jostle_component component = {.size_bytes = get_u16(bytes + component_offset(i) + COMPONENT_SIZE_AT),
                                      .type = get_u16(bytes + component_offset(i) + COMPONENT_TYPE_AT)};
        memcpy(component.name, bytes + component_offset(i), sizeof component.name);
        if (!schema_append(&header->schema, &component, &ignored)) return false;
    }
    return header->next_id >= FIRST_AUTO_ID && header->commit <= INT64_MAX &&
           !(header->flags & ~(uint32_t)HEADER_FLAGS) && header_check_grid(header, &ignored);
}

/* ---- Records and chunks */

bool record_append(struct chain *chain, struct record_body body) {
    unsigned char length[LENGTH_BYTES];
    put_u16(length, (uint16_t)body.size_bytes);
    chain->entity_count++;
    return chain_append(chain, length, sizeof length) && chain_append(chain, body.bytes, body.size_bytes);
}

/* The tags must ascend and be known to the schema, and the parts must fill the body exactly. */
static bool has_valid_parts(const struct schema *schema, struct record_body body) {
    size_t at = ID_AND_POSITION_BYTES;
    for (uint32_t min_tag = 0; at < body.size_bytes;) {
        const uint32_t tag = body.bytes[at];
        if (tag < min_tag || tag > schema->count) return false;
        at += 1 + (tag == CAPSULE_TAG ? CAPSULE_BYTES : schema->components[tag - 1].size_bytes);
        min_tag = tag + 1;
    }
    return at == body.size_bytes;
}

bool chunk_check_records(const struct store_header *header, uint64_t key, const unsigned char *bytes,
                         size_t size_bytes, uint32_t *entity_count, struct error *error) {
    const struct chunk_grid grid = header_grid(header);
    uint32_t count = 0;
    for (const unsigned char *cursor = bytes, *end = bytes + size_bytes; cursor < end; count++) {
        if (end - cursor < LENGTH_BYTES + ID_AND_POSITION_BYTES ||
            get_u16(cursor) > end - cursor - LENGTH_BYTES)
            return error_set(error, "its record %u is cut short", count);
        const struct record_body body = record_from_bytes(&cursor);
        if (!has_valid_parts(&header->schema, body) || record_id(body) == 0)
            return error_set(error, "its record %u is malformed", count);
        const double position[3] = {record_coordinate(body, 0), record_coordinate(body, 1),
                                    record_coordinate(body, 2)};
        if (!grid_contains(&grid, position) || key_at(&grid, position) != key)
            return error_set(error, "entity %" PRIu64 " is outside its bounds", record_id(body));
    }
    *entity_count = count;
    return true;
}

bool chunk_check(const struct store_header *header, uint64_t key, uint64_t checksum,
                 struct stored_chunk *chunk, struct error *error) {
    struct error reason;
    if (chunk_checksum(key, chunk->version, chunk->bytes, chunk->size_bytes) != checksum)
        error_set(&reason, "it fails its checksum");
    else if (chunk->version > header->commit)
        error_set(&reason, "it is newer than the store");
    else if (chunk->size_bytes == 0 ||
             chunk_check_records(header, key, chunk->bytes, chunk->size_bytes, &chunk->entity_count, &reason))
        return true;
    return error_set(error, "the chunk at (%g, %g): %.100s", cell_of_key(key, 0) * (double)header->chunk_size,
                     cell_of_key(key, 1) * (double)header->chunk_size, reason.text);
}

bool chunk_check_size(const struct chunk_grid *grid, uint64_t key, size_t size_bytes, struct error *error) {
    if (size_bytes <= MAX_CHUNK_BYTES) return true;
    return error_set_status(error, JOSTLE_E_CAPACITY,
                            "the chunk at (%g, %g) would take more than %d MiB; spread its entities out, or "
                            "use a store with smaller chunks",
                            cell_of_key(key, 0) * grid->chunk_size, cell_of_key(key, 1) * grid->chunk_size,
                            MAX_CHUNK_BYTES >> 20);
}
