/* Goals, orders and area costs, with which agents find their own way. Include <jostle.h> rather than this
 * file.
 *
 * A world needs only a nonzero jostle_options.max_goals. Routes cover all ground that an agent can walk on,
 * in the level and among the frame's motionless obstacles. */
#ifndef JOSTLE_NAVIGATION_H
#define JOSTLE_NAVIGATION_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A place that agents are sent to, which may move from frame to frame. Goals with the same id form one
 * destination, and each agent goes to the one with the shortest route. A goal inside a solid, such as a
 * building, stands for the walkable ground around that solid. Each member of a shared world has its own ids.
 * 40 bytes. */
typedef struct jostle_goal {
    double position[3]; /* on or a little above the ground; the height selects the storey */
    float radius;       /* an agent within this distance has arrived; 0 means the agent's own radius */
    uint32_t id;        /* not 0 */
    uint32_t flags;     /* none are defined; must be 0 */
    uint32_t reserved;
} jostle_goal;

/* Where one agent is going. With a goal, its route replaces its handoff's desired_velocity, and the handoff's
 * max_acceleration still applies. With goal 0 it follows its handoff, and the other fields are ignored.
 *
 * `memory` is part of the agent's state, like `carry`. It is in the hash, and must be saved, rolled back and
 * handed over with the agent. 24 bytes. */
typedef struct jostle_order {
    uint32_t goal; /* the id of one of the frame's goals, or 0 */
    float speed;   /* how fast to travel */
    /* Its place in a formation, relative to the goal, along x and the other horizontal axis. */
    float offset[2];
    uint64_t memory; /* opaque: copy it from jostle_output.orders; 0 for a new order */
} jostle_order;

enum { JOSTLE_AREA_BARRED = 1 << 0 /* routes never enter the area, and its cost is ignored */ };

/* Sets the cost of walking in some layers of the geometry, such as mud, roads or water. It applies to ground
 * in those layers. It also applies inside geometry in those layers that the agent's mask lets it pass
 * through, which takes precedence over the ground. Where several costs apply, the highest counts. A cost
 * changes the choice of route, and not the agent's speed. 16 bytes. */
typedef struct jostle_area {
    uint32_t layer; /* the geometry's layers; not 0 */
    uint32_t mask;  /* it applies to agents whose profile's layer overlaps this; 0 means all */
    float cost;     /* of a metre here, from 0.125 to 100; other ground costs 1 */
    uint32_t flags; /* JOSTLE_AREA_* */
} jostle_area;

#ifdef __cplusplus
}
#endif
#endif
