/* The work that the golden hashes are taken of. Each gives a hash of all that the solver wrote. */
#pragma once
#include "daemon/engine/physics/simd/isa.h"

#include <stdint.h>

struct machine {
    enum isa isa;
    bool avbd;
};

/* The benchmark's scenes on the endless floor. */
uint64_t work_scenes(struct machine machine);

/* Agents of every size, flag and profile, some of them piled on one spot. */
uint64_t work_medleys(struct machine machine);

/* Every kind of level and obstacle, with events, pushes, blasts and every kind of query. */
uint64_t work_yards(struct machine machine);

/* The benchmark's town, which has open terrain, with a query from each agent. */
uint64_t work_siege(struct machine machine);

/* So many agents that the solver takes its ways for a large crowd. */
uint64_t work_horde(struct machine machine);
