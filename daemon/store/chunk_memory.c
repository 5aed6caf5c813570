/* Implements the memory budget, the item pools, the chains of blocks and the chunk cache. */

#include "daemon/store/chunk_memory.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/mman.h>

/* ---- The budget */

/* One eighth of the limit is set aside for SQLite's page caches. */
enum { PAGE_CACHE_DIVISOR = 8 };

static _Atomic uint64_t budget_limit_bytes = NO_BUDGET_LIMIT, budget_used_bytes;

void budget_set_limit(uint64_t limit_bytes) {
    if (atomic_exchange(&budget_limit_bytes, limit_bytes) == limit_bytes) return;
    (void)sqlite3_soft_heap_limit64(
        limit_bytes == NO_BUDGET_LIMIT ? 0 : (sqlite3_int64)(limit_bytes / PAGE_CACHE_DIVISOR));
}

uint64_t budget_limit(void) { return atomic_load(&budget_limit_bytes); }

bool budget_reserve(uint64_t size_bytes) {
    const uint64_t limit_bytes = budget_limit();
    if (atomic_fetch_add(&budget_used_bytes, size_bytes) + size_bytes <=
        limit_bytes - limit_bytes / PAGE_CACHE_DIVISOR)
        return true;
    budget_release(size_bytes);
    return false;
}

void budget_release(uint64_t size_bytes) { atomic_fetch_sub(&budget_used_bytes, size_bytes); }

bool budget_lets_caches_grow(void) { return atomic_load(&budget_used_bytes) < budget_limit() / 2; }

void describe_no_memory(struct error *error) {
    const uint64_t limit_bytes = budget_limit();
    if (limit_bytes == NO_BUDGET_LIMIT)
        error_set_status(error, JOSTLE_E_SYSTEM,
                         "the daemon is out of memory; lower store.memory_mib, or give it more");
    else
        error_set_status(error, JOSTLE_E_CAPACITY,
                         "the stores may take %" PRIu64
                         " MiB of memory in all; use smaller regions and imports, or raise the daemon's "
                         "memory limit and store.total_mib",
                         limit_bytes >> 20);
}

/* ---- Pools */

enum { MAPPING_BYTES = 4 << 20, CHARGE_STEP_BYTES = 128 << 10 };

void item_pool_init(struct item_pool *pool, size_t item_bytes) {
    *pool = (struct item_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .item_bytes = item_bytes};
}

void item_pool_destroy(struct item_pool *pool) {
    void **mappings = pool->mappings.items;
    for (size_t i = 0; i < pool->mappings.count; i++) munmap(mappings[i], MAPPING_BYTES);
    array_free(&pool->mappings);
    budget_release(pool->charged_bytes);
    pthread_mutex_destroy(&pool->lock);
}

static size_t item_pool_size(const struct item_pool *pool) {
    return pool->mappings.count * MAPPING_BYTES - pool->fresh_bytes;
}

static void add_mapping(struct item_pool *pool) {
    void **mapping = array_add(&pool->mappings, sizeof *mapping);
    if (!mapping) return;
    *mapping = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*mapping == MAP_FAILED) {
        pool->mappings.count--;
        return;
    }
    /* The first mapping avoids huge pages, so that a small store does not cost one for each pool. */
    (void)madvise(*mapping, MAPPING_BYTES, pool->mappings.count > 1 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    pool->fresh = *mapping;
    pool->fresh_bytes = MAPPING_BYTES;
}

static void *alloc_fresh(struct item_pool *pool) {
    if (item_pool_size(pool) + pool->item_bytes > pool->charged_bytes) {
        if (!budget_reserve(CHARGE_STEP_BYTES)) return NULL;
        pool->charged_bytes += CHARGE_STEP_BYTES;
    }
    if (pool->fresh_bytes < pool->item_bytes) add_mapping(pool);
    if (pool->fresh_bytes < pool->item_bytes) return NULL;
    void *item = pool->fresh;
    pool->fresh += pool->item_bytes;
    pool->fresh_bytes -= pool->item_bytes;
    return item;
}

void *item_pool_alloc(struct item_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    struct item_pool_link *item = pool->free_items;
    if (item)
        pool->free_items = item->next;
    else
        item = alloc_fresh(pool);
    item_pool_prefetch(pool->free_items, pool->item_bytes);
    pthread_mutex_unlock(&pool->lock);
    return item;
}

void item_pool_free(struct item_pool *pool, void *first, void *last) {
    pthread_mutex_lock(&pool->lock);
    ((struct item_pool_link *)last)->next = pool->free_items;
    pool->free_items = first;
    pthread_mutex_unlock(&pool->lock);
}

