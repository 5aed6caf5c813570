/* Lists of names, each of which may end in a star. */
#include <string.h>

#include "config/daemon/config.h"
#include "config/yaml/scalar.h"
#include "config/yaml/setting.h"

static bool add_name(struct name_list *list, const char *name, struct error *error) {
    const char *star = strchr(name, '*');
    if (!*name) return error_set(error, "a name is empty");
    if (star && star[1]) return error_set(error, "\"%.40s\" has a * before its end", name);
    if (list->count == CONFIG_MAX_SHARED_NAMES) return error_set(error, "there are too many names");
    if (!check_text(name, CONFIG_NAME_BYTES - 1, error)) return false;
    memcpy(list->names[list->count++], name, strlen(name) + 1);
    return true;
}

static bool names_parse_list(char *const *items, uint32_t count, void *value, struct error *error) {
    for (uint32_t i = 0; i < count; i++)
        if (!add_name(value, items[i], error)) return false;
    return true;
}

static bool names_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    bool on;
    if (read_switch_word(text, &on) || is_word(text, "all") || is_word(text, "none"))
        return error_set(
            error, "\"%.40s\" would be a world's name: write [\"*\"] for every name, or [] for none", text);
    if (strchr(text, ',')) return error_set(error, "\"%.40s\" needs square brackets around it", text);
    return add_name(value, text, error);
}

static void names_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const struct name_list *list = value;
    (void)fputc('[', out);
    for (uint32_t i = 0; i < list->count; i++) {
        if (i > 0) (void)fputs(", ", out);
        print_text(list->names[i], out);
    }
    (void)fputc(']', out);
}

static void names_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "a list of up to %d names, such as [overworld, \"lobby-*\"]",
               CONFIG_MAX_SHARED_NAMES);
}

const struct value_type names_type = {
    .parse = names_parse, .parse_list = names_parse_list, .print = names_print, .describe = names_describe};
