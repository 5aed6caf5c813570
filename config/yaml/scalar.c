#include "config/yaml/scalar.h"

#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER_BYTES = 64, MAX_EXPONENT = 9999 };

#define DIGITS "0123456789"

/* Exactly digits × 10^exponent, so that 1.1k is whole and 4.000000000000000001 is not. */
struct decimal {
    bool negative;
    char digits[MAX_NUMBER_BYTES + 1];
    int length, exponent;
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int fold(char c) {
    if (c == '-' || c == ' ') return '_';
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool refuse_text(struct error *error, const char *text, const char *reason) {
    return error_set(error, "\"%.40s\" %s", text, reason);
}

/* An underscore may stand between two digits. Returns how many digits there were. */
static int scan_digits(const char **at, struct decimal *decimal) {
    const int before = decimal->length;
    while (is_digit(**at)) {
        decimal->digits[decimal->length++] = *(*at)++;
        if (**at == '_' && is_digit((*at)[1])) ++*at;
    }
    return decimal->length - before;
}

static int scan_exponent(const char **at) {
    if (fold(**at) != 'e') return 0;
    const char *digit = *at + 1;
    const bool negative = *digit == '-';
    if (negative || *digit == '+') digit++;
    int exponent = 0;
    for (; is_digit(*digit); *at = ++digit)
        if (exponent < MAX_EXPONENT) exponent = exponent * 10 + (*digit - '0');
    return negative ? -exponent : exponent;
}

/* Moves past a number and the spaces after it. The text has at most MAX_NUMBER_BYTES. */
static bool scan_decimal(const char **at, struct decimal *decimal) {
    *at += strspn(*at, " ");
    *decimal = (struct decimal){.negative = **at == '-'};
    if (**at == '-' || **at == '+') ++*at;
    scan_digits(at, decimal);
    if (**at == '.') {
        ++*at;
        decimal->exponent = -scan_digits(at, decimal);
    }
    decimal->exponent += scan_exponent(at);
    *at += strspn(*at, " ");
    return decimal->length > 0;
}

/* Written without a decimal point, the one part of a number that depends on the locale. */
static double decimal_value(const struct decimal *decimal) {
    char text[MAX_NUMBER_BYTES + 16];
    (void)snprintf(text, sizeof text, "%s%se%d", decimal->negative ? "-" : "", decimal->digits,
                   decimal->exponent);
    return strtod(text, NULL);
}

static bool decimal_is_whole(const struct decimal *decimal) {
    for (int i = decimal->length - 1; i >= 0 && i >= decimal->length + decimal->exponent; i--)
        if (decimal->digits[i] != '0') return false;
    return true;
}

/* For 1,000 or 2 000 000, copies the digits and returns the number of separators; otherwise 0. */
static int ungroup(const char *text, char *digits) {
    const size_t lead = strspn(text, DIGITS);
    const char separator = text[lead];
    if (lead < 1 || lead > 3 || *text == '0' || !separator || !strchr(",. '", separator)) return 0;
    int groups = 0;
    const char *at = text + lead;
    for (; *at == separator && strspn(at + 1, DIGITS) == 3; at += 4) groups++;
    if (*at) return 0;
    for (at = text; *at; at++)
        if (*at != separator) *digits++ = *at;
    *digits = '\0';
    return groups;
}

/* 1,000 is a thousand in London and one in Berlin, and 1.000 is the other way round. */
static bool refuse_ambiguous(struct error *error, const char *text, const char *digits) {
    const int lead = (int)strspn(text, DIGITS);
    int places = 3;
    while (places > 0 && text[lead + places] == '0') places--;
    return error_set(error, "\"%s\" is ambiguous: write %s or %.*s%s%.*s", text, digits, lead, text,
                     places ? "." : "", places, text + lead + 1);
}

static bool refuse_number(struct error *error, const char *text) {
    const char *comma = strchr(text, ',');
    const size_t length = strlen(text);
    if (comma && comma == strrchr(text, ',') && comma[1] && strspn(text, DIGITS ",-") == length)
        return error_set(error, "\"%s\" has a decimal comma: write %.*s.%s", text, (int)(comma - text), text,
                         comma + 1);
    return refuse_text(error, text, "is not a number");
}

/* Copies the text without the spaces around it or thousands separators. */
static bool tidy_number(const char *text, const char *ambiguous_separators, char *tidy, struct error *error) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\n", text[length - 1])) length--;
    if (length > MAX_NUMBER_BYTES) return refuse_text(error, text, "is too long for a number");
    memcpy(tidy, text, length);
    tidy[length] = '\0';

    char digits[MAX_NUMBER_BYTES + 1];
    const int groups = ungroup(tidy, digits);
    if (groups == 0) return true;
    const char separator = tidy[strspn(tidy, DIGITS)];
    if (groups == 1 && strchr(ambiguous_separators, separator)) return refuse_ambiguous(error, tidy, digits);
    if (groups > 1 || separator != '.') memcpy(tidy, digits, strlen(digits) + 1);
    return true;
}

static bool read_hexadecimal(const char *text, double *value) {
    if (text[0] != '0' || fold(text[1]) != 'x' || !text[2]) return false;
    if (text[2 + strspn(text + 2, DIGITS "abcdefABCDEF")]) return false;
    *value = (double)strtoull(text + 2, NULL, 16);
    return true;
}

static bool read_whole(const char *text, double *value, struct error *error) {
    static const struct {
        const char *name;
        int exponent;
        double factor;
    } suffixes[] = {{"", 0, 1}, {"k", 3, 1}, {"m", 6, 1}, {"ki", 0, 1 << 10}, {"mi", 0, 1 << 20}};
    if (read_hexadecimal(text, value)) return true;
    struct decimal decimal;
    const char *rest = text;
    if (!scan_decimal(&rest, &decimal)) return refuse_number(error, text);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        if (!is_word(rest, suffixes[i].name)) continue;
        decimal.exponent += suffixes[i].exponent;
        *value = decimal_value(&decimal) * suffixes[i].factor;
        return decimal_is_whole(&decimal) || refuse_text(error, text, "is not a whole number");
    }
    return refuse_number(error, text);
}

