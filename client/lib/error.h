/* The words behind jostle_last_error(). Each thread has its own. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "jostle.h"

/* These record the words and return the status, so that a call can end with `return client_fail(...)`. */
jostle_status client_fail(jostle_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
jostle_status client_fail_errno(const char *action);

/* For a JOSTLE_E_* from the daemon, whose text need not be terminated. */
jostle_status client_fail_refusal(int32_t refusal, const char *text, size_t text_bytes);
