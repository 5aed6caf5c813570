/* Solver memory that small frames borrow in turn. Each of many small worlds would find its own memory gone
 * from the caches by its next frame, and a new daemon would first have to fault all of it in.
 *
 * Threads: any may borrow and give back. Neither blocks nor allocates. */
#pragma once
#include <stdatomic.h>

#include "daemon/engine/physics/solver.h"
#include "daemon/engine/port/arena.h"

enum { SMALL_FRAME_AGENTS = 4096, MAX_DESKS = 64 };

struct desk {
    _Atomic bool taken;
    struct arena memory;
};

struct desks {
    uint32_t count;
    _Atomic uint32_t world_count;
    struct desk desks[MAX_DESKS];
};

/* Makes fewer if the system has not the memory. */
void desks_init(struct desks *desks, uint32_t worker_count);
void desks_destroy(struct desks *desks);

/* For each world. The last to leave gives the memory back, which takes long. Both take NULL. */
void desks_enter(struct desks *desks);
void desks_leave(struct desks *desks);

/* Cuts the setup down to small frames. False if it needs more than a desk even so. */
bool desk_fit(struct solver_setup *setup);

/* NULL if all are taken. */
struct desk *desks_borrow(struct desks *desks);

/* Takes NULL. */
void desk_give_back(struct desk *desk);
