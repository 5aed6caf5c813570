/* Parses the header row of a CSV file, and writes and parses the column names of components. */
#include "client/ctl/store/column_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/store/cell_value.h"
#include "config/text/keyword.h"
#include "shm/base/text.h"

/* ---- The column names of components */

struct column_name column_name_of(const jostle_component *component) {
    struct column_name name;
    size_t length = 0;
    for (size_t i = 0; i + 1 < sizeof component->name && component->name[i]; i++) {
        const unsigned char c = (unsigned char)component->name[i];
        const bool is_plain = isascii(c) && (isalnum(c) || c == '_' || (i > 0 && strchr("-./", c)));
        length +=
            (size_t)snprintf(name.text + length, sizeof name.text - length, is_plain ? "%c" : "%%%02X", c);
    }
    (void)snprintf(name.text + length, sizeof name.text - length, ":%s", component_type_name(component).text);
    return name;
}

bool parse_component_type(const char *text, jostle_component *component) {
    const char *colon = strrchr(text, ':');
    *component = (jostle_component){.size_bytes = 0};
    return colon && component_type_parse(colon + 1 + strspn(colon + 1, " "), component);
}

bool parse_component_name(const char *text, jostle_component *component, struct error *error) {
    if (component->size_bytes > JOSTLE_MAX_COMPONENT_BYTES)
        return error_set(error, "is too large: a component has at most %d bytes", JOSTLE_MAX_COMPONENT_BYTES);
    const char *end = strrchr(text, ':');
    while (end > text && end[-1] == ' ') end--;
    if (end == text) return error_set(error, "has no name before its type");

    const char *at = text;
    for (size_t length = 0; at < end; length++) {
        if (length + 1 == sizeof component->name)
            return error_set(error, "has a name of over %zu bytes", length);
        const int escaped = *at == '%' ? hex_byte(at + 1) : -1;
        component->name[length] = (char)(escaped > 0 ? escaped : *at);
        at += escaped > 0 ? 3 : 1;
    }
    return strncmp(replace_invalid_utf8(text).text, text, (size_t)(end - text)) == 0 ||
           error_set(error, NOT_UTF8_TEXT);
}

/* ---- The header row */

static const char *label_of_column(const struct csv_header *header, uint32_t column) {
    if (column >= header->column_count) return NULL;
    const struct column *found = &header->columns[column];
    if (found->role == COLUMN_FIELD) return agent_fields[found->index].name;
    return found->role == COLUMN_COMPONENT ? header->components[found->index].name : NULL;
}

bool cell_error(struct error *error, const struct csv_header *header, uint64_t line, uint32_t column,
                const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    const char *name = header ? label_of_column(header, column) : NULL;
    if (!name) return error_set(error, "line %" PRIu64 ", column %u: %s", line, column + 1, reason.text);
    return error_set(error, "line %" PRIu64 ", column %u (%s): %s", line, column + 1, name, reason.text);
}

/* Returns AGENT_FIELD_COUNT if no field has that name. */
static uint32_t find_field(const char *text) {
    uint32_t field = 0;
    while (field < AGENT_FIELD_COUNT && strcasecmp(text, agent_fields[field].name) != 0) field++;
    return field;
}

uint32_t count_column_names(const struct csv_row *row, bool include_components) {
    uint32_t count = 0;
    jostle_component unused;
    for (uint32_t i = 0; i < row->count; i++)
        count += find_field(row->cells[i]) < AGENT_FIELD_COUNT ||
                 (include_components && parse_component_type(row->cells[i], &unused));
    return count;
}

uint32_t header_find(const struct csv_header *header, enum column_role role, uint32_t index) {
    uint32_t at = 0;
    while (at < header->column_count &&
           (header->columns[at].role != role || header->columns[at].index != index))
        at++;
    return at;
}

static uint32_t find_component(const jostle_component *components, uint32_t count, const char *name) {
    uint32_t at = 0;
    while (at < count && strcmp(components[at].name, name) != 0) at++;
    return at;
}

/* A repeated name reuses its index, so that add_column can report the repetition. */
static bool add_component(struct csv_header *header, const jostle_component *component, struct column *column,
                          struct error *error) {
    column->role = COLUMN_COMPONENT;
    column->type = component_value_type(component);
    column->index = find_component(header->components, header->component_count, component->name);
    if (column->index < header->component_count) return true;
    if (header->component_count == JOSTLE_MAX_COMPONENTS)
        return error_set(error, "is one too many: a store has at most %d components", JOSTLE_MAX_COMPONENTS);
    header->components[header->component_count++] = *component;
    return true;
}

