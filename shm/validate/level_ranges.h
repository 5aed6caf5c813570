/* What a level, and an obstacle of a level or a frame, may hold. Lengths are in metres, whatever the world's
 * units. */
#pragma once

enum {
    MAX_LEVEL_OBSTACLES = 1 << 20,
    MAX_LEVEL_PLANES = 256, /* they have no bounds, so every search tries them all */
    MAX_LEVEL_HEIGHTFIELDS = 1 << 16,
    MAX_LEVEL_MESHES = 1 << 20,
    MAX_FIELD_SIDE = (1 << 15) + 1, /* samples along a row or column */

    /* These three are of all of a level's elements together. */
    MAX_LEVEL_SAMPLES = 1 << 27,
    MAX_LEVEL_VERTICES = 3 << 24,
    MAX_LEVEL_TRIANGLES = 1 << 24,
};

#define MAX_HALF_EXTENT_M 1e5f
#define MIN_FIELD_SPACING_M 0.001f
#define MAX_FIELD_SPACING_M 1e5f
#define MAX_FIELD_HEIGHT_M 1e5f /* above or below its position */
