/* A mixed scene is a seeded crowd in a closed room that holds every kind of geometry. Building one uses only
 * correctly rounded arithmetic, so every compiler generates the same scene. */
#pragma once
#include "tests/support/physics/random_geometry.h"
#include "tests/support/physics/test_geometry.h"

/* The kind of ground in a scene, which is seed % MIXED_GROUNDS. */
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
    MIXED_PRIMITIVES = 24, /* frame obstacles; the level has as many again */
    MIXED_TRIANGLES = 40,
    MIXED_SAMPLES = 17, /* along each side of the terrain */
    MIXED_PARTS = 2 * MIXED_PRIMITIVES + MIXED_TRIANGLES + 2 * MIXED_SAMPLES * MIXED_SAMPLES + 8,
};

struct mixed_scene_options {
    uint64_t seed;
    uint32_t agent_count;
    bool moving;  /* half of the frame's obstacles move */
    bool distant; /* adds copies of the geometry, far out of every agent's reach */
};

struct mixed_scene {
    struct sim *sim;
    enum mixed_ground ground;
    double metre, centre[3];
    int north, up; /* indices of the game's axes */
    uint32_t part_count;
    struct oracle_part parts[MIXED_PARTS]; /* the reachable geometry, for brute-force checks */
    const struct oracle_part *partition;   /* a triangle that cuts the whole scene in two */

    uint64_t random;
    jostle_obstacle primitives[2 * MIXED_PRIMITIVES];
    jostle_plane planes[6];
    jostle_heightfield heightfields[5];
    jostle_mesh meshes[2];
    float heights[4][MIXED_SAMPLES * MIXED_SAMPLES], vertices[9 * MIXED_TRIANGLES];
    uint8_t holes[MIXED_SAMPLES * MIXED_SAMPLES];
    uint32_t indices[3 * MIXED_TRIANGLES];
    jostle_geometry geometry;
};

/* Agents start at random positions, so some start inside geometry. */
struct mixed_scene *mixed_scene_new(struct mixed_scene_options options);
void mixed_scene_free(struct mixed_scene *scene);

/* Gives a few agents a new desired velocity, and a few an impulse. The choice depends only on the scene, the
 * frame number and the agent's id, so it is the same for any order of the agents. */
void mixed_scene_perturb(const struct mixed_scene *scene, struct sim *sim, uint32_t frame);
