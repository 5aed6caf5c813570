/* The chunk cache: a hash table for look-up, and two lists for the order of saving and eviction. */
#include "daemon/store/chunk_cache.h"

void cache_init(struct cache *cache) {
    *cache = (struct cache){.limit_bytes = UINT64_MAX};
    item_pool_init(&cache->entries, sizeof(struct chunk));
    TAILQ_INIT(&cache->saved);
    TAILQ_INIT(&cache->unsaved);
}

void cache_destroy(struct cache *cache) {
    map_free(&cache->chunks);
    item_pool_destroy(&cache->entries);
}

/* The hash table is between one third and two thirds full, so a chunk costs about two slots. */
static uint64_t footprint(const struct chunk *chunk) {
    return sizeof *chunk + 2 * sizeof(struct map_slot) + chain_footprint(chunk->chain);
}

static struct chunk_list *list_of(struct cache *cache, const struct chunk *chunk) {
    return chunk->is_unsaved ? &cache->unsaved : &cache->saved;
}

static void link_chunk(struct cache *cache, struct chunk *chunk) {
    TAILQ_INSERT_TAIL(list_of(cache, chunk), chunk, link);
    cache->size_bytes += footprint(chunk);
    if (chunk->is_unsaved) cache->unsaved_bytes += footprint(chunk);
}

static void unlink_chunk(struct cache *cache, struct chunk *chunk) {
    TAILQ_REMOVE(list_of(cache, chunk), chunk, link);
    cache->size_bytes -= footprint(chunk);
    if (chunk->is_unsaved) cache->unsaved_bytes -= footprint(chunk);
}

struct chunk *cache_find(struct cache *cache, uint64_t key) {
    const struct map_slot *slot = map_find(&cache->chunks, key);
    struct chunk *chunk = slot ? slot->pointer : NULL;
    if (chunk && !chunk->is_unsaved) {
        TAILQ_REMOVE(&cache->saved, chunk, link);
        TAILQ_INSERT_TAIL(&cache->saved, chunk, link);
    }
    return chunk;
}

struct chunk *cache_add(struct cache *cache, uint64_t key, uint64_t version, struct chain *chain) {
    struct chunk *chunk = map_reserve(&cache->chunks, 1) ? item_pool_alloc(&cache->entries) : NULL;
    if (!chunk) return NULL;
    *chunk = (struct chunk){.key = key, .version = version, .chain = chain_retain(chain)};
    map_put(&cache->chunks, key)->pointer = chunk;
    link_chunk(cache, chunk);
    return chunk;
}

void cache_update(struct cache *cache, struct chunk *chunk, uint64_t version, struct chain *chain) {
    unlink_chunk(cache, chunk);
    chain_release(chunk->chain);
    *chunk = (struct chunk){
        .key = chunk->key, .version = version, .chain = chain_retain(chain), .is_unsaved = true};
    link_chunk(cache, chunk);
}

void cache_mark_saved(struct cache *cache, uint64_t commit) {
    for (struct chunk *chunk; (chunk = TAILQ_FIRST(&cache->unsaved)) && chunk->version <= commit;) {
        unlink_chunk(cache, chunk);
        chunk->is_unsaved = false;
        link_chunk(cache, chunk);
    }
}

static void evict_chunk(struct cache *cache, struct chunk *chunk) {
    if (chunk->version > cache->newest_evicted) cache->newest_evicted = chunk->version;
    unlink_chunk(cache, chunk);
    map_remove(&cache->chunks, map_find(&cache->chunks, chunk->key));
    chain_release(chunk->chain);
    item_pool_free(&cache->entries, chunk, chunk);
}

/* Iterates over whichever is smaller, the cache or the set of keys. */
void cache_evict_keys(struct cache *cache, const struct map *keys) {
    if (cache->chunks.count < keys->count) {
        for (struct chunk *chunk = TAILQ_FIRST(&cache->saved), *next; chunk; chunk = next) {
            next = TAILQ_NEXT(chunk, link);
            if (map_find(keys, chunk->key)) evict_chunk(cache, chunk);
        }
        return;
    }
    size_t cursor = 0;
    for (const struct map_slot *slot; (slot = map_next(keys, &cursor));) {
        struct chunk *chunk = cache_find(cache, slot->key);
        if (chunk) evict_chunk(cache, chunk);
    }
}

void cache_evict_all(struct cache *cache) {
    while (!TAILQ_EMPTY(&cache->saved)) evict_chunk(cache, TAILQ_FIRST(&cache->saved));
}

/* Evicted blocks stay in the store's arena, so shrinking would return nothing to the budget. When the budget
 * is tight, the cache therefore keeps its peak size and only stops growing. */
void cache_trim(struct cache *cache) {
    if (cache->size_bytes > cache->peak_bytes && budget_lets_caches_grow())
        cache->peak_bytes = cache->size_bytes;
    const uint64_t limit_bytes =
        cache->peak_bytes < cache->limit_bytes ? cache->peak_bytes : cache->limit_bytes;
    while (cache->size_bytes > limit_bytes && !TAILQ_EMPTY(&cache->saved))
        evict_chunk(cache, TAILQ_FIRST(&cache->saved));
}
