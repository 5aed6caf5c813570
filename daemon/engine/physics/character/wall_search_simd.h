/* The narrow phase for walkers that stand on plain ground and have parts nearby, with a walker in each
 * lane.
 *
 * Every part is convex, so the plane of its contact separates it from the walker for the whole frame. The
 * planes of up to two walls that are too tall to be steps become the walker's wall lines, and the other
 * planes limit its clearance. A walker that touches anything else is left to the character controller. An
 * edge that supports the walker at a gentle angle counts as its ground. On any other edge, the controller
 * moves the walker once, at the end of the frame. */
#pragma once
#include "daemon/engine/physics/character/contact_cache.h"
#include "daemon/engine/physics/geometry/part_search_simd.h"

struct near_walker {
    uint32_t slot, base_ground;
    uint32_t count; /* of parts, from 1 to MAX_CANDIDATES */
    float slope;    /* the most that its ground has within its range */
    float gradient[2];
    bool seeks_edge; /* it stood in the last frame, and has no face under its feet */
    uint32_t refs[MAX_CANDIDATES];
};

/* Walkers from many blocks, so that the lanes are full. */
enum { NEAR_WALKER_CAPACITY = 256 };

struct near_walkers {
    uint32_t count;
    struct near_walker list[NEAR_WALKER_CAPACITY];
};

/* Sets the state of each walker's slot, and empties the list. */
void LANES_NAME(search_walls)(struct crowd *crowd, struct near_walkers *walkers, struct character *character);
