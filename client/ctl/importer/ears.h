/* Cuts a polygon into triangles. Assimp's own cutting fills in the notches of concave polygons whose corners
 * lie in line, as those of floors and doorways do. */
#pragma once
#include <stdint.h>

struct corner {
    double position[3];
    uint32_t next; /* for clip_ears */
};

/* Writes count - 2 triangles, of which some may have no area. A polygon that crosses itself is covered
 * somehow. There are at least three corners. */
void clip_ears(struct corner *corners, uint32_t count, uint32_t (*triangles)[3]);
