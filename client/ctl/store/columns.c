#include "client/ctl/store/columns.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/store/titles.h"
#include "config/text/keyword.h"

static const char *column_name(const struct header *header, uint32_t column) {
    if (column >= header->column_count) return NULL;
    const struct column *found = &header->columns[column];
    if (found->role == ROLE_FIELD) return agent_fields[found->index].name;
    return found->role == ROLE_COMPONENT ? header->components[found->index].name : NULL;
}

bool refuse_cell(struct error *error, const struct header *header, uint64_t line, uint32_t column,
                 const char *format, ...) {
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    const char *name = header ? column_name(header, column) : NULL;
    if (!name) return error_set(error, "line %" PRIu64 ", column %u: %s", line, column + 1, reason.text);
    return error_set(error, "line %" PRIu64 ", column %u (%s): %s", line, column + 1, name, reason.text);
}

/* AGENT_FIELD_COUNT if there is none. */
static uint32_t find_field(const char *title) {
    uint32_t field = 0;
    while (field < AGENT_FIELD_COUNT && strcasecmp(title, agent_fields[field].name) != 0) field++;
    return field;
}

uint32_t header_likeness(const struct cells *cells, bool counts_components) {
    uint32_t count = 0;
    jostle_component unused;
    for (uint32_t i = 0; i < cells->count; i++)
        count += find_field(cells->text[i]) < AGENT_FIELD_COUNT ||
                 (counts_components && title_read_type(cells->text[i], &unused));
    return count;
}

uint32_t header_find(const struct header *header, enum role role, uint32_t index) {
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

static bool add_component(struct header *header, const jostle_component *component, struct column *column,
                          struct error *error) {
    column->role = ROLE_COMPONENT;
    column->type = component_value_type(component);
    column->index = find_component(header->components, header->component_count, component->name);
    if (column->index < header->component_count) return true;
    if (header->component_count == JOSTLE_MAX_COMPONENTS)
        return error_set(error, "is one too many: a store has at most %d components", JOSTLE_MAX_COMPONENTS);
    header->components[header->component_count++] = *component;
    return true;
}

static bool refuse_unknown(const char *title, struct error *error) {
    struct suggestion suggestion = {.typed = title};
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) suggestion_offer(&suggestion, agent_fields[i].name);
    if (suggestion.best)
        return error_set(error, "is unknown; did you mean '%s'? If not, --skip-unknown leaves it out",
                         suggestion.best);
    return error_set(error,
                     "is unknown; title a component NAME:TYPE, as in health:f32, or leave the column out "
                     "with --skip-unknown");
}

static bool read_title(struct header *header, const char *title, bool skip_unknown, struct column *column,
                       struct error *error) {
    *column = (struct column){.role = ROLE_UNTITLED};
    if (!*title) return true;
    const uint32_t field = find_field(title);
    if (field < AGENT_FIELD_COUNT) {
        *column = (struct column){ROLE_FIELD, field, agent_fields[field].type};
        return true;
    }
    jostle_component component;
    if (title_read_type(title, &component))
        return title_read_name(title, &component, error) && add_component(header, &component, column, error);
    column->role = ROLE_SKIPPED;
    if (skip_unknown) return true;
    if (!strchr(title, ':')) return refuse_unknown(title, error);
    return error_set(error,
                     "has an unknown type; use " TYPE_NAMES ", or leave the column out with --skip-unknown");
}

static bool add_column(struct header *header, const char *title, bool skip_unknown, struct error *error) {
    struct column column;
    if (!read_title(header, title, skip_unknown, &column, error)) return false;
    if (column.role == ROLE_UNTITLED && skip_unknown) column.role = ROLE_SKIPPED;
    if (column.role == ROLE_FIELD || column.role == ROLE_COMPONENT) {
        const uint32_t earlier = header_find(header, column.role, column.index);
        if (earlier < header->column_count) return error_set(error, "repeats column %u", earlier + 1);
    }
    header->columns[header->column_count++] = column;
    if (*title) header->titled_count = header->column_count;
    return true;
}

uint32_t header_fields(const struct header *header) {
    uint32_t fields = 0;
    for (uint32_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == ROLE_FIELD) fields |= 1U << header->columns[i].index;
    return fields;
}

static bool check_needs(const struct header *header, bool updates, uint64_t line, struct error *error) {
    bool has_capsules = false;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        has_capsules |= agent_fields[i].need == NEED_FOR_CAPSULE &&
                        header_find(header, ROLE_FIELD, i) < header->column_count;
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) {
        const enum need need = agent_fields[i].need;
        const bool is_needed = (need == NEED_ALWAYS && (!updates || i == AGENT_ID)) ||
                               (need == NEED_FOR_CAPSULE && has_capsules);
        if (is_needed && header_find(header, ROLE_FIELD, i) == header->column_count)
            return error_set(error, "line %" PRIu64 ": the header has no column '%s'", line,
                             agent_fields[i].name);
    }
    return true;
}

bool header_read(const struct cells *cells, bool skip_unknown, bool updates, struct header *header,
                 struct error *error) {
    header->column_count = header->component_count = header->titled_count = 0;
    for (uint32_t i = 0; i < cells->count; i++) {
        struct error reason;
        if (!add_column(header, cells->text[i], skip_unknown, &reason))
            return refuse_cell(error, NULL, cells->line, i, "the title '%.80s' %s", cells->text[i],
                               reason.text);
    }
    return check_needs(header, updates, cells->line, error);
}

void header_adopt_names(struct header *header, const jostle_component *known, uint32_t known_count) {
    for (uint32_t i = 0; i < header->component_count; i++) {
        char *name = header->components[i].name;
        const char *match = NULL;
        uint32_t match_count = 0;
        for (uint32_t k = 0; k < known_count; k++) {
            if (strcasecmp(known[k].name, name) != 0) continue;
            match = known[k].name;
            match_count++;
        }
        if (match_count == 1 &&
            find_component(header->components, header->component_count, match) == header->component_count)
            memcpy(name, match, JOSTLE_STORE_NAME_BYTES);
    }
}
