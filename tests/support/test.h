/* cmocka, with the headers that it needs first, and a few assertions more. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define assert_contains(text, part)                                                             \
    do {                                                                                        \
        const char *whole_text = (text);                                                        \
        if (!strstr(whole_text, (part))) fail_msg("\"%s\" is not in:\n%s", (part), whole_text); \
    } while (0)
