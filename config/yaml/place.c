#include "config/yaml/place.h"

#include <stdarg.h>

struct place place_of_child(const struct place *parent, const struct node *child) {
    struct place place = *parent;
    place.node = child;
    phrase_add(&place.path, "%s%.40s", *place.path.text ? "." : "", child->key);
    return place;
}

bool refuse_in(const struct place *place, const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return refuse_at(place->error, place->source, place->node->line, "%s%s%s", place->path.text,
                     *place->path.text ? ": " : "", reason.text);
}

bool refuse_value(const struct place *place, const struct setting *setting, const char *reason) {
    struct phrase allowed = {0};
    setting->type->describe(setting, &allowed);
    return refuse_in(place, "%s; it must be %s", reason, allowed.text);
}
