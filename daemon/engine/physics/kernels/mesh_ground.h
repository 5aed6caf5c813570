/* Finds the gentle mesh triangle under each agent of a block, as open_ground.h does a heightfield's. */
#pragma once
#include "daemon/engine/physics/kernels/names.h"

struct ground_search {
    uint32_t slot;
    words chosen, mask;
    lanes moved[2];  /* from the feet at the start of the frame, as are all heights */
    lanes tolerance; /* the ground is within this of the feet's height */
    lanes headroom;  /* no other gentle triangle may be over the feet and lower than this */
};

struct mesh_ground {
    words is_blocked; /* it has too little headroom, or the triangles were too many */
    words is_found;   /* the rest is nonsense where it is not */
    lanes height;
    lanes3 normal;
    words id;
};

/* Returns the work that it took. */
uint32_t LANES_NAME(find_mesh_ground)(const struct crowd *crowd, const struct ground_search *search,
                                      struct mesh_ground *ground);
