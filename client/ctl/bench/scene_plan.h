/* The ground plan of the scene siege, which its town and its crowd must agree on. Metres, z up.
 *
 * A wall runs along y = 0, with a gate in the middle of each ward. Houses stand on square lots: a suburb
 * south of a strip of open ground, and the town north of the wall. Streets follow the edges of the lots. */
#pragma once
#include <math.h>
#include <stdint.h>

enum {
    WARDS = 25,
    WARD_M = 40,
    LOT_M = 20,
    LOT_ROWS = 5,  /* on each side of the wall */
    SUBURB_M = 20, /* from the wall to the first lots of the suburb, */
    TOWN_M = 10,   /* and of the town */
    LOT_PROPS = 4,
};

#define HOUSE_REACH_M 6.3 /* from the middle of its lot, along x and y */
#define PROP_REACH_M 0.8
#define WALL_REACH_M 4.0 /* from y = 0, with its towers */

/* Two siege engines in each ward start so far to the sides of the gate, and from the wall. */
#define ENGINE_ASIDE_M 12.0
#define ENGINE_START_M 14.0
#define ENGINE_REACH_M 1.5

/* From the middle of a lot. They stand in its streets. */
static const double prop_spots[LOT_PROPS][2] = {{-8.2, -3.0}, {8.2, 3.5}, {1.0, -8.4}, {7.8, -8.0}};

/* How far a coordinate is past the nearest multiple of the pitch. */
static inline double plan_offset(double coordinate, double pitch) {
    return coordinate - pitch * floor(coordinate / pitch + 0.5);
}

/* Like a sine with a period of 1, without libm's, which differs between systems. */
static inline double plan_wave(double turns) {
    const double phase = plan_offset(turns, 1.0);
    return 8.0 * phase * (1.0 - 2.0 * fabs(phase));
}

static inline double plan_ground(double x, double y) {
    return 4.0 * plan_wave(x / 230.0) * plan_wave(y / 170.0 + 0.1) + 0.6 * plan_wave((x + 2.0 * y) / 83.0) +
           0.1 * plan_wave((3.0 * x - y) / 41.0);
}
