#include "config/yaml/setting.h"

#include <stdarg.h>
#include <string.h>

#include "config/yaml/scalar.h"
#include "config/yaml/spelling.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

void phrase_add(struct phrase *phrase, const char *format, ...) {
    const size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

/* Beyond ASCII's own, these are what YAML takes for a line break or will not read. The text is UTF-8. */
static bool starts_with_control(const char *text) {
    static const char *const wide[] = {"\u2028", "\u2029", "\uFEFF", "\xEF\xBF\xBE", "\xEF\xBF\xBF"};
    const unsigned char first = (unsigned char)text[0];
    if (first < ' ' || first == 0x7F || (first == 0xC2 && (unsigned char)text[1] < 0xA0)) return true;
    for (size_t i = 0; i < sizeof wide / sizeof *wide; i++)
        if (strncmp(text, wide[i], strlen(wide[i])) == 0) return true;
    return false;
}

bool check_text(const char *text, size_t most_bytes, struct error *error) {
    if (strlen(text) > most_bytes)
        return error_set(error, "\"%.20s...\" is %zu bytes long, and the limit is %zu", text, strlen(text),
                         most_bytes);
    for (const char *at = text; *at; at++)
        if (starts_with_control(at))
            return error_set(error, "\"%.40s\" holds a line break or control character", text);
    return true;
}

void print_text(const char *text, FILE *out) {
    bool on;
    const bool is_simple = strspn(text, LETTERS "/") > 0 && !text[strspn(text, LETTERS "0123456789/_.-")];
    if (is_simple && !read_switch_word(text, &on) && !is_word(text, "null")) {
        (void)fputs(text, out);
        return;
    }
    (void)fputc('"', out);
    for (; *text; text++) (void)fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    (void)fputc('"', out);
}

/* ---- Counts ---- */

static bool count_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    return parse_count(text, (uint32_t)setting->least, (uint32_t)setting->most, value, error);
}

static void count_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    (void)fprintf(out, "%u", *(const uint32_t *)value);
}

static void count_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "a whole number from %.0f to %.0f", setting->least, setting->most);
}

const struct value_type count_type = {.parse = count_parse, .print = count_print, .describe = count_describe};

/* ---- Reals ---- */

static bool real_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    return parse_real(text, setting->least, setting->most, value, error);
}

static void real_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const struct real_text real = format_real(*(const float *)value);
    (void)fputs(real.text, out);
}

static void real_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "a number from %g to %g", setting->least, setting->most);
}

const struct value_type real_type = {.parse = real_parse, .print = real_print, .describe = real_describe};

/* ---- Reals that can be switched off ---- */

static bool switchable_parse(const struct setting *setting, const char *text, void *value,
                             struct error *error) {
    bool on;
    if (!read_switch_word(text, &on)) return parse_real(text, setting->least, setting->most, value, error);
    *(float *)value = on ? setting->when_on : 0.0f;
    return true;
}

static void switchable_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "off, or a number from %g to %g", setting->least, setting->most);
    if (setting->unit) phrase_add(allowed, " (%s)", setting->unit);
}

const struct value_type switchable_type = {
    .parse = switchable_parse, .print = real_print, .describe = switchable_describe};

/* ---- Switches ---- */

static bool switch_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    return parse_switch(text, value, error);
}

static void switch_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    (void)fputs(*(const bool *)value ? "true" : "false", out);
}

static void switch_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "yes, no, on, off, true or false");
}

const struct value_type switch_type = {
    .parse = switch_parse, .print = switch_print, .describe = switch_describe};

/* ---- Choices ---- */

static bool choice_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    struct suggestion suggestion = {.typed = text};
    for (const struct choice *choice = setting->choices; choice->name; choice++) {
        if (is_word(text, choice->name)) {
            memcpy(value, &choice->value, sizeof choice->value);
            return true;
        }
        suggestion_offer(&suggestion, choice->name);
    }
    if (!suggestion.best) return error_set(error, "\"%.40s\" is unknown", text);
    return error_set(error, "\"%.40s\" is unknown (did you mean \"%s\"?)", text, suggestion.best);
}

static void choice_print(const struct setting *setting, const void *value, FILE *out) {
    for (const struct choice *choice = setting->choices; choice->name; choice++)
        if (memcmp(value, &choice->value, sizeof choice->value) == 0) (void)fputs(choice->name, out);
}

static void choice_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "%s", setting->choices->name);
    for (const struct choice *choice = setting->choices + 1; choice->name; choice++)
        phrase_add(allowed, "%s%s", choice[1].name ? ", " : " or ", choice->name);
}

const struct value_type choice_type = {
    .parse = choice_parse, .print = choice_print, .describe = choice_describe};

/* ---- Paths ---- */

static bool path_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    bool on;
    if (read_switch_word(text, &on)) return error_set(error, "\"%.40s\" is not a path", text);
    if (*text == '~' || strchr(text, '$'))
        return error_set(error, "\"%.40s\" would not be expanded: write the path in full", text);
    if (!check_text(text, (size_t)setting->most, error)) return false;
    (void)strncpy(value, is_word(text, "auto") ? "" : text, (size_t)setting->most + 1);
    return true;
}

static void path_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const char *path = value;
    print_text(*path ? path : "auto", out);
}

static void path_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "auto, or a path of at most %.0f bytes", setting->most);
}

const struct value_type path_type = {.parse = path_parse, .print = path_print, .describe = path_describe};

/* ---- Groups of users ---- */

static bool group_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    if (!check_text(text, (size_t)setting->most, error)) return false;
    (void)strncpy(value, is_word(text, "none") || is_word(text, "off") ? "" : text,
                  (size_t)setting->most + 1);
    return true;
}

static void group_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const char *group = value;
    print_text(*group ? group : "none", out);
}

static void group_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "none, or a group's name or number");
}

const struct value_type group_type = {.parse = group_parse, .print = group_print, .describe = group_describe};
