/* Where in a file a setting stands, for errors. */
#pragma once
#include "config/yaml/outline.h"
#include "config/yaml/setting.h"

struct place {
    const struct source *source;
    struct error *error;
    const struct node *node;
    struct phrase path; /* such as presets.horde.substeps; empty at the top */
};

struct place place_of_child(const struct place *parent, const struct node *child);

/* "file:line: path: reason". Both return false. */
bool refuse_in(const struct place *place, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds what the setting allows. */
bool refuse_value(const struct place *place, const struct setting *setting, const char *reason);
