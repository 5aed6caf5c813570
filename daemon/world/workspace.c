/* Reserves and lays out the solver's memory. */

#include "daemon/world/workspace.h"

#include <stdlib.h>

#include "daemon/engine/physics/bump_allocator.h"

/* ---- Scratch blocks */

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

/* Reduces the setup to SMALL_FRAME_AGENTS, and returns whether it then fits in a block. A world with goals
 * needs its own memory, in which its route cache lasts from frame to frame. */
static bool scratch_fit(struct solver_setup *setup) {
    if (setup->capacity.goals > 0) return false;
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

/* ---- Workspaces */

/* Arrays of scope MEMBER are processed for one member at a time, so the members share that capacity. */
void workspace_add_capacity(struct record_counts *total, const struct record_counts *member) {
    for (enum frame_array array = 0; array < (int)COUNTED_ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        const uint32_t needed = member->of[array] + (info->scope == SCOPE_WORLD ? total->of[array] : 0);
        if (needed > total->of[array]) total->of[array] = needed < info->max_count ? needed : info->max_count;
    }
}

static void carve_arrays(struct workspace *workspace, struct bump_allocator *bump_allocator, bool per_agent) {
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const struct array_info *info = array_info(array);
        if (info->scope == SCOPE_WORLD && (info->counted_by == ARRAY_AGENTS) == per_agent)
            workspace->merged.arrays[array] = bump_alloc(
                bump_allocator, array_length(&workspace->setup.capacity, array), info->record_bytes);
    }
}

/* With NULL it only measures. The arrays with a record for each agent come first, since every frame touches
 * them. */
static struct solver_memory lay_out_merged(struct workspace *workspace, void *memory) {
    struct bump_allocator bump_allocator = {memory, 0};
    carve_arrays(workspace, &bump_allocator, true);
    BUMP_ARRAY(&bump_allocator, workspace->merged.changes, workspace->setup.capacity.agents);

    const size_t dense_bytes = bump_allocator.used_bytes;
    carve_arrays(workspace, &bump_allocator, false);
    workspace->merged.event_agents =
        bump_alloc(&bump_allocator, workspace->setup.capacity.events, sizeof *workspace->merged.event_agents);
    return (struct solver_memory){dense_bytes, bump_allocator.used_bytes};
}

static bool reserve_memory(struct workspace *workspace, struct error *error) {
    const struct solver_memory solver = solver_memory_needed(&workspace->setup);
    if (!arena_reserve(&workspace->solver_memory, solver.total_bytes, solver.dense_bytes, error))
        return false;
    if (!workspace->is_merging) return true;
    const struct solver_memory merged = lay_out_merged(workspace, NULL);
    if (!arena_reserve(&workspace->merged_memory, merged.total_bytes, merged.dense_bytes, error))
        return false;
    (void)lay_out_merged(workspace, workspace->merged_memory.base);
    return true;
}

static void destroy(void *context) {
    struct workspace *workspace = context;
    arena_release(&workspace->solver_memory);
    arena_release(&workspace->merged_memory);
    free(workspace);
}

struct workspace *workspace_create(const struct solver_setup *setup, bool is_merging, struct error *error) {
    struct workspace *workspace = malloc(sizeof *workspace);
    if (!workspace) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *workspace = (struct workspace){.setup = *setup, .is_merging = is_merging};
    workspace->small_setup = workspace->setup;
    workspace->fits_scratch = scratch_fit(&workspace->small_setup);
    if (reserve_memory(workspace, error)) return workspace;
    destroy(workspace);
    return NULL;
}

uint64_t workspace_bytes_of_member(const struct world_params *params, bool is_shared) {
    /* Some arrays take solver memory for every agent, as soon as any member has capacity for one record. */
    struct workspace alone = {.setup = {.settings = params->settings, .capacity = params->capacity}};
    for (int array = 0; array < COUNTED_ARRAY_COUNT; array++)
        if (alone.setup.capacity.of[array] == 0) alone.setup.capacity.of[array] = 1;
    if (!is_shared) alone.setup.capacity.goals = params->capacity.goals;
    return solver_memory_needed(&alone.setup).total_bytes +
           (is_shared ? lay_out_merged(&alone, NULL).total_bytes : 0);
}

struct solver *workspace_solver(struct workspace *workspace) {
    if (!workspace->solver) workspace->solver = solver_init(workspace->solver_memory.base, &workspace->setup);
    return workspace->solver;
}

void workspace_discard(struct workspace *workspace, struct work_queue *cleanup_queue) {
    if (!workspace) return;
    workspace->cleanup = (struct work_item){.run = destroy, .context = workspace};
    work_queue_add(cleanup_queue, &workspace->cleanup);
}
