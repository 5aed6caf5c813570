/* Loads a YAML document into a struct, and prints a struct as YAML, as a table of settings describes them.
 * One row is enough to check, load and print a setting. The tables are in config/daemon/settings.c and
 * config/scene/settings.c, and each ends with a row of zeros. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "config/yaml/document.h"

struct setting;

/* A buffer in which APPEND assembles part of a message. */
struct phrase {
    char text[400]; /* enough to list the keys of the largest section */
};

/* How one type of value is parsed and printed. A parser's error gives only the reason: the loader adds the
 * location and the allowed values. */
struct setting_type {
    bool (*parse)(const struct setting *setting, const char *text, void *value, struct error *error);
    /* NULL unless the value may be a list. Every item is a scalar, unless `is_nested` is set. */
    bool (*parse_list)(const struct setting *setting, const struct node *list, void *value,
                       struct error *error);
    bool is_nested;
    /* NULL for a type that only scenes use, since scenes are never printed. */
    void (*print)(const struct setting *setting, const void *value, FILE *out);
    /* Completes the sentence "it must be ...". If the words are constant, set `description` instead. */
    void (*describe)(const struct setting *setting, struct phrase *allowed);
    const char *description;
};

/* A mapping whose keys the user chooses, such as `presets`. Both functions receive the struct at the row's
 * offset, and return the struct that holds the settings of one entry. */
struct collection {
    void *(*add)(void *owner, const char *name, struct error *error);         /* NULL on failure */
    const void *(*get)(const void *owner, uint32_t index, const char **name); /* NULL past the last entry */
};

/* A keyword, and the value that it stands for. */
struct choice {
    const char *name;
    uint32_t value;
};

struct setting {
    const char *key;
    size_t offset; /* of the field, in the struct that the table describes */

    /* For a value. */
    const struct setting_type *type;
    double min, max;              /* the inclusive range of a number */
    float when_on;                /* the value of "on", for a number that can be switched off */
    const char *unit;             /* shown in errors; may be NULL */
    const struct choice *choices; /* ends with a row of zeros */

    /* For a section. */
    const struct setting *members;
    const struct collection *collection; /* if set, `members` describes each entry */
};

/* Begin a row. With KEY, the key has the name of its field. */
#define KEY(owner, field) .key = #field, .offset = offsetof(struct owner, field)
#define KEY_AT(name, owner, field) .key = (name), .offset = offsetof(struct owner, field)

/* ---- The types of value that the daemon and scenes share, in setting.c */

extern const struct setting_type count_type;    /* uint32_t: a number, or one of `choices` if there are any */
extern const struct setting_type substeps_type; /* uint32_t: a number, or "auto" for JOSTLE_SUBSTEPS_AUTO */
extern const struct setting_type duration_type; /* uint32_t milliseconds; "off" is 0 */
extern const struct setting_type real_type;     /* float */
extern const struct setting_type real_or_off_type; /* float; "off" is 0, and "on" is `when_on` */
extern const struct setting_type boolean_type;     /* bool */
extern const struct setting_type choice_type;      /* uint32_t, or an enum of that size: one of `choices` */

extern const struct choice solver_choices[];

/* The characters that can be part of the number in a time such as "1/60 s". */
#define NUMBER_CHARACTERS "0123456789+-_.,'/eE \t"

/* Appends the setting's range and unit, as in "from 0 to 100 (metres)". */
void describe_range(const struct setting *setting, struct phrase *allowed);

/* Returns whether the text is off, no, false, none, never or the like. */
bool means_off(const char *text);

/* Copies a name or a path. Fails if it has control characters or does not fit with its terminator. */
bool copy_setting_text(char *buffer, size_t buffer_bytes, const char *text, struct error *error);

/* Prints a text that copy_setting_text accepts, in quotes if YAML could read it as anything but a string. */
void print_yaml_text(const char *text, FILE *out);

/* ---- Loading and printing, in loader.c */

/* A node of a file, with everything that is needed to report an error about it. */
struct location {
    const char *path;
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
