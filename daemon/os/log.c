/* Formats and rate-limits the daemon's log. */
#include "daemon/os/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/base/clock.h"
#include "shm/base/text.h"

#define LIMIT_WINDOW_NS (10 * NS_PER_S)
enum { LINES_PER_WINDOW = 200 };

/* A process can inherit JOURNAL_STREAM and have its output redirected, so the variable is compared with the
 * device and inode of standard error. */
static bool writes_to_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0) return false;
    char own[48];
    (void)snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

__attribute__((format(printf, 2, 0))) static void write_line(enum log_level level, const char *format,
                                                             va_list arguments) {
    char text[1024];
    (void)vsnprintf(text, sizeof text, format, arguments);
    make_printable(text, sizeof text);
    if (writes_to_journal())
        (void)fprintf(stderr, "<%d>%s\n", (int)level, text);
    else
        (void)fprintf(stderr, "jostled: %s%s\n", level == LEVEL_WARNING ? "warning: " : "", text);
}

void log_line(enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

static bool is_within_limit(void) {
    static uint64_t window_end_ns, line_count;
    const uint64_t now_ns = monotonic_ns();
    if (now_ns >= window_end_ns) {
        if (line_count > LINES_PER_WINDOW)
            log_line(LEVEL_WARNING, "left out %" PRIu64 " lines about clients",
                     line_count - LINES_PER_WINDOW);
        window_end_ns = now_ns + LIMIT_WINDOW_NS;
        line_count = 0;
    }
    if (++line_count == LINES_PER_WINDOW + 1)
        log_line(LEVEL_WARNING, "too many lines about clients; leaving them out for some seconds");
    return line_count <= LINES_PER_WINDOW;
}

void log_limited(enum log_level level, const char *format, ...) {
    if (!is_within_limit()) return;
    va_list arguments;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}
