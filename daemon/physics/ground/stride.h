/* Takes an agent one stride through the scenery. A stride is under half its radius, and ends clear of every
 * part or not at all, so nothing that pushes the agent can take it through one. */
#pragma once
#include "daemon/physics/ground/walker.h"

#define STRIDE_RADII 0.45f

/* The parts around one agent, and what a stride knows of each. */
struct surroundings {
    uint32_t count;
    int32_t work_left;  /* in tests of a part */
    uint32_t work_done; /* for all of a task's agents */
    struct range range; /* from within which no other part can be touched */
    bool left_range;
    struct part parts[MOST_PARTS];
    struct hold {
        /* A part that the agent already overlaps acts as a plane, which moves it out at a walking pace. */
        bool overlapped;
        vec3 outward, point;
        float needed;
        float clear_until; /* it cannot be touched before the stride has been corrected by so much */
        bool buried;       /* its spine is inside */
        bool deep;
    } holds[MOST_PARTS];
};

struct stride {
    vec3 from, to;
    float time, duration; /* its start within the frame, and its length */
    float sole;           /* the height of what it stands on, which on the edge of a step is above its feet */
    float rising;         /* the agent's upward speed */
    bool grounded;        /* at its start */
    bool tangled;         /* at its start, it may overlap something */
};

struct landing {
    vec3 place;
    bool grounded, tangled, buried, crushed, stopped;
    struct support support; /* if grounded, or lifted */
    bool lifted;
    uint32_t blocker_id; /* of the last part that was in its way */
    uint32_t wall_count;
    struct surface_contact walls[MOST_WALLS];
};

void take_stride(const struct walker *walker, struct surroundings *around, const struct stride *stride,
                 struct landing *landing);

/* Whether an agent with these speeds stays on the support. */
static inline bool keeps_to(const struct walker *walker, const struct support *support, float rising) {
    return support->walkable && rising - support->contact.velocity.z <= walker->rules->takeoff_speed;
}
