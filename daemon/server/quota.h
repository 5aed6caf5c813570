/* Enforces the `capacity` and `per_user` settings for clients, worlds, levels and recordings. Each check
 * counts the usage again from the server's lists, so the counts cannot drift, and a reload needs no
 * bookkeeping.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/server/state.h"

struct quota_usage {
    uint32_t agents, clients;
    uint32_t worlds;                        /* a shared world counts against its creator */
    uint32_t records[OPTIONAL_ARRAY_COUNT]; /* the capacity of each optional frame array, such as queries */
};

/* The user may be EVERY_USER. */
struct quota_usage quota_count(const struct server *server, uint32_t user);

/* Each of the following checks one more item for the connection's user, and fails with JOSTLE_E_CAPACITY. */

bool quota_admits_store_client(const struct connection *connection, struct error *error);

/* `entry` is the existing world that the client joins, or NULL if the client needs a new world. */
bool quota_admits_world_client(const struct connection *connection, const struct world_params *params,
                               bool is_shared, const struct world_entry *entry, struct error *error);

/* `log_bytes` is the size of a flight log that it fills or saves, or 0. */
bool quota_admits_recording(const struct connection *connection, const struct world_entry *entry,
                            uint64_t log_bytes, struct error *error);

/* The first makes the checks that are possible before a level is built, and the second those that need its
 * size. A level that the user already holds costs nothing. */
bool quota_admits_level_blob(const struct world_client *client, uint64_t size_bytes, struct error *error);
bool quota_admits_level(const struct world_client *asker, struct held_level *level, struct error *error);
