/* Splits lines into the cells of one CSV row, without their quotes or the spaces around them. */
#pragma once
#include "client/ctl/store/lines.h"

/* As many as the widest spreadsheet has. */
enum { MAX_CELLS = 16384 };

struct cells {
    uint64_t line; /* where the row starts */
    uint32_t count;
    const char *text[MAX_CELLS];
};

struct splitter;

/* NULL if out of memory. */
struct splitter *splitter_create(void);
void splitter_destroy(struct splitter *splitter);

/* These two give cells that are valid until the next call. */

/* Splits a line on its own, as far as it makes sense. For finding out what a file looks like. */
const struct cells *splitter_try(struct splitter *splitter, const struct line *line, char separator);

/* Reads the next row that is not blank. A quoted cell may go on over several lines. */
enum reading splitter_next(struct splitter *splitter, struct lines *lines, char separator,
                           const struct cells **cells, struct error *error);