static bool unknown_name_error(const char *text, struct error *error) {
    struct suggestion suggestion = {.typed = text};
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) suggestion_offer(&suggestion, agent_fields[i].name);
    if (suggestion.best)
        return error_set(error, "is unknown; did you mean '%s'? If not, --skip-unknown leaves it out",
                         suggestion.best);
    return error_set(
        error, "is unknown; name a component's column NAME:TYPE, as in health:f32, or leave the column out "
               "with --skip-unknown");
}

static bool parse_column(struct csv_header *header, const char *text, bool skip_unknown,
                         struct column *column, struct error *error) {
    *column = (struct column){.role = COLUMN_UNNAMED};
    if (!*text) return true;
    const uint32_t field = find_field(text);
    if (field < AGENT_FIELD_COUNT) {
        *column = (struct column){COLUMN_FIELD, field, agent_fields[field].type};
        return true;
    }
    jostle_component component;
    if (parse_component_type(text, &component))
        return parse_component_name(text, &component, error) &&
               add_component(header, &component, column, error);
    column->role = COLUMN_SKIPPED;
    if (skip_unknown) return true;
    if (!strchr(text, ':')) return unknown_name_error(text, error);
    return error_set(error,
                     "has an unknown type; use " TYPE_NAMES ", or leave the column out with --skip-unknown");
}

static bool add_column(struct csv_header *header, const char *text, bool skip_unknown, struct error *error) {
    struct column column;
    if (!parse_column(header, text, skip_unknown, &column, error)) return false;
    if (column.role == COLUMN_UNNAMED && skip_unknown) column.role = COLUMN_SKIPPED;
    if (column.role == COLUMN_FIELD || column.role == COLUMN_COMPONENT) {
        const uint32_t earlier = header_find(header, column.role, column.index);
        if (earlier < header->column_count) return error_set(error, "repeats column %u", earlier + 1);
    }
    header->columns[header->column_count++] = column;
    if (*text) header->named_count = header->column_count;
    return true;
}

uint32_t header_field_mask(const struct csv_header *header) {
    uint32_t fields = 0;
    for (uint32_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == COLUMN_FIELD) fields |= 1U << header->columns[i].index;
    return fields;
}

/* Checks that the mandatory columns are present. The three columns of a capsule must be all present or all
 * absent. */
static bool check_required_columns(const struct csv_header *header, bool is_update, uint64_t line,
                                   struct error *error) {
    bool has_capsules = false;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        has_capsules |= agent_fields[i].need == NEED_FOR_CAPSULE &&
                        header_find(header, COLUMN_FIELD, i) < header->column_count;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) {
        const enum need need = agent_fields[i].need;
        const bool is_needed = (need == NEED_ALWAYS && (!is_update || i == AGENT_ID)) ||
                               (need == NEED_FOR_CAPSULE && has_capsules);
        if (is_needed && header_find(header, COLUMN_FIELD, i) == header->column_count)
            return error_set(error, "line %" PRIu64 ": the header has no column '%s'", line,
                             agent_fields[i].name);
    }
    return true;
}

bool header_parse(const struct csv_row *row, bool skip_unknown, bool is_update, struct csv_header *header,
                  struct error *error) {
    header->column_count = header->component_count = header->named_count = 0;
    for (uint32_t i = 0; i < row->count; i++) {
        struct error reason;
        if (!add_column(header, row->cells[i], skip_unknown, &reason))
            return cell_error(error, NULL, row->line, i, "the name '%.80s' %s", row->cells[i], reason.text);
    }
    return check_required_columns(header, is_update, row->line, error);
}

void header_match_case(struct csv_header *header, const jostle_component *stored, uint32_t stored_count) {
    for (uint32_t i = 0; i < header->component_count; i++) {
        char *name = header->components[i].name;
        const char *match = NULL;
        uint32_t match_count = 0;
        for (uint32_t k = 0; k < stored_count; k++) {
            if (strcasecmp(stored[k].name, name) != 0) continue;
            match = stored[k].name;
            match_count++;
        }
        if (match_count == 1 &&
            find_component(header->components, header->component_count, match) == header->component_count)
            memcpy(name, match, JOSTLE_STORE_NAME_BYTES);
    }
}
