/* Parses, prints and describes the types of value that the daemon's settings and scenes share. */
#include "config/yaml/setting.h"

#include <string.h>

#include "config/text/keyword.h"
#include "config/text/number.h"
#include "jostle/records.h"
#include "shm/base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const struct choice solver_choices[] = {{"pbd", JOSTLE_SOLVER_PBD}, {"avbd", JOSTLE_SOLVER_AVBD}, {0}};

void describe_range(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "from %g to %g", setting->min, setting->max);
    if (setting->unit) APPEND(allowed, " (%s)", setting->unit);
}

bool means_off(const char *text) {
    bool on;
    return (parse_boolean_word(text, &on) && !on) || matches_keyword(text, "none") ||
           matches_keyword(text, "never");
}

/* ---- Text */

/* Matches the C0 and C1 controls, and the other UTF-8 characters that YAML treats as line breaks or forbids.
 */
static bool starts_with_control(const char *text) {
    static const char *const others[] = {"\u2028", "\u2029", "\uFEFF", "\xEF\xBF\xBE", "\xEF\xBF\xBF"};
    const unsigned char first = (unsigned char)text[0];
    if (first < ' ' || first == 0x7F || (first == 0xC2 && (unsigned char)text[1] < 0xA0)) return true;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strncmp(text, others[i], strlen(others[i])) == 0) return true;
    return false;
}

bool copy_setting_text(char *buffer, size_t buffer_bytes, const char *text, struct error *error) {
    const size_t length = strlen(text);
    if (length >= buffer_bytes)
        return error_set(error, "\"%.20s...\" is %zu bytes long, and the limit is %zu", text, length,
                         buffer_bytes - 1);
    for (const char *at = text; *at; at++)
        if (starts_with_control(at))
            return error_set(error, "\"%.40s\" contains a line break or control character", text);
    memcpy(buffer, text, length + 1);
    return true;
}

void print_yaml_text(const char *text, FILE *out) {
    bool unused;
    const bool is_simple = strspn(text, LETTERS "/") > 0 && !text[strspn(text, LETTERS "0123456789/_.-")];
    if (is_simple && !parse_boolean_word(text, &unused) && !matches_keyword(text, "null")) {
        (void)fputs(text, out);
        return;
    }
    (void)fputc('"', out);
    for (; *text; text++) (void)fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    (void)fputc('"', out);
}

/* ---- Choices and counts */

static bool match_choice(const struct choice *choices, const char *text, void *value) {
    for (const struct choice *choice = choices; choice && choice->name; choice++) {
        if (!matches_keyword(text, choice->name)) continue;
        memcpy(value, &choice->value, sizeof choice->value);
        return true;
    }
    return false;
}

/* Returns the first keyword that stands for the value, or NULL. Later keywords for it are synonyms. */
static const char *name_of_choice(const struct choice *choices, uint32_t value) {
    for (const struct choice *choice = choices; choice && choice->name; choice++)
        if (choice->value == value) return choice->name;
    return NULL;
}

static bool choice_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    if (match_choice(setting->choices, text, value)) return true;
    struct suggestion suggestion = {.typed = text};
    for (const struct choice *choice = setting->choices; choice->name; choice++)
        suggestion_offer(&suggestion, choice->name);
    if (!suggestion.best) return error_set(error, "\"%.40s\" is unknown", text);
    return error_set(error, "\"%.40s\" is unknown (did you mean \"%s\"?)", text, suggestion.best);
}

static void choice_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "%s", setting->choices->name);
    for (const struct choice *choice = setting->choices + 1; choice->name; choice++)
        APPEND(allowed, "%s%s", choice[1].name ? ", " : " or ", choice->name);
}

static bool count_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    return match_choice(setting->choices, text, value) ||
           parse_count(text, (uint32_t)setting->min, (uint32_t)setting->max, value, error);
}

static void count_print(const struct setting *setting, const void *value, FILE *out) {
    uint32_t count;
    memcpy(&count, value, sizeof count);
    const char *name = name_of_choice(setting->choices, count);
    if (name)
        (void)fputs(name, out);
    else
        (void)fprintf(out, "%u", count);
}

