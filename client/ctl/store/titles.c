#include "client/ctl/store/titles.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES_TYPE "bytes"

struct title title_of(const jostle_component *component) {
    struct title title;
    size_t length = 0;
    for (size_t i = 0; i + 1 < sizeof component->name && component->name[i]; i++) {
        const unsigned char c = (unsigned char)component->name[i];
        const bool is_plain = isascii(c) && (isalnum(c) || c == '_' || (i > 0 && strchr("-./", c)));
        length +=
            (size_t)snprintf(title.text + length, sizeof title.text - length, is_plain ? "%c" : "%%%02X", c);
    }
    (void)snprintf(title.text + length, sizeof title.text - length, ":" BYTES_TYPE "%u",
                   component->size_bytes);
    return title;
}

static bool read_bytes_type(const char *name, struct value_type *type) {
    enum { MAX_DIGITS = 9 };
    if (strncasecmp(name, BYTES_TYPE, strlen(BYTES_TYPE)) != 0) return false;
    const char *digits = name + strlen(BYTES_TYPE);
    const size_t count = strspn(digits, "0123456789");
    if (count == 0 || count > MAX_DIGITS || digits[count]) return false;
    *type = (struct value_type){VALUE_BYTES, (uint32_t)strtoul(digits, NULL, 10)};
    return true;
}

bool title_read_type(const char *title, struct value_type *type) {
    static const struct {
        const char *name;
        struct value_type type;
    } numbers[] = {
        {"u8", {VALUE_UNSIGNED, 1}},  {"u16", {VALUE_UNSIGNED, 2}}, {"u32", {VALUE_UNSIGNED, 4}},
        {"u64", {VALUE_UNSIGNED, 8}}, {"i8", {VALUE_SIGNED, 1}},    {"i16", {VALUE_SIGNED, 2}},
        {"i32", {VALUE_SIGNED, 4}},   {"i64", {VALUE_SIGNED, 8}},   {"f32", {VALUE_REAL, 4}},
        {"f64", {VALUE_REAL, 8}},
    };
    const char *colon = strrchr(title, ':');
    if (!colon) return false;
    const char *name = colon + 1 + strspn(colon + 1, " ");
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (strcasecmp(name, numbers[i].name) != 0) continue;
        *type = numbers[i].type;
        return true;
    }
    return read_bytes_type(name, type);
}

bool title_read_component(const char *title, struct value_type type, jostle_component *component,
                          struct problem *problem) {
    if (type.size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return refuse(problem, "is too large: a component has at most %d bytes", JOSTLE_MAX_COMPONENT_BYTES);
    const char *end = strrchr(title, ':');
    while (end > title && end[-1] == ' ') end--;
    if (end == title) return refuse(problem, "has no name before its type");

    *component = (jostle_component){.size_bytes = type.size_bytes};
    for (size_t length = 0; title < end; length++) {
        if (length + 1 == sizeof component->name)
            return refuse(problem, "has a name of over %zu bytes", length);
        const int escaped = *title == '%' ? hex_byte(title + 1) : -1;
        component->name[length] = (char)(escaped > 0 ? escaped : *title);
        title += escaped > 0 ? 3 : 1;
    }
    return true;
}
