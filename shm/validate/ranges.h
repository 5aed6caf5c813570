/* The limits on what a world, a frame and a level may hold. Lengths are in metres, whatever the world's
 * units. The limits on the lengths of a frame's arrays, such as MAX_AGENTS, come from the table of those
 * arrays. */
#pragma once
#include "shm/ring/frame_arrays.h"

enum { MAX_MEMBERS = 64, MAX_STRAGGLER_TIMEOUT_MS = 3600000, MAX_SUBSTEPS = 64, MAX_SWEEPS = 64 };

/* Returns the index of the upward axis in a vector. */
static inline uint32_t up_index(uint32_t up_axis) { return up_axis == JOSTLE_UP_Y ? 1 : 2; }

enum { MAX_FLIGHT_SECONDS = 86400, MAX_FLIGHT_MIB = 65536 };

#define MIN_DT_S 1e-4f
#define MAX_DT_S 0.25f
#define MIN_UNITS_PER_METRE 1e-3f
#define MAX_UNITS_PER_METRE 1e4f
#define MAX_GRAVITY 1e3f

#define MIN_CHUNK_SIZE_M 1.0f
#define MAX_CHUNK_SIZE_M 1e4f

/* Along each axis. It is twice the documented 1,000 km, so that an agent at that edge can keep walking. */
#define MAX_COORDINATE_M 2e6
#define MIN_RADIUS_M 0.005f
#define MAX_RADIUS_M 100.0f
#define MAX_HEIGHT_M 400.0f
#define MIN_MASS_KG 1e-6f
#define MAX_MASS_KG 1e12f
#define MAX_SPEED 1e3f /* of a profile's max_speed */
/* For each component of a velocity, a desired velocity, or an impulse divided by the mass. */
#define MAX_INPUT_SPEED 1e6f
#define MAX_ACCELERATION 1e9f

#define MAX_GRAVITY_SCALE 100.0f
#define MAX_FRICTION 100.0f
#define MAX_STEP_HEIGHT_M 100.0f
#define MIN_PUSH_RESISTANCE 1e-6f
#define MAX_PUSH_RESISTANCE 1e12f

#define MIN_AVBD_PENALTY 0.01f
#define MAX_AVBD_PENALTY 100.0f
#define MIN_AVBD_ALPHA 0.01f
#define MAX_AVBD_ALPHA 0.99f
#define MIN_AVBD_BETA 0.01f
#define MAX_AVBD_BETA 1e6f

#define MAX_IMPULSE 1e15f /* accelerates the heaviest agent to the highest speed */
#define MIN_BLAST_RADIUS_M 1e-3f
#define MAX_BLAST_RADIUS_M 1e7f

/* ---- Navigation */

enum { MAX_GOALS_PER_ID = 4096, MIN_ROUTE_CACHE_MIB = 24, MAX_ROUTE_CACHE_MIB = 16384 };

#define MAX_GOAL_RADIUS_M 1e4f
#define MAX_ORDER_OFFSET_M 1e4f
#define MIN_AREA_COST 0.125f
#define MAX_AREA_COST 100.0f

/* ---- Levels and obstacles */

enum {
    MAX_LEVEL_OBSTACLES = 1 << 20,
    MAX_LEVEL_PLANES = 256, /* they have no bounds, so every query tests them all */
    MAX_LEVEL_HEIGHTFIELDS = 1 << 16,
    MAX_LEVEL_MESHES = 1 << 20,
    MAX_FIELD_SIDE = (1 << 15) + 1, /* samples along a row or column */

    /* These three are totals over the whole level. */
    MAX_LEVEL_SAMPLES = 1 << 27,
    MAX_LEVEL_VERTICES = 3 << 24,
    MAX_LEVEL_TRIANGLES = 1 << 24,

    /* In one frame of a world. Its levels together are also held to one level's planes and heightfields. */
    MAX_WORLD_LEVELS = 1 << 12,
    MAX_WORLD_PARTS =
        40 * 1000 * 1000, /* for each level, its triangles or its obstacles, whichever are more */
};

#define MAX_HALF_EXTENT_M 1e5f
#define MIN_FIELD_SPACING_M 0.001f
#define MAX_FIELD_SPACING_M 1e5f
#define MAX_FIELD_HEIGHT_M 1e5f /* above or below its position */
