/* The setup of a solver, which is fixed for its life. solver.h has the functions. */
#pragma once
#include "daemon/engine/physics/simd/isa.h"
#include "shm/validate/settings.h"

struct solver_setup {
    struct world_settings settings; /* has passed check_world_settings */
    struct record_counts capacity;  /* each is within its MAX_*; that of profiles is ignored */
    enum isa isa;                   /* must be available on this CPU */
    uint64_t
        hash_seed; /* random, so that no game can pick ids that collide in a table; it changes no result */
};

/* The solver needs one block, aligned to 64 bytes, with any content. A frame uses the dense part from its
 * start, in proportion to its agents, so that part gains from huge pages. Only pile-ups touch the rest. */
struct solver_memory {
    size_t dense_bytes, total_bytes;
};
