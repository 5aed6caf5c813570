#include "client/ctl/cli/escape.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "shm/base/text.h"

/* Negative for all that cannot be seen, such as bidi controls, and beyond ASCII where libc lacks the tables.
 */
static int columns_of(uint32_t code_point) {
    if (code_point < 0x80) return code_point >= ' ' && code_point <= '~' ? 1 : -1;
    static locale_t tables;
    if (!tables) tables = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!tables) return -1;
    locale_t before = uselocale(tables);
    const int columns = iswgraph(code_point) ? wcwidth((wchar_t)code_point) : -1;
    const bool is_accent = iswctype(code_point, wctype("combining"));
    uselocale(before);
    return columns != 0 || is_accent ? columns : -1;
}

struct escaped escape_text(const char *text, bool unicode) {
    struct escaped escaped = {{0}};
    char *out = escaped.text;
    const char *end = text + strnlen(text, ESCAPE_MAX_BYTES);
    bool can_take_accent = false;
    for (const char *at = text; at < end;) {
        uint32_t code_point;
        const size_t length = utf8_decode(at, &code_point);
        const int columns = length == 1 || (length > 1 && unicode) ? columns_of(code_point) : -1;
        const bool is_padding = *at == ' ' && (at == text || at + 1 == end);
        const bool stays = (columns > 0 && !is_padding) || (columns == 0 && can_take_accent);
        can_take_accent = stays && (length > 1 || iswalpha(code_point));
        if (*at == '\\') *out++ = '\\';
        out = stays ? mempcpy(out, at, length) : out + sprintf(out, "\\x%02x", (unsigned char)*at);
        at += stays ? length : 1;
    }
    return escaped;
}

struct text_extent escaped_fit(const char *text, int columns) {
    struct text_extent extent = {0};
    for (;;) {
        uint32_t code_point;
        const size_t length = utf8_decode(text + extent.bytes, &code_point);
        const int needed = length > 0 ? columns_of(code_point) : -1;
        if (needed < 0 || needed > columns - extent.columns) return extent;
        extent.bytes += (int)length;
        extent.columns += needed;
    }
}
