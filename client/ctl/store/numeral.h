/* Reads a number as a spreadsheet of any locale writes it, without losing a bit.
 *
 * A problem holds only the reason, to follow the quoted text: the caller adds that and the place. */
#pragma once
#include <stdint.h>

#include "shm/base/error.h"

enum { MAX_NUMERAL_BYTES = 96 };

/* Exactly digits × 10^exponent. */
struct numeral {
    bool negative, has_exponent;
    int length, exponent;
    char digits[MAX_NUMERAL_BYTES + 1];
};

/* The decimal mark is '.' or ','. The other of the two, a space or an apostrophe may set off thousands.
 * False if the text is no number with that mark. */
bool numeral_scan(const char *text, char decimal_mark, struct numeral *numeral);

bool numeral_to_double(const struct numeral *numeral, double *value, struct error *error);
bool numeral_to_float(const struct numeral *numeral, float *value, struct error *error);

/* Gives the number without its sign. Refuses 1.23E+17, which has lost digits. */
bool numeral_to_whole(const struct numeral *numeral, uint64_t *magnitude, struct error *error);
