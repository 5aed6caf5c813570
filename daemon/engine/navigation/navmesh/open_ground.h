/* Recognises squares that hold one walkable surface and nothing else, or nothing at all. They need no cell
 * grid. */
#pragma once
#include "daemon/engine/navigation/navmesh/part_lookup.h"

struct open_ground {
    bool is_empty;
    uint16_t cost;
    const struct heightfield *field; /* if NULL, the surface is the plane below */
    dvec3 point;
    vec3 normal;
};

double open_ground_height(const struct walker_class *walker, const struct open_ground *ground, double x,
                          double y);

enum { NOT_OPEN = -1 };

/* Returns the level of the tile that holds a cell if that tile is open, and otherwise NOT_OPEN. A tile above
 * level 0 must be open for its own width all around, so adjacent tiles differ by at most one level. */
int32_t find_open_level(const struct walker_class *walker, const struct static_geometry *geometry,
                        const struct step_params *params, const int32_t cell[2], struct open_ground *ground);

/* The lowest level at which the four tiles around the origin hold the whole world. */
uint32_t top_level(const struct walker_class *walker, const struct step_params *params);
