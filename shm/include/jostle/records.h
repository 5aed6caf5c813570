/* The records that a game and the solver exchange: agents, their inputs and results, profiles and obstacles.
 * Include <jostle.h> rather than this file; it also states the units and the general rules. */
#ifndef JOSTLE_RECORDS_H
#define JOSTLE_RECORDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    JOSTLE_AGENT_KINEMATIC = 1 << 0, /* keeps its velocity; pushes others, and is never pushed */
    JOSTLE_AGENT_FLYING = 1 << 1,    /* no gravity; steers in three dimensions */
    JOSTLE_AGENT_DISABLED = 1 << 2,  /* an unused array entry: ignored, and returned unchanged */
    JOSTLE_AGENT_OWN_FLOOR = 1 << 3, /* its handoff's floor_height replaces the world's floor */
    /* A copy of an agent that is simulated elsewhere. A ghost is immovable, is returned unchanged, and is
     * left out of the hash. It is ignored if the frame also has the real agent. If several ghosts have the
     * same id, only one is used. */
    JOSTLE_AGENT_GHOST = 1 << 4,
    /* Other agents cannot move it, and it does not give way. Its own steering, impulses, gravity and geometry
     * still move it. */
    JOSTLE_AGENT_HOLDS = 1 << 5
};

/* A character, simulated as an upright capsule. 64 bytes. */
typedef struct jostle_agent {
    uint64_t id;        /* chosen by the game; unique in the world, and not 0 */
    double position[3]; /* of the feet */
    float velocity[3];
    float radius;
    float height; /* from feet to head; a height under two radii gives a sphere */
    float mass;
    uint16_t profile; /* index into the frame's profiles */
    uint16_t team;    /* agents with the same team, other than 0, are allies */
    uint16_t flags;   /* JOSTLE_AGENT_* */
    uint16_t carry;   /* opaque solver state: copy it from the last result; 0 if new or teleported */
} jostle_agent;

/* One agent's movement input for one frame. If it is all zero, the agent coasts. 32 bytes. */
typedef struct jostle_handoff {
    float desired_velocity[3]; /* relative to its ground; the upward part is ignored unless it flies */
    float max_acceleration;    /* how fast the velocity may change toward desired_velocity */
    float impulse[3];          /* mass * velocity change, applied first: a knock-back or a jump */
    float floor_height;        /* read only with JOSTLE_AGENT_OWN_FLOOR */
} jostle_handoff;

enum {
    JOSTLE_RESULT_GROUNDED = 1 << 0,
    JOSTLE_RESULT_ON_STEEP = 1 << 1, /* sliding on ground steeper than its profile allows */
    JOSTLE_RESULT_TOUCHED_AGENT = 1 << 2,
    JOSTLE_RESULT_TOUCHED_WALL = 1 << 3,
    JOSTLE_RESULT_CRUSHED = 1 << 4,     /* squeezed by geometry, with no space to escape */
    JOSTLE_RESULT_OVERCROWDED = 1 << 5, /* too many neighbours, so some contacts were skipped */
    JOSTLE_RESULT_REJECTED = 1 << 6,    /* bad record or duplicate id: returned unchanged */
    JOSTLE_RESULT_ARRIVED = 1 << 7,     /* stopped at its goal, or as near as earlier arrivals allow */
    JOSTLE_RESULT_NO_ROUTE = 1 << 8     /* it cannot reach its goal, and goes as near as it can */
};

/* An agent's state at the end of a frame. 64 bytes. */
typedef struct jostle_result {
    double position[3];
    float velocity[3];
    float ground_normal[3]; /* all zero in the air */
    float pressure;         /* the summed force magnitudes from other agents, averaged over the frame */
    uint32_t ground_id;     /* the id of the geometry underfoot; 0 on the floor, on an agent or in the air */
    uint32_t flags;         /* JOSTLE_RESULT_* */
    uint16_t contacts;      /* the number of agents touching it at the end of the frame */
    uint16_t carry;
} jostle_result;

/* Copies each result's position, velocity and carry into its agent. */
void jostle_apply(jostle_agent *agents, const jostle_result *results, uint32_t count);

