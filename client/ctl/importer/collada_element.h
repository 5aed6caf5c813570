/* Reads and writes the elements of a Collada document. */
#pragma once
#include <libxml/tree.h>

#include "shm/base/error.h"

#define SPACES " \t\r\n"

struct number_list {
    double *at; /* the caller frees it, even after a failure */
    size_t count;
};

/* The pattern is for fnmatch, with its extensions. */
bool is_named(const xmlNode *element, const char *pattern);
/* NULL if it has none, or is NULL itself. */
xmlNode *child_named(xmlNode *element, const char *pattern);
/* The first child of that name whose attribute has that value, or NULL. */
xmlNode *child_with(xmlNode *element, const char *name, const char *attribute, const char *value);
/* The <accessor> of a <source>, or NULL. */
xmlNode *accessor_of(xmlNode *source);
/* Empty if it has none. */
const char *attribute_of(const xmlNode *element, const char *name);
void set_attribute(xmlNode *element, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
xmlNode *add_child(xmlNode *parent, const char *name);
void remove_element(xmlNode *element);

/* "on line N, <name> reason". Returns false. */
bool refuse_element(struct error *error, const xmlNode *element, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Both take a decimal comma, which exporters write in some locales. */
bool parse_number(const char *text, double *value);
bool read_number_list(const xmlNode *element, struct number_list *list, struct error *error);

/* Leaves the value as it is if the attribute is not there. */
bool read_count(const xmlNode *element, const char *name, size_t *value, struct error *error);

/* Replaces the element's content. */
bool write_number_list(xmlNode *element, const struct number_list *list, struct error *error);

/* Whether the number is whole, and from 0 to one under the count. */
bool is_index(double number, size_t count);
