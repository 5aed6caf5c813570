/* Helpers over libxml2 for reading and editing a Collada document, shared by collada.c and
 * collada_references.c. */
#pragma once
#include <libxml/tree.h>

#include "shm/base/error.h"

#define SPACES " \t\r\n"

/* Patterns are ksh-style globs, in which @(a|b) matches a or b, and !(a|b) anything else. */
bool is_named(const xmlNode *element, const char *pattern);

/* These return the first matching child, or NULL. The parent may be NULL, so calls can be nested. */
xmlNode *child_named(xmlNode *parent, const char *pattern);
xmlNode *child_with(xmlNode *parent, const char *name, const char *attribute, const char *value);

/* Returns the <accessor> of a <source>, or NULL. */
xmlNode *accessor_of(xmlNode *source);

/* Returns the <source> of `owner` that an <input> refers to, or NULL. The input may be NULL. */
xmlNode *source_of(const xmlNode *input, xmlNode *owner);

/* Returns "" if the element has no such attribute. */
const char *attribute_of(const xmlNode *element, const char *name);
void set_attribute(xmlNode *element, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Reads an attribute that is a non-negative integer. The value is unchanged if the attribute is missing. */
bool read_count(const xmlNode *element, const char *name, size_t *value, struct error *error);

/* In an index list, each corner or influence has one index for every distinct offset of the element's <input>
 * children. Reads how many that is. */
bool read_index_stride(xmlNode *element, size_t *stride, struct error *error);

xmlNode *add_child(xmlNode *parent, const char *name);
void remove_element(xmlNode *element);

/* Removes the children that match the pattern, except for `kept`, which may be NULL. */
void remove_children(xmlNode *parent, const char *pattern, const xmlNode *kept);

/* Sets the error to "on line N, <name> " and the formatted text. Returns false. */
bool element_error(struct error *error, const xmlNode *element, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct number_list {
    double *values; /* The caller frees them, even after a failure. */
    size_t count;
};

/* Both accept a decimal comma, which exporters write in some locales. */
bool parse_number(const char *text, double *value);
bool read_number_list(const xmlNode *element, struct number_list *list, struct error *error);

/* Replaces the element's content with the numbers, in a form that Assimp parses correctly. */
bool write_number_list(xmlNode *element, const struct number_list *list, struct error *error);

/* True if the number is an integer from 0 to count - 1. */
bool is_index(double number, size_t count);

/* collada_references.c. Call it once the document's meshes and transforms have been rewritten. */
bool resolve_collada_references(xmlNode *root, struct error *error);
