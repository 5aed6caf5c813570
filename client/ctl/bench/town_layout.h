/* The layout of the town in the scene siege. scene_town.c builds the geometry from it, and scene.c starts the
 * agents where that geometry leaves space. Lengths are in metres.
 *
 * A wall runs along y = 0. The town is a row of sectors from west to east, each with a gate in its middle.
 * Houses stand on square lots: a suburb south of a strip of open ground, and the town proper north of the
 * wall. Streets follow the edges of the lots. */
#pragma once
#include <math.h>
#include <stdint.h>

enum {
    SECTOR_COUNT = 25,
    SECTOR_WIDTH_M = 40,
    LOT_WIDTH_M = 20,
    LOT_ROWS = 5,      /* on each side of the wall */
    SUBURB_GAP_M = 20, /* from the wall to the first lots of the suburb */
    TOWN_GAP_M = 10,   /* from the wall to the first lots of the town */
    PROPS_PER_LOT = 4, /* A prop is a small obstacle in a street, such as a barrel. */
};

/* Bounds, along x and y, of what the agents must start clear of. */
#define HOUSE_EXTENT_M 6.3 /* from the centre of its lot */
#define PROP_RADIUS_M 0.8
#define WALL_EXTENT_M 4.0 /* from y = 0, including the towers */
#define SIEGE_ENGINE_EXTENT_M 1.5

/* A sector's two siege engines start X_M to each side of the gate, and Y_M south of the wall. */
#define SIEGE_ENGINE_X_M 12.0
#define SIEGE_ENGINE_Y_M 14.0

/* From the centre of a lot. */
static const double prop_offsets[PROPS_PER_LOT][2] = {{-8.2, -3.0}, {8.2, 3.5}, {1.0, -8.4}, {7.8, -8.0}};

/* A smaller crowd fills fewer sectors, in the middle of the town, to the same depth. */
static inline uint32_t sectors_for(uint32_t agent_count) {
    enum { AGENTS_PER_SECTOR = 4000 };
    const uint32_t wanted = (agent_count + AGENTS_PER_SECTOR - 1) / AGENTS_PER_SECTOR;
    return wanted < SECTOR_COUNT ? wanted : SECTOR_COUNT;
}

/* Returns the x of the gate of one of the filled sectors, which are counted from the west. */
static inline double filled_gate_x(uint32_t sector, uint32_t filled_count) {
    return SECTOR_WIDTH_M * ((int)sector - (int)(filled_count / 2));
}

/* Returns the signed distance from the nearest multiple of the period to the coordinate. */
static inline double wrap(double coordinate, double period) {
    return coordinate - period * floor(coordinate / period + 0.5);
}

/* Approximates sin(2 pi x) with parabolas, since the C library's sin differs between systems. */
static inline double wave(double x) {
    const double phase = wrap(x, 1.0);
    return 8.0 * phase * (1.0 - 2.0 * fabs(phase));
}

static inline double terrain_height(double x, double y) {
    return 4.0 * wave(x / 230.0) * wave(y / 170.0 + 0.1) + 0.6 * wave((x + 2.0 * y) / 83.0) +
           0.1 * wave((3.0 * x - y) / 41.0);
}
