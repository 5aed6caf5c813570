/* The check of an obstacle that both sides make: the library to tell the game at once, the daemon because it
 * trusts no game. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/base/error.h"

/* The index only names the obstacle in the problem. The up axis, a JOSTLE_UP_*, says which of a cylinder's
 * half_extents is along it. */
bool check_obstacle(const jostle_obstacle *obstacle, uint32_t index, float units_per_metre, uint32_t up_axis,
                    float dt, struct error *error);
