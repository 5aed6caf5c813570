/* libcyaml loads every value as an optional string, and the setting's type parses it: libcyaml's own
 * conversions read "flase" as true and "100k" as 100.
 *
 * A libcyaml schema cannot say "a scalar or a list" or "any key", so it is built for each file, with the
 * outline to settle those. */
#include <cyaml/cyaml.h>
#include <stdlib.h>

#include "config/yaml/document.h"

/* A mapping loads as an array of these, one for each of its fields. */
struct slot {
    void *data; /* a string, an array of strings or an array of slots; NULL if absent */
    uint32_t item_count;
};

/* The fields of one mapping, in a chain so that all can be freed. */
struct field_block {
    struct field_block *next;
    cyaml_schema_field_t fields[];
};

static const cyaml_schema_value_t string_schema = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 0, CYAML_UNLIMITED)};

static cyaml_schema_field_t *start_mapping(struct field_block **blocks, size_t count,
                                           cyaml_schema_value_t *schema) {
    struct field_block *block = calloc(1, sizeof *block + (count + 1) * sizeof *block->fields);
    if (!block) return NULL;
    block->next = *blocks;
    *blocks = block;
    for (size_t i = 0; i < count; i++) {
        block->fields[i].data_offset = (uint32_t)(i * sizeof(struct slot) + offsetof(struct slot, data));
        block->fields[i].count_offset =
            (uint32_t)(i * sizeof(struct slot) + offsetof(struct slot, item_count));
        block->fields[i].count_size = sizeof(uint32_t);
    }
    *schema = (cyaml_schema_value_t){.type = CYAML_MAPPING,
                                     .flags = CYAML_FLAG_POINTER_NULL_STR | CYAML_FLAG_OPTIONAL,
                                     .data_size = (uint32_t)((count + 1) * sizeof(struct slot)),
                                     .mapping.fields = block->fields};
    return block->fields;
}

static cyaml_schema_value_t value_schema(const struct node *node) {
    const cyaml_schema_value_t list = {
        CYAML_VALUE_SEQUENCE(CYAML_FLAG_POINTER, char *, &string_schema, 0, CYAML_UNLIMITED)};
    cyaml_schema_value_t schema = node && node->kind == NODE_LIST ? list : string_schema;
    schema.flags |= CYAML_FLAG_OPTIONAL;
    return schema;
}

static bool build_section(struct field_block **blocks, const struct setting *table, const struct node *node,
                          cyaml_schema_value_t *schema);

static bool build_collection(struct field_block **blocks, const struct setting *members,
                             const struct node *node, cyaml_schema_value_t *schema) {
    cyaml_schema_field_t *field = start_mapping(blocks, node_child_count(node), schema);
    if (!field) return false;
    for (const struct node *child = node ? node->first : NULL; child; child = child->next, field++) {
        field->key = child->key;
        if (!build_section(blocks, members, child, &field->value)) return false;
    }
    return true;
}

static bool build_setting(struct field_block **blocks, const struct setting *setting, const struct node *node,
                          cyaml_schema_value_t *schema) {
    if (setting->collection) return build_collection(blocks, setting->members, node, schema);
    if (setting->members) return build_section(blocks, setting->members, node, schema);
    const cyaml_schema_value_t ignored = {.type = CYAML_IGNORE, .flags = CYAML_FLAG_OPTIONAL};
    *schema = setting->type->parse_node ? ignored : value_schema(node);
    return true;
}

static bool build_section(struct field_block **blocks, const struct setting *table, const struct node *node,
                          cyaml_schema_value_t *schema) {
    size_t count = 0;
    while (table[count].key) count++;
    cyaml_schema_field_t *fields = start_mapping(blocks, count, schema);
    if (!fields) return false;
    for (size_t i = 0; i < count; i++) {
        fields[i].key = table[i].key;
        if (!build_setting(blocks, &table[i], node_child(node, table[i].key), &fields[i].value)) return false;
    }
    return true;
}

static void free_blocks(struct field_block *block) {
    while (block) {
        struct field_block *next = block->next;
        free(block);
        block = next;
    }
}

static bool apply_section(const struct place *place, const struct setting *table, const struct slot *slots,
                          void *target);

static bool apply_value(const struct place *place, const struct setting *setting, const struct slot *slot,
                        void *value) {
    struct error reason;
    if (setting->type->parse_node)
        return setting->type->parse_node(setting, place->node, value, &reason) ||
               refuse_value(place, setting, reason.text);
    const bool ok = place->node->kind == NODE_LIST
                        ? setting->type->parse_list(slot->data, slot->item_count, value, &reason)
                        : setting->type->parse(setting, slot->data, value, &reason);
    return ok || refuse_value(place, setting, reason.text);
}

static bool apply_collection(const struct place *place, const struct setting *setting,
                             const struct slot *slot, void *owner) {
    for (const struct node *child = place->node->first; child; child = child->next, slot++) {
        const struct place inner = place_of_child(place, child);
        struct error reason;
        void *target = setting->collection->add(owner, child->key, &reason);
        if (!target) return refuse_in(&inner, "%s", reason.text);
        if (!apply_section(&inner, setting->members, slot->data, target)) return false;
    }
    return true;
}

static bool apply_setting(const struct place *place, const struct setting *setting, const struct slot *slot,
                          void *target) {
    if (setting->type) return apply_value(place, setting, slot, target);
    if (setting->collection) return apply_collection(place, setting, slot->data, target);
    return apply_section(place, setting->members, slot->data, target);
}

static bool apply_section(const struct place *place, const struct setting *table, const struct slot *slots,
                          void *target) {
    for (size_t i = 0; table[i].key; i++) {
        const struct node *node = node_child(place->node, table[i].key);
        if (!node) continue;
        const struct place inner = place_of_child(place, node);
        if (!apply_setting(&inner, &table[i], &slots[i], (char *)target + table[i].offset)) return false;
    }
    return true;
}

static bool load_with_schema(const struct place *top, const struct setting *table,
                             const cyaml_schema_value_t *schema, void *target) {
    const cyaml_config_t silent = {.mem_fn = cyaml_mem, .log_level = CYAML_LOG_ERROR};
    cyaml_data_t *slots = NULL;
    const cyaml_err_t err =
        cyaml_load_data(top->source->bytes, top->source->size, &silent, schema, &slots, NULL);
    if (err != CYAML_OK) return refuse_in(top, "cannot load the file: %s", cyaml_strerror(err));
    const bool ok = apply_section(top, table, slots, target);
    cyaml_free(&silent, schema, slots, 0);
    return ok;
}

bool document_load(const struct place *top, const struct setting *table, void *target) {
    if (!top->node->first) return true;
    struct field_block *blocks = NULL;
    cyaml_schema_value_t schema;
    const bool ok = build_section(&blocks, table, top->node, &schema)
                        ? load_with_schema(top, table, &schema, target)
                        : error_set(top->error, "out of memory");
    free_blocks(blocks);
    return ok;
}
