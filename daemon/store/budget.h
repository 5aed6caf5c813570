/* The memory of all the stores in this process, against store.total_mib.
 *
 * Threads: any. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define NO_BUDGET_LIMIT UINT64_MAX

void budget_set_limit(uint64_t limit_bytes);
uint64_t budget_limit(void);

/* False, and takes nothing, if that would pass the limit. */
bool budget_take(uint64_t size_bytes);
void budget_give(uint64_t size_bytes);

/* Caches stop at half of the limit, which leaves the rest for regions, commits and imports. */
bool budget_lets_caches_grow(void);
