/* Checks that the ground beside an agent is safe to step onto, so that avoidance takes nobody into a wall or
 * over a ledge. It uses the character controller's own collider, and needs no navigation mesh. */
#pragma once
#include "daemon/engine/physics/character/character.h"
#include "daemon/engine/physics/crowd.h"

/* Returns how much of a horizontal step is clear, from 0 to 1. A step that would end in the air has 0. */
float clear_fraction(const struct crowd *crowd, uint32_t slot, vec3 step, struct character *character);

/* Prefetches what clear_fraction will read first. */
void prefetch_probe(const struct crowd *crowd, uint32_t slot);
