#include "client/ctl/cli/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "jostle/records.h"

struct words words_grouped(uint64_t number) {
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct words words = {{0}};
    for (int i = 0, length = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0) words.text[length++] = ',';
        words.text[length++] = digits[i];
    }
    return words;
}

struct words words_counted(uint64_t number, const char *noun) {
    struct words words = words_grouped(number);
    const size_t length = strlen(words.text);
    (void)snprintf(words.text + length, sizeof words.text - length, " %s%s", noun, number == 1 ? "" : "s");
    return words;
}

struct words words_substeps(uint32_t setting) {
    if (setting == JOSTLE_SUBSTEPS_AUTO) return (struct words){"auto substeps"};
    return words_counted(setting, "substep");
}

static struct words two_units(uint64_t large, const char *large_unit, uint64_t small,
                              const char *small_unit) {
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%" PRIu64 " %s %" PRIu64 " %s", large, large_unit, small,
                   small_unit);
    return words;
}

struct words words_duration(uint64_t seconds) {
    const uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;
    if (days > 0) return two_units(days, "d", hours % 24, "h");
    if (hours > 0) return two_units(hours, "h", minutes % 60, "min");
    if (minutes > 0) return two_units(minutes, "min", seconds % 60, "s");
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%" PRIu64 " s", seconds);
    return words;
}

struct words words_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) size /= 1024;
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%.*f %s", unit > 0, size, units[unit]);
    return words;
}
