/* Shows a game's text, which may be any bytes, so that it can neither steer a terminal nor pass for other
 * text. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ESCAPE_MAX_BYTES = 160 };

struct escaped {
    char text[4 * ESCAPE_MAX_BYTES + 1];
};

/* Visible characters stay: only those of ASCII, unless unicode is set. A backslash is doubled, and every
 * other byte becomes \xNN, as does a space at either end. So different texts never give the same result. */
struct escaped escape_text(const char *text, bool unicode);

struct text_extent {
    int bytes, columns;
};

/* The longest start of an escaped text that fits in so many of a terminal's columns. */
struct text_extent escaped_fit(const char *text, int columns);
