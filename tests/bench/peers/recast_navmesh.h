/* Builds a tiled Detour navmesh from triangles, with the usual steps and settings of Recast. It is C++. */
#pragma once
#include <recastnavigation/DetourNavMesh.h>
#include <vector>

#include "tests/bench/peers/detour_protocol.h"

enum { NAVMESH_TILE_CELLS = 256 };

/* `corners` has nine floats for each triangle. Returns false if Recast fails, or if the level is too large
 * for Detour's polygon references. */
bool navmesh_build(const detour_setup &setup, const std::vector<float> &corners, dtNavMesh &navmesh,
                   uint32_t &polygon_count);
