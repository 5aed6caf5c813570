#include <string.h>

#include "config/yaml/document.h"
#include "config/yaml/spelling.h"

static bool check_section(const struct place *place, const struct setting *table, const struct setting *top);

static const struct setting *find_setting(const struct setting *table, const char *key) {
    for (; table->key; table++)
        if (strcmp(table->key, key) == 0) return table;
    return NULL;
}

static struct phrase list_keys(const struct setting *table) {
    struct phrase keys = {0};
    for (const struct setting *setting = table; setting->key; setting++)
        phrase_add(&keys, "%s%s", setting == table ? "" : ", ", setting->key);
    return keys;
}

/* Wrong indentation leaves a good key in the wrong section. */
static bool hint_at_home(const char *key, const struct setting *top, struct phrase *hint) {
    if (find_setting(top, key)) {
        phrase_add(hint, " (it belongs at the top, not indented)");
        return true;
    }
    for (const struct setting *section = top; section->key; section++) {
        if (!section->members || !find_setting(section->members, key)) continue;
        phrase_add(hint, " (it belongs indented under %s\"%s:\")", section->collection ? "a name in " : "",
                   section->key);
        return true;
    }
    return false;
}

static void hint_at_spelling(const char *key, const struct setting *table, struct phrase *hint) {
    struct suggestion suggestion = {.typed = key};
    for (; table->key; table++) suggestion_offer(&suggestion, table->key);
    if (suggestion.best) phrase_add(hint, " (did you mean \"%s\"?)", suggestion.best);
}

static struct phrase hint_for_key(const char *key, const struct setting *table, const struct setting *top) {
    struct phrase hint = {0};
    if (strcmp(key, "<<") == 0)
        phrase_add(&hint, " (merging is not supported)");
    else if (strstr(key, "\u00A0"))
        phrase_add(&hint, " (it holds a no-break space: type an ordinary one)");
    else if (strpbrk(key, ":="))
        phrase_add(&hint, " (write \"key: value\", with a space after the colon)");
    else if (*key >= '0' && *key <= '9')
        phrase_add(&hint, " (in braces a comma ends the value: write numbers as 1000 or 0.5)");
    else if (strchr(key, '.'))
        phrase_add(&hint, " (write the section on a line of its own, and its keys indented under it)");
    else if (!hint_at_home(key, top, &hint))
        hint_at_spelling(key, table, &hint);
    return hint;
}

static bool check_value(const struct place *place, const struct setting *setting) {
    const struct node *node = place->node;
    if (node->kind == NODE_EMPTY)
        return refuse_value(place, setting, "it has no value (leave the key out to get the default)");
    if (node->kind == NODE_MAP) return refuse_value(place, setting, "it has keys under it");
    if (setting->type->parse_node) return true;
    if (node->kind == NODE_LIST && !setting->type->parse_list)
        return refuse_value(place, setting, "it is a list");
    for (const struct node *item = node->first; item; item = item->next)
        if (item->kind != NODE_SCALAR) return refuse_value(place, setting, "an item is empty or nested");
    return true;
}

static bool check_holds_keys(const struct place *place, const char *which_keys) {
    const struct node *node = place->node;
    if (node->kind == NODE_EMPTY || node->kind == NODE_MAP) return true;
    struct phrase found = {0};
    if (node->kind == NODE_LIST)
        phrase_add(&found, "a list");
    else
        phrase_add(&found, "\"%.40s\"", node->text);
    return refuse_in(place, "found %s where \"key: value\" lines belong, with a space after the colon; %s",
                     found.text, which_keys);
}

static bool check_collection(const struct place *place, const struct setting *members,
                             const struct setting *top) {
    if (!check_holds_keys(place, "each key is a name, with its settings under it")) return false;
    for (const struct node *child = place->node->first; child; child = child->next) {
        const struct place inner = place_of_child(place, child);
        if (!check_section(&inner, members, top)) return false;
    }
    return true;
}

static bool check_setting(const struct place *place, const struct setting *setting,
                          const struct setting *top) {
    if (setting->type) return check_value(place, setting);
    if (setting->collection) return check_collection(place, setting->members, top);
    return check_section(place, setting->members, top);
}

static bool check_section(const struct place *place, const struct setting *table, const struct setting *top) {
    const struct phrase keys = list_keys(table);
    struct phrase which_keys = {0};
    phrase_add(&which_keys, "the keys here are %s", keys.text);
    if (!check_holds_keys(place, which_keys.text)) return false;

    for (const struct node *child = place->node->first; child; child = child->next) {
        const struct place inner = place_of_child(place, child);
        const struct setting *setting = find_setting(table, child->key);
        if (!setting) {
            const struct phrase hint = hint_for_key(child->key, table, top);
            return refuse_in(&inner, "unknown key%s; %s", hint.text, which_keys.text);
        }
        if (!check_setting(&inner, setting, top)) return false;
    }
    return true;
}

bool document_check(const struct place *top, const struct setting *table) {
    return check_section(top, table, table);
}
