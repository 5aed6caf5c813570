/* Formats numbers, durations and sizes for people to read. */
#include "client/ctl/cli/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "jostle/records.h"
#include "shm/base/text.h"

struct formatted format_number(uint64_t number) {
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct formatted out = {{0}};
    for (int i = 0, length = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0) out.text[length++] = ',';
        out.text[length++] = digits[i];
    }
    return out;
}

struct formatted format_count(uint64_t number, const char *noun) {
    struct formatted out = format_number(number);
    APPEND(&out, " %s%s", noun, number == 1 ? "" : "s");
    return out;
}

struct formatted format_substeps(uint32_t setting) {
    if (setting == JOSTLE_SUBSTEPS_AUTO) return (struct formatted){"auto substeps"};
    return format_count(setting, "substep");
}

const char *solver_display_name(uint32_t solver) { return solver == JOSTLE_SOLVER_AVBD ? "AVBD" : "PBD"; }

static struct formatted two_units(uint64_t large, const char *large_unit, uint64_t small,
                                  const char *small_unit) {
    struct formatted out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " %s %" PRIu64 " %s", large, large_unit, small,
                   small_unit);
    return out;
}

struct formatted format_duration(uint64_t seconds) {
    const uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;
    if (days > 0) return two_units(days, "d", hours % 24, "h");
    if (hours > 0) return two_units(hours, "h", minutes % 60, "min");
    if (minutes > 0) return two_units(minutes, "min", seconds % 60, "s");
    struct formatted out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " s", seconds);
    return out;
}

struct formatted format_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) size /= 1024;
    struct formatted out;
    (void)snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, size, units[unit]);
    return out;
}
