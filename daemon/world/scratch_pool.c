#include "daemon/world/scratch_pool.h"

enum { BLOCK_BYTES = 64 << 20, BLOCK_DENSE_BYTES = 2 << 20 };

/* A frame keeps its block while its worker turns to another world. A block that is never used takes no
 * memory. */
enum { BLOCKS_PER_WORKER = 4 };

void scratch_pool_init(struct scratch_pool *pool, uint32_t worker_count) {
    *pool = (struct scratch_pool){0};
    struct error unused;
    while (pool->count < MAX_SCRATCH_BLOCKS && pool->count < BLOCKS_PER_WORKER * worker_count &&
           arena_reserve(&pool->blocks[pool->count].memory, BLOCK_BYTES, BLOCK_DENSE_BYTES, &unused))
        pool->count++;
}

void scratch_pool_destroy(struct scratch_pool *pool) {
    while (pool->count > 0) arena_release(&pool->blocks[--pool->count].memory);
}

static bool try_borrow(struct scratch_block *block) {
    return !atomic_load_explicit(&block->is_borrowed, memory_order_relaxed) &&
           !atomic_exchange_explicit(&block->is_borrowed, true, memory_order_acquire);
}

void scratch_pool_add_world(struct scratch_pool *pool) {
    if (pool) atomic_fetch_add(&pool->world_count, 1);
}

void scratch_pool_remove_world(struct scratch_pool *pool) {
    if (!pool || atomic_fetch_sub(&pool->world_count, 1) > 1) return;
    for (struct scratch_block *block = pool->blocks; block < pool->blocks + pool->count; block++) {
        if (!try_borrow(block)) continue; /* a new world is already using it */
        arena_drop_pages(&block->memory);
        scratch_return(block);
    }
}

bool scratch_fit(struct solver_setup *setup) {
    if (setup->capacity.agents > SMALL_FRAME_AGENTS) setup->capacity.agents = SMALL_FRAME_AGENTS;
    return solver_memory_needed(setup).total_bytes <= BLOCK_BYTES;
}

/* The first free block is the one most likely to be in a cache. */
struct scratch_block *scratch_borrow(struct scratch_pool *pool) {
    for (struct scratch_block *block = pool->blocks; block < pool->blocks + pool->count; block++)
        if (try_borrow(block)) return block;
    return NULL;
}

void scratch_return(struct scratch_block *block) {
    if (block) atomic_store_explicit(&block->is_borrowed, false, memory_order_release);
}
