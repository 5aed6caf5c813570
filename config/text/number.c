/* Scans decimal numbers. Plain strtod is not used on a user's text, because it stops at the first unexpected
 * character: it reads both "1,000" and "1k" as 1. */
#include "config/text/number.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/text/keyword.h"

#define DIGITS "0123456789"
#define MINUS_SIGN "\xe2\x88\x92"

enum { MAX_EXPONENT = 9999, GROUP_DIGITS = 3 };

/* Integers of up to 15 digits, and powers of ten up to 10^22, are exact as doubles. */
enum { EXACT_DIGITS = 15, EXACT_POWERS = 22 };

/* ---- The scanner. Each function advances the cursor past the characters that it accepts. */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool skip(const char **cursor, const char *prefix) {
    if (**cursor != *prefix || strncmp(*cursor, prefix, strlen(prefix)) != 0) return false;
    *cursor += strlen(prefix);
    return true;
}

/* Returns whether the sign is negative. */
static bool scan_sign(const char **cursor) {
    return !skip(cursor, "+") && (skip(cursor, "-") || skip(cursor, MINUS_SIGN));
}

/* Returns the number of digits. An underscore may stand between two digits. */
static int scan_digits(const char **cursor, struct decimal *decimal) {
    const int before = decimal->length;
    while (is_digit(**cursor)) {
        decimal->digits[decimal->length++] = *(*cursor)++;
        if (**cursor == '_' && is_digit((*cursor)[1])) ++*cursor;
    }
    return decimal->length - before;
}

/* Scans the ",234,567" of 1,234,567, and returns whether there was such a group. */
static bool scan_thousands(const char **cursor, char decimal_mark, struct decimal *decimal) {
    /* The last four are the no-break space, its narrow form, its Windows-1252 byte and a curly apostrophe. */
    const char *const separators[] = {
        decimal_mark == '.' ? "," : ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xa0", "\xe2\x80\x99"};
    const int lead = decimal->length;
    if (lead < 1 || lead > GROUP_DIGITS || decimal->digits[0] == '0') return false;
    for (size_t i = 0; i < sizeof separators / sizeof *separators && decimal->length == lead; i++)
        for (const char *at = *cursor; skip(&at, separators[i]) && strspn(at, DIGITS) == GROUP_DIGITS;) {
            scan_digits(&at, decimal);
            *cursor = at;
        }
    return decimal->length > lead;
}

static void scan_exponent(const char **cursor, struct decimal *decimal) {
    const char *at = *cursor;
    if (!skip(&at, "e") && !skip(&at, "E")) return;
    const bool negative = scan_sign(&at);
    int power = 0;
    decimal->has_exponent = is_digit(*at);
    for (; is_digit(*at); *cursor = ++at)
        if (power < MAX_EXPONENT) power = power * 10 + (*at - '0');
    decimal->exponent += negative ? -power : power;
}

/* The text must have at most MAX_NUMBER_BYTES. */
static bool scan_decimal(const char **cursor, char decimal_mark, struct decimal *decimal) {
    decimal->length = decimal->exponent = 0;
    decimal->has_exponent = false;
    decimal->negative = scan_sign(cursor);
    scan_digits(cursor, decimal);
    const bool is_grouped = scan_thousands(cursor, decimal_mark, decimal);
    if (**cursor == decimal_mark) {
        ++*cursor;
        decimal->exponent = -scan_digits(cursor, decimal);
    }
    decimal->digits[decimal->length] = '\0';
    /* No program writes both thousands separators and an exponent, so 1.234E+5 must have a decimal point. */
    if (!is_grouped) scan_exponent(cursor, decimal);
    return decimal->length > 0;
}

/* Underscores are only for typed numbers. In data, 12_3 is more likely to be a label. */
bool decimal_parse(const char *text, char decimal_mark, struct decimal *decimal) {
    const size_t length = strcspn(text, "_");
    return !text[length] && length <= MAX_NUMBER_BYTES && scan_decimal(&text, decimal_mark, decimal) &&
           !*text;
}

/* ---- Conversions */

struct plain_text {
    char text[MAX_NUMBER_BYTES + 16];
};

/* Writes the number without a decimal mark, so that strtod reads it the same in every locale. */
static struct plain_text to_plain_text(const struct decimal *decimal) {
    struct plain_text plain;
    (void)snprintf(plain.text, sizeof plain.text, "%c%se%d", decimal->negative ? '-' : '+', decimal->digits,
                   decimal->exponent);
    return plain;
}

double decimal_to_double(const struct decimal *decimal) {
    if (decimal->length > EXACT_DIGITS || decimal->exponent > 0 || decimal->exponent < -EXACT_POWERS)
        return strtod(to_plain_text(decimal).text, NULL);
    /* A fast path for CSV imports: both operands are exact, so the division is the only rounding. */
    double dividend = 0, divisor = decimal->negative ? -1 : 1;
    for (int i = 0; i < decimal->length; i++) dividend = dividend * 10 + (decimal->digits[i] - '0');
    for (int i = decimal->exponent; i < 0; i++) divisor *= 10;
    return dividend / divisor;
}

float decimal_to_float(const struct decimal *decimal) { return strtof(to_plain_text(decimal).text, NULL); }

bool decimal_is_whole(const struct decimal *decimal) {
    for (int i = decimal->length - 1; i >= 0 && i >= decimal->length + decimal->exponent; i--)
        if (decimal->digits[i] != '0') return false;
    return true;
}

/* ---- Typed numbers, in settings and on command lines */

/* The meaning of a text under one decimal mark. */
struct reading {
    bool is_number;
    bool has_suffix;
    double value;
    const char *fault; /* why the number cannot be used, or NULL */
};

typedef struct reading read_function(const char *text, char decimal_mark);

static struct reading read_count(const char *text, char decimal_mark) {
    static const struct {
        const char *name;
        int exponent;
        double factor;
    } suffixes[] = {{"", 0, 1}, {"k", 3, 1}, {"m", 6, 1}, {"ki", 0, 1 << 10}, {"mi", 0, 1 << 20}};
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X') && text[2] &&
        !text[2 + strspn(text + 2, DIGITS "abcdefABCDEF")])
        return (struct reading){.is_number = true, .value = (double)strtoull(text + 2, NULL, 16)};

    struct decimal decimal;
    if (!scan_decimal(&text, decimal_mark, &decimal)) return (struct reading){0};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        if (!matches_keyword(text, suffixes[i].name)) continue;
        decimal.exponent += suffixes[i].exponent;
        struct reading reading = {true, i > 0, decimal_to_double(&decimal) * suffixes[i].factor, NULL};
        if (isinf(reading.value) && !decimal.negative) reading.fault = "is too large";
        if (!decimal_is_whole(&decimal)) reading.fault = "is not a whole number";
        return reading;
    }
    return (struct reading){0};
}

