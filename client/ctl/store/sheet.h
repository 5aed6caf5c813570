/* Reads entities from CSV as spreadsheets save it, a row at a time. What could be misread is refused, by
 * line and column. A problem is worded to follow the file's name.
 *
 * Ownership: borrows the descriptor. */
#pragma once
#include "client/ctl/store/columns.h"

struct sheet_options {
    char decimal_mark; /* '.' or ','; 0: as the numbers show */
    bool skip_unknown; /* columns */
    bool updates;      /* entities that the store has */
};

struct sheet_row {
    uint64_t line;
    jostle_agent agent;
    const void *components[JOSTLE_MAX_COMPONENTS]; /* as in the header; NULL where absent */
};

struct sheet;

/* Reads as far as the header. NULL on failure. */
struct sheet *sheet_open(int fd, struct sheet_options options, struct error *error);
void sheet_close(struct sheet *sheet);

struct header *sheet_header(struct sheet *sheet);

/* The components' bytes are valid until the next call. Earlier rows may yet prove to be misread: keep none
 * unless this ends with READ_END. */
enum reading sheet_next(struct sheet *sheet, struct sheet_row *row, struct error *error);

uint64_t sheet_bytes_read(const struct sheet *sheet);
