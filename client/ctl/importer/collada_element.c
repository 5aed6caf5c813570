#include "client/ctl/importer/collada_element.h"

#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER_BYTES = 400, MAX_ATTRIBUTE_BYTES = 256 };

bool is_named(const xmlNode *element, const char *pattern) {
    return fnmatch(pattern, (const char *)element->name, FNM_EXTMATCH) == 0;
}

xmlNode *child_named(xmlNode *element, const char *pattern) {
    xmlNode *child = xmlFirstElementChild(element);
    while (child && !is_named(child, pattern)) child = xmlNextElementSibling(child);
    return child;
}

xmlNode *child_with(xmlNode *element, const char *name, const char *attribute, const char *value) {
    xmlNode *child = xmlFirstElementChild(element);
    while (child && !(is_named(child, name) && strcmp(attribute_of(child, attribute), value) == 0))
        child = xmlNextElementSibling(child);
    return child;
}

xmlNode *accessor_of(xmlNode *source) {
    return child_named(child_named(source, "technique_common"), "accessor");
}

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

xmlNode *add_child(xmlNode *parent, const char *name) {
    return xmlNewChild(parent, NULL, (const xmlChar *)name, NULL);
}

void remove_element(xmlNode *element) {
    xmlUnlinkNode(element);
    xmlFreeNode(element);
}

bool refuse_element(struct error *error, const xmlNode *element, const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    return error_set(error, "on line %ld, <%.40s> %s", xmlGetLineNo(element), (const char *)element->name,
                     reason.text);
}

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
        if (!parse_word(text, length, &list->at[list->count++]))
            return refuse_element(error, element, "holds \"%.*s\", which is not a number such as -1.5",
                                  length < 40 ? (int)length : 40, text);
        text += length;
    }
    return true;
}

bool read_number_list(const xmlNode *element, struct number_list *list, struct error *error) {
    char *text = (char *)xmlNodeGetContent(element);
    *list = (struct number_list){.at = text ? calloc(strlen(text) / 2 + 1, sizeof *list->at) : NULL};
    const bool ok =
        text && list->at ? parse_list(element, text, list, error) : error_set(error, "out of memory");
    xmlFree(text);
    return ok;
}

bool read_count(const xmlNode *element, const char *name, size_t *value, struct error *error) {
    const char *text = attribute_of(element, name);
    double number = 0;
    if (!*text) return true;
    if (!parse_number(text, &number) || number < 0 || number > INT32_MAX || number != floor(number))
        return refuse_element(error, element, "has %s=\"%.40s\", which is not a whole number", name, text);
    *value = (size_t)number;
    return true;
}

bool write_number_list(xmlNode *element, const struct number_list *list, struct error *error) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *out = open_memstream(&text, &size_bytes);
    if (!out) return error_set(error, "out of memory");
    for (size_t i = 0; i < list->count; i++) (void)fprintf(out, i ? " %.10g" : "%.10g", list->at[i]);
    const bool lost = ferror(out), ok = fclose(out) == 0 && !lost && size_bytes < INT32_MAX;
    if (ok) xmlNodeSetContent(element, (const xmlChar *)text);
    free(text);
    return ok || error_set(error, "out of memory");
}

bool is_index(double number, size_t count) {
    return number >= 0 && number < (double)count && number == floor(number);
}
