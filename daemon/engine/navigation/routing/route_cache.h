/* What navigation keeps from frame to frame: a table of entries, which are navigation meshes, destinations
 * and approaches. Everything in it is a pure function of the present frame, so it can be dropped at any time.
 *
 * It is filled on demand. A task that lacks an entry or a tile requests it and gives up, and the scheduler
 * runs the task again once the request has been met.
 *
 * Threads: tasks may find entries, request entries and tiles, and schedule entries. The rest is for the steps
 *          between passes. */
#pragma once
#include "daemon/engine/navigation/goals.h"
#include "daemon/engine/navigation/navmesh/navmesh_search.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum entry_kind { ENTRY_MESH, ENTRY_DESTINATION, ENTRY_APPROACH };

/* The first member of every kind of entry. */
struct cache_entry {
    uint64_t key;
    enum entry_kind kind;
    _Atomic uint32_t last_used; /* the cache's clock */
    atomic_bool is_scheduled;   /* it has work to do, and is in the cache's list or in the present pass */
    struct cache_entry *next_scheduled;
};

struct mesh_entry {
    struct cache_entry entry;
    struct navmesh mesh;
    struct mesh_entry *next;
};

enum { MAX_REQUESTS = 2048, MAX_ENTRY_BYTES = 288 };

/* The requests of one pass. A request is dropped if it is a duplicate, or if its slot of the filter
 * is taken. */
struct request_filter {
    _Atomic uint32_t count;
    atomic_bool is_taken[MAX_REQUESTS];
};

struct entry_request {
    size_t size_bytes;
    uint64_t bytes[MAX_ENTRY_BYTES / sizeof(uint64_t)]; /* of the new entry */
};

struct tile_request {
    struct navmesh *mesh;
    int32_t cell[2];
    struct tile *tile; /* once it is built */
};

struct route_cache {
    /* The present frame. */
    const struct static_geometry *geometry;
    const struct step_params *params;
    const struct goal_set *goals;
    uint64_t geometry_hash; /* of the level and the motionless obstacles */

    uint64_t hash_seed;
    uint32_t clock; /* counts the scheduler's runs, of which a frame has up to two */
    struct cache_memory memory;
    struct table entries;
    struct mesh_entry *meshes; /* a list of the entries of that kind */
    _Atomic(struct cache_entry *) scheduled;
    struct request_filter entry_filter, tile_filter;
    struct entry_request entry_requests[MAX_REQUESTS];
    struct tile_request tile_requests[MAX_REQUESTS];
};

/* Forgets all entries and requests, without freeing them one by one. */
void route_cache_clear(struct route_cache *cache);

/* Starts an entry's key. Extend it with hash_word. */
static inline uint64_t entry_key(const struct route_cache *cache, enum entry_kind kind, uint64_t word) {
    return mix64(mix64(cache->hash_seed + kind) ^ word);
}

/* Returns the entry and marks it as used, or returns NULL. */
static inline void *route_cache_find(const struct route_cache *cache, uint64_t key) {
    struct cache_entry *entry = table_find(&cache->entries, key);
    if (entry && atomic_load_explicit(&entry->last_used, memory_order_relaxed) != cache->clock)
        atomic_store_explicit(&entry->last_used, cache->clock, memory_order_relaxed);
    return entry;
}

/* Asks for a copy of an entry to be added and scheduled. Only its key and kind need be set in the first
 * member. */
void route_cache_request(struct route_cache *cache, const struct cache_entry *entry, size_t size_bytes);

void route_cache_schedule(struct route_cache *cache, struct cache_entry *entry);

/* Adds the requested entries. */
void route_cache_add_requested(struct route_cache *cache);

/* Returns the count of requests, which stay in their array until the next is made. */
uint32_t request_filter_reset(struct request_filter *filter);

/* Returns a reader that requests tiles from this cache. */
struct navmesh_reader route_cache_reader(struct route_cache *cache, const struct navmesh *mesh);

/* Returns NULL after requesting the mesh. */
const struct navmesh *route_cache_mesh(struct route_cache *cache, const struct walker_profile *profile,
                                       struct walker_size size);
