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
enum { COMPONENT_SIZE_AT = JOSTLE_STORE_NAME_BYTES, COMPONENT_TYPE_AT = COMPONENT_SIZE_AT + 2 };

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
        put_u16(bytes + component_at(i) + COMPONENT_SIZE_AT, (uint16_t)component->size_bytes);
        put_u16(bytes + component_at(i) + COMPONENT_TYPE_AT, (uint16_t)component->type);
    }
    put_u32(bytes + component_at(header->schema.count), header->flags);
    return component_at(header->schema.count) + HEADER_FLAGS_BYTES;
}

bool header_decode_figures(const unsigned char *bytes, size_t size_bytes, struct store_header *header) {
    if (size_bytes < HEADER_FIXED_BYTES || get_u32(bytes + COMPONENTS_AT) > JOSTLE_MAX_COMPONENTS)
        return false;
    const size_t flags_at = component_at(get_u32(bytes + COMPONENTS_AT));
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
    struct failure ignored;
    *header = (struct store_header){.commit = 0};
    if (!header_decode_figures(bytes, size_bytes, header)) return false;
    for (uint32_t i = 0; i < get_u32(bytes + COMPONENTS_AT); i++) {
        jostle_component component = {.size_bytes = get_u16(bytes + component_at(i) + COMPONENT_SIZE_AT),
                                      .type = get_u16(bytes + component_at(i) + COMPONENT_TYPE_AT)};
        memcpy(component.name, bytes + component_at(i), sizeof component.name);
        if (!schema_append(&header->schema, &component, &ignored)) return false;
    }
    return header->next_id >= FIRST_CHOSEN_ID && header->commit <= INT64_MAX &&
           !(header->flags & ~(uint32_t)HEADER_FLAGS) && header_check_shape(header, &ignored);
}
