/* Includes cmocka with the headers that it depends on, and adds the project's own assertions and skips. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED 1
#elif defined(__has_feature)
#define IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define IS_SANITIZED 0
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* An array of strings that ends with NULL, such as a program's arguments. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The captured output of a child process, defined in child.h. */
struct text;
const char *captured_string(const struct text *output);
static inline const char *plain_string(const char *string) { return string; }

/* Requires `part` to appear in `whole`, which is either a string or a pointer to captured output. */
#define assert_contains(whole, part)                                                                          \
    do {                                                                                                      \
        const char *whole_text = _Generic((whole), struct text *: captured_string,                          \
                                          const struct text *: captured_string, default: plain_string)(whole); \
        if (!strstr(whole_text, (part))) fail_msg("\"%s\" is not in:\n%s", (part), whole_text);               \
    } while (0)

/* Requires min <= value <= max, compared as doubles, and shows all three on failure. A NaN fails. cmocka's
 * assert_in_range is for unsigned integers only. */
#define assert_real_in_range(value, min, max)                                                              \
    do {                                                                                                   \
        const double between_value = (double)(value);                                                      \
        const double between_min = (double)(min), between_max = (double)(max);                             \
        if (!(between_value >= between_min && between_value <= between_max))                               \
            fail_msg("%s is %.9g, outside [%.9g, %.9g]", #value, between_value, between_min, between_max); \
    } while (0)

/* Skips the current test unless the condition holds. `feature` names what is missing, as an argument of
 * tests/support/machine_has.sh. CI fails a skip if that script finds the feature, and fails any bare skip().
 */
#define skip_unless(condition, feature)                \
    do {                                               \
        if (!(condition)) {                            \
            print_message("# requires %s\n", feature); \
            skip();                                    \
        }                                              \
    } while (0)
