/* The setup of a solver, which is fixed for its life. solver.h has the functions. */
#pragma once
#include "daemon/engine/physics/simd/isa.h"
#include "shm/validate/settings.h"

struct solver_setup {
    struct world_settings settings; /* has passed check_world_settings */
    struct record_counts capacity;  /* each is within its MAX_*; the count of profiles is ignored */
    enum isa isa;                   /* must be available on this CPU */
    uint64_t hash_seed;             /* random, to prevent hash flooding with ids; it changes no result */
    bool skips_nothing;             /* resting agents are solved like the others; it changes no result */
    uint32_t route_cache_mib;       /* at least MIN_ROUTE_CACHE_MIB, if there is capacity for goals */
};

/* The solver needs one 64-byte-aligned block, which need not be initialised. A frame uses a prefix of the
 * first dense_bytes, in proportion to its agents, so that part benefits from huge pages. The rest is for
 * contact events, pile-ups and the route cache. */
struct solver_memory {
    size_t dense_bytes, total_bytes;
};
