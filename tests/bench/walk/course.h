/* The scene of the study walk: a mesh, where its walkers start, and where they head. Metres, y up.
 * jostle and Jolt's driver both play it. docs/performance.md defines it. */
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

/* All but the mesh. It has no pointers, so that it can be sent to a driver. */
struct course {
    uint32_t triangle_count; /* 0: the endless floor */
    uint32_t walker_count;
    float step_height, max_slope, gravity;
    float fall_y;                  /* a walker below this has fallen off, and returns to its start */
    float starts[WALK_WALKERS][3]; /* of the feet */
};

/* What one frame came to. */
struct walk_frame {
    uint64_t duration_ns;
    uint32_t grounded_count;
    double distance; /* that all walkers together moved horizontally */
};

/* Sets fall_y and the starts, which are spread by area over the walkable faces wherever the capsule is clear
 * of the mesh. There are nine floats to a triangle. False if the mesh has no such places, or memory runs out.
 */
bool course_place_walkers(struct course *course, const float *corners);

/* The desired velocity along x and z. Frames count from 0. */
void course_heading(uint32_t walker, uint32_t frame, float velocity[2]);

#ifdef __cplusplus
}
#endif
