/* Assembles text, and makes untrusted text safe to output. A name or a message from another process may hold
 * any bytes, including terminal escape sequences, line breaks that would forge a log line, and invalid UTF-8.
 *
 * Threads: any. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Terminates the buffer, and replaces each byte of a control character or of invalid UTF-8 with '?'. This is
 * the form for logs and error messages. */
void make_printable(char *text, size_t buffer_bytes);

/* The functions that return a `struct escaped` ignore any input after this many bytes. */
enum { ESCAPE_MAX_BYTES = 512 };

struct escaped {
    char text[4 * ESCAPE_MAX_BYTES + 1];
};

/* Escapes a name reversibly, so that two different names never look the same. Visible characters are kept,
 * though only those of ASCII unless `unicode` is set. A backslash is doubled. Every other byte, and a space
 * at either end, becomes \xNN. */
struct escaped escape_text(const char *text, bool unicode);

/* Replaces each byte of invalid UTF-8 with U+FFFD and keeps all else. This is the form for a serialiser, such
 * as JSON's, that escapes control characters itself. */
struct escaped replace_invalid_utf8(const char *text);

struct text_extent {
    int bytes, columns;
};

/* Measures the longest prefix of an escaped text that fits in the given number of terminal columns. */
struct text_extent escaped_fit(const char *text, int columns);

/* Appends formatted text to a string, and truncates it if the buffer is full. APPEND does so for a pointer to
 * any struct that has an array named `text`. */
void format_append(char *text, size_t size_bytes, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define APPEND(buffer, ...) format_append((buffer)->text, sizeof(buffer)->text, __VA_ARGS__)