static bool check_range(const char *text, double value, double least, double most, struct error *error) {
    if (value < 0 && least >= 0) return refuse_text(error, text, "is negative");
    if (value < least) return refuse_text(error, text, "is too small");
    return value <= most || refuse_text(error, text, "is too large");
}

bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count, struct error *error) {
    char tidy[MAX_NUMBER_BYTES + 1] = "";
    double value = 0;
    if (!tidy_number(text, ",.", tidy, error) || !read_whole(tidy, &value, error)) return false;
    if (!check_range(text, value, least, most, error)) return false;
    *count = (uint32_t)value;
    return true;
}

static bool read_fraction(const char *text, double *value, struct error *error) {
    struct decimal above, below = {.digits = "1", .length = 1};
    const char *rest = text;
    if (!scan_decimal(&rest, &above)) return refuse_number(error, text);
    if (*rest == '/') {
        rest++;
        if (!scan_decimal(&rest, &below)) return refuse_number(error, text);
    }
    if (*rest) return refuse_number(error, text);

    errno = 0;
    const double dividend = decimal_value(&above), divisor = decimal_value(&below);
    if (errno == ERANGE) return refuse_text(error, text, "has an exponent that is out of range");
    if (divisor == 0) return refuse_text(error, text, "divides by zero");
    *value = dividend / divisor;
    return true;
}

bool parse_real(const char *text, double least, double most, float *real, struct error *error) {
    char tidy[MAX_NUMBER_BYTES + 1] = "";
    double value = 0;
    if (!tidy_number(text, ",", tidy, error) || !read_fraction(tidy, &value, error)) return false;
    if (!check_range(text, value, -FLT_MAX, FLT_MAX, error)) return false;
    const float rounded = (float)value;
    if (rounded == 0 && value != 0) return refuse_text(error, text, "is too close to zero");
    if (!check_range(text, rounded, (float)least, (float)most, error)) return false;

    /* Adding zero turns -0 into 0, which would hash differently. */
    *real = rounded + 0.0f;
    return true;
}

bool is_word(const char *text, const char *word) {
    text += strspn(text, " \t");
    for (; *word; text++, word++)
        if (fold(*text) != fold(*word)) return false;
    return !text[strspn(text, " \t\n")];
}

bool read_switch_word(const char *text, bool *on) {
    static const char *const words[][2] = {
        {"no", "yes"}, {"n", "y"}, {"off", "on"}, {"false", "true"}, {"disabled", "enabled"}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (!is_word(text, words[i][0]) && !is_word(text, words[i][1])) continue;
        *on = is_word(text, words[i][1]);
        return true;
    }
    return false;
}

bool parse_switch(const char *text, bool *on, struct error *error) {
    if (read_switch_word(text, on)) return true;
    if (!is_word(text, "0") && !is_word(text, "1")) return refuse_text(error, text, "is neither on nor off");
    *on = is_word(text, "1");
    return true;
}

struct real_text format_real(float real) {
    struct real_text out = {0};
    for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, (double)real);
        char *comma = strchr(out.text, ',');
        if (comma) *comma = '.';

        float back = 0;
        struct error unused;
        if (parse_real(out.text, -FLT_MAX, FLT_MAX, &back, &unused) && back == real) break;
    }
    return out;
}
