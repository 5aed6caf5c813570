/* Blocks of solver memory that small frames borrow. If each of many small worlds used its own memory, that memory
 * would have left the caches by the world's next frame, and a restarted daemon would have to fault all of it in.
 *
 * Threads: any may borrow and return a block. Neither blocks nor allocates. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/frame_runner.h"
#include "daemon/engine/port/port.h"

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

/* Reduces the setup to SMALL_FRAME_AGENTS, and returns whether it then fits in a block. */
bool scratch_fit(struct solver_setup *setup);

/* Returns NULL if all blocks are borrowed. */
struct scratch_block *scratch_borrow(struct scratch_pool *pool);

/* Accepts NULL. */
void scratch_return(struct scratch_block *block);
