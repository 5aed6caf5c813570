/* An error on its way to the caller: a status for programs, and a message for people. */
#pragma once
#include <stdbool.h>

#include "jostle/status.h"

struct error {
    jostle_status status;
    char text[512];
};

/* These fill in the error and return false, so that a function can end with `return error_set(...)`. The
 * first gives it the status JOSTLE_E_INVALID. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool error_set_status(struct error *error, jostle_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails for a value that is out of range or NaN, with a message that names the field. */
bool check_field(const char *name, double value, double min, double max, struct error *error);
