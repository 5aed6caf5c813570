#include "shm/base/text.h"

#include <stdbool.h>
#include <string.h>

/* Not mbrtowc, which needs a locale, and in glibc accepts values beyond Unicode. */
size_t utf8_decode(const char *text, uint32_t *code_point) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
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
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return 0;
    *code_point = value;
    return length;
}

/* Those that terminals obey, Unicode's line breaks, and those that reorder the rest of a line. */
static bool is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

void make_printable(char *text, size_t buffer_bytes) {
    text[buffer_bytes - 1] = '\0';
    while (*text) {
        uint32_t code_point;
        const size_t decoded = utf8_decode(text, &code_point), length = decoded ? decoded : 1;
        if (!decoded || is_control(code_point)) memset(text, '?', length);
        text += length;
    }
}
