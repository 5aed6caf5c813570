#include "daemon/store/budget.h"

#include <sqlite3.h>
#include <stdatomic.h>

/* SQLite keeps its page caches within this fraction of the limit, which is set aside for them. */
enum { PAGE_CACHE_DIVISOR = 8 };

static _Atomic uint64_t limit = NO_BUDGET_LIMIT, used;

void budget_set_limit(uint64_t limit_bytes) {
    if (atomic_exchange(&limit, limit_bytes) == limit_bytes) return;
    (void)sqlite3_soft_heap_limit64(
        limit_bytes == NO_BUDGET_LIMIT ? 0 : (sqlite3_int64)(limit_bytes / PAGE_CACHE_DIVISOR));
}

uint64_t budget_limit(void) { return atomic_load(&limit); }

bool budget_take(uint64_t size_bytes) {
    const uint64_t limit_bytes = budget_limit();
    if (atomic_fetch_add(&used, size_bytes) + size_bytes <= limit_bytes - limit_bytes / PAGE_CACHE_DIVISOR)
        return true;
    budget_give(size_bytes);
    return false;
}

void budget_give(uint64_t size_bytes) { atomic_fetch_sub(&used, size_bytes); }

bool budget_lets_caches_grow(void) { return atomic_load(&used) < budget_limit() / 2; }
