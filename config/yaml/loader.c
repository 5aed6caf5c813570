/* Loads settings in three steps:
 *
 * 1. The file's outline is checked against the table of settings, so that an unknown key or a value of the
 *    wrong shape is reported with its line.
 * 2. libcyaml loads every value as a string or a list of strings. Its own conversions are not used, because
 *    they read "flase" as true, "1,000" as 1 and "010" as 8.
 * 3. Each setting's type parses its strings into the target struct. */
#include "config/yaml/loader.h"

#include <cyaml/cyaml.h>
#include <stdarg.h>
#include <string.h>

#include "config/text/keyword.h"
#include "shm/base/array.h"

/* ---- Errors */

struct location location_of_child(const struct location *parent, const struct node *child) {
    struct location location = *parent;
    location.node = child;
    phrase_add(&location.key_path, "%s%.40s", *location.key_path.text ? "." : "", child->key);
    return location;
}

bool location_error(const struct location *location, const char *format, ...) {
    char reason[sizeof location->error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *key_path = location->key_path.text;
    return file_error(location->error, location->outline->path, location->node->line, "%s%s%s", key_path,
                      *key_path ? ": " : "", reason);
}

/* Reports a bad value, together with the values that the setting allows. */
static bool value_error(const struct location *location, const struct setting *setting, const char *reason) {
    struct phrase allowed = {0};
    if (setting->type->describe) setting->type->describe(setting, &allowed);
    return location_error(location, "%s; it must be %s", reason,
                          setting->type->describe ? allowed.text : setting->type->description);
}

/* ---- Step 1: checking the outline */

static const struct setting *find_setting(const struct setting *table, const char *key) {
    for (; table->key; table++)
        if (strcmp(table->key, key) == 0) return table;
    return NULL;
}

/* Wrong indentation puts a valid key into the wrong section. Returns whether the key is valid elsewhere. */
static bool hint_at_section(const char *key, const struct setting *root_table, struct phrase *hint) {
    if (find_setting(root_table, key)) {
        phrase_add(hint, " (it belongs at the top, not indented)");
        return true;
    }
    for (const struct setting *section = root_table; section->key; section++) {
        if (!section->members || !find_setting(section->members, key)) continue;
        phrase_add(hint, " (it belongs indented under %s\"%s:\")", section->collection ? "a name in " : "",
                   section->key);
        return true;
    }
    return false;
}

static struct phrase hint_for_unknown_key(const char *key, const struct setting *table,
                                          const struct setting *root_table) {
    struct phrase hint = {0};
    struct suggestion suggestion = {.typed = key};
    for (; table->key; table++) suggestion_offer(&suggestion, table->key);
    if (strcmp(key, "<<") == 0)
        phrase_add(&hint, " (merging is not supported)");
    else if (strstr(key, "\u00A0"))
        phrase_add(&hint, " (it contains a no-break space: type an ordinary one)");
    else if (strpbrk(key, ":="))
        phrase_add(&hint, " (write \"key: value\", with a space after the colon)");
    else if (*key >= '0' && *key <= '9')
        phrase_add(&hint, " (in braces a comma ends the value: write numbers as 1000 or 0.5)");
    else if (strchr(key, '.'))
        phrase_add(&hint, " (write the section on a line of its own, and its keys indented under it)");
    else if (!hint_at_section(key, root_table, &hint) && suggestion.best)
        phrase_add(&hint, " (did you mean \"%s\"?)", suggestion.best);
    return hint;
}

static bool check_value(const struct location *location, const struct setting *setting) {
    const struct node *node = location->node;
    if (node->kind == NODE_EMPTY)
        return value_error(location, setting, "it has no value (leave the key out to get the default)");
    if (node->kind == NODE_MAP) return value_error(location, setting, "it has keys under it");
    if (setting->type->parse_nested) return true;
    if (node->kind == NODE_LIST && !setting->type->parse_list)
        return value_error(location, setting, "it is a list");
    for (const struct node *item = node->first; item; item = item->next)
        if (item->kind != NODE_SCALAR) return value_error(location, setting, "an item is empty or nested");
    return true;
}

static bool check_is_mapping(const struct location *location, const char *expected_keys) {
    const struct node *node = location->node;
    if (node->kind == NODE_EMPTY || node->kind == NODE_MAP) return true;
    const char *quote = node->kind == NODE_LIST ? "" : "\"";
    return location_error(
        location, "found %s%.40s%s where \"key: value\" lines belong, with a space after the colon; %s",
        quote, node->kind == NODE_LIST ? "a list" : node->text, quote, expected_keys);
}

static bool check_section(const struct location *location, const struct setting *table,
                          const struct setting *root_table);

static bool check_setting(const struct location *location, const struct setting *setting,
                          const struct setting *root_table) {
    if (setting->type) return check_value(location, setting);
    if (!setting->collection) return check_section(location, setting->members, root_table);
    if (!check_is_mapping(location, "each key is a name, with its settings under it")) return false;
    for (const struct node *child = location->node->first; child; child = child->next) {
        const struct location inner = location_of_child(location, child);
        if (!check_section(&inner, setting->members, root_table)) return false;
    }
    return true;
}

static bool check_section(const struct location *location, const struct setting *table,
                          const struct setting *root_table) {
    struct phrase keys = {"the keys here are "};
    for (const struct setting *setting = table; setting->key; setting++)
        phrase_add(&keys, "%s%s", setting == table ? "" : ", ", setting->key);
    if (!check_is_mapping(location, keys.text)) return false;

    for (const struct node *child = location->node->first; child; child = child->next) {
        const struct location inner = location_of_child(location, child);
        const struct setting *setting = find_setting(table, child->key);
        if (!setting)
            return location_error(&inner, "unknown key%s; %s",
                                  hint_for_unknown_key(child->key, table, root_table).text, keys.text);
        if (!check_setting(&inner, setting, root_table)) return false;
    }
    return true;
}

/* ---- Step 2: translating the table into a libcyaml schema
 *
 * The schema cannot be a constant. libcyaml has no type for a mapping whose keys the user chooses, such as
 * `presets`, or for a value that is either a scalar or a list, such as `cores`. The outline supplies those
 * keys and shapes, and the table supplies everything else. */

/* libcyaml loads a mapping into an array of slots, one for each field. */
struct slot {
    void *data; /* a string, an array of strings or an array of slots; NULL if the key is absent */
    uint32_t item_count;
};

static const cyaml_schema_value_t string_schema = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL, char, 0, CYAML_UNLIMITED)};
static const cyaml_schema_value_t list_schema = {CYAML_VALUE_SEQUENCE(
    CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL, char *, &string_schema, 0, CYAML_UNLIMITED)};
