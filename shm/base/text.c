/* In the text sanitiser, one loop decodes UTF-8, and the output form decides which characters are kept and
 * what replaces the bytes of the others. */
#include "shm/base/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* Returns the length of the UTF-8 character at the start of the text, or 0 if the bytes there are invalid.
 * mbrtowc would need a locale, and in glibc it accepts values beyond Unicode. */
static size_t utf8_decode(const char *text, uint32_t *code_point) {
    static const uint32_t min_for_length[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < min_for_length[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return 0;
    *code_point = value;
    return length;
}

/* Matches the C0 and C1 controls, Unicode's line and paragraph separators, and the bidirectional controls
 * that reorder the rest of a line. */
static bool is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

/* Returns a character's width in terminal columns: 0 for a combining mark, and -1 if it is invisible. Beyond
 * ASCII the widths come from the C.UTF-8 locale, and without that locale nothing counts as visible. */
static int character_columns(uint32_t code_point) {
    if (code_point < 0x80) return is_control(code_point) ? -1 : 1;
#ifdef _WIN32
    return -1;
#else
    static _Thread_local locale_t utf8_locale;
    if (!utf8_locale) utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!utf8_locale) return -1;
    locale_t previous = uselocale(utf8_locale);
    const int columns = iswgraph(code_point) ? wcwidth((wchar_t)code_point) : -1;
    const bool is_combining = iswctype(code_point, wctype("combining"));
    uselocale(previous);
    return columns != 0 || is_combining ? columns : -1;
#endif
}

enum output_form { FORM_PRINTABLE, FORM_VALID_UTF8, FORM_ESCAPED_ASCII, FORM_ESCAPED_UNICODE };

static bool is_kept(enum output_form form, uint32_t code_point, bool is_at_either_end, bool follows_letter) {
    if (form == FORM_PRINTABLE) return !is_control(code_point);
    if (form == FORM_VALID_UTF8) return true;
    if (code_point == '\\' || (code_point == ' ' && is_at_either_end)) return false;
    if (code_point >= 0x80 && form == FORM_ESCAPED_ASCII) return false;

    /* A combining mark with no letter before it would alter an escape, or the text around the name. */
    const int columns = character_columns(code_point);
    return columns > 0 || (columns == 0 && follows_letter);
}

/* Returns the number of bytes written. */
static int write_replacement(char *out, enum output_form form, unsigned char byte) {
    if (form == FORM_PRINTABLE) {
        *out = '?';
        return 1;
    }
    if (form == FORM_VALID_UTF8) return sprintf(out, "\xef\xbf\xbd");
    return byte == '\\' ? sprintf(out, "\\\\") : sprintf(out, "\\x%02x", byte);
}

/* Writes at most four bytes for each byte of input. FORM_PRINTABLE keeps the length, so it works in place. */
static void sanitise(char *out, const char *text, size_t max_bytes, enum output_form form) {
    const char *end = text + strnlen(text, max_bytes);
    bool follows_letter = false;
    for (const char *at = text; at < end;) {
        uint32_t code_point;
        const size_t length = utf8_decode(at, &code_point);
        if (length > 0 && is_kept(form, code_point, at == text || at + 1 == end, follows_letter)) {
            follows_letter = length > 1 || iswalpha((wint_t)code_point);
            for (size_t i = 0; i < length; i++) *out++ = *at++;
        } else {
            follows_letter = false;
            out += write_replacement(out, form, (unsigned char)*at++);
        }
    }
    *out = '\0';
}

void make_printable(char *text, size_t buffer_bytes) {
    text[buffer_bytes - 1] = '\0';
    sanitise(text, text, buffer_bytes, FORM_PRINTABLE);
}

struct escaped escape_text(const char *text, bool unicode) {
    struct escaped escaped = {""};
    sanitise(escaped.text, text, ESCAPE_MAX_BYTES, unicode ? FORM_ESCAPED_UNICODE : FORM_ESCAPED_ASCII);
    return escaped;
}

struct escaped replace_invalid_utf8(const char *text) {
    struct escaped valid = {""};
    sanitise(valid.text, text, ESCAPE_MAX_BYTES, FORM_VALID_UTF8);
    return valid;
}

struct text_extent escaped_fit(const char *text, int columns) {
    struct text_extent extent = {0};
    for (;;) {
        uint32_t code_point;
        const size_t length = utf8_decode(text + extent.bytes, &code_point);
        const int width = length > 0 ? character_columns(code_point) : -1;
        if (width < 0 || width > columns - extent.columns) return extent;
        extent.bytes += (int)length;
        extent.columns += width;
    }
}

void format_append(char *text, size_t size_bytes, const char *format, ...) {
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, size_bytes - length, format, arguments);
    va_end(arguments);
}
