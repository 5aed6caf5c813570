#include "client/ctl/store/value.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/store/numeral.h"
#include "client/ctl/store/shortest.h"

/* A real that is no finite number is written as this and its bytes, which keeps a NaN's payload. */
#define RAW_PREFIX "raw:"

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

/* The 0x is required: a spreadsheet would have taken a bare 0012 or 12e4 for a number, and changed it. */
static bool read_bytes(const char *text, uint32_t size_bytes, uint8_t *value, struct error *error) {
    if (!is_hexadecimal(text) || strlen(text + 2) != 2 * (size_t)size_bytes)
        return error_set(error,
                         "is not 0x and %u hexadecimal digits; for numbers, title the column NAME:f32, "
                         "NAME:u32 or the like",
                         2 * size_bytes);
    for (size_t i = 0; i < size_bytes; i++) value[i] = (uint8_t)hex_byte(text + 2 + 2 * i);
    return true;
}

static bool scan(const char *text, char decimal_mark, struct numeral *numeral, struct error *error) {
    return numeral_scan(text, decimal_mark, numeral) || error_set(error, "is not a number");
}

static bool read_real(const char *text, uint32_t size_bytes, char decimal_mark, void *value,
                      struct error *error) {
    struct numeral numeral;
    union {
        float narrow;
        double wide;
    } real;
    if (strncmp(text, RAW_PREFIX, strlen(RAW_PREFIX)) == 0)
        return read_bytes(text + strlen(RAW_PREFIX), size_bytes, value, error);
    if (!scan(text, decimal_mark, &numeral, error)) return false;
    if (size_bytes == sizeof real.narrow ? !numeral_to_float(&numeral, &real.narrow, error)
                                         : !numeral_to_double(&numeral, &real.wide, error))
        return false;
    memcpy(value, &real, size_bytes);
    return true;
}

static bool read_magnitude(const char *text, char decimal_mark, bool *negative, uint64_t *magnitude,
                           struct error *error) {
    if (is_hexadecimal(text) && text[2]) {
        errno = 0;
        *magnitude = strtoull(text, NULL, 16);
        return errno == 0 || error_set(error, "is too large");
    }
    struct numeral numeral;
    if (!scan(text, decimal_mark, &numeral, error)) return false;
    *negative = numeral.negative;
    return numeral_to_whole(&numeral, magnitude, error);
}

static bool read_whole(const char *text, struct value_type type, char decimal_mark, void *value,
                       struct error *error) {
    bool negative = false;
    uint64_t magnitude = 0;
    if (!read_magnitude(text, decimal_mark, &negative, &magnitude, error)) return false;

    const bool is_signed = type.kind == VALUE_SIGNED;
    const uint64_t most = UINT64_MAX >> (64 - 8 * type.size_bytes + is_signed);
    const uint64_t most_below_zero = is_signed ? most + 1 : 0;
    if (magnitude > (negative ? most_below_zero : most))
        return error_set(error, "is not from %s%" PRIu64 " to %" PRIu64, is_signed ? "-" : "",
                         most_below_zero, most);
    const uint64_t bits = negative ? -magnitude : magnitude;
    memcpy(value, &bits, type.size_bytes);
    return true;
}

bool value_read(const char *text, struct value_type type, char decimal_mark, void *value,
                struct error *error) {
    if (type.kind == VALUE_BYTES) return read_bytes(text, type.size_bytes, value, error);
    if (type.kind == VALUE_REAL) return read_real(text, type.size_bytes, decimal_mark, value, error);
    return read_whole(text, type, decimal_mark, value, error);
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
        float narrow;
        double wide;
    } real;
    const bool is_narrow = size_bytes == sizeof real.narrow;
    memcpy(&real, value, size_bytes);
    if (is_narrow ? isfinite(real.narrow) : isfinite(real.wide)) {
        (void)fputs((is_narrow ? shortest_float(real.narrow) : shortest_double(real.wide)).text, out);
    } else {
        (void)fputs(RAW_PREFIX, out);
        write_bytes(out, value, size_bytes);
    }
}

void value_write(FILE *out, const void *value, struct value_type type) {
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
