/* Counts what clients hold, and compares that with the capacity. The counts are made afresh from the server's
 * lists, so they cannot drift, and a reload needs no bookkeeping.
 *
 * Threads: the event loop's. */
#pragma once
#include <sys/types.h>

#include "shm/protocol/protocol.h"

struct server;
struct shared_level;

#define EVERY_USER ((uid_t)-1)

struct tally {
    uint32_t agents, clients;
    uint32_t worlds; /* a shared one counts for its creator */
    uint32_t records[OPTIONAL_ARRAY_COUNT];
};

struct tally ledger_count(const struct server *server, uid_t user);

/* For one more client of that user's. */
bool ledger_has_room(const struct server *server, uid_t user, const struct world_params *params,
                     bool needs_world, struct error *error);

/* Whether the user may hold this level too. One that it holds already costs nothing. */
bool ledger_has_level_room(struct server *server, uid_t user, struct shared_level *level,
                           struct error *error);
