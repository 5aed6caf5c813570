/* Keeps every page that the daemon has touched in RAM, those of the games' rings too. Reserved address space
 * stays uncommitted.
 *
 * Threads: the event loop's. */
#pragma once
#include <stdbool.h>

/* A refusal leaves nothing locked, and is only worth a warning. */
void memory_lock_set(bool locked);
