/* Finds the heightfields that an agent could rightly be under. */
#pragma once
#include "daemon/engine/physics/level.h"

/* Sets `has_caves` on every field that has a hole or lies over or under another, and on all that are joined
 * to such a one edge to edge. Also sets `has_neighbours` and `is_stacked`. False if there is no memory. */
bool find_caves(struct field *fields, uint32_t count);
