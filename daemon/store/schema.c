#include "daemon/store/schema.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "shm/protocol/component_type.h"

uint32_t schema_find(const struct schema *schema, const char *name) {
    uint32_t at = 0;
    while (at < schema->count && strncmp(schema->components[at].name, name, JOSTLE_STORE_NAME_BYTES) != 0)
        at++;
    return at;
}

bool schema_equals(const struct schema *a, const struct schema *b) {
    return a->count == b->count &&
           memcmp(a->components, b->components, a->count * sizeof *a->components) == 0;
}

static bool check_component(const jostle_component *component, struct failure *failure) {
    const size_t length = strnlen(component->name, sizeof component->name);
    if (length == 0 || length == sizeof component->name)
        return failed(failure, JOSTLE_E_INVALID, "a component's name must have 1 to %d bytes",
                      JOSTLE_STORE_NAME_BYTES - 1);
    if (component->type != JOSTLE_TYPE_BYTES &&
        (component->size_bytes == 0 || number_type_size(component->type) != component->size_bytes))
        return failed(failure, JOSTLE_E_INVALID, "component \"%s\": type %u is no JOSTLE_TYPE_* of a number",
                      component->name, component->type);
    if (component->size_bytes == 0 || component->size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return failed(failure, JOSTLE_E_INVALID, "component \"%s\" has %u bytes; it must have 1 to %d",
                      component->name, component->size_bytes, JOSTLE_MAX_COMPONENT_BYTES);
    return true;
}

bool schema_append(struct schema *schema, const jostle_component *component, struct failure *failure) {
    if (!check_component(component, failure)) return false;
    if (schema_find(schema, component->name) < schema->count)
        return failed(failure, JOSTLE_E_INVALID, "the store has a component \"%s\" already", component->name);
    uint32_t total_bytes = component->size_bytes;
    for (uint32_t i = 0; i < schema->count; i++) total_bytes += schema->components[i].size_bytes;
    if (schema->count == JOSTLE_MAX_COMPONENTS || total_bytes > JOSTLE_MAX_ENTITY_BYTES)
        return failed(failure, JOSTLE_E_CAPACITY,
                      "no room for component \"%s\": a store may have %d components, of %d bytes together",
                      component->name, JOSTLE_MAX_COMPONENTS, JOSTLE_MAX_ENTITY_BYTES);
    jostle_component *added = &schema->components[schema->count++];
    *added = (jostle_component){.size_bytes = component->size_bytes, .type = component->type};
    memcpy(added->name, component->name, strlen(component->name));
    return true;
}

/* In the thread's locale. Names that are not text in it are compared as ASCII. */
static bool are_alike(const char *a, const char *b) {
    wchar_t wide_a[JOSTLE_STORE_NAME_BYTES], wide_b[JOSTLE_STORE_NAME_BYTES];
    if (mbstowcs(wide_a, a, JOSTLE_STORE_NAME_BYTES) == (size_t)-1 ||
        mbstowcs(wide_b, b, JOSTLE_STORE_NAME_BYTES) == (size_t)-1)
        return strcasecmp(a, b) == 0;
    return wcscasecmp(wide_a, wide_b) == 0;
}

/* Refuses a name that differs only in case from that of a component other than the excepted one. */
static bool check_case(const struct schema *schema, const char *name, uint32_t excepted,
                       struct failure *failure) {
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    uint32_t at = 0;
    while (at < schema->count && (at == excepted || !are_alike(schema->components[at].name, name))) at++;
    (void)uselocale(before);
    if (utf8) freelocale(utf8);
    return at == schema->count ||
           failed(failure, JOSTLE_E_MISMATCH,
                  "component \"%s\" differs only in case from the store's \"%s\"; spell it so, or change the "
                  "store's with `jostlectl store rename-component`",
                  name, schema->components[at].name);
}

static bool match_component(jostle_component *known, const jostle_component *given, struct failure *failure) {
    if (known->size_bytes != given->size_bytes)
        return failed(
            failure, JOSTLE_E_MISMATCH,
            "component \"%s\" has %u bytes in this store, not %u; give the new one another name, or "
            "run `jostlectl store resize-component`",
            given->name, known->size_bytes, given->size_bytes);
    if (known->type == JOSTLE_TYPE_BYTES) known->type = given->type;
    return given->type == JOSTLE_TYPE_BYTES || given->type == known->type ||
           failed(failure, JOSTLE_E_MISMATCH,
                  "component \"%s\" is %s in this store, not %s; use that type, or convert it with "
                  "`jostlectl store resize-component`",
                  given->name, component_type_name(known).text, component_type_name(given).text);
}

bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct failure *failure) {
    if (!check_component(component, failure)) return false;
    const uint32_t at = schema_find(schema, component->name);
    const bool is_defined = at < schema->count ? match_component(&schema->components[at], component, failure)
                                               : check_case(schema, component->name, UINT32_MAX, failure) &&
                                                     schema_append(schema, component, failure);
    if (is_defined) *index = at;
    return is_defined;
}

static bool apply_alteration(const struct store_alter *request, jostle_component *component,
                             struct failure *failure) {
    const jostle_component *wanted = &request->wanted;
    if (request->alteration == ALTER_RENAME) {
        memcpy(component->name, wanted->name, sizeof component->name);
        return true;
    }
    if (request->alteration != ALTER_RESIZE)
        return failed(failure, JOSTLE_E_INVALID, "the alteration is unknown");
    if (component->type == JOSTLE_TYPE_BYTES && wanted->type != JOSTLE_TYPE_BYTES &&
        component->size_bytes != wanted->size_bytes)
        return failed(
            failure, JOSTLE_E_INVALID,
            "component \"%s\" has no type, so its values cannot be converted to %s; first give it the "
            "type of %u bytes that it holds",
            component->name, component_type_name(wanted).text, component->size_bytes);
    component->size_bytes = wanted->size_bytes;
    component->type = wanted->type;
    return true;
}

bool schema_alter(const struct schema *schema, const struct store_alter *request, struct schema *altered,
                  uint32_t *index, struct failure *failure) {
    *index = schema_find(schema, request->name);
    if (*index == schema->count)
        return failed(failure, JOSTLE_E_NOT_FOUND, "the store has no component \"%.63s\"", request->name);
    *altered = (struct schema){.count = 0};
    for (uint32_t i = 0; i < schema->count; i++) {
        jostle_component component = schema->components[i];
        if (i == *index && request->alteration == ALTER_DROP) continue;
        if ((i == *index && !apply_alteration(request, &component, failure)) ||
            !schema_append(altered, &component, failure))
            return false;
    }
    return request->alteration != ALTER_RENAME || check_case(altered, request->wanted.name, *index, failure);
}
