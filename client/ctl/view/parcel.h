/* A parcel is a few named columns, deflated, and written into the page as base64. page/unpack.js reads it.
 *
 * A column is its name with a terminator, a byte for its kind, the count of its values and of its bytes as
 * 32 bits each, and those bytes. Values of 32 bits are written as the step from the one before: folded so
 * that small steps of either sign are small, then seven bits to a byte.
 *
 * Errors: a parcel that runs out of memory takes no more, and parcel_seal says so. It starts all zero. */
#pragma once
#include <stdio.h>
#include <string.h>

#include "shm/recording/buffer.h"

enum column_kind {
    COLUMN_INT = 'i',
    COLUMN_UINT = 'u',
    COLUMN_FLOAT = 'f',
    COLUMN_HALF = 'h', /* the upper half of a float's bits */
    COLUMN_DOUBLE = 'd',
    COLUMN_NUMBER = 'n', /* one double */
    COLUMN_TEXT = 't',
};

struct parcel {
    struct buffer plain, sealed;
    size_t plain_bytes, sealed_bytes;
    size_t column_start; /* of the open column's values; 0: none is open */
    uint32_t previous;
    bool has_failed;
};

/* Empties it, and keeps its memory. */
void parcel_clear(struct parcel *parcel);
void parcel_free(const struct parcel *parcel);

/* After a success, put exactly so many values. */
bool parcel_open_column(struct parcel *parcel, const char *name, enum column_kind kind, size_t count);

static inline void parcel_put_uint(struct parcel *parcel, uint32_t value) {
    const uint32_t step = value - parcel->previous;
    uint32_t folded = step << 1 ^ (0 - (step >> 31));
    unsigned char *at = parcel->plain.bytes + parcel->plain_bytes;
    for (; folded > 127; folded >>= 7) *at++ = (unsigned char)(folded | 128);
    *at++ = (unsigned char)folded;
    parcel->plain_bytes = (size_t)(at - parcel->plain.bytes);
    parcel->previous = value;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

void parcel_put_double(struct parcel *parcel, double value);

/* Each of these adds a column, whose value is an expression in the row, `i`. */
#define ADD_COLUMN(parcel, name, kind, count, put) \
    for (size_t i = 0, rows = parcel_open_column(parcel, name, kind, count) ? (count) : 0; i < rows; i++) put
#define ADD_INTS(parcel, name, count, value) \
    ADD_COLUMN(parcel, name, COLUMN_INT, count, parcel_put_uint(parcel, (uint32_t)(value)))
#define ADD_UINTS(parcel, name, count, value) \
    ADD_COLUMN(parcel, name, COLUMN_UINT, count, parcel_put_uint(parcel, value))
#define ADD_HALVES(parcel, name, count, value) \
    ADD_COLUMN(parcel, name, COLUMN_HALF, count, parcel_put_uint(parcel, value))
#define ADD_FLOATS(parcel, name, count, value) \
    ADD_COLUMN(parcel, name, COLUMN_FLOAT, count, parcel_put_uint(parcel, bits_of_float(value)))
#define ADD_DOUBLES(parcel, name, count, value) \
    ADD_COLUMN(parcel, name, COLUMN_DOUBLE, count, parcel_put_double(parcel, (double)(value)))

void parcel_add_number(struct parcel *parcel, const char *name, double number);
void parcel_add_text(struct parcel *parcel, const char *name, const char *utf8);

/* Ends the last column and deflates it all. False if memory has run out. */
bool parcel_seal(struct parcel *parcel);

/* Both are sealed. */
bool parcel_equals(const struct parcel *a, const struct parcel *b);

/* Of a sealed one: exactly what parcel_write writes. */
uint64_t parcel_page_bytes(const struct parcel *parcel);
void parcel_write(const struct parcel *parcel, FILE *out);
