/* The scene of the walk study, which jostle and Jolt both play: where the walkers start on a mesh, and where
 * they head. Units are metres, with y up.
 *
 * Jolt's driver is a child process with a stream socket as standard output. It receives a walk_scene and then
 * the mesh's corners, and sends a jolt_description once it is ready. It answers each further byte by playing
 * a frame and sending a walk_frame, until the socket closes. Both ends come from one build, so the structs
 * are sent as raw bytes. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WALK_WALKERS = 1000, WALK_FRAMES = 240 };

#define WALK_RADIUS 0.4f
#define WALK_HEIGHT 1.8f
#define WALK_SPEED 3.0f

/* Everything except the mesh. It has no pointers, so that it can be sent to the driver. */
struct walk_scene {
    uint32_t triangle_count; /* 0 for an infinite flat floor */
    uint32_t walker_count;
    float step_height, max_slope, gravity;
    float fall_y;                  /* a walker below this height returns to its start */
    float starts[WALK_WALKERS][3]; /* positions of the feet */
};

/* The measurements of one frame. */
struct walk_frame {
    uint64_t duration_ns;
    uint32_t grounded_count;
    double distance; /* horizontal movement, summed over the walkers */
};

struct jolt_description {
    char text[200]; /* the engine's version and settings */
};

/* Sets fall_y and the starts. The starts are uniform over the walkable area on which a capsule is clear of
 * the mesh. `corners` has nine floats for each triangle. Returns false if there is no such area, or if memory
 * runs out. */
bool walk_place_walkers(struct walk_scene *walk, const float *corners);

/* Gives the desired velocity along x and z, which changes direction once a second. Frames count from 0. */
void walk_heading(uint32_t walker, uint32_t frame, float velocity[2]);

#ifdef __cplusplus
}
#endif
