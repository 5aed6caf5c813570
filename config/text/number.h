/* Parses decimal numbers as people and spreadsheets write them, for settings, command lines and CSV files.
 * Nothing here depends on the locale, and outputs change only on success.
 *
 * An error gives the reason and, where possible, the correction. The caller adds the location. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"

enum { MAX_NUMBER_BYTES = 96 };

/* The exact value digits × 10^exponent. Keeping the digits shows that 1.1k is a whole number and that
 * 4.000000000000000001 is not, which a double cannot. */
struct decimal {
    bool negative;
    bool has_exponent; /* the text had one, as in 1e5 */
    int length, exponent;
    char digits[MAX_NUMBER_BYTES + 1];
};

/* Parses a text that is one number and nothing else. The decimal mark is '.' or ','. The other of the two, a
 * space or an apostrophe may separate thousands. */
bool decimal_parse(const char *text, char decimal_mark, struct decimal *decimal);

/* Both round to nearest, and return an infinity on overflow. */
double decimal_to_double(const struct decimal *decimal);
float decimal_to_float(const struct decimal *decimal);

bool decimal_is_whole(const struct decimal *decimal);

/* Parses a whole number: 100000, 100_000, 1e5, 100k, 1.5M, 64Ki, 2,000,000, 0x100, 6.0, or 010 (ten). A text
 * whose value depends on the writer's locale, such as 1,000 or 1.000, is refused. */
bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *count, struct error *error);

/* Parses a real number: 9.81, .5, 1e-3, 1_000.5 or 1/60. Both 1,000 and 9,81 are refused. */
bool parse_real(const char *text, double min, double max, float *real, struct error *error);

struct real_text {
    char text[32];
};

/* Returns the shortest text that parse_real reads back to the same bits. */
struct real_text format_real(float real);
