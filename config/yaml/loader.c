/* Walks a YAML document together with a table of settings to fill in a struct, and prints a struct as YAML.
 */
#include <stdarg.h>
#include <string.h>

#include "config/text/keyword.h"
#include "config/yaml/setting.h"
#include "shm/base/text.h"

/* ---- Errors */

struct location location_of_child(const struct location *parent, const struct node *child) {
    struct location location = *parent;
    location.node = child;
    APPEND(&location.key_path, "%s%.40s", *location.key_path.text ? "." : "", child->key);
    return location;
}

bool location_error(const struct location *location, const char *format, ...) {
    char reason[sizeof location->error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *key_path = location->key_path.text;
    return file_error(location->error, location->path, location->node->line, "%s%s%s", key_path,
                      *key_path ? ": " : "", reason);
}

/* Reports a bad value, together with the values that the setting allows. */
static bool value_error(const struct location *location, const struct setting *setting, const char *reason) {
    struct phrase allowed = {0};
    if (setting->type->describe) setting->type->describe(setting, &allowed);
    return location_error(location, "%s; it must be %s", reason,
                          setting->type->describe ? allowed.text : setting->type->description);
}

static const struct setting *find_setting(const struct setting *table, const char *key) {
    for (; table->key; table++)
        if (strcmp(table->key, key) == 0) return table;
    return NULL;
}

/* Wrong indentation puts a valid key into the wrong section. Returns whether the key is valid elsewhere. */
static bool hint_at_section(const char *key, const struct setting *root_table, struct phrase *hint) {
    if (find_setting(root_table, key)) {
        APPEND(hint, " (it belongs at the top, not indented)");
        return true;
    }
    for (const struct setting *section = root_table; section->key; section++) {
        if (!section->members || !find_setting(section->members, key)) continue;
        APPEND(hint, " (it belongs indented under %s\"%s:\")", section->collection ? "a name in " : "",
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
        APPEND(&hint, " (merging is not supported)");
    else if (strstr(key, "\u00A0"))
        APPEND(&hint, " (it contains a no-break space: type an ordinary one)");
    else if (strpbrk(key, ":="))
        APPEND(&hint, " (write \"key: value\", with a space after the colon)");
    else if (*key >= '0' && *key <= '9')
        APPEND(&hint, " (in braces a comma ends the value: write numbers as 1000 or 0.5)");
    else if (strchr(key, '.'))
        APPEND(&hint, " (write the section on a line of its own, and its keys indented under it)");
    else if (!hint_at_section(key, root_table, &hint) && suggestion.best)
        APPEND(&hint, " (did you mean \"%s\"?)", suggestion.best);
    return hint;
}

/* ---- Loading */

static bool parse_value(const struct setting *setting, const struct node *node, void *value,
                        struct error *reason) {
    const struct setting_type *type = setting->type;
    if (node->kind == NODE_EMPTY)
        return error_set(reason, "it has no value (leave the key out to get the default)");
    if (node->kind == NODE_MAP) return error_set(reason, "it has keys under it");
    if (node->kind == NODE_SCALAR) return type->parse(setting, node->text, value, reason);
    if (!type->parse_list) return error_set(reason, "it is a list");
    for (const struct node *item = node->first; item && !type->is_nested; item = item->next)
        if (item->kind != NODE_SCALAR) return error_set(reason, "an item is empty or nested");
    return type->parse_list(setting, node, value, reason);
}

static bool check_is_mapping(const struct location *location, const char *expected_keys) {
    const struct node *node = location->node;
    if (node->kind == NODE_EMPTY || node->kind == NODE_MAP) return true;
    const char *quote = node->kind == NODE_LIST ? "" : "\"";
    return location_error(
        location, "found %s%.40s%s where \"key: value\" lines belong, with a space after the colon; %s",
        quote, node->kind == NODE_LIST ? "a list" : node->text, quote, expected_keys);
}

static bool is_per_client_limit_of(const char *key, const char *total) {
    return strncmp(key, total, strlen(total)) == 0 && strcmp(key + strlen(total), "_per_client") == 0;
}

/* The capacity's keys come in pairs, and would not fit in a message if both were written out. */
static struct phrase list_keys(const struct setting *table) {
    struct phrase keys = {"the keys here are "};
    for (const struct setting *setting = table; setting->key; setting++)
        if (setting != table && is_per_client_limit_of(setting->key, setting[-1].key))
            APPEND(&keys, "[_per_client]");
        else
            APPEND(&keys, "%s%s", setting == table ? "" : ", ", setting->key);
    return keys;
}

static bool check_keys(const struct location *location, const struct setting *table,
                       const struct setting *root_table) {
    const struct phrase keys = list_keys(table);
    if (!check_is_mapping(location, keys.text)) return false;

    for (const struct node *child = location->node->first; child; child = child->next) {
        if (find_setting(table, child->key)) continue;
        const struct location inner = location_of_child(location, child);
        return location_error(&inner, "unknown key%s; %s",
                              hint_for_unknown_key(child->key, table, root_table).text, keys.text);
    }
    return true;
}

static bool load_section(const struct location *location, const struct setting *table,
                         const struct setting *root_table, void *target);

static bool load_setting(const struct location *location, const struct setting *setting,
                         const struct setting *root_table, void *field) {
    struct error reason;
    if (setting->type)
        return parse_value(setting, location->node, field, &reason) ||
               value_error(location, setting, reason.text);
    if (!setting->collection) return load_section(location, setting->members, root_table, field);

    if (!check_is_mapping(location, "each key is a name, with its settings under it")) return false;
    for (const struct node *child = location->node->first; child; child = child->next) {
        const struct location inner = location_of_child(location, child);
        void *entry = setting->collection->add(field, child->key, &reason);
        if (!entry) return location_error(&inner, "%s", reason.text);
        if (!load_section(&inner, setting->members, root_table, entry)) return false;
    }
    return true;
}

/* The keys are checked before the values, because one mistake can spoil both, and the error about the key
 * explains it better. For example, {agents: 1,000} has the value 1 and the key 000. */
static bool load_section(const struct location *location, const struct setting *table,
                         const struct setting *root_table, void *target) {
    if (!check_keys(location, table, root_table)) return false;
    for (const struct setting *setting = table; setting->key; setting++) {
        const struct node *node = node_child(location->node, setting->key);
        if (!node) continue;
        const struct location inner = location_of_child(location, node);
        if (!load_setting(&inner, setting, root_table, (char *)target + setting->offset)) return false;
    }
    return true;
}

bool settings_load(const struct location *root, const struct setting *table, void *target) {
    return load_section(root, table, table, target);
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
