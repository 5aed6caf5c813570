/* Seeded crowds among every kind of geometry. Building one takes only exactly rounded arithmetic, so that it
 * is the same for every compiler. */
#pragma once
#include "tests/support/physics/landscape.h"
#include "tests/support/physics/site.h"

/* A seed's ground is the remainder of dividing it by their count. */
enum yard_ground { YARD_PLANE, YARD_GENTLE, YARD_STEEP, YARD_HOLED, YARD_TILED, YARD_FLAT, YARD_GROUNDS };

enum {
    YARD_SOLIDS = 24, /* in the frame, and as many again in the level */
    YARD_TRIANGLES = 40,
    YARD_SAMPLES = 17, /* along each side of the terrain */
    YARD_PARTS = 2 * YARD_SOLIDS + YARD_TRIANGLES + 2 * YARD_SAMPLES * YARD_SAMPLES + 8,
};

struct yard_options {
    uint64_t seed;
    uint32_t agent_count;
    bool moving;  /* half of the frame's obstacles are */
    bool distant; /* it has more geometry, all out of reach */
};

struct yard {
    struct sim *sim;
    enum yard_ground ground;
    double metre, centre[3];
    int north, up; /* among the game's axes */
    uint32_t part_count;
    struct landscape_part parts[YARD_PARTS]; /* all within reach, each with the id of its element alone */
    const struct landscape_part *partition;  /* a triangle that cuts the whole yard in two */

    uint64_t random;
    jostle_obstacle solids[2 * YARD_SOLIDS];
    jostle_plane planes[6];
    jostle_heightfield fields[5];
    jostle_mesh meshes[2];
    float heights[4][YARD_SAMPLES * YARD_SAMPLES], vertices[9 * YARD_TRIANGLES];
    uint8_t holes[YARD_SAMPLES * YARD_SAMPLES];
    uint32_t indices[3 * YARD_TRIANGLES];
    jostle_geometry geometry;
};

/* Agents start anywhere, some of them inside things. */
struct yard *yard_new(struct yard_options options);
void yard_free(struct yard *yard);

/* Gives a few agents new wishes, and a few a blow. These follow from the frame's number and the ids alone. */
void yard_stir(const struct yard *yard, struct sim *sim, uint32_t frame);
