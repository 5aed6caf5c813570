/* The workloads behind the golden hashes. Each function runs one, and returns a hash of all the solver's
 * output. */
#pragma once
#include "daemon/engine/physics/simd/isa.h"

#include <stdint.h>

struct solver_variant {
    enum isa isa;
    bool avbd;
};

/* The benchmark's scenes that have no geometry besides the endless floor. */
uint64_t hash_scenes(struct solver_variant variant);

/* Agents of every size, flag and profile, some of them piled on one spot. */
uint64_t hash_mixed_agents(struct solver_variant variant);

/* Every kind of level and obstacle, with events, pushes, blasts and every kind of query. */
uint64_t hash_mixed_scenes(struct solver_variant variant);

/* The benchmark's town, which has open terrain, with a query from each agent. */
uint64_t hash_siege(struct solver_variant variant);

/* Enough agents to reach the code paths that the solver uses only for large crowds. */
uint64_t hash_large_crowd(struct solver_variant variant);

/* Routes, avoidance, arrival and path queries, among buildings that come and go. */
uint64_t hash_orders(struct solver_variant variant);
