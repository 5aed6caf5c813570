/* The frame, written plainly: one agent at a time against every other, with no grid, lists, lanes or short
 * cuts. It shares only constants with the solver, and must give the same bits wherever nobody is overcrowded.
 */
#pragma once
#include "tests/support/physics/sim.h"

/* Every agent must be sound and enabled. Returns the frame's hash. */
uint64_t oracle_solve(const struct sim *sim, jostle_result *results);
