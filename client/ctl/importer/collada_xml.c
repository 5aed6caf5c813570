/* Reads and edits the elements of a Collada document. */
#include "client/ctl/importer/collada_xml.h"

#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER_BYTES = 400, MAX_ATTRIBUTE_BYTES = 256 };

/* ---- Elements */

bool is_named(const xmlNode *element, const char *pattern) {
    return fnmatch(pattern, (const char *)element->name, FNM_EXTMATCH) == 0;
}

xmlNode *child_named(xmlNode *parent, const char *pattern) {
    xmlNode *child = xmlFirstElementChild(parent);
    while (child && !is_named(child, pattern)) child = xmlNextElementSibling(child);
    return child;
}

xmlNode *child_with(xmlNode *parent, const char *name, const char *attribute, const char *value) {
    xmlNode *child = xmlFirstElementChild(parent);
    while (child && !(is_named(child, name) && strcmp(attribute_of(child, attribute), value) == 0))
        child = xmlNextElementSibling(child);
    return child;
}

xmlNode *accessor_of(xmlNode *source) {
    return child_named(child_named(source, "technique_common"), "accessor");
}

xmlNode *source_of(const xmlNode *input, xmlNode *owner) {
    const char *url = input ? attribute_of(input, "source") : "";
    return *url == '#' ? child_with(owner, "source", "id", url + 1) : NULL;
}

xmlNode *add_child(xmlNode *parent, const char *name) {
    return xmlNewChild(parent, NULL, (const xmlChar *)name, NULL);
}

void remove_element(xmlNode *element) {
    xmlUnlinkNode(element);
    xmlFreeNode(element);
}

void remove_children(xmlNode *parent, const char *pattern, const xmlNode *kept) {
    for (xmlNode *child = xmlFirstElementChild(parent), *next; child; child = next) {
        next = xmlNextElementSibling(child);
        if (child != kept && is_named(child, pattern)) remove_element(child);
    }
}

bool element_error(struct error *error, const xmlNode *element, const char *format, ...) {
    char reason[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return error_set(error, "on line %ld, <%.40s> %s", xmlGetLineNo(element), (const char *)element->name,
                     reason);
}

/* ---- Attributes */

const char *attribute_of(const xmlNode *element, const char *name) {
    const xmlAttr *attribute = xmlHasProp(element, (const xmlChar *)name);
    return attribute && attribute->children && attribute->children->content
               ? (const char *)attribute->children->content
               : "";
}

void set_attribute(xmlNode *element, const char *name, const char *format, ...) {
    char text[MAX_ATTRIBUTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    xmlSetProp(element, (const xmlChar *)name, (const xmlChar *)text);
}

bool read_count(const xmlNode *element, const char *name, size_t *value, struct error *error) {
    const char *text = attribute_of(element, name);
    double number = 0;
    if (!*text) return true;
    if (!parse_number(text, &number) || !is_index(number, (size_t)INT32_MAX + 1))
        return element_error(error, element, "has %s=\"%.40s\", which is not a whole number", name, text);
    *value = (size_t)number;
    return true;
}

bool read_index_stride(xmlNode *element, size_t *stride, struct error *error) {
    *stride = 1;
    for (xmlNode *input = xmlFirstElementChild(element); input; input = xmlNextElementSibling(input)) {
        size_t offset = 0;
        if (!read_count(input, "offset", &offset, error)) return false;
        if (offset >= *stride) *stride = offset + 1;
    }
    return true;
}

/* ---- Numbers */

bool is_index(double number, size_t count) {
    return number >= 0 && number < (double)count && number == floor(number);
}

/* Some exporters write their locale's decimal comma. The bound keeps the number well within a float's range.
 */
static bool parse_word(const char *word, size_t length, double *value) {
    char copy[MAX_NUMBER_BYTES], *end;
    if (length == 0 || length >= sizeof copy || strspn(word, "0123456789+-.,eE") < length) return false;
    memcpy(copy, word, length);
    copy[length] = '\0';
    char *comma = strchr(copy, ',');
    if (comma) *comma = '.';
    *value = strtod(copy, &end);
    return !*end && fabs(*value) < 1e30;
}

bool parse_number(const char *text, double *value) {
    text += strspn(text, SPACES);
    const size_t length = strcspn(text, SPACES);
    return parse_word(text, length, value) && !text[length + strspn(text + length, SPACES)];
}

static bool parse_list(const xmlNode *element, const char *text, struct number_list *list,
                       struct error *error) {
    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        const size_t length = strcspn(text, SPACES);
        if (!parse_word(text, length, &list->values[list->count++]))
            return element_error(error, element, "contains \"%.*s\", which is not a number such as -1.5",
                                 length < 40 ? (int)length : 40, text);
        text += length;
    }
    return true;
}

bool read_number_list(const xmlNode *element, struct number_list *list, struct error *error) {
    char *text = (char *)xmlNodeGetContent(element);
    /* Each number but the last takes at least two characters, with its separator. */
    *list = (struct number_list){.values = text ? calloc(strlen(text) / 2 + 1, sizeof *list->values) : NULL};
    const bool ok =
        text && list->values ? parse_list(element, text, list, error) : error_set(error, "out of memory");
    xmlFree(text);
    return ok;
}

bool write_number_list(xmlNode *element, const struct number_list *list, struct error *error) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *out = open_memstream(&text, &size_bytes);
    if (!out) return error_set(error, "out of memory");
    for (size_t i = 0; i < list->count; i++) (void)fprintf(out, i ? " %.10g" : "%.10g", list->values[i]);
    const bool has_failed = ferror(out), ok = fclose(out) == 0 && !has_failed && size_bytes < INT32_MAX;
    if (ok) xmlNodeSetContent(element, (const xmlChar *)text);
    free(text);
    return ok || error_set(error, "out of memory");
}
