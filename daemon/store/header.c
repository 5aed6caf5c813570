#include "daemon/store/header.h"

#include <inttypes.h>
#include <string.h>

bool header_check_shape(const struct store_header *header, struct failure *failure) {
    const float units = header->units_per_metre;
    if (!(units >= MIN_UNITS_PER_METRE && units <= MAX_UNITS_PER_METRE))
        return failed(failure, REFUSAL_INVALID, "units_per_metre is %g; it must be from %g to %g", units,
                      MIN_UNITS_PER_METRE, MAX_UNITS_PER_METRE);
    const float least = MIN_CHUNK_SIZE_M * units, most = MAX_CHUNK_SIZE_M * units;
    if (!(header->chunk_size >= least && header->chunk_size <= most))
        return failed(failure, REFUSAL_INVALID, "chunk_size is %g; it must be from %g to %g",
                      header->chunk_size, least, most);
    if (header->up_axis != JOSTLE_UP_Z && header->up_axis != JOSTLE_UP_Y)
        return failed(failure, REFUSAL_INVALID, "up_axis is %u; it must be JOSTLE_UP_Z or JOSTLE_UP_Y",
                      header->up_axis);
    return true;
}

void header_note_id(struct store_header *header, uint64_t id) {
    if (id > header->highest_id) header->highest_id = id;
    if (id >= header->next_id && id < CHOSEN_IDS_END) header->next_id = id + 1;
}

bool header_check_room(const struct store_header *header, uint64_t more, uint64_t limit,
                       struct failure *failure) {
    if (more == 0 || header->entity_count + more <= limit) return true;
    return failed(failure, REFUSAL_CAPACITY,
                  "the store is full: it has %" PRIu64 " entities, and %" PRIu64
                  " more would pass the limit of %" PRIu64 "; remove some, or raise store.entities",
                  header->entity_count, more, limit);
}

static bool check_component(const jostle_component *component, struct failure *failure) {
    const size_t length = strnlen(component->name, sizeof component->name);
    if (length == 0 || length == sizeof component->name)
        return failed(failure, REFUSAL_INVALID, "a component's name must have 1 to %d bytes",
                      JOSTLE_STORE_NAME_BYTES - 1);
    if (component->size_bytes == 0 || component->size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return failed(failure, REFUSAL_INVALID, "component \"%s\" has %u bytes; it must have 1 to %d",
                      component->name, component->size_bytes, JOSTLE_MAX_COMPONENT_BYTES);
    if (component->reserved)
        return failed(failure, REFUSAL_INVALID, "component \"%s\": reserved must be 0", component->name);
    return true;
}

static bool add_component(struct schema *schema, const jostle_component *component, struct failure *failure) {
    uint32_t total_bytes = component->size_bytes;
    for (uint32_t i = 0; i < schema->count; i++) total_bytes += schema->components[i].size_bytes;
    if (schema->count == JOSTLE_MAX_COMPONENTS || total_bytes > JOSTLE_MAX_ENTITY_BYTES)
        return failed(failure, REFUSAL_CAPACITY,
                      "no room for component \"%s\": a store may have %d components, of %d bytes together",
                      component->name, JOSTLE_MAX_COMPONENTS, JOSTLE_MAX_ENTITY_BYTES);
    jostle_component *added = &schema->components[schema->count++];
    *added = (jostle_component){.size_bytes = component->size_bytes};
    memcpy(added->name, component->name, strlen(component->name));
    return true;
}

bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct failure *failure) {
    if (!check_component(component, failure)) return false;
    uint32_t at = 0;
    while (at < schema->count && strcmp(schema->components[at].name, component->name) != 0) at++;
    if (at == schema->count && !add_component(schema, component, failure)) return false;
    if (schema->components[at].size_bytes != component->size_bytes)
        return failed(failure, REFUSAL_MISMATCH,
                      "component \"%s\" has %u bytes in this store, not %u; give the new one another name",
                      component->name, schema->components[at].size_bytes, component->size_bytes);
    *index = at;
    return true;
}
