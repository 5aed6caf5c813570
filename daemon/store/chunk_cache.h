/* The chunks of one store that are in memory. This is a write-back cache: a chunk stays until it has been
 * saved, and saved chunks are evicted in least-recently-used order.
 *
 * Threads: call these with the store's lock held. */
#pragma once
#include <sys/queue.h>

#include "daemon/store/chunk_memory.h"
#include "daemon/store/map.h"

struct chunk {
    TAILQ_ENTRY(chunk) link;
    uint64_t key;
    uint64_t version;    /* the commit that last changed it */
    struct chain *chain; /* NULL if the chunk is known to be empty */
    bool is_unsaved;
};

TAILQ_HEAD(chunk_list, chunk);

struct cache {
    struct map chunks;         /* from key to struct chunk */
    struct item_pool entries;  /* of struct chunk */
    struct chunk_list saved;   /* least recently used first */
    struct chunk_list unsaved; /* oldest version first */
    uint64_t size_bytes, unsaved_bytes;
    uint64_t limit_bytes;
    uint64_t peak_bytes;     /* the largest size reached while the budget allowed caches to grow */
    uint64_t newest_evicted; /* the highest version of any chunk that has been evicted */
};

void cache_init(struct cache *cache);

/* Does not release the chunks' chains, which are freed along with their arena. */
void cache_destroy(struct cache *cache);

/* Returns NULL if the chunk is not in memory. A hit counts as a use. */
struct chunk *cache_find(struct cache *cache, uint64_t key);

/* Adds a chunk that matches the file, and retains its chain. Returns NULL if out of memory. */
struct chunk *cache_add(struct cache *cache, uint64_t key, uint64_t version, struct chain *chain);

/* Replaces the chunk's contents and marks it as unsaved. Retains the new chain, which may be NULL. */
void cache_update(struct cache *cache, struct chunk *chunk, uint64_t version, struct chain *chain);

/* Marks every chunk whose version is at most `commit` as saved. */
void cache_mark_saved(struct cache *cache, uint64_t commit);

/* These two require that every chunk is saved. */
void cache_evict_keys(struct cache *cache, const struct map *keys);
void cache_evict_all(struct cache *cache);

/* Evicts until the cache is within its own limit and the budget's, or only unsaved chunks remain. */
void cache_trim(struct cache *cache);
