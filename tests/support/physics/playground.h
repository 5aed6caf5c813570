/* Seeded levels for walkers to roam: rough terrain, creased and cluttered meshes, stairs, walls of set-back
 * courses and solids. Metres, z up. */
#pragma once
#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/site.h"

enum { PLAYGROUND_SOLIDS = 48, PLAYGROUND_BUCKETS = 64 };

struct playground {
    struct level *level;
    uint32_t frame_solid_count; /* these first solids belong in the frame, and the rest are in the level */
    uint32_t solid_count;
    jostle_obstacle solids[PLAYGROUND_SOLIDS];
    double low[3], high[3]; /* of its parts */
    double field_reach;     /* of its heightfield, along x and y; infinite if it has none */

    uint32_t part_count, part_capacity;
    struct landscape_part *parts;
    /* The parts near each square of a table over the ground. */
    struct part_bucket {
        uint32_t count;
        const struct landscape_part **parts;
    } buckets[PLAYGROUND_BUCKETS][PLAYGROUND_BUCKETS];
};

struct playground *playground_generate(uint64_t seed);

/* From the triangles of an OBJ file, with y up. */
struct playground *playground_load(const char *path);

void playground_free(struct playground *playground);

/* Includes every part within two metres of the place, seen from above. */
const struct part_bucket *playground_parts_near(const struct playground *playground, const double place[3]);
