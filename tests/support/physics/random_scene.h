/* Seeded crowds without geometry that mix every feature of agents, profiles and world settings. */
#pragma once
#include <math.h>

#include "tests/support/physics/sim.h"

struct sim *random_scene(uint64_t seed, uint32_t count);

/* A random scene in which 700 agents are piled up so densely that the solver drops some of their pairs. */
static inline struct sim *piled_scene(uint64_t seed) {
    struct sim *sim = random_scene(seed, 2003);
    for (uint32_t i = 0; i < 700; i++)
        for (uint32_t axis = 0; axis < 3; axis++)
            sim->agents[i].position[axis] =
                fmod(sim->agents[i].position[axis], sim->setup.settings.units_per_metre);
    return sim;
}
