/* Holds worlds and their recordings to capacity.world_mib and per_user.world_mib.
 *
 * Each counts with the most memory that it can come to use, whatever its frames hold, because a frame cannot
 * be refused for want of memory. Rings are not counted: a game allocates them, and its own cgroup pays. As in
 * the ledger, the sums are made afresh from the server's lists.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/connection.h"

/* For a client whose terms have passed every other check. The listing is NULL for a new world. */
bool world_memory_admits_client(const struct connection *connection, const struct world_params *params,
                                bool is_named, const struct listing *listing, struct error *error);

bool world_memory_admits_recording(const struct connection *connection, const struct listing *listing,
                                   struct error *error);
