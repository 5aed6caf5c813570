/* Whole numbers that a word may stand in for: priorities, limits, substeps and durations. */
#include <string.h>

#include "config/daemon/config.h"
#include "config/yaml/scalar.h"
#include "config/yaml/setting.h"
#include "jostle/records.h"

static bool means_none(const char *text) {
    bool on;
    return (read_switch_word(text, &on) && !on) || is_word(text, "none") || is_word(text, "never");
}

static void print_or(const void *value, uint32_t special, const char *word, const char *unit, FILE *out) {
    const uint32_t count = *(const uint32_t *)value;
    if (count == special)
        (void)fputs(word, out);
    else
        (void)fprintf(out, "%u%s", count, unit);
}

/* ---- Counts that can be switched off ---- */

static bool optional_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    bool on = false;
    if (!read_switch_word(text, &on) && !means_none(text))
        return parse_count(text, 0, (uint32_t)setting->most, value, error);
    *(uint32_t *)value = on ? (uint32_t)setting->when_on : 0;
    return true;
}

static void optional_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_or(value, 0, "off", "", out);
}

static void optional_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "off, on, or ");
    count_type.describe(setting, allowed);
}

const struct value_type optional_count_type = {
    .parse = optional_parse, .print = optional_print, .describe = optional_describe};

/* ---- Limits ---- */

static bool limit_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    if (!is_word(text, "unlimited") && !is_word(text, "off"))
        return count_type.parse(setting, text, value, error);
    *(uint32_t *)value = UINT32_MAX;
    return true;
}

static void limit_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_or(value, UINT32_MAX, "unlimited", "", out);
}

static void limit_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "unlimited, or ");
    count_type.describe(setting, allowed);
}

const struct value_type limit_type = {.parse = limit_parse, .print = limit_print, .describe = limit_describe};

/* ---- A user's shares ---- */

static bool share_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    if (!is_word(text, "auto")) return limit_parse(setting, text, value, error);
    *(uint32_t *)value = SHARE_AUTO;
    return true;
}

static void share_print(const struct setting *setting, const void *value, FILE *out) {
    if (*(const uint32_t *)value == SHARE_AUTO)
        (void)fputs("auto", out);
    else
        limit_print(setting, value, out);
}

static void share_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "auto, ");
    limit_describe(setting, allowed);
}

const struct value_type share_type = {.parse = share_parse, .print = share_print, .describe = share_describe};

/* ---- Substeps ---- */

static bool substeps_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    if (!is_word(text, "auto")) return count_type.parse(setting, text, value, error);
    *(uint32_t *)value = JOSTLE_SUBSTEPS_AUTO;
    return true;
}

static void substeps_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_or(value, JOSTLE_SUBSTEPS_AUTO, "auto", "", out);
}

static void substeps_describe(const struct setting *setting, struct phrase *allowed) {
    count_type.describe(setting, allowed);
    phrase_add(allowed, ", or auto");
}

const struct value_type substeps_type = {
    .parse = substeps_parse, .print = substeps_print, .describe = substeps_describe};

/* ---- Durations ---- */

/* 0 if it is no unit. */
static double milliseconds_in(const char *unit) {
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"ms", 1},    {"msec", 1},     {"millisecond", 1}, {"milliseconds", 1},
                 {"s", 1e3},   {"sec", 1e3},    {"second", 1e3},    {"seconds", 1e3},
                 {"min", 6e4}, {"minute", 6e4}, {"minutes", 6e4}};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (is_word(unit, units[i].name)) return units[i].milliseconds;
    return 0;
}

static bool duration_parse(const struct setting *setting, const char *text, void *value,
                           struct error *error) {
    if (means_none(text) || is_word(text, "0")) {
        *(uint32_t *)value = 0;
        return true;
    }
    const size_t length = strspn(text, "0123456789+-_.,'/eE \t");
    const double factor = milliseconds_in(text + length);
    char number[64];
    if (factor == 0 || length >= sizeof number)
        return error_set(error, "\"%.40s\" needs a unit: ms, s or min", text);
    (void)snprintf(number, sizeof number, "%.*s", (int)length, text);
    float amount = 0;
    if (!parse_real(number, setting->least / factor, setting->most / factor, &amount, error)) return false;
    *(uint32_t *)value = (uint32_t)((double)amount * factor + 0.5);
    return true;
}

static void duration_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    print_or(value, 0, "off", "ms", out);
}

static void duration_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "off, or a time from %.0fms to %.0fs", setting->least, setting->most / 1e3);
}

const struct value_type duration_type = {
    .parse = duration_parse, .print = duration_print, .describe = duration_describe};
