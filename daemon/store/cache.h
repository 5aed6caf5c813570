/* The chunks that are in memory. One that is saved may be evicted, coldest first.
 *
 * Threads: under the store's lock. */
#pragma once
#include <sys/queue.h>

#include "daemon/store/chain.h"
#include "daemon/store/map.h"

struct chunk {
    TAILQ_ENTRY(chunk) link;
    uint64_t key;
    uint64_t version;    /* the commit that last changed it */
    struct chain *chain; /* NULL: it is known to be empty */
    bool is_unsaved;
};

TAILQ_HEAD(chunk_list, chunk);

struct cache {
    struct map chunks;
    struct slabs records;
    struct chunk_list saved, unsaved; /* the first is coldest first */
    uint64_t size_bytes, unsaved_bytes;
    uint64_t limit_bytes;
    uint64_t peak_bytes;     /* its greatest size while the budget let caches grow */
    uint64_t newest_evicted; /* the highest version that has left */
};

void cache_init(struct cache *cache);

/* The chains are left to go with their arena. */
void cache_destroy(struct cache *cache);

/* NULL if it is not in memory. Counts as a use. */
struct chunk *cache_find(struct cache *cache, uint64_t key);

/* Adds a chunk as the file has it, and holds its chain. NULL without memory. */
struct chunk *cache_add(struct cache *cache, uint64_t key, uint64_t version, struct chain *chain);

/* Holds the new chain, which may be NULL. */
void cache_change(struct cache *cache, struct chunk *chunk, uint64_t version, struct chain *chain);

void cache_mark_saved(struct cache *cache, uint64_t commit);

/* For a chunk that is saved. */
void cache_evict(struct cache *cache, struct chunk *chunk);

/* For a cache whose chunks are all saved. */
void cache_evict_keys(struct cache *cache, const struct map *keys);
void cache_evict_all(struct cache *cache);

/* Evicts until it is within its limit and the budget's, or only unsaved chunks are left. */
void cache_trim(struct cache *cache);
