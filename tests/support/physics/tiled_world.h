/* A seeded open world of square tiles, each a level of its own, whose terrain can be patched. Lengths are in
 * metres, z is up, and the world starts at the origin. */
#pragma once
#include "tests/support/physics/sim.h"

enum { TILES_ACROSS = 3, TILE_COUNT = TILES_ACROSS * TILES_ACROSS, TILE_SIDE_M = 24, TILE_SAMPLES = 25 };

enum tile_ground { GROUND_HEIGHTFIELD, GROUND_MESH, GROUND_MIXED /* each tile has one of the other two */ };

struct tile_source {
    float heights[TILE_SAMPLES * TILE_SAMPLES];
    bool is_mesh, has_plane;
    uint32_t box_count;
    jostle_obstacle boxes[3];
};

/* The height of the ground before any patch, which is continuous across the tiles. */
double tiled_ground_height(double x, double y);

struct tile_source tile_source_make(uint32_t tile, enum tile_ground ground, uint32_t box_count,
                                    uint64_t *random);

/* The ground's id is 1 + tile. */
struct level *tile_build_level(uint32_t tile, const struct tile_source *source);

/* One level with the geometry of all the tiles. */
struct level *tiles_build_one_level(const struct tile_source sources[TILE_COUNT]);

/* A version of a level, and the edits that make it from its base. */
struct test_version {
    struct level *level;
    struct level_edits *edits;
};

struct test_version patch_version(struct test_version parent, const jostle_patch *patches, uint32_t count);
