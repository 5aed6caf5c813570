#include "client/ctl/store/titles.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct title title_of(const jostle_component *component) {
    struct title title;
    size_t length = 0;
    for (size_t i = 0; i + 1 < sizeof component->name && component->name[i]; i++) {
        const unsigned char c = (unsigned char)component->name[i];
        const bool is_plain = isascii(c) && (isalnum(c) || c == '_' || (i > 0 && strchr("-./", c)));
        length +=
            (size_t)snprintf(title.text + length, sizeof title.text - length, is_plain ? "%c" : "%%%02X", c);
    }
    (void)snprintf(title.text + length, sizeof title.text - length, ":%s",
                   component_type_name(component).text);
    return title;
}

bool title_read_type(const char *title, jostle_component *component) {
    const char *colon = strrchr(title, ':');
    *component = (jostle_component){.size_bytes = 0};
    return colon && component_type_parse(colon + 1 + strspn(colon + 1, " "), component);
}

bool title_read_name(const char *title, jostle_component *component, struct error *error) {
    if (component->size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return error_set(error, "is too large: a component has at most %d bytes", JOSTLE_MAX_COMPONENT_BYTES);
    const char *end = strrchr(title, ':');
    while (end > title && end[-1] == ' ') end--;
    if (end == title) return error_set(error, "has no name before its type");

    for (size_t length = 0; title < end; length++) {
        if (length + 1 == sizeof component->name)
            return error_set(error, "has a name of over %zu bytes", length);
        const int escaped = *title == '%' ? hex_byte(title + 1) : -1;
        component->name[length] = (char)(escaped > 0 ? escaped : *title);
        title += escaped > 0 ? 3 : 1;
    }
    return true;
}