static struct reading read_real(const char *text, char decimal_mark) {
    struct decimal numerator, denominator = {.digits = "1", .length = 1};
    if (!scan_decimal(&text, decimal_mark, &numerator)) return (struct reading){0};
    text += strspn(text, " ");
    if (skip(&text, "/")) {
        text += strspn(text, " ");
        if (!scan_decimal(&text, decimal_mark, &denominator)) return (struct reading){0};
    }
    struct reading reading = {.is_number = !*text};
    errno = 0;
    const double dividend = decimal_to_double(&numerator), divisor = decimal_to_double(&denominator);
    if (errno == ERANGE)
        reading.fault = "has an exponent that is out of range";
    else if (divisor == 0)
        reading.fault = "divides by zero";
    else
        reading.value = dividend / divisor;
    return reading;
}

static bool text_error(struct error *error, const char *text, const char *reason) {
    return error_set(error, "\"%.40s\" %s", text, reason);
}

/* 1,000 is a thousand in London and one in Berlin, and 1.000 is the reverse. The advice is printed from the
 * values, and never edited from the text, so it cannot be ambiguous itself. */
static bool ambiguity_error(const char *text, struct reading point, struct reading comma,
                            struct error *error) {
    const bool point_is_first = comma.fault || (!point.fault && fabs(point.value) > fabs(comma.value));
    const struct reading first = point_is_first ? point : comma, second = point_is_first ? comma : point;
    if (first.fault) return text_error(error, text, first.fault);
    if (second.fault) return error_set(error, "\"%.40s\" is ambiguous: write %.15g", text, first.value);
    return error_set(error, "\"%.40s\" is ambiguous: write %.15g or %.15g", text, first.value, second.value);
}

/* Reads the text with a decimal point and with a decimal comma, and accepts it only if the intended value is
 * certain. A single point is a decimal point, except in a plain count such as 1.000. */
static bool parse_typed(const char *text, read_function *read, double *value, struct error *error) {
    char trimmed[MAX_NUMBER_BYTES + 1];
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\n", text[length - 1])) length--;
    if (length > MAX_NUMBER_BYTES) return text_error(error, text, "is too long for a number");
    memcpy(trimmed, text, length);
    trimmed[length] = '\0';

    const struct reading point = read(trimmed, '.'), comma = read(trimmed, ',');
    const bool has_comma = strchr(trimmed, ',');
    if (point.is_number && comma.is_number && point.value != comma.value &&
        (has_comma || (read == read_count && !point.has_suffix)))
        return ambiguity_error(trimmed, point, comma, error);

    const struct reading chosen = point.is_number ? point : comma;
    if (!chosen.is_number) return text_error(error, trimmed, "is not a number");
    if (chosen.fault) return text_error(error, trimmed, chosen.fault);
    if (!point.is_number && has_comma)
        return error_set(error, "\"%.40s\" has a decimal comma: write %.15g", trimmed, chosen.value);
    *value = chosen.value;
    return true;
}

static bool check_range(const char *text, double value, double min, double max, struct error *error) {
    if (value < 0 && min >= 0) return text_error(error, text, "is negative");
    if (value < min) return text_error(error, text, "is too small");
    return value <= max || text_error(error, text, "is too large");
}

bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *count, struct error *error) {
    double value = 0;
    if (!parse_typed(text, read_count, &value, error) || !check_range(text, value, min, max, error))
        return false;
    *count = (uint32_t)value;
    return true;
}

bool parse_real(const char *text, double min, double max, float *real, struct error *error) {
    double value = 0;
    if (!parse_typed(text, read_real, &value, error) || !check_range(text, value, -FLT_MAX, FLT_MAX, error))
        return false;
    const float rounded = (float)value;
    if (rounded == 0 && value != 0) return text_error(error, text, "is too close to zero");
    if (!check_range(text, rounded, (float)min, (float)max, error)) return false;

    /* Adding zero turns -0 into 0. The two have different bits, and so would give different state hashes. */
    *real = rounded + 0.0f;
    return true;
}

struct real_text format_real(float real) {
    struct real_text out = {0};
    for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, (double)real);
        char *comma = strchr(out.text, ','); /* the locale's decimal mark */
        if (comma) *comma = '.';

        float parsed = 0;
        struct error unused;
        if (parse_real(out.text, -FLT_MAX, FLT_MAX, &parsed, &unused) && parsed == real) break;
    }
    return out;
}
