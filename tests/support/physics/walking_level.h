/* Seeded levels for roaming_test.c: rough terrain, creased and cluttered meshes, stairs, stepped walls and
 * primitives. Each level also lists its parts (primitives and triangles) for brute-force checks. Lengths are
 * in metres, and z is up. */
#pragma once
#include "shm/base/array.h"
#include "tests/support/physics/body_oracle.h"
#include "tests/support/physics/test_geometry.h"

enum { WALKING_LEVEL_PRIMITIVES = 48, WALKING_LEVEL_BUCKETS = 64 };

struct walking_level {
    struct level *level;
    /* The first frame_primitive_count primitives are frame obstacles, and the rest are in the level. */
    uint32_t frame_primitive_count;
    uint32_t primitive_count;
    jostle_obstacle primitives[WALKING_LEVEL_PRIMITIVES];
    double low[3], high[3];       /* the bounds of all parts */
    double heightfield_half_side; /* infinite if the level has no heightfield */

    struct array parts; /* of struct oracle_part */
    /* A horizontal grid. Each cell lists the nearby parts, as pointers into `parts`. */
    struct array buckets[WALKING_LEVEL_BUCKETS][WALKING_LEVEL_BUCKETS];
};

struct part_list {
    size_t count;
    const struct oracle_part *const *parts;
};

struct walking_level *walking_level_generate(uint64_t seed);

/* Builds a level from the faces of an OBJ file in which y is up. */
struct walking_level *walking_level_load(const char *path);

void walking_level_free(struct walking_level *walking);

/* Returns a list that includes every part within 2 m of the point, measured horizontally. */
struct part_list walking_level_parts_near(const struct walking_level *walking, const double point[3]);
