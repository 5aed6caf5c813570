/* A seeded scene that uses every part of navigation, for tests of determinism. It calls no function of libm
 * whose bits differ between machines. */
#pragma once
#include "tests/support/physics/orders_sim.h"

/* A town of 80 by 80 m with a bridge, a pen and areas. Its agents have several sizes and profiles. Most have
 * orders, and some hold, fly or steer for themselves. Free it with sim_free_with_level. */
struct sim *orders_scene_new(uint64_t seed, uint32_t agent_count);

/* Makes a frame's random changes: goals move, buildings come and go, orders change, and paths are
 * asked for. */
void orders_scene_change(struct sim *sim, uint64_t *random);
