/* Validates and edits a store's schema and header, encodes the header, computes checksums, and validates
 * chunks. */
#include "daemon/store/codec/encoding.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "shm/protocol/component_type.h"

/* ---- The schema */

/* Returns the index of the component with exactly that name, or the component count if there is none. */
static uint32_t schema_find(const struct schema *schema, const char *name) {
    uint32_t at = 0;
    while (at < schema->count && strncmp(schema->components[at].name, name, JOSTLE_STORE_NAME_BYTES) != 0)
        at++;
    return at;
}

bool schema_equals(const struct schema *a, const struct schema *b) {
    return a->count == b->count &&
           memcmp(a->components, b->components, a->count * sizeof *a->components) == 0;
}

static bool check_component(const jostle_component *component, struct error *error) {
    const size_t length = strnlen(component->name, sizeof component->name);
    if (length == 0 || length == sizeof component->name)
        return error_set(error, "a component's name must have 1 to %d bytes", JOSTLE_STORE_NAME_BYTES - 1);
    if (component->type != JOSTLE_TYPE_BYTES &&
        (component->size_bytes == 0 || number_type_size(component->type) != component->size_bytes))
        return error_set(error, "component \"%s\": type %u is not a numeric JOSTLE_TYPE_* of that size",
                         component->name, component->type);
    if (component->size_bytes == 0 || component->size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return error_set(error, "component \"%s\" has %u bytes; it must have 1 to %d", component->name,
                         component->size_bytes, JOSTLE_MAX_COMPONENT_BYTES);
    return true;
}

bool schema_append(struct schema *schema, const jostle_component *component, struct error *error) {
    if (!check_component(component, error)) return false;
    if (schema_find(schema, component->name) < schema->count)
        return error_set(error, "the store has a component \"%s\" already", component->name);
    uint32_t total_bytes = component->size_bytes;
    for (uint32_t i = 0; i < schema->count; i++) total_bytes += schema->components[i].size_bytes;
    if (schema->count == JOSTLE_MAX_COMPONENTS || total_bytes > JOSTLE_MAX_ENTITY_BYTES)
        return error_set_status(
            error, JOSTLE_E_CAPACITY,
            "no room for component \"%s\": a store may have %d components, of %d bytes together",
            component->name, JOSTLE_MAX_COMPONENTS, JOSTLE_MAX_ENTITY_BYTES);
    jostle_component *added = &schema->components[schema->count++];
    *added = (jostle_component){.size_bytes = component->size_bytes, .type = component->type};
    memcpy(added->name, component->name, strlen(component->name));
    return true;
}

/* Compares in the thread's locale. Names that are not valid text in that locale are compared as ASCII. */
static bool equal_ignoring_case(const char *a, const char *b) {
    wchar_t wide_a[JOSTLE_STORE_NAME_BYTES], wide_b[JOSTLE_STORE_NAME_BYTES];
    if (mbstowcs(wide_a, a, JOSTLE_STORE_NAME_BYTES) == (size_t)-1 ||
        mbstowcs(wide_b, b, JOSTLE_STORE_NAME_BYTES) == (size_t)-1)
        return strcasecmp(a, b) == 0;
    return wcscasecmp(wide_a, wide_b) == 0;
}

/* Fails if the name differs only in case from that of any component but the one at index `excluded`. */
static bool check_case(const struct schema *schema, const char *name, uint32_t excluded,
                       struct error *error) {
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), previous_locale = uselocale(utf8);
    uint32_t at = 0;
    while (at < schema->count && (at == excluded || !equal_ignoring_case(schema->components[at].name, name)))
        at++;
    (void)uselocale(previous_locale);
    if (utf8) freelocale(utf8);
    return at == schema->count ||
           error_set_status(error, JOSTLE_E_MISMATCH,
                            "component \"%s\" differs only in case from the store's \"%s\"; use that "
                            "spelling, or rename the store's with `jostlectl store rename-component`",
                            name, schema->components[at].name);
}

