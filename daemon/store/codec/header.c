/* Validates and edits a store's schema and header. */
#include "daemon/store/codec/header.h"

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
