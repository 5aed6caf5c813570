/* Loads a YAML file into a struct, and prints a struct as YAML, as a table of settings describes them. */
#pragma once
#include "config/yaml/outline.h"
#include "config/yaml/setting.h"

/* A node of a file, with everything that is needed to report an error about it. */
struct location {
    const struct outline *outline;
    struct error *error;
    const struct node *node;
    struct phrase key_path; /* such as presets.horde.substeps; empty at the root */
};

struct location location_of_child(const struct location *parent, const struct node *child);

/* Sets the location's error to "file:line: key.path: message". Returns false. */
bool location_error(const struct location *location, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the fields of `target` that the file has keys for, in the order of the table, and leaves the other
 * fields alone. A failure may leave `target` partly changed. */
bool settings_load(const struct location *root, const struct setting *table, void *target);

void settings_print(const struct setting *table, const void *target, FILE *out);
