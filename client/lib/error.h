/* Sets the message that jostle_last_error() returns. Each thread has its own. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle.h"
#include "shm/base/error.h"

/* These store the message and return the status, so that a function can end with `return client_fail(...)`.
 */
jostle_status client_fail(jostle_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
jostle_status client_fail_errno(const char *action);
jostle_status client_fail_error(const struct error *error);

/* These are for a status and a text from the daemon. The text need not be terminated. */
struct error error_from_daemon(int32_t status, const char *text, size_t text_bytes);
jostle_status client_fail_remote(int32_t status, const char *text, size_t text_bytes);