/* Settings that a kind of agent shares. Start from jostle_default_profile(). 64 bytes. */
typedef struct jostle_profile {
    /* Bit masks. Two agents collide if each one's layer overlaps the other's mask. A layer of 0 means 1. */
    uint32_t layer, mask;
    float max_speed;       /* default 100 m/s */
    float gravity_scale;   /* default 1 */
    float air_control;     /* the fraction of max_acceleration in the air or on steep ground; default 0 */
    float friction;        /* against agents and walls; default 0 */
    float restitution;     /* against obstacles and ground; default 0 */
    float step_height;     /* the tallest step that it walks up or down; default 0.35 m */
    float max_slope;       /* the steepest walkable slope, in radians; default 50 degrees */
    float push_resistance; /* scales its mass in contacts with agents, but not for impulses; default 1 */
    float ally_softness;   /* from 0 (allies are solid; the default) to 1 (they pass through each other) */
    uint32_t flags;        /* JOSTLE_PROFILE_* */
    float event_impulse;   /* with JOSTLE_PROFILE_EVENTS, only greater impulses are reported; default 0 */
    /* Limits the desired velocity and an order's speed. Unlike max_speed, it does not limit a knock-back. The
     * default, 0, sets no limit. */
    float max_steering_speed;
    /* While its max_acceleration is 0, the ground slows it by this times its gravity; default 0. */
    float ground_friction;
    uint32_t reserved[1];
} jostle_profile;

enum {
    JOSTLE_PROFILE_STACKS = 1 << 0, /* may stand on other agents; otherwise it slides off */
    JOSTLE_PROFILE_EVENTS = 1 << 1, /* its contacts are reported as events */
    /* It looks ahead and bends its desired velocity around other agents, with or without an order. While it
       is idle, it gives way to allies, and stays on the ground as with the next flag. */
    JOSTLE_PROFILE_AVOIDS = 1 << 2,
    /* Neither steering nor other agents can move it over a drop deeper than step_height, or onto a slope
     * steeper than max_slope. Impulses still can. */
    JOSTLE_PROFILE_STAYS_ON_GROUND = 1 << 3
};

/* Returns the defaults above, with lengths converted to the world's units. */
jostle_profile jostle_default_profile(float units_per_metre);

enum { JOSTLE_SHAPE_SPHERE = 1, JOSTLE_SHAPE_BOX = 2, JOSTLE_SHAPE_CYLINDER = 3 };

enum {
    /* It stops nobody, and routes and queries ignore it. Each agent that it would have blocked gets an event
     * on entering it and on leaving it, but not on being spawned or removed inside it. Only a frame's
     * obstacles can be sensors. */
    JOSTLE_OBSTACLE_SENSOR = 1 << 0,
    /* For a sensor that has just been placed: the agents that are inside it already count as entering. */
    JOSTLE_OBSTACLE_STARTS_EMPTY = 1 << 1
};

/* A solid shape that blocks agents, and that they cannot move. 96 bytes. */
typedef struct jostle_obstacle {
    double position[3];        /* of the centre, at the start of the frame */
    float rotation[4];         /* a quaternion x, y, z, w; all zero means no rotation */
    float half_extents[3];     /* [0] is a sphere's or cylinder's radius; a cylinder's local axis is up */
    float velocity[3];         /* it moves during the frame, pushing and carrying agents */
    float angular_velocity[3]; /* in radians per second */
    uint32_t id;               /* reported in results, events and hits */
    uint32_t shape;            /* JOSTLE_SHAPE_* */
    uint32_t layer;            /* it blocks agents whose mask overlaps this; 0 means 1 */
    uint32_t flags;            /* JOSTLE_OBSTACLE_* */
    uint32_t reserved;
} jostle_obstacle;

/* Values for jostle_frame.flags. */
enum { JOSTLE_FRAME_HASH_INPUTS = 1 << 0 /* asks for jostle_output.input_hash */ };

/* Values for jostle_output.flags. */
enum {
    JOSTLE_OUTPUT_PARTIAL = 1 << 0,         /* a member was late; its agents stood still as obstacles */
    JOSTLE_OUTPUT_EVENTS_TRUNCATED = 1 << 1 /* some events did not fit, and were dropped */
};

/* Values for jostle_options. PBD is position-based dynamics, and AVBD is augmented vertex block descent. */
enum { JOSTLE_SOLVER_PBD = 1, JOSTLE_SOLVER_AVBD = 2 };
enum { JOSTLE_UP_Z = 0, JOSTLE_UP_Y = 1 };
enum { JOSTLE_WORLD_NO_FLOOR = 1 << 0, JOSTLE_WORLD_NO_GRAVITY = 1 << 1 };

/* The built-in default for jostle_options.substeps. Each frame uses the fewest substeps that last at most
 * 1/240 s each, allowing 1% for the rounding of dt. That is 4 at 60 Hz, and 8 at 30 Hz. */
#define JOSTLE_SUBSTEPS_AUTO UINT32_MAX

#ifdef __cplusplus
}
#endif
#endif
