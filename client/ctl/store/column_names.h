/* Maps the names in the header row of a CSV file to agent fields and components. The column of a component is
 * named NAME:TYPE, and %XX in the name stands for any byte. */
#pragma once
#include "jostle/store.h"
#include "shm/base/error.h"
#include "shm/protocol/component_type.h"

/* The width of the widest spreadsheet. */
enum { MAX_COLUMNS = 16384 };

#define NOT_UTF8_TEXT "is not UTF-8 text; save the file as CSV in UTF-8"

/* One row of a CSV file, without quotes or spaces around its cells. */
struct csv_row {
    uint64_t line; /* the line on which the row starts, from 1 */
    uint32_t count;
    const char *cells[MAX_COLUMNS];
};

enum column_role { COLUMN_UNNAMED, COLUMN_SKIPPED, COLUMN_FIELD, COLUMN_COMPONENT };

struct column {
    enum column_role role;
    uint32_t index; /* into agent_fields, or into the header's components */
    struct value_type type;
};

struct csv_header {
    uint32_t column_count, component_count;
    uint32_t named_count; /* column_count, less the unnamed columns at the end */
    struct column columns[MAX_COLUMNS];
    jostle_component components[JOSTLE_MAX_COMPONENTS];
};

/* Counts the cells that name an agent field or, if `include_components` is set, a component. */
uint32_t count_column_names(const struct csv_row *row, bool include_components);

/* A file that updates existing entities needs only the column `id`. */
bool header_parse(const struct csv_row *row, bool skip_unknown, bool is_update, struct csv_header *header,
                  struct error *error);

/* Returns the column of a field or a component, or column_count if there is none. */
uint32_t header_find(const struct csv_header *header, enum column_role role, uint32_t index);

/* Returns a mask with the bit of each enum agent_field that has a column. */
uint32_t header_field_mask(const struct csv_header *header);

/* Renames each component that differs only in case from one of the store's components, to match the store. */
void header_match_case(struct csv_header *header, const jostle_component *stored, uint32_t stored_count);

/* Sets the error to "line 7, column 5 (radius): message". The header may be NULL. Returns false. */
bool cell_error(struct error *error, const struct csv_header *header, uint64_t line, uint32_t column,
                const char *format, ...) __attribute__((format(printf, 5, 6)));

struct column_name {
    char text[3 * JOSTLE_STORE_NAME_BYTES + 16];
};

/* Returns NAME:TYPE in plain ASCII that needs no quotes, and that no spreadsheet mistakes for a formula. */
struct column_name column_name_of(const jostle_component *component);

/* Parses the TYPE into a component with an empty name. Returns false if the text does not end in a type. */
bool parse_component_type(const char *text, jostle_component *component);

/* Parses the NAME, after parse_component_type has succeeded. An error gives only the reason. */
bool parse_component_name(const char *text, jostle_component *component, struct error *error);
