/* What a world and a frame may hold. Lengths are in metres, whatever the world's units. */
#pragma once

enum {
    MAX_WORLD_AGENTS = 1 << 24,
    MAX_PROFILES = 256,
    MAX_SUBSTEPS = 64,
};

#define MIN_DT_S 1e-4f
#define MAX_DT_S 0.25f
#define MIN_UNITS_PER_METRE 1e-3f
#define MAX_UNITS_PER_METRE 1e4f
#define MAX_GRAVITY 1e3f

/* Along each axis. Twice the promised 1,000 km, so that an agent at the edge can still walk on. */
#define MAX_COORDINATE_M 2e6
#define MIN_RADIUS_M 0.005f
#define MAX_RADIUS_M 100.0f
#define MAX_HEIGHT_M 400.0f
#define MIN_MASS_KG 1e-6f
#define MAX_MASS_KG 1e12f
#define MAX_SPEED 1e3f       /* of a profile's max_speed */
#define MAX_INPUT_SPEED 1e6f /* of each part of a velocity, a desired velocity, or an impulse over the mass \
                              */
#define MAX_ACCELERATION 1e9f

#define MAX_GRAVITY_SCALE 100.0f
#define MAX_FRICTION 100.0f
#define MAX_STEP_HEIGHT_M 100.0f
#define MIN_PUSH_RESISTANCE 1e-6f
#define MAX_PUSH_RESISTANCE 1e12f
