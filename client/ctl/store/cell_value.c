/* Parses and writes the value in one CSV cell, without losing a bit. */
#include "client/ctl/store/cell_value.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/text/number.h"

/* An infinity or a NaN is written as this prefix and its bytes in hexadecimal, which preserves a NaN's
 * payload. */
#define RAW_PREFIX "raw:"

/* ---- Parsing */

static int hex_digit(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    if (c >= 'a' && c <= 'f') return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int hex_byte(const char *text) {
    const int high = hex_digit(text[0]), low = high < 0 ? -1 : hex_digit(text[1]);
    return low < 0 ? -1 : high * 16 + low;
}

static bool is_hexadecimal(const char *text) {
    if (strncasecmp(text, "0x", 2) != 0) return false;
    for (text += 2; hex_digit(*text) >= 0;) text++;
    return !*text;
}

/* The 0x is required: a spreadsheet would treat a bare 0012 or 12e4 as a number, and change it. */
static bool parse_bytes(const char *text, uint32_t size_bytes, uint8_t *value, struct error *error) {
    if (!is_hexadecimal(text) || strlen(text + 2) != 2 * (size_t)size_bytes)
        return error_set(error,
                         "is not 0x and %u hexadecimal digits; for numbers, name the column NAME:f32, "
                         "NAME:u32 or the like",
                         2 * size_bytes);
    for (size_t i = 0; i < size_bytes; i++) value[i] = (uint8_t)hex_byte(text + 2 + 2 * i);
    return true;
}

static bool parse_real_cell(const char *text, uint32_t size_bytes, char decimal_mark, void *value,
                            struct error *error) {
    struct decimal decimal;
    union {
        float f32;
        double f64;
    } real;
    if (strncmp(text, RAW_PREFIX, strlen(RAW_PREFIX)) == 0)
        return parse_bytes(text + strlen(RAW_PREFIX), size_bytes, value, error);
    if (!decimal_parse(text, decimal_mark, &decimal)) return error_set(error, "is not a number");
    const bool is_f32 = size_bytes == sizeof real.f32;
    if (is_f32)
        real.f32 = decimal_to_float(&decimal);
    else
        real.f64 = decimal_to_double(&decimal);
    if (is_f32 ? isinf(real.f32) : isinf(real.f64)) return error_set(error, "is too large");
    memcpy(value, &real, size_bytes);
    return true;
}

/* Refuses a number such as 1.23E+17, which has lost digits. */
static bool to_magnitude(const struct decimal *decimal, uint64_t *magnitude, struct error *error) {
    static const char rounded[] = "may have been rounded by a spreadsheet; format the column as text, and "
                                  "enter every digit again";
    if (decimal->exponent > 0) return error_set(error, rounded);
    uint64_t whole = 0;
    for (int i = 0; i < decimal->length + decimal->exponent; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, (unsigned)(decimal->digits[i] - '0'), &whole))
            return error_set(error, "is too large");
    if (!decimal_is_whole(decimal)) return error_set(error, "is not a whole number");
    /* A program that writes an exponent has held the number in a double, which is exact only below 2^53. */
    if (decimal->has_exponent && whole >= UINT64_C(1) << 53) return error_set(error, rounded);
    *magnitude = whole;
    return true;
}

static bool parse_magnitude(const char *text, char decimal_mark, bool *negative, uint64_t *magnitude,
                            struct error *error) {
    if (is_hexadecimal(text) && text[2]) {
        errno = 0;
        *magnitude = strtoull(text, NULL, 16);
        return errno == 0 || error_set(error, "is too large");
    }
    struct decimal decimal;
    if (!decimal_parse(text, decimal_mark, &decimal)) return error_set(error, "is not a number");
    *negative = decimal.negative;
    return to_magnitude(&decimal, magnitude, error);
}

static bool parse_integer(const char *text, struct value_type type, char decimal_mark, void *value,
                          struct error *error) {
    bool negative = false;
    uint64_t magnitude = 0;
    if (!parse_magnitude(text, decimal_mark, &negative, &magnitude, error)) return false;

    const bool is_signed = type.kind == VALUE_SIGNED;
    const uint64_t max = UINT64_MAX >> (64 - 8 * type.size_bytes + is_signed);
    const uint64_t max_negated = is_signed ? max + 1 : 0;
    if (magnitude > (negative ? max_negated : max))
        return error_set(error, "is not from %s%" PRIu64 " to %" PRIu64, is_signed ? "-" : "", max_negated,
                         max);
    const uint64_t bits = negative ? -magnitude : magnitude;
    memcpy(value, &bits, type.size_bytes);
    return true;
}

