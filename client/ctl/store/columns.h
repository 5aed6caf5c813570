/* The columns of a sheet of entities, and how its header names them. */
#pragma once
#include "client/ctl/store/cells.h"
#include "client/ctl/store/value.h"
#include "jostle/store.h"
#include "shm/protocol/agent_fields.h"

enum role { ROLE_UNTITLED, ROLE_SKIPPED, ROLE_FIELD, ROLE_COMPONENT };

struct column {
    enum role role;
    uint32_t index; /* into agent_fields, or the header's components */
    struct value_type type;
};

struct header {
    uint32_t column_count, component_count;
    uint32_t titled_count; /* without the untitled ones at the end */
    struct column columns[MAX_CELLS];
    jostle_component components[JOSTLE_MAX_COMPONENTS];
};

/* How many of the cells are names of fields, or else titles of components if those count. */
uint32_t header_likeness(const struct cells *cells, bool counts_components);

/* A sheet that updates entities needs no column but their ids. */
bool header_read(const struct cells *cells, bool skip_unknown, bool updates, struct header *header,
                 struct error *error);

/* The column of that field or component, or the count of columns. */
uint32_t header_find(const struct header *header, enum role role, uint32_t index);

/* A bit for each enum agent_field that has a column. */
uint32_t header_fields(const struct header *header);

/* Spells each component as the store does, where the two differ only in case. */
void header_adopt_names(struct header *header, const jostle_component *known, uint32_t known_count);

/* Says "line 7, column 5 (radius): REASON", and returns false. The header may be NULL. */
bool refuse_cell(struct error *error, const struct header *header, uint64_t line, uint32_t column,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));