static const cyaml_schema_value_t ignored_schema = {.type = CYAML_IGNORE, .flags = CYAML_FLAG_OPTIONAL};

/* Makes `schema` a mapping, and returns its fields for the caller to fill in. `allocations` collects the
 * pointers that must be freed. */
static cyaml_schema_field_t *begin_mapping(struct array *allocations, size_t count,
                                           cyaml_schema_value_t *schema) {
    void **allocation = array_add(allocations, sizeof *allocation);
    if (!allocation) return NULL;
    cyaml_schema_field_t *fields = *allocation = calloc(count + 1, sizeof *fields);
    for (size_t i = 0; fields && i < count; i++) {
        fields[i].data_offset = (uint32_t)(i * sizeof(struct slot) + offsetof(struct slot, data));
        fields[i].count_offset = (uint32_t)(i * sizeof(struct slot) + offsetof(struct slot, item_count));
        fields[i].count_size = sizeof(uint32_t);
    }
    *schema = (cyaml_schema_value_t){.type = CYAML_MAPPING,
                                     .flags = CYAML_FLAG_POINTER_NULL_STR | CYAML_FLAG_OPTIONAL,
                                     .data_size = (uint32_t)((count + 1) * sizeof(struct slot)),
                                     .mapping.fields = fields};
    return fields;
}

static bool build_section(struct array *allocations, const struct setting *table, const struct node *node,
                          cyaml_schema_value_t *schema);

static bool build_setting(struct array *allocations, const struct setting *setting, const struct node *node,
                          cyaml_schema_value_t *schema) {
    if (!node || (setting->type && setting->type->parse_nested)) {
        *schema = ignored_schema;
    } else if (setting->type) {
        *schema = node->kind == NODE_LIST ? list_schema : string_schema;
    } else if (setting->collection) {
        cyaml_schema_field_t *field = begin_mapping(allocations, node_child_count(node), schema);
        if (!field) return false;
        for (const struct node *child = node->first; child; child = child->next, field++) {
            field->key = child->key;
            if (!build_section(allocations, setting->members, child, &field->value)) return false;
        }
    } else {
        return build_section(allocations, setting->members, node, schema);
    }
    return true;
}

static bool build_section(struct array *allocations, const struct setting *table, const struct node *node,
                          cyaml_schema_value_t *schema) {
    size_t count = 0;
    while (table[count].key) count++;
    cyaml_schema_field_t *fields = begin_mapping(allocations, count, schema);
    if (!fields) return false;
    for (size_t i = 0; i < count; i++) {
        fields[i].key = table[i].key;
        if (!build_setting(allocations, &table[i], node_child(node, table[i].key), &fields[i].value))
            return false;
    }
    return true;
}

