#include "daemon/store/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool failed(struct failure *failure, enum refusal refusal, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure->problem.text, sizeof failure->problem.text, format, arguments);
    va_end(arguments);
    failure->refusal = refusal;
    failure->row = NO_ROW;
    failure->needed_bytes = 0;
    failure->is_damage = false;
    return false;
}

bool may_go_on(const struct onlooker *onlooker, uint64_t done, uint64_t total, struct failure *failure) {
    return onlooker->go_on(onlooker->context, done, total) ||
           failed(failure, REFUSAL_UNAVAILABLE, "the connection has ended; nothing was changed");
}
