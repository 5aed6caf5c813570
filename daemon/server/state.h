/* The state that the server's request handlers share: the open worlds, their clients, and the daemon's
 * services.
 *
 * Threads: the event loop's. */
#pragma once
#include "daemon/level/level_cache.h"
#include "daemon/os/cores.h"
#include "daemon/server/connection.h"
#include "daemon/server/recorder_threads.h"
#include "daemon/store/handler/store_session.h"
#include "daemon/world/world.h"

/* Everything here is borrowed, and must outlive the server. */
struct server_setup {
    const struct config *config;
    const struct core_plan *cores;
    enum isa isa;
    const char *state_dir; /* may be NULL or empty */
    const char *socket_path;
    struct loop *loop;
    struct pool *pool;
    int listener;
};

/* The state of a connection that has a place in a world. */
struct world_client {
    TAILQ_ENTRY(world_client) link;
    struct connection *connection;
    struct world_entry *entry;
    struct world_params params;
    uint32_t wanted_members;
    uint32_t token_index;
    uint64_t table_version; /* of the token table that its rejoin token belongs to; 0 if it has no token */
    struct member *member;  /* NULL until its ring is attached */
    bool has_asked_to_record;
    struct client_levels levels;
    struct level_build *builds[2]; /* of the base and the version that have not been answered yet, if any */
};

/* An open world. It is registered from its first client's hello until its last client has left. */
struct world_entry {
    TAILQ_ENTRY(world_entry) link;
    uint64_t id;
    char name[WIRE_NAME_BYTES]; /* empty for a private world; after a restart, two worlds can have the same
                                   name */
    char preset[WIRE_NAME_BYTES];
    uint32_t owner;
    struct world_params params; /* its first client's */
    struct world *world;
    uint64_t key;                                        /* random, and not 0 */
    struct flight_log *flight_log;                       /* a reference, or NULL without a flight recorder */
    uint64_t table_version;                              /* counts the token tables that the world has had */
    TAILQ_HEAD(world_client_list, world_client) clients; /* oldest first, including those not yet attached */
};

struct server {
    struct server_setup setup;
    struct connection_set connections;
    TAILQ_HEAD(world_registry, world_entry) worlds; /* in order of id */
    uint64_t last_world_id;
    struct work_queue cleanup_queue;
    struct work_queue build_queues[LEVEL_SIZE_CLASS_COUNT];
    struct work_queue loop_queue; /* brings finished builds back to the event loop */
    struct level_cache level_cache;
    struct scratch_pool scratch;
    struct store_sessions sessions;
    struct recorder_threads *recorders;
    uint64_t start_ns;
    uint64_t last_quota_mark;
};

#define FOR_EACH_WORLD(entry, server)                                          \
    for (struct world_entry * (entry) = TAILQ_FIRST(&(server)->worlds); entry; \
         (entry) = TAILQ_NEXT(entry, link))

#define FOR_EACH_CLIENT(client, entry)                                            \
    for (struct world_client * (client) = TAILQ_FIRST(&(entry)->clients); client; \
         (client) = TAILQ_NEXT(client, link))
