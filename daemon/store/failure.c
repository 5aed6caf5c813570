#include "daemon/store/failure.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/store/budget.h"

bool failed(struct failure *failure, jostle_status refusal, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure->error.text, sizeof failure->error.text, format, arguments);
    va_end(arguments);
    failure->refusal = refusal;
    failure->row = NO_ROW;
    failure->needed_bytes = 0;
    failure->is_damage = false;
    return false;
}

bool failed_for_path(struct failure *failure, const char *action, const char *path) {
    return failed(failure, JOSTLE_E_STORAGE, "cannot %s %s: %s", action, path, strerror(errno));
}

void describe_lack_of_memory(struct failure *failure) {
    const uint64_t limit_bytes = budget_limit();
    if (limit_bytes == NO_BUDGET_LIMIT)
        failed(failure, JOSTLE_E_SYSTEM,
               "the daemon is out of memory; lower store.memory_mib, or give it more");
    else
        failed(failure, JOSTLE_E_CAPACITY,
               "the stores may take %" PRIu64
               " MiB of memory in all; use smaller regions and imports, or raise "
               "the daemon's memory limit and store.total_mib",
               limit_bytes >> 20);
}

static bool always(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
    return true;
}

const struct onlooker no_onlooker = {.go_on = always};

bool may_go_on(const struct onlooker *onlooker, uint64_t done, uint64_t total, struct failure *failure) {
    return onlooker->go_on(onlooker->context, done, total) ||
           failed(failure, JOSTLE_E_UNAVAILABLE, "the connection has ended");
}

bool failed_for_non_owner(struct failure *failure) {
    return failed(failure, JOSTLE_E_DENIED, "only the store's owner, root and the daemon's user may do that");
}

bool failed_for_stopping(struct failure *failure) {
    return failed(failure, JOSTLE_E_UNAVAILABLE, "the daemon is stopping");
}
