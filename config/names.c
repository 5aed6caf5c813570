/* Lists of names, each of which may end in a star. */
#include <string.h>

#include "config/config.h"
#include "config/scalar.h"
#include "config/setting.h"

static bool add_name(struct name_list *list, const char *name, struct problem *problem) {
    const char *star = strchr(name, '*');
    if (!*name) return refuse(problem, "a name is empty");
    if (star && star[1]) return refuse(problem, "\"%.40s\" has a * before its end", name);
    if (list->count == CONFIG_MAX_SHARED_NAMES) return refuse(problem, "there are too many names");
    if (!check_text(name, CONFIG_NAME_BYTES - 1, problem)) return false;
    memcpy(list->names[list->count++], name, strlen(name) + 1);
    return true;
}

static bool names_parse_list(char *const *items, uint32_t count, void *value, struct problem *problem) {
    for (uint32_t i = 0; i < count; i++)
        if (!add_name(value, items[i], problem)) return false;
    return true;
}

static bool names_parse(const struct setting *setting, const char *text, void *value,
                        struct problem *problem) {
    (void)setting;
    bool on;
    if (read_switch_word(text, &on) || is_word(text, "all") || is_word(text, "none"))
        return refuse(
            problem, "\"%.40s\" would be a world's name: write [\"*\"] for every name, or [] for none", text);
    if (strchr(text, ',')) return refuse(problem, "\"%.40s\" needs square brackets around it", text);
    return add_name(value, text, problem);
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