/* ---- Step 3: parsing the loaded strings */

static bool parse_value(const struct location *location, const struct setting *setting,
                        const struct slot *slot, void *value) {
    const struct setting_type *type = setting->type;
    struct error reason;
    bool ok;
    if (type->parse_nested)
        ok = type->parse_nested(setting, location->node, value, &reason);
    else if (location->node->kind == NODE_LIST)
        ok = type->parse_list(setting, slot->data, slot->item_count, value, &reason);
    else
        ok = type->parse(setting, slot->data, value, &reason);
    return ok || value_error(location, setting, reason.text);
}

static bool parse_section(const struct location *location, const struct setting *table,
                          const struct slot *slots, void *target);

static bool parse_setting(const struct location *location, const struct setting *setting,
                          const struct slot *slot, void *field) {
    if (setting->type) return parse_value(location, setting, slot, field);
    if (!setting->collection) return parse_section(location, setting->members, slot->data, field);
    const struct slot *entry_slot = slot->data;
    for (const struct node *child = location->node->first; child; child = child->next, entry_slot++) {
        const struct location inner = location_of_child(location, child);
        struct error reason;
        void *entry = setting->collection->add(field, child->key, &reason);
        if (!entry) return location_error(&inner, "%s", reason.text);
        if (!parse_section(&inner, setting->members, entry_slot->data, entry)) return false;
    }
    return true;
}

static bool parse_section(const struct location *location, const struct setting *table,
                          const struct slot *slots, void *target) {
    for (size_t i = 0; table[i].key; i++) {
        const struct node *node = node_child(location->node, table[i].key);
        if (!node) continue;
        const struct location inner = location_of_child(location, node);
        if (!parse_setting(&inner, &table[i], &slots[i], (char *)target + table[i].offset)) return false;
    }
    return true;
}

static bool load_with_schema(const struct location *root, const struct setting *table,
                             const cyaml_schema_value_t *schema, void *target) {
    const cyaml_config_t silent = {.mem_fn = cyaml_mem, .log_level = CYAML_LOG_ERROR};
    cyaml_data_t *slots = NULL;
    const cyaml_err_t err =
        cyaml_load_data(root->outline->bytes, root->outline->size_bytes, &silent, schema, &slots, NULL);
    if (err != CYAML_OK) return location_error(root, "cannot load the file: %s", cyaml_strerror(err));
    const bool ok = parse_section(root, table, slots, target);
    cyaml_free(&silent, schema, slots, 0);
    return ok;
}

bool settings_load(const struct location *root, const struct setting *table, void *target) {
    if (!check_section(root, table, table)) return false;
    if (!root->node->first) return true;
    struct array allocations = {0};
    cyaml_schema_value_t schema;
    const bool ok = build_section(&allocations, table, root->node, &schema)
                        ? load_with_schema(root, table, &schema, target)
                        : error_set(root->error, "out of memory");
    for (size_t i = 0; i < allocations.count; i++) free(((void **)allocations.items)[i]);
    array_free(&allocations);
    return ok;
}

/* ---- Printing */

enum { INDENT = 2 };

static void print_section(const struct setting *table, const void *target, int indent, FILE *out);

static void print_collection(const struct setting *setting, const void *owner, int indent, FILE *out) {
    const char *name;
    const void *entry = setting->collection->get(owner, 0, &name);
    (void)fputs(entry ? "\n" : " {}\n", out);
    for (uint32_t next = 1; entry; entry = setting->collection->get(owner, next++, &name)) {
        (void)fprintf(out, "%*s", indent, "");
        print_yaml_text(name, out);
        (void)fputs(":\n", out);
        print_section(setting->members, entry, indent + INDENT, out);
    }
}

static void print_section(const struct setting *table, const void *target, int indent, FILE *out) {
    for (const struct setting *setting = table; setting->key; setting++) {
        const void *field = (const char *)target + setting->offset;
        (void)fprintf(out, "%*s%s:", indent, "", setting->key);
        if (setting->type) {
            (void)fputc(' ', out);
            setting->type->print(setting, field, out);
            (void)fputc('\n', out);
        } else if (setting->collection) {
            print_collection(setting, field, indent + INDENT, out);
        } else {
            (void)fputc('\n', out);
            print_section(setting->members, field, indent + INDENT, out);
        }
    }
}

void settings_print(const struct setting *table, const void *target, FILE *out) {
    print_section(table, target, 0, out);
}