static bool match_component(jostle_component *known, const jostle_component *given, struct error *error) {
    if (known->size_bytes != given->size_bytes)
        return error_set_status(error, JOSTLE_E_MISMATCH,
                                "component \"%s\" has %u bytes in this store, not %u; give the new one "
                                "another name, or run `jostlectl store resize-component`",
                                given->name, known->size_bytes, given->size_bytes);
    if (known->type == JOSTLE_TYPE_BYTES) known->type = given->type;
    return given->type == JOSTLE_TYPE_BYTES || given->type == known->type ||
           error_set_status(error, JOSTLE_E_MISMATCH,
                            "component \"%s\" is %s in this store, not %s; use that type, or convert it with "
                            "`jostlectl store resize-component`",
                            given->name, component_type_name(known).text, component_type_name(given).text);
}

bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct error *error) {
    if (!check_component(component, error)) return false;
    const uint32_t at = schema_find(schema, component->name);
    const bool is_defined = at < schema->count ? match_component(&schema->components[at], component, error)
                                               : check_case(schema, component->name, UINT32_MAX, error) &&
                                                     schema_append(schema, component, error);
    if (is_defined) *index = at;
    return is_defined;
}

static bool apply_alteration(const struct store_alter *request, jostle_component *component,
                             struct error *error) {
    const jostle_component *wanted = &request->wanted;
    if (request->alteration == ALTER_RENAME) {
        memcpy(component->name, wanted->name, sizeof component->name);
        return true;
    }
    if (request->alteration != ALTER_RESIZE) return error_set(error, "the alteration is unknown");
    if (component->type == JOSTLE_TYPE_BYTES && wanted->type != JOSTLE_TYPE_BYTES &&
        component->size_bytes != wanted->size_bytes)
        return error_set(error,
                         "component \"%s\" has no type, so its values cannot be converted to %s; first give "
                         "it the type of %u bytes that it holds",
                         component->name, component_type_name(wanted).text, component->size_bytes);
    component->size_bytes = wanted->size_bytes;
    component->type = wanted->type;
    return true;
}

bool schema_alter(const struct schema *schema, const struct store_alter *request, struct schema *altered,
                  uint32_t *index, struct error *error) {
    *index = schema_find(schema, request->name);
    if (*index == schema->count)
        return error_set_status(error, JOSTLE_E_NOT_FOUND, "the store has no component \"%.63s\"",
                                request->name);
    *altered = (struct schema){.count = 0};
    for (uint32_t i = 0; i < schema->count; i++) {
        jostle_component component = schema->components[i];
        if (i == *index && request->alteration == ALTER_DROP) continue;
        if ((i == *index && !apply_alteration(request, &component, error)) ||
            !schema_append(altered, &component, error))
            return false;
    }
    return request->alteration != ALTER_RENAME || check_case(altered, request->wanted.name, *index, error);
}

/* ---- The header */

bool header_check_grid(const struct store_header *header, struct error *error) {
    const float units = header->units_per_metre;
    if (!(units >= MIN_UNITS_PER_METRE && units <= MAX_UNITS_PER_METRE))
        return error_set(error, "units_per_metre is %g; it must be from %g to %g", units, MIN_UNITS_PER_METRE,
                         MAX_UNITS_PER_METRE);
    const float min = MIN_CHUNK_SIZE_M * units, max = MAX_CHUNK_SIZE_M * units;
    if (!(header->chunk_size >= min && header->chunk_size <= max))
        return error_set(error, "chunk_size is %g; it must be from %g to %g", header->chunk_size, min, max);
    if (header->up_axis != JOSTLE_UP_Z && header->up_axis != JOSTLE_UP_Y)
        return error_set(error, "up_axis is %u; it must be JOSTLE_UP_Z or JOSTLE_UP_Y", header->up_axis);
    return true;
}

void header_track_id(struct store_header *header, uint64_t id) {
    if (id > header->highest_id) header->highest_id = id;
    if (id >= header->next_id && id < AUTO_IDS_END) header->next_id = id + 1;
}

bool header_check_capacity(const struct store_header *header, uint64_t more, uint64_t limit,
                           struct error *error) {
    if (more == 0 || header->entity_count + more <= limit) return true;
    return error_set_status(error, JOSTLE_E_CAPACITY,
                            "the store is full: it has %" PRIu64 " entities, and %" PRIu64
                            " more would exceed the limit of %" PRIu64
                            "; remove some, or raise store.entities",
                            header->entity_count, more, limit);
}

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

/* ---- Encoding the header */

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
