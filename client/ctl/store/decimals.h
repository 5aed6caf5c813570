/* Learns whether a sheet has decimal points or decimal commas, as its rows go by.
 *
 * 0.4 or 1.234,5 settles it, while 1.234 and 1,234 could be either. Until it is settled, those are taken
 * to have decimals, and the sheet is refused if that guess is contradicted or stays in doubt. */
#pragma once
#include "client/ctl/store/columns.h"

struct decimals {
    char mark;             /* '.' or ','; 0 while it is not settled */
    char usual_mark;       /* with the sheet's separator; 0 if neither is */
    uint64_t settled_line; /* 0 if the user gave the mark */
    struct {
        char mark; /* 0 if none has been needed */
        uint64_t line;
        uint32_t column;
        char text[16];
    } guess; /* the first */
};

/* The mark is the user's, or 0. */
struct decimals decimals_begin(char separator, char mark);

/* Call for each row, before reading any of its cells. */
bool decimals_study(struct decimals *decimals, const struct header *header, const struct cells *cells,
                    struct error *error);

/* As value_read, but the problem names the place. */
bool decimals_read(struct decimals *decimals, const struct header *header, const struct cells *cells,
                   uint32_t column, void *value, struct error *error);

/* Call after the last row. */
bool decimals_end(const struct decimals *decimals, const struct header *header, struct error *error);
