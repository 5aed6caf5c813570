/* Describes a file's settings as tables. One row is all that checking, loading and printing need.
 * A table ends with a row of zeros. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "shm/base/error.h"

struct node;
struct setting;

/* A few words of a message. */
struct phrase {
    char text[320];
};

/* Appends, and cuts off what does not fit. */
void phrase_add(struct phrase *phrase, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A sort of value. Its problems hold only the reason: the loader adds the place and what is allowed. */
struct value_type {
    bool (*parse)(const struct setting *setting, const char *text, void *value, struct error *error);
    /* NULL unless the value may also be written as a list. */
    bool (*parse_list)(char *const *items, uint32_t count, void *value, struct error *error);
    /* In place of those two, for a value of any shape, such as a list of lists. */
    bool (*parse_node)(const struct setting *setting, const struct node *node, void *value,
                       struct error *error);
    /* NULL if no table that has it is ever printed. */
    void (*print)(const struct setting *setting, const void *value, FILE *out);
    void (*describe)(const struct setting *setting, struct phrase *allowed);
};

/* Sections whose names the user chooses. Both functions take the struct that their row's offset leads
 * to, and return the struct that one section's members are in. */
struct collection {
    void *(*add)(void *owner, const char *name, struct error *error); /* NULL: refused */
    const void *(*get)(const void *owner, uint32_t index,
                       const char **name); /* NULL: past the end; for printing */
};

struct choice {
    const char *name;
    uint32_t value;
};

struct setting {
    const char *key;
    size_t offset; /* in the struct that its table describes */

    /* A value has these. */
    const struct value_type *type;
    double least, most;
    float when_on;                /* what "on" stands for in a number that can be switched off */
    const char *unit;             /* may be NULL */
    const struct choice *choices; /* ends with a row of zeros */

    /* A section has these. */
    const struct setting *members;
    const struct collection *collection; /* NULL for a single section */
};

/* A key has the name of its field. */
#define KEY(owner, field) .key = #field, .offset = offsetof(struct owner, field)
#define KEY_AT(name, owner, field) .key = (name), .offset = offsetof(struct owner, field)

extern const struct choice solver_choices[];

extern const struct value_type count_type;          /* uint32_t, from least to most */
extern const struct value_type optional_count_type; /* the same, or "off", which is 0 */
extern const struct value_type limit_type;          /* the same, or "unlimited", which is UINT32_MAX */
extern const struct value_type share_type;          /* a limit, or "auto", which is SHARE_AUTO */
extern const struct value_type substeps_type;       /* a count, or "auto", which is JOSTLE_SUBSTEPS_AUTO */
extern const struct value_type duration_type;   /* uint32_t milliseconds, from least to most; "off" is 0 */
extern const struct value_type names_type;      /* struct name_list */
extern const struct value_type real_type;       /* float, from least to most */
extern const struct value_type switchable_type; /* float, from least to most; "off" is 0 */
extern const struct value_type switch_type;     /* bool */
extern const struct value_type choice_type;     /* uint32_t, or an enum of that size */
extern const struct value_type path_type;       /* char[most + 1]; "auto" is the empty path */
extern const struct value_type group_type;      /* char[most + 1]; "none" is the empty name */
extern const struct value_type cores_type;      /* struct core_list */

/* Refuses text that is too long or has control characters. */
bool check_text(const char *text, size_t most_bytes, struct error *error);

/* Writes text that check_text accepts, in quotes if YAML could take it for anything else. */
void print_text(const char *text, FILE *out);