static void count_describe(const struct setting *setting, struct phrase *allowed) {
    for (const struct choice *choice = setting->choices; choice && choice->name; choice++)
        if (name_of_choice(setting->choices, choice->value) == choice->name)
            APPEND(allowed, "%s, ", choice->name);
    APPEND(allowed, "%sa whole number from %.0f to %.0f", setting->choices ? "or " : "", setting->min,
           setting->max);
}

const struct setting_type choice_type = {
    .parse = choice_parse, .print = count_print, .describe = choice_describe};
const struct setting_type count_type = {
    .parse = count_parse, .print = count_print, .describe = count_describe};

/* ---- Substeps */

static const struct setting auto_substeps = {
    .choices = (const struct choice[]){{"auto", JOSTLE_SUBSTEPS_AUTO}, {0}}};

static bool substeps_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    return match_choice(auto_substeps.choices, text, value) || count_parse(setting, text, value, error);
}

static void substeps_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    count_print(&auto_substeps, value, out);
}

static void substeps_describe(const struct setting *setting, struct phrase *allowed) {
    count_describe(setting, allowed);
    APPEND(allowed, ", or auto");
}

const struct setting_type substeps_type = {
    .parse = substeps_parse, .print = substeps_print, .describe = substeps_describe};

/* ---- Real numbers */

static bool real_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    return parse_real(text, setting->min, setting->max, value, error);
}

static void real_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    (void)fputs(format_real(*(const float *)value).text, out);
}

static void real_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "a number ");
    describe_range(setting, allowed);
}

static bool real_or_off_parse(const struct setting *setting, const char *text, void *value,
                              struct error *error) {
    bool on;
    if (!parse_boolean_word(text, &on)) return real_parse(setting, text, value, error);
    *(float *)value = on ? setting->when_on : 0.0f;
    return true;
}

static void real_or_off_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "off, or ");
    real_describe(setting, allowed);
}

const struct setting_type real_type = {.parse = real_parse, .print = real_print, .describe = real_describe};
const struct setting_type real_or_off_type = {
    .parse = real_or_off_parse, .print = real_print, .describe = real_or_off_describe};

/* ---- Booleans */

static bool boolean_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    if (parse_boolean_word(text, value)) return true;
    if (!matches_keyword(text, "0") && !matches_keyword(text, "1"))
        return error_set(error, "\"%.40s\" is neither on nor off", text);
    *(bool *)value = matches_keyword(text, "1");
    return true;
}

static void boolean_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    (void)fputs(*(const bool *)value ? "true" : "false", out);
}

const struct setting_type boolean_type = {
    .parse = boolean_parse, .print = boolean_print, .description = "yes, no, on, off, true or false"};

/* ---- Durations */

/* Returns 0 for an unknown unit. */
static double milliseconds_per(const char *unit) {
    static const struct choice units[] = {{"ms", 1},           {"msec", 1},        {"millisecond", 1},
                                          {"milliseconds", 1}, {"s", 1000},        {"sec", 1000},
                                          {"second", 1000},    {"seconds", 1000},  {"min", 60000},
                                          {"minute", 60000},   {"minutes", 60000}, {0}};
    uint32_t milliseconds = 0;
    match_choice(units, unit, &milliseconds);
    return milliseconds;
}

static bool duration_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    if (means_off(text) || matches_keyword(text, "0")) {
        *(uint32_t *)value = 0;
        return true;
    }
    const size_t length = strspn(text, NUMBER_CHARACTERS);
    const double factor = milliseconds_per(text + length);
    char number[64];
    if (factor == 0 || length >= sizeof number)
        return error_set(error, "\"%.40s\" needs a unit: ms, s or min", text);
    (void)snprintf(number, sizeof number, "%.*s", (int)length, text);
    float amount = 0;
    if (!parse_real(number, setting->min / factor, setting->max / factor, &amount, error)) return false;
    *(uint32_t *)value = (uint32_t)((double)amount * factor + 0.5);
    return true;
}

static void duration_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const uint32_t milliseconds = *(const uint32_t *)value;
    if (milliseconds == 0)
        (void)fputs("off", out);
    else
        (void)fprintf(out, "%ums", milliseconds);
}

static void duration_describe(const struct setting *setting, struct phrase *allowed) {
    APPEND(allowed, "off, or a time from %.0fms to %.0fs", setting->min, setting->max / 1e3);
}

const struct setting_type duration_type = {
    .parse = duration_parse, .print = duration_print, .describe = duration_describe};
