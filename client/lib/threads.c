#include "client/lib/threads.h"

#include <stdatomic.h>

#include "client/lib/error.h"

static _Atomic uint32_t wanted_count;

jostle_status jostle_set_threads(uint32_t count) {
    if (count > MAX_THREADS)
        return client_fail(JOSTLE_E_INVALID, "jostle_set_threads: count is %u; it must be at most %d", count,
                           MAX_THREADS);
    atomic_store(&wanted_count, count);
    return JOSTLE_OK;
}

uint32_t threads_wanted(void) { return atomic_load(&wanted_count); }
