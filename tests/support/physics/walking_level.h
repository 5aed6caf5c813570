/* Seeded levels for walkers to roam: rough terrain, creased and cluttered meshes, stairs, walls of set-back
 * courses and solids. Metres, z up. */
#pragma once
#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/test_geometry.h"

enum { WALKING_LEVEL_PRIMITIVES = 48, WALKING_LEVEL_BUCKETS = 64 };

struct walking_level {
    struct level *level;
    uint32_t
        frame_primitive_count; /* these first solids belong in the frame, and the rest are in the level */
    uint32_t primitive_count;
    jostle_obstacle primitives[WALKING_LEVEL_PRIMITIVES];
    double low[3], high[3]; /* of its parts */
    double field_reach;     /* of its heightfield, along x and y; infinite if it has none */

    uint32_t part_count, part_capacity;
    struct oracle_part *parts;
    /* The parts near each square of a table over the ground. */
    struct part_bucket {
        uint32_t count;
        const struct oracle_part **parts;
    } buckets[WALKING_LEVEL_BUCKETS][WALKING_LEVEL_BUCKETS];
};

struct walking_level *walking_level_generate(uint64_t seed);

/* From the triangles of an OBJ file, with y up. */
struct walking_level *walking_level_load(const char *path);

void walking_level_free(struct walking_level *walking);

/* Includes every part within two metres of the place, seen from above. */
const struct part_bucket *walking_level_parts_near(const struct walking_level *walking,
                                                   const double place[3]);
