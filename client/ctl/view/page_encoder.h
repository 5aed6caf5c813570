/* A section is the unit of data in a page: a few named columns, deflated together and embedded as base64. The
 * browser decodes each section on demand, with page/decoder.js.
 *
 * Before compression, each column is laid out as follows. Numbers are little-endian.
 *
 *     name and '\0' | type: 1 byte | value count: 4 bytes | data size in bytes: 4 bytes | data
 *
 * A 32-bit value is stored as the difference from the previous value, zigzag-encoded, in an LEB128 varint.
 *
 * Ownership: a zeroed section is empty. Free it with section_free.
 * Errors:    after a failed allocation a section ignores further columns, and section_compress returns false.
 */
#pragma once
#include <stdio.h>
#include <string.h>

#include "shm/base/array.h"

enum column_type {
    COLUMN_INT = 'i',
    COLUMN_UINT = 'u',
    COLUMN_FLOAT = 'f',
    COLUMN_BFLOAT16 = 'h', /* the upper 16 bits of a float */
    COLUMN_DOUBLE = 'd',
    COLUMN_NUMBER = 'n', /* a single double */
    COLUMN_TEXT = 't',
};

struct section {
    struct array raw, compressed; /* of bytes */
    size_t column_start; /* the offset in `raw` of the current column's data, or 0 if there is none */
    uint32_t previous_value;
    bool has_failed;
};

/* Empties the section but keeps its memory. */
void section_clear(struct section *section);
void section_free(struct section *section);

/* Reserves memory for a column. After a success the caller must put exactly `count` values. */
bool section_begin_column(struct section *section, const char *name, enum column_type type, size_t count);

static inline void section_put_uint(struct section *section, uint32_t value) {
    const uint32_t delta = value - section->previous_value;
    uint32_t zigzag = delta << 1 ^ (0 - (delta >> 31));
    unsigned char *const start = section->raw.items, *at = start + section->raw.count;
    for (; zigzag > 127; zigzag >>= 7) *at++ = (unsigned char)(zigzag | 128);
    *at++ = (unsigned char)zigzag;
    section->raw.count = (size_t)(at - start);
    section->previous_value = value;
}

void section_put_double(struct section *section, double value);

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Each of these macros adds a whole column. `value` is an expression that is evaluated for each row index
 * `i`. */
#define ADD_COLUMN(section, name, type, count, put)                                                          \
    for (size_t i = 0, rows = section_begin_column(section, name, type, count) ? (count) : 0; i < rows; i++) \
    put
#define ADD_INTS(section, name, count, value) \
    ADD_COLUMN(section, name, COLUMN_INT, count, section_put_uint(section, (uint32_t)(value)))
#define ADD_UINTS(section, name, count, value) \
    ADD_COLUMN(section, name, COLUMN_UINT, count, section_put_uint(section, value))
#define ADD_BFLOAT16S(section, name, count, value) \
    ADD_COLUMN(section, name, COLUMN_BFLOAT16, count, section_put_uint(section, value))
#define ADD_FLOATS(section, name, count, value) \
    ADD_COLUMN(section, name, COLUMN_FLOAT, count, section_put_uint(section, bits_of_float(value)))
#define ADD_DOUBLES(section, name, count, value) \
    ADD_COLUMN(section, name, COLUMN_DOUBLE, count, section_put_double(section, (double)(value)))

void section_add_number(struct section *section, const char *name, double number);
void section_add_text(struct section *section, const char *name, const char *utf8);

/* Ends the last column and deflates the section. Returns false if memory ran out at any point. */
bool section_compress(struct section *section);

/* These three need compressed sections. section_html_bytes is exactly the size that section_write_html
 * writes. */
bool section_equals(const struct section *a, const struct section *b);
uint64_t section_html_bytes(const struct section *section);
void section_write_html(const struct section *section, FILE *out);
