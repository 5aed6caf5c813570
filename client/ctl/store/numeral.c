#include "client/ctl/store/numeral.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_EXPONENT = 9999, GROUP_DIGITS = 3, EXACT_DIGITS = 15, EXACT_POWERS = 22 };

#define MINUS_SIGN "\xe2\x88\x92"

static bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

static bool skip(const char **at, const char *prefix) {
    if (**at != *prefix || strncmp(*at, prefix, strlen(prefix)) != 0) return false;
    *at += strlen(prefix);
    return true;
}

static bool skip_sign(const char **at) { return !skip(at, "+") && (skip(at, "-") || skip(at, MINUS_SIGN)); }

static int take_digits(const char **at, struct numeral *numeral) {
    int count = 0;
    for (; is_decimal_digit(**at); count++) numeral->digits[numeral->length++] = *(*at)++;
    return count;
}

/* Takes what follows the 1 of 1,234,567. */
static bool take_groups(const char **at, char decimal_mark, struct numeral *numeral) {
    /* With no-break spaces, in UTF-8 and in Windows' code pages, and a curly apostrophe. */
    const char *const separators[] = {
        decimal_mark == '.' ? "," : ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xa0", "\xe2\x80\x99"};
    const int lead = numeral->length;
    if (lead < 1 || lead > GROUP_DIGITS || numeral->digits[0] == '0') return true;
    for (size_t i = 0; i < sizeof separators / sizeof *separators && numeral->length == lead; i++)
        while (skip(at, separators[i]))
            if (take_digits(at, numeral) != GROUP_DIGITS) return false;
    return true;
}

static bool take_exponent(const char **at, struct numeral *numeral) {
    numeral->has_exponent = skip(at, "e") || skip(at, "E");
    if (!numeral->has_exponent) return true;
    const bool negative = skip_sign(at);
    if (!is_decimal_digit(**at)) return false;
    int power = 0;
    for (; is_decimal_digit(**at); ++*at) power = power < MAX_EXPONENT ? power * 10 + (**at - '0') : power;
    numeral->exponent += negative ? -power : power;
    return true;
}

bool numeral_scan(const char *text, char decimal_mark, struct numeral *numeral) {
    if (strlen(text) > MAX_NUMERAL_BYTES) return false;
    numeral->length = numeral->exponent = 0;
    numeral->negative = skip_sign(&text);
    const int lead = take_digits(&text, numeral);
    if (!take_groups(&text, decimal_mark, numeral)) return false;
    const bool is_grouped = numeral->length > lead;
    if (*text == decimal_mark) {
        text++;
        numeral->exponent = -take_digits(&text, numeral);
    }
    numeral->digits[numeral->length] = '\0';
    /* Nothing writes both thousands and an exponent, so 1.234E+5 has a decimal point. */
    return numeral->length > 0 && (is_grouped || take_exponent(&text, numeral)) && !*text;
}

struct plain_text {
    char text[MAX_NUMERAL_BYTES + 16];
};

/* As strtod reads it in any locale. */
static struct plain_text plain(const struct numeral *numeral) {
    struct plain_text plain;
    (void)snprintf(plain.text, sizeof plain.text, "%c%se%d", numeral->negative ? '-' : '+', numeral->digits,
                   numeral->exponent);
    return plain;
}

/* Few digits and a small power of ten are both exact as doubles, so one division rounds correctly. */
static double nearest_double(const struct numeral *numeral) {
    if (numeral->length > EXACT_DIGITS || numeral->exponent > 0 || numeral->exponent < -EXACT_POWERS)
        return strtod(plain(numeral).text, NULL);
    double dividend = 0, divisor = numeral->negative ? -1 : 1;
    for (int i = 0; i < numeral->length; i++) dividend = dividend * 10 + (numeral->digits[i] - '0');
    for (int i = numeral->exponent; i < 0; i++) divisor *= 10;
    return dividend / divisor;
}

bool numeral_to_double(const struct numeral *numeral, double *value, struct error *error) {
    *value = nearest_double(numeral);
    return isfinite(*value) || error_set(error, "is too large");
}

bool numeral_to_float(const struct numeral *numeral, float *value, struct error *error) {
    *value = strtof(plain(numeral).text, NULL);
    return isfinite(*value) || error_set(error, "is too large");
}

bool numeral_to_whole(const struct numeral *numeral, uint64_t *magnitude, struct error *error) {
    static const char rounded[] = "may have been rounded by a spreadsheet; format the column as text, and "
                                  "enter every digit again";
    if (numeral->exponent > 0) return error_set(error, rounded);
    uint64_t whole = 0;
    for (int i = 0; i < numeral->length; i++) {
        const unsigned digit = (unsigned)(numeral->digits[i] - '0');
        if (i >= numeral->length + numeral->exponent) {
            if (digit != 0) return error_set(error, "is not a whole number");
        } else if (__builtin_mul_overflow(whole, 10, &whole) ||
                   __builtin_add_overflow(whole, digit, &whole)) {
            return error_set(error, "is too large");
        }
    }
    /* Whatever wrote an exponent held the number as a double. */
    if (numeral->has_exponent && whole >= UINT64_C(1) << 53) return error_set(error, rounded);
    *magnitude = whole;
    return true;
}
