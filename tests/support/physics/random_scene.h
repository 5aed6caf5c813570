/* Seeded scenes that mix every feature of an agent, of a profile and of a world. */
#pragma once
#include "tests/support/physics/sim.h"

struct sim *random_scene(uint64_t seed, uint32_t count);
