/* Draws what stands in a crowd's way as lines: the edges of shapes, upright planes, and a mesh's steep
 * triangles. Floors and terrain are left out. */
#pragma once
#include "client/ctl/term/picture.h"
#include "jostle/geometry.h"

/* They may hold any bits. */
void outline_obstacles(struct picture *picture, const struct view *view, const jostle_obstacle *obstacles,
                       uint32_t count);

/* It has been checked. */
void outline_level(struct picture *picture, const struct view *view, const jostle_geometry *level);
