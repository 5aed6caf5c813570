/* A brute-force reference for queries about agents. It reads only the frame's results, and shares no code
 * with the solver. */
#pragma once
#include "tests/support/physics/sim.h"

/* Adds queries of every kind, most of them near an agent. They all skip geometry. */
void add_random_queries(struct sim *sim, uint64_t seed, uint32_t count);

/* Checks the last frame's answers, and returns their total number of hits. No query may have hit geometry, or
 * overflowed the frame's array of hits. */
uint32_t check_answers(const struct sim *sim);

bool filter_accepts(const struct sim *sim, const jostle_filter *filter, const jostle_agent *agent);

jostle_filter random_filter(uint64_t *rng, uint64_t likely_id);

/* The signed distance from the agent's capsule, placed at `feet`, to the point. `outward` receives the vector
 * to the point from the nearest point of the capsule's spine (the segment between its two sphere centres). */
double capsule_gap(const struct sim *sim, const jostle_agent *agent, const double feet[3],
                   const double point[3], double outward[3]);
