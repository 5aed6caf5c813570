/* The peer of the store: an SQLite table in memory, with an R*Tree of positions. */
#pragma once
#include <sqlite3.h>

#include "shm/base/error.h"
#include "tests/bench/store/land.h"

/* NULL after a failure. Close it with sqlite3_close. */
sqlite3 *table_peer_create(struct land land, struct error *error);

/* Reads the first region into arrays, strolls, and updates it in one transaction. The stroll is not timed. */
bool table_peer_lap(sqlite3 *database, struct land land, uint32_t lap, uint64_t *duration_ns,
                    struct error *error);