/* ---- Chains */

static size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

static const struct block *next_block(const struct block *block) {
    return (const struct block *)block->link.next;
}

void chain_arena_init(struct chain_arena *arena) {
    item_pool_init(&arena->blocks, sizeof(struct block));
    item_pool_init(&arena->chains, sizeof(struct chain));
}

void chain_arena_destroy(struct chain_arena *arena) {
    item_pool_destroy(&arena->blocks);
    item_pool_destroy(&arena->chains);
}

uint64_t chain_arena_size(const struct chain_arena *arena) {
    return item_pool_size(&arena->blocks) + item_pool_size(&arena->chains);
}

struct chain *chain_create(struct chain_arena *arena) {
    struct chain *chain = item_pool_alloc(&arena->chains);
    if (chain) *chain = (struct chain){.arena = arena, .ref_count = 1};
    return chain;
}

static bool add_block(struct chain *chain) {
    struct block *block = item_pool_alloc(&chain->arena->blocks);
    if (!block) return false;
    block->link.next = NULL;
    if (chain->last)
        chain->last->link.next = &block->link;
    else
        chain->first = block;
    chain->last = block;
    chain->spare_bytes = BLOCK_PAYLOAD_BYTES;
    return true;
}

bool chain_append(struct chain *chain, const void *bytes, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        if (chain->spare_bytes == 0 && !add_block(chain)) return false;
        const size_t step = min_size(size_bytes - done, chain->spare_bytes);
        memcpy(chain_end(chain), (const unsigned char *)bytes + done, step);
        chain_extend(chain, (uint32_t)step);
        done += step;
    }
    return true;
}

bool chain_append_chain(struct chain *chain, const struct chain *from, size_t skipped_bytes) {
    if (skipped_bytes == chain_size(from)) return true;
    size_t start = 0;
    for (const struct block *block = from->first; block; block = next_block(block)) {
        const size_t used = min_size(from->size_bytes - start, BLOCK_PAYLOAD_BYTES);
        const size_t skipped = skipped_bytes > start ? min_size(skipped_bytes - start, used) : 0;
        if (!chain_append(chain, block->payload + skipped, used - skipped)) return false;
        start += used;
    }
    return true;
}

struct chain *chain_retain(struct chain *chain) {
    if (chain) atomic_fetch_add(&chain->ref_count, 1);
    return chain;
}

void chain_release(struct chain *chain) {
    if (!chain || atomic_fetch_sub(&chain->ref_count, 1) > 1) return;
    struct chain_arena *arena = chain->arena;
    if (chain->first) item_pool_free(&arena->blocks, chain->first, chain->last);
    item_pool_free(&arena->chains, chain, chain);
}

size_t chain_footprint(const struct chain *chain) {
    if (!chain) return 0;
    return sizeof *chain + (chain->size_bytes + chain->spare_bytes) / BLOCK_PAYLOAD_BYTES * BLOCK_BYTES;
}

bool chain_equals(const struct chain *a, const struct chain *b) {
    if (a->size_bytes != b->size_bytes) return false;
    size_t done = 0;
    for (const struct block *left = a->first, *right = b->first; left && right;
         left = next_block(left), right = next_block(right)) {
        const size_t step = min_size(a->size_bytes - done, BLOCK_PAYLOAD_BYTES);
        if (memcmp(left->payload, right->payload, step) != 0) return false;
        done += step;
    }
    return true;
}

bool chain_copy_out(const struct chain *chain, struct array *bytes) {
    unsigned char *copy = array_add_bytes(bytes, chain_size(chain));
    if (!copy) return false;
    size_t done = 0;
    for (const struct block *block = chain ? chain->first : NULL; block; block = next_block(block)) {
        const size_t step = min_size(chain->size_bytes - done, BLOCK_PAYLOAD_BYTES);
        memcpy(copy + done, block->payload, step);
        done += step;
    }
    return true;
}

const unsigned char *chain_read_across_blocks(struct chain_reader *reader, size_t size_bytes,
                                              unsigned char *scratch) {
    for (size_t done = 0; done < size_bytes;) {
        if (reader->offset == BLOCK_PAYLOAD_BYTES) *reader = chain_reader_at(next_block(reader->block));
        const size_t step = min_size(size_bytes - done, BLOCK_PAYLOAD_BYTES - reader->offset);
        memcpy(scratch + done, reader->block->payload + reader->offset, step);
        reader->offset += step;
        done += step;
    }
    return scratch;
}

/* ---- The cache: a hash table for look-up, and two lists for the order of saving and eviction */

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
    if (chunk->version > cache->max_evicted_version) cache->max_evicted_version = chunk->version;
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
