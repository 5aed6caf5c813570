#include "shm/problem.h"

#include <stdarg.h>
#include <stdio.h>

bool refuse(struct problem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

bool check_field(const char *name, double value, double least, double most, struct problem *problem) {
    if (value >= least && value <= most) return true;
    return refuse(problem, "%s is %g; it must be from %g to %g", name, value, least, most);
}
