/* What a world and a frame may hold. Lengths are in metres, whatever the world's units. */
#pragma once

enum {
    MAX_WORLD_AGENTS = 1 << 24,
    MAX_MEMBERS = 64,
    MAX_STRAGGLER_TIMEOUT_MS = 3600000,
    MAX_PROFILES = 256,
    MAX_SUBSTEPS = 64,
    MAX_SWEEPS = 64,
    MAX_OBSTACLES = 1 << 16,
    MAX_PUSHES = 1 << 20,
    MAX_BLASTS = 1 << 12,
    MAX_QUERIES = 1 << 21,
    MAX_HITS = 1 << 24, /* of all of a frame's queries */
    MAX_EVENTS = 1 << 22,
};

#define MIN_DT_S 1e-4f
#define MAX_DT_S 0.25f
#define MIN_UNITS_PER_METRE 1e-3f
#define MAX_UNITS_PER_METRE 1e4f
#define MAX_GRAVITY 1e3f

/* Along each axis. Twice the promised 1,000 km, so that an agent at the edge can still walk on. */
#define MIN_CHUNK_SIZE_M 1.0f
#define MAX_CHUNK_SIZE_M 1e4f
#define MAX_COORDINATE_M 2e6
#define MIN_RADIUS_M 0.005f
#define MAX_RADIUS_M 100.0f
#define MAX_HEIGHT_M 400.0f
#define MIN_MASS_KG 1e-6f
#define MAX_MASS_KG 1e12f
#define MAX_SPEED 1e3f /* of a profile's max_speed */
/* Of each part of a velocity, a desired velocity, or an impulse over the mass. */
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
