#include "client/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "shm/protocol.h"
#include "shm/text.h"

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

static jostle_status status_of(uint32_t refusal) {
    switch (refusal) {
    case REFUSAL_INVALID:
        return JOSTLE_E_INVALID;
    case REFUSAL_UNAVAILABLE:
        return JOSTLE_E_UNAVAILABLE;
    case REFUSAL_DENIED:
        return JOSTLE_E_DENIED;
    case REFUSAL_CAPACITY:
        return JOSTLE_E_CAPACITY;
    case REFUSAL_MISMATCH:
        return JOSTLE_E_MISMATCH;
    case REFUSAL_CONFLICT:
        return JOSTLE_E_CONFLICT;
    case REFUSAL_NOT_FOUND:
        return JOSTLE_E_NOT_FOUND;
    case REFUSAL_STORAGE:
        return JOSTLE_E_STORAGE;
    case REFUSAL_IN_DOUBT:
        return JOSTLE_E_IN_DOUBT;
    default:
        return JOSTLE_E_SYSTEM;
    }
}

jostle_status client_fail_refusal(uint32_t refusal, const char *text, size_t text_bytes) {
    return client_fail(status_of(refusal), "%.*s", (int)text_bytes, text);
}
