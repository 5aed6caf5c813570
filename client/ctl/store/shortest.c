#include "client/ctl/store/shortest.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PLACES = 12 };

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

/* The double is a decimal that has been rounded once already, so both its neighbours must give the float. */
static bool rounds_to_float(double decimal, float value) {
    return (float)(decimal * (1 - DBL_EPSILON)) == value && (float)(decimal * (1 + DBL_EPSILON)) == value;
}

/* Finds everyday numbers many times faster than printing and parsing would. Up to DBL_DIG digits and the
 * scale are exact as doubles, so their quotient is what a parser gives. */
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
