/* Reads entities from a CSV file as spreadsheets save it: with or without a byte order mark, with any line
 * endings, separator and decimal mark, and with blank rows and title lines. Anything that could be misread is
 * an error that names the line and the column. The caller puts the file's name before the error.
 *
 * Ownership: borrows the stream, which may be a pipe. */
#pragma once
#include <stdio.h>

#include "client/ctl/store/column_names.h"
#include "shm/base/array.h"

enum { MAX_ROW_BYTES = 4 << 20 };

struct csv_options {
    char decimal_mark; /* '.' or ','; 0 infers it from the numbers */
    bool skip_unknown; /* ignore columns with unknown names */
    bool is_update;    /* the rows may update existing entities */
};

struct csv_entity {
    uint64_t line;
    jostle_agent agent;
    const void
        *components[JOSTLE_MAX_COMPONENTS]; /* in the order of the header's components; NULL if absent */
};

struct csv_reader;

/* Reads up to and including the header row. Returns NULL on failure. */
struct csv_reader *csv_reader_open(FILE *file, struct csv_options options, struct error *error);
void csv_reader_close(struct csv_reader *reader);

struct csv_header *csv_reader_header(struct csv_reader *reader);
uint64_t csv_reader_bytes_read(const struct csv_reader *reader);

/* The entity is valid only during the call. Returning false stops the reading. */
typedef bool csv_entity_callback(const struct csv_entity *entity, void *context);

/* Calls `callback` for each row. A later row can show that an earlier number was read with the wrong decimal
 * mark, so the entities must be discarded unless this returns true. If the callback stops the reading, the
 * error is left unchanged. */
bool csv_reader_read(struct csv_reader *reader, csv_entity_callback *callback, void *context,
                     struct error *error);

/* Maps row numbers to line numbers, for an error that the store reports long after the row was read. Evenly
 * spaced rows share one record, so the map grows only with irregular blank lines. A zeroed map is empty. */
struct line_map {
    struct array runs;
    uint64_t row_count;
};

/* Appends a row. Returns false if memory runs out. */
bool line_map_add(struct line_map *map, uint64_t line);

/* `row` counts from 0, and must be less than row_count. */
uint64_t line_map_find(const struct line_map *map, uint64_t row);
