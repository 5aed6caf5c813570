#include "daemon/store/header_codec.h"

#include "daemon/store/bytes.h"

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

static size_t component_at(uint32_t index) {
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
        memcpy(bytes + component_at(i), component->name, sizeof component->name);
        put_u32(bytes + component_at(i) + sizeof component->name, component->size_bytes);
    }
    return component_at(header->schema.count);
}

bool header_decode(const unsigned char *bytes, size_t size_bytes, struct store_header *header) {
    if (size_bytes < HEADER_FIXED_BYTES) return false;
    const uint32_t component_count = get_u32(bytes + COMPONENTS_AT);
    if (component_count > JOSTLE_MAX_COMPONENTS || size_bytes != component_at(component_count)) return false;
    *header = (struct store_header){.owner = get_u32(bytes + OWNER_AT),
                                    .up_axis = get_u32(bytes + UP_AXIS_AT),
                                    .chunk_size = get_f32(bytes + CHUNK_SIZE_AT),
                                    .units_per_metre = get_f32(bytes + UNITS_AT),
                                    .commit = get_u64(bytes + COMMIT_AT),
                                    .entity_count = get_u64(bytes + ENTITIES_AT),
                                    .chunk_count = get_u64(bytes + CHUNKS_AT),
                                    .next_id = get_u64(bytes + NEXT_ID_AT),
                                    .highest_id = get_u64(bytes + HIGHEST_ID_AT)};
    struct failure ignored;
    for (uint32_t i = 0; i < component_count; i++) {
        jostle_component component = {.size_bytes =
                                          get_u32(bytes + component_at(i) + JOSTLE_STORE_NAME_BYTES)};
        memcpy(component.name, bytes + component_at(i), sizeof component.name);
        uint32_t index;
        if (!schema_define(&header->schema, &component, &index, &ignored) || index != i) return false;
    }
    return header->next_id >= FIRST_CHOSEN_ID && header->commit <= INT64_MAX &&
           header_check_shape(header, &ignored);
}
