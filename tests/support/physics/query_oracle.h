/* Answers queries about agents by brute force, from the results alone, and with none of the solver's code. */
#pragma once
#include "tests/support/physics/sim.h"

/* Adds queries of every kind, most of them near agents. Its sweeps skip geometry. */
void ask_at_random(struct sim *sim, uint64_t seed, uint32_t count);

/* Checks the last frame's answers, none of which may have met geometry or run out of room. Returns how many
 * hits they hold. */
uint32_t check_answers(const struct sim *sim);

/* Whether a filter chooses the agent. */
bool filter_chooses(const struct sim *sim, const jostle_filter *filter, const jostle_agent *agent);

jostle_filter random_filter(uint64_t *rng, uint64_t likely_id);

/* How far a point is outside the agent's capsule, were its feet at `feet`, and which way from its spine. */
double capsule_gap(const struct sim *sim, const jostle_agent *agent, const double feet[3],
                   const double point[3], double outward[3]);
