#include "shm/text.h"

void make_printable(char *text, size_t buffer_bytes) {
    text[buffer_bytes - 1] = '\0';
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] < 0x20 || at[0] == 0x7f) at[0] = '?';
        /* U+0080 to U+009F, which terminals obey too. */
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) at[0] = at[1] = '?';
    }
}
