#include "client/ctl/cli/arguments.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/cli/words.h"
#include "config/text/keyword.h"
#include "config/yaml/scalar.h"
#include "config/yaml/setting.h"

enum { NO_FLAG = -1 };

static int find_flag(const struct flag *flags, const char *name) {
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++)
        if (strcmp(flags[i].name, name) == 0) return i;
    return NO_FLAG;
}

static bool refuse_flag(const struct flag *flags, const char *name, struct error *error) {
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) suggestion_offer(&suggestion, flags[i].name);
    suggestion_offer(&suggestion, "--help");
    if (!suggestion.best) return error_set(error, "unknown option '%s'", name);
    return error_set(error, "unknown option '%s'; did you mean '%s'?", name, suggestion.best);
}

static bool read_operand(struct arguments *arguments, const char *word, struct error *error) {
    for (int i = 0; i < MAX_FLAGS && arguments->flags[i].name; i++) {
        if (!arguments->flags[i].is_operand || arguments->values[i]) continue;
        arguments->values[i] = word;
        return true;
    }
    return error_set(error, "unexpected argument '%s'", word);
}

/* Moves the cursor on to the value, if that is a word of its own. */
static bool read_flag(struct arguments *arguments, char *const **cursor, struct error *error) {
    const char *word = **cursor, *equals = strchr(word, '=');
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const int index = find_flag(arguments->flags, name);
    if (index == NO_FLAG) return refuse_flag(arguments->flags, name, error);

    const char *value_name = arguments->flags[index].value_name;
    if (!value_name) {
        arguments->values[index] = word;
        return !equals || error_set(error, "%s takes no value", name);
    }
    const char *value = equals ? equals + 1 : *++*cursor;
    if (!value || !*value || (!equals && strncmp(value, "--", 2) == 0))
        return error_set(error, "%s needs a value: %s %s", name, name, value_name);
    arguments->values[index] = value;
    return true;
}

bool arguments_read(const struct flag flags[MAX_FLAGS], char *const *words, struct arguments *arguments,
                    struct error *error) {
    *arguments = (struct arguments){.flags = flags};
    for (char *const *cursor = words; *cursor; cursor++) {
        const bool is_flag = **cursor == '-' && strcmp(*cursor, "-") != 0;
        if (!(is_flag ? read_flag(arguments, &cursor, error) : read_operand(arguments, *cursor, error)))
            return false;
    }
    return true;
}

const char *arguments_text(const struct arguments *arguments, const char *name) {
    const int index = find_flag(arguments->flags, name);
    assert(index != NO_FLAG);
    return arguments->values[index];
}

bool arguments_count(const struct arguments *arguments, const char *name, uint32_t least, uint32_t most,
                     uint32_t *count, struct error *error) {
    const char *text = arguments_text(arguments, name);
    return !text || argument_count(name, text, least, most, count, error);
}

bool argument_count(const char *name, const char *text, uint32_t least, uint32_t most, uint32_t *count,
                    struct error *error) {
    struct error reason;
    if (parse_count(text, least, most, count, &reason)) return true;
    return error_set(error, "%s: %s (allowed: a whole number from %s to %s)", name, reason.text,
                     words_grouped(least).text, words_grouped(most).text);
}

bool argument_choice(const char *name, const char *text, const char *const *choices, size_t choice_count,
                     size_t *choice, struct error *error) {
    struct suggestion suggestion = {.typed = text};
    struct phrase allowed = {{0}};
    for (size_t i = 0; i < choice_count; i++) {
        if (is_word(text, choices[i])) {
            *choice = i;
            return true;
        }
        suggestion_offer(&suggestion, choices[i]);
        phrase_add(&allowed, "%s%s", i > 0 ? ", " : "", choices[i]);
    }
    if (!suggestion.best) return error_set(error, "%s: '%s' is not one of %s", name, text, allowed.text);
    return error_set(error, "%s: '%s' is not one of %s; did you mean '%s'?", name, text, allowed.text,
                     suggestion.best);
}
