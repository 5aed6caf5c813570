/* Seeded crowds among every kind of geometry. Building one takes only exactly rounded arithmetic, so that it
 * is the same for every compiler. */
#pragma once
#include "tests/support/physics/random_geometry.h"
#include "tests/support/physics/test_geometry.h"

/* A seed's ground is the remainder of dividing it by their count. */
enum mixed_ground {
    MIXED_PLANE,
    MIXED_GENTLE,
    MIXED_STEEP,
    MIXED_HOLED,
    MIXED_TILED,
    MIXED_FLAT,
    MIXED_GROUNDS
};

enum {
    MIXED_PRIMITIVES = 24, /* in the frame, and as many again in the level */
    MIXED_TRIANGLES = 40,
    MIXED_SAMPLES = 17, /* along each side of the terrain */
    MIXED_PARTS = 2 * MIXED_PRIMITIVES + MIXED_TRIANGLES + 2 * MIXED_SAMPLES * MIXED_SAMPLES + 8,
};

struct mixed_scene_options {
    uint64_t seed;
    uint32_t agent_count;
    bool moving;  /* half of the frame's obstacles are */
    bool distant; /* it has more geometry, all out of reach */
};

struct mixed_scene {
    struct sim *sim;
    enum mixed_ground ground;
    double metre, centre[3];
    int north, up; /* among the game's axes */
    uint32_t part_count;
    struct oracle_part parts[MIXED_PARTS]; /* all within reach, each with the id of its element alone */
    const struct oracle_part *partition;   /* a triangle that cuts the whole scene in two */

    uint64_t random;
    jostle_obstacle primitives[2 * MIXED_PRIMITIVES];
    jostle_plane planes[6];
    jostle_heightfield fields[5];
    jostle_mesh meshes[2];
    float heights[4][MIXED_SAMPLES * MIXED_SAMPLES], vertices[9 * MIXED_TRIANGLES];
    uint8_t holes[MIXED_SAMPLES * MIXED_SAMPLES];
    uint32_t indices[3 * MIXED_TRIANGLES];
    jostle_geometry geometry;
};

/* Agents start anywhere, some of them inside things. */
struct mixed_scene *mixed_scene_new(struct mixed_scene_options options);
void mixed_scene_free(struct mixed_scene *scene);

/* Gives a few agents new wishes, and a few a blow. These follow from the frame's number and the ids alone. */
void mixed_scene_perturb(const struct mixed_scene *scene, struct sim *sim, uint32_t frame);
