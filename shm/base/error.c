#include "shm/base/error.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 0))) static void fill(struct error *error, jostle_status status,
                                                       const char *format, va_list arguments) {
    error->status = status;
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
}

bool error_set(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fill(error, JOSTLE_E_INVALID, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_status(struct error *error, jostle_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fill(error, status, format, arguments);
    va_end(arguments);
    return false;
}

bool check_field(const char *name, double value, double min, double max, struct error *error) {
    if (value >= min && value <= max) return true;
    return error_set(error, "%s is %g; it must be from %g to %g", name, value, min, max);
}
