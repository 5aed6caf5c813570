/* Finds the point nearest to a target among a few half-spaces. It serves for movements and for velocities. */
#pragma once
#include "daemon/engine/physics/pieces.h"

enum { MAX_SOLVER_PLANES = 8 };

struct plane_solution {
    vec3 point;
    uint32_t active_count; /* the planes that the point was moved onto */
    uint32_t active[3];
};

/* A plane that is broken by no more than the tolerance counts as kept. False if no point keeps them all. */
bool solve_planes(const struct half_space *planes, uint32_t count, vec3 target, float tolerance,
                  struct plane_solution *solution);

/* The weights w with point - target = sum of w[i] * normal of active[i]. */
void plane_weights(const struct half_space *planes, vec3 target, const struct plane_solution *solution,
                   float weights[3]);
