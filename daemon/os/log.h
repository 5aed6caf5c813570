/* Writes one line at a time to standard error, with a priority prefix if that goes to the systemd journal.
 * Control characters are replaced, so text from a user can be passed as an argument.
 *
 * Threads: any for log_line; the event loop's for log_limited. */
#pragma once

/* The values are syslog's. */
enum log_level { LEVEL_ERROR = 3, LEVEL_WARNING = 4, LEVEL_INFO = 6 };

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For lines that a client can cause at will. Lines over a rate limit are counted instead of written. */
void log_limited(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
