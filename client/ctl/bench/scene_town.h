/* The geometry of the scene siege, which docs/performance.md describes. It is the same for any crowd. */
#pragma once
#include "jostle/geometry.h"

enum { TOWN_OBSTACLES = 2000, TOWN_TRIANGLES = 200000, TOWN_SAMPLES = 1024 };

/* The terrain, wall and houses, in one block to free(). NULL if there is no memory. */
jostle_geometry *town_build(void);

/* As they stand at the start of a frame. The first frame is 0. */
void town_place_obstacles(jostle_obstacle obstacles[TOWN_OBSTACLES], uint32_t frame);
