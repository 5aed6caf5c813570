/* A generated level, in metres with y up: hills with houses, stairs, ramps, furniture, pillars and rocks.
 *
 * It is a grid of square lots with the same number of triangles each, so a larger village is more of the same
 * kind of geometry. Faces are wound counter-clockwise as seen from outside. */
#pragma once
#include "client/ctl/run/model.h"

enum { VILLAGE_LOT_TRIANGLES = 1000 };

/* Rounds the count up to whole lots. */
bool village_generate(uint32_t triangle_count, struct model *model, struct error *error);
