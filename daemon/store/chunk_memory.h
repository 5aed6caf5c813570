/* The memory that holds chunks, in four layers: a budget for all the stores in the process, pools of
 * fixed-size items that are charged to the budget, chains, which are byte strings built from pooled blocks,
 * and each store's cache of chunks. Fixed-size blocks cannot fragment, however chunks grow and shrink.
 *
 * Threads: the budget and the pools may be used from any thread. For chains and caches, see below. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/queue.h>

#include "daemon/store/hash_map.h"
#include "shm/base/array.h"
#include "shm/base/error.h"

/* ---- The budget, which enforces the setting store.total_mib */

#define NO_BUDGET_LIMIT UINT64_MAX

void budget_set_limit(uint64_t limit_bytes);
uint64_t budget_limit(void);

/* Returns false, and reserves nothing, if the limit would be exceeded. */
bool budget_reserve(uint64_t size_bytes);
void budget_release(uint64_t size_bytes);

/* Caches stop growing at half of the limit, which leaves the rest for regions, commits and imports. */
bool budget_lets_caches_grow(void);

void describe_no_memory(struct error *error);

/* Reports a failed allocation. This is inline so that static analysis can see that it returns false. */
static inline bool error_no_memory(struct error *error) {
    describe_no_memory(error);
    return false;
}

/* Returns zeroed heap memory, or NULL with the error set. */
static inline void *alloc_or_error(size_t size_bytes, struct error *error) {
    void *memory = calloc(1, size_bytes);
    if (!memory) describe_no_memory(error);
    return memory;
}

/* Appends a copy of the item to the array. */
static inline bool append_or_error(struct array *array, const void *item, size_t item_bytes,
                                   struct error *error) {
    void *added = array_add(array, item_bytes);
    if (added) memcpy(added, item, item_bytes);
    return added || error_no_memory(error);
}

/* ---- Pools */

/* The first bytes of an item, while it is on a pool's free list. */
struct item_pool_link {
    struct item_pool_link *next;
};

/* The hardware prefetcher cannot follow a linked list. Accepts NULL. */
static inline void item_pool_prefetch(const struct item_pool_link *item, size_t item_bytes) {
    for (size_t at = 0; item && at < item_bytes; at += 64) __builtin_prefetch((const char *)item + at);
}

/* Allocates items of one size from large mappings. The memory returns to the system only when the pool is
 * destroyed. */
struct item_pool {
    pthread_mutex_t lock;
    size_t item_bytes;
    struct item_pool_link *free_items;
    unsigned char *fresh; /* the part of the newest mapping that has not been handed out yet */
    size_t fresh_bytes;
    size_t charged_bytes; /* to the budget */
    struct array mappings;
};

void item_pool_init(struct item_pool *pool, size_t item_bytes);
void item_pool_destroy(struct item_pool *pool);

/* Returns NULL if out of memory. */
void *item_pool_alloc(struct item_pool *pool);

/* Frees a list of items that are linked from `first` to `last`, which may be the same item. */
void item_pool_free(struct item_pool *pool, void *first, void *last);

/* ---- Chains
 *
 * A chain holds the encoded entity records of one chunk, in a linked list of blocks. A record may straddle
 * two blocks. NULL is the empty chain.
 *
 * A chain is reference counted, and immutable once it is shared: only its creator appends to it, and only
 * before then. So any holder of a reference can read it without a lock, whatever is committed meanwhile. */

enum { BLOCK_BYTES = 1024, BLOCK_PAYLOAD_BYTES = BLOCK_BYTES - sizeof(struct item_pool_link) };

struct block {
    struct item_pool_link link; /* doubles as the free-list link, so a chain is freed in constant time */
    unsigned char payload[BLOCK_PAYLOAD_BYTES];
};

struct chain_arena {
    struct item_pool blocks, chains;
};

struct chain {
    struct chain_arena *arena;
    struct block *first, *last;
    size_t size_bytes;
    uint32_t spare_bytes; /* unused, at the end of the last block */
    uint32_t entity_count;
    _Atomic uint32_t ref_count;
};

void chain_arena_init(struct chain_arena *arena);
void chain_arena_destroy(struct chain_arena *arena);

/* The peak size in bytes. Only for an arena that a single thread uses. */
uint64_t chain_arena_size(const struct chain_arena *arena);

/* These three return NULL or false if out of memory. The last appends all of `from` after its first
 * `skipped_bytes`. */
struct chain *chain_create(struct chain_arena *arena);
bool chain_append(struct chain *chain, const void *bytes, size_t size_bytes);
bool chain_append_chain(struct chain *chain, const struct chain *from, size_t skipped_bytes);

struct chain *chain_retain(struct chain *chain);
void chain_release(struct chain *chain);

static inline size_t chain_size(const struct chain *chain) { return chain ? chain->size_bytes : 0; }

static inline uint32_t chain_count(const struct chain *chain) { return chain ? chain->entity_count : 0; }

/* The memory that the chain occupies, including the unused end of its last block. */
size_t chain_footprint(const struct chain *chain);

/* Neither chain may be NULL. */
bool chain_equals(const struct chain *a, const struct chain *b);

/* Appends the chain's contents to an array of bytes. Returns false if out of memory. */
bool chain_copy_out(const struct chain *chain, struct array *bytes);

/* To append without a copy, write up to spare_bytes at chain_end, then call chain_extend. */
static inline unsigned char *chain_end(const struct chain *chain) {
    return chain->last->payload + BLOCK_PAYLOAD_BYTES - chain->spare_bytes;
}

static inline void chain_extend(struct chain *chain, uint32_t size_bytes) {
    chain->spare_bytes -= size_bytes;
    chain->size_bytes += size_bytes;
}

struct chain_reader {
    const struct block *block;
    size_t offset; /* within the block's payload */
};

static inline struct chain_reader chain_reader_at(const struct block *block) {
    if (block) item_pool_prefetch(block->link.next, BLOCK_BYTES);
    return (struct chain_reader){.block = block};
}

static inline struct chain_reader chain_reader_of(const struct chain *chain) {
    return chain_reader_at(chain ? chain->first : NULL);
}

/* The slow path of chain_read_bytes. */
const unsigned char *chain_read_across_blocks(struct chain_reader *reader, size_t size_bytes,
                                              unsigned char *scratch);

/* Returns the next bytes, which the chain must have. The result points into the chain if they are within one
 * block, and otherwise to a copy in `scratch`. */
static inline const unsigned char *chain_read_bytes(struct chain_reader *reader, size_t size_bytes,
                                                    unsigned char *scratch) {
    if (reader->offset + size_bytes > BLOCK_PAYLOAD_BYTES)
        return chain_read_across_blocks(reader, size_bytes, scratch);
    reader->offset += size_bytes;
    return reader->block->payload + reader->offset - size_bytes;
}

/* ---- The cache
 *
 * The chunks of one store that are in memory. This is a write-back cache: a chunk stays until it has been
 * saved, and saved chunks are evicted in least-recently-used order.
 *
 * Threads: call these with the store's lock held. */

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
    uint64_t peak_bytes;          /* the largest size reached while the budget allowed caches to grow */
    uint64_t max_evicted_version; /* the highest version of any chunk that has been evicted */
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
