/* Validates a level's geometry before any of it is built. */
#pragma once
#include "jostle/geometry.h"
#include "shm/base/error.h"

/* Names the first broken element. Degenerate triangles are not broken. */
bool check_level_geometry(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error);