bool cell_parse(const char *text, struct value_type type, char decimal_mark, void *value,
                struct error *error) {
    if (type.kind == VALUE_BYTES) return parse_bytes(text, type.size_bytes, value, error);
    if (type.kind == VALUE_REAL) return parse_real_cell(text, type.size_bytes, decimal_mark, value, error);
    return parse_integer(text, type, decimal_mark, value, error);
}

/* ---- The shortest text of a real number */

enum { MAX_PLACES = 12 };

/* Writes digits / 10^places. */
static struct shortest with_places(bool negative, uint64_t digits, int places) {
    char reversed[24];
    int count = 0;
    for (; digits > 0 || count <= places; digits /= 10) reversed[count++] = (char)('0' + digits % 10);

    struct shortest out = {{0}};
    char *at = out.text;
    if (negative) *at++ = '-';
    while (count > 0) {
        if (count == places) *at++ = '.';
        *at++ = reversed[--count];
    }
    return out;
}

/* `decimal` has already been rounded to a double. To rule out double rounding, the doubles on both sides of
 * it must round to the same float. */
static bool rounds_to_float(double decimal, float value) {
    return (float)(decimal * (1 - DBL_EPSILON)) == value && (float)(decimal * (1 + DBL_EPSILON)) == value;
}

/* A fast path for numbers with few decimal places, many times faster than printing and parsing. The digits
 * and the scale are both exact as doubles, so their quotient is the value that a parser would return. */
static bool try_few_places(double value, bool is_float, struct shortest *out) {
    const double size = fabs(value), limit = is_float ? 1e9 : 1e15;
    double scale = 1;
    for (int places = 0; places <= MAX_PLACES && size * scale < limit; places++) {
        const uint64_t digits = (uint64_t)llrint(size * scale);
        const double decimal = (double)digits / scale;
        if (is_float ? rounds_to_float(decimal, (float)size) : decimal == size) {
            *out = with_places(signbit(value), digits, places);
            return true;
        }
        scale *= 10;
    }
    return false;
}

static struct shortest shortest(double value, bool is_float) {
    struct shortest out;
    if (try_few_places(value, is_float, &out)) return out;
    for (int digits = is_float ? FLT_DIG : DBL_DIG;; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG) return out;
        if ((is_float ? strtof(out.text, NULL) : strtod(out.text, NULL)) == value) return out;
    }
}

struct shortest shortest_double(double value) {
    return shortest(value, false);
}

struct shortest shortest_float(float value) {
    return shortest(value, true);
}

/* ---- Writing */

static void write_bytes(FILE *out, const uint8_t *bytes, uint32_t size_bytes) {
    static const char digits[] = "0123456789abcdef";
    (void)fputs("0x", out);
    for (uint32_t i = 0; i < size_bytes; i++) {
        (void)putc_unlocked(digits[bytes[i] >> 4], out);
        (void)putc_unlocked(digits[bytes[i] & 15], out);
    }
}

static void write_real(FILE *out, const void *value, uint32_t size_bytes) {
    union {
        float f32;
        double f64;
    } real;
    const bool is_f32 = size_bytes == sizeof real.f32;
    memcpy(&real, value, size_bytes);
    if (is_f32 ? isfinite(real.f32) : isfinite(real.f64)) {
        (void)fputs((is_f32 ? shortest_float(real.f32) : shortest_double(real.f64)).text, out);
    } else {
        (void)fputs(RAW_PREFIX, out);
        write_bytes(out, value, size_bytes);
    }
}

void cell_write(FILE *out, const void *value, struct value_type type) {
    uint64_t whole = 0;
    if (type.kind == VALUE_BYTES) {
        write_bytes(out, value, type.size_bytes);
    } else if (type.kind == VALUE_REAL) {
        write_real(out, value, type.size_bytes);
    } else if (type.kind == VALUE_SIGNED) {
        (void)fprintf(out, "%" PRId64, read_signed(value, type.size_bytes));
    } else {
        memcpy(&whole, value, type.size_bytes);
        (void)fprintf(out, "%" PRIu64, whole);
    }
}
