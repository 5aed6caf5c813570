/* Writes one line at a time to standard error, with a priority prefix if that is the journal. Control
 * characters are replaced, so text from a user can be passed as an argument.
 *
 * Threads: any for log_line; the event loop's for log_limited. */
#pragma once

/* The values are syslog's. */
enum log_level { LEVEL_ERROR = 3, LEVEL_WARNING = 4, LEVEL_INFO = 6 };

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For what a client can cause at will. Lines beyond a steady rate are counted instead of written. */
void log_limited(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
