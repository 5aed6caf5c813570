/* The memory in which frames are solved: a workspace for each world, and scratch blocks that all worlds
 * share. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/frame_runner.h"
#include "daemon/engine/port/port.h"
#include "daemon/os/work_queue.h"
#include "shm/validate/ranges.h"

/* ---- Scratch blocks
 *
 * Small frames borrow these blocks of solver memory. If each of many small worlds used its own memory, that
 * memory would have left the caches by the world's next frame, and a restarted daemon would have to fault all
 * of it in.
 *
 * Threads: any may borrow and return a block. Neither blocks nor allocates. */

enum { MAX_SCRATCH_BLOCKS = 64 };

struct scratch_block {
    _Atomic bool is_borrowed;
    struct arena memory;
};

struct scratch_pool {
    uint32_t count;
    _Atomic uint32_t world_count;
    struct scratch_block blocks[MAX_SCRATCH_BLOCKS];
};

/* Creates fewer blocks if the system is short of memory. */
void scratch_pool_init(struct scratch_pool *pool, uint32_t worker_count);
void scratch_pool_destroy(struct scratch_pool *pool);

/* These count the worlds. Removing the last one gives the pages back, which is slow. Both accept NULL. */
void scratch_pool_add_world(struct scratch_pool *pool);
void scratch_pool_remove_world(struct scratch_pool *pool);

/* Returns NULL if all blocks are borrowed. */
struct scratch_block *scratch_borrow(struct scratch_pool *pool);

/* Accepts NULL. */
void scratch_return(struct scratch_block *block);

/* ---- A world's workspace. Nothing in it but the route cache outlives a frame, so it is simply replaced when
 * members join or leave. */

struct workspace {
    struct solver_setup setup;
    struct solver *solver;           /* NULL until the first frame that needs it */
    struct solver_setup small_setup; /* for a small frame in a borrowed scratch block */
    bool fits_scratch;
    /* Without this there is one member, whose ring the solver uses in place, and `merged` is unused. */
    bool is_merging;
    struct frame merged; /* points at space for the arrays of scope WORLD */
    struct arena solver_memory, merged_memory;
    struct work_item cleanup;
};

/* Adds one member's capacity to a world's. */
void workspace_add_capacity(struct record_counts *total, const struct record_counts *member);

/* Returns NULL without memory. */
struct workspace *workspace_create(const struct solver_setup *setup, bool is_merging, struct error *error);

/* The most that one member can add to the size of a workspace, whatever the other members are. It leaves out
 * the route cache, which the members share. */
uint64_t workspace_bytes_of_member(const struct world_params *params, bool is_shared);

/* For the thread that runs the world. Until the first call the solver's memory is untouched, and costs
 * nothing. */
struct solver *workspace_solver(struct workspace *workspace);

/* Unmapping a large workspace is slow, so this destroys it in the background. Accepts NULL. */
void workspace_discard(struct workspace *workspace, struct work_queue *cleanup_queue);
