/* A reference implementation of a PBD frame without geometry. It tests every agent against every other, with
 * no grid, pair lists, SIMD or fast paths. It shares only constants and parameters with the solver, which
 * must give the same bits whenever no agent is overcrowded (has more neighbours than the solver keeps). */
#pragma once
#include "tests/support/physics/sim.h"

/* Every agent must be valid and enabled. Returns the frame's hash. */
uint64_t oracle_solve(const struct sim *sim, jostle_result *results);
