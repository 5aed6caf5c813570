#include "client/lib/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "shm/base/text.h"

static _Thread_local char last_error[640];

const char *jostle_last_error(void) { return last_error; }

jostle_status client_fail(jostle_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    make_printable(last_error, sizeof last_error);
    return status;
}

jostle_status client_fail_errno(const char *action) {
    return client_fail(JOSTLE_E_SYSTEM, "cannot %s: %s", action, strerror(errno));
}

jostle_status client_fail_error(const struct error *error) {
    return client_fail(error->status, "%s", error->text);
}

struct error error_from_daemon(int32_t status, const char *text, size_t text_bytes) {
    const bool is_known = status < JOSTLE_OK && status >= JOSTLE_E_IN_DOUBT;
    struct error error;
    error_set_status(&error, is_known ? (jostle_status)status : JOSTLE_E_SYSTEM, "%.*s", (int)text_bytes,
                     text);
    return error;
}

jostle_status client_fail_remote(int32_t status, const char *text, size_t text_bytes) {
    const struct error error = error_from_daemon(status, text, text_bytes);
    return client_fail_error(&error);
}
