/* The records that a game and the solver exchange. Include <jostle.h>, which states their units
 * and rules, rather than this file. */
#ifndef JOSTLE_RECORDS_H
#define JOSTLE_RECORDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    JOSTLE_AGENT_KINEMATIC = 1 << 0, /* keeps its velocity; pushes, and is never pushed */
    JOSTLE_AGENT_FLYING = 1 << 1,    /* no gravity; steers in three dimensions */
    JOSTLE_AGENT_DISABLED = 1 << 2,  /* a hole in the array: ignored, and returned unchanged */
    JOSTLE_AGENT_OWN_FLOOR = 1 << 3, /* its handoff's floor_height replaces the endless floor */
    /* A copy of an agent that is simulated elsewhere. It stands still and cannot be moved, is returned
     * unchanged, and is not in the hash. A frame that holds the real agent ignores it, and of several with
     * one id only one counts. */
    JOSTLE_AGENT_GHOST = 1 << 4
};

/* An upright capsule. 64 bytes. */
typedef struct jostle_agent {
    uint64_t id;        /* the game's own; unique in the world, not 0 */
    double position[3]; /* of the feet */
    float velocity[3];
    float radius;
    float height; /* feet to crown; less than two radii counts as a sphere */
    float mass;
    uint16_t profile; /* index into the frame's profiles */
    uint16_t team;    /* agents with the same team, other than 0, are allies */
    uint16_t flags;   /* JOSTLE_AGENT_* */
    uint16_t carry;   /* opaque: from its last result; 0 for a new or teleported agent */
} jostle_agent;

/* What the game's movement code asks of one agent for this frame. All zero: it coasts. 32 bytes. */
typedef struct jostle_handoff {
    float desired_velocity[3]; /* relative to its ground; a walker's upward part is ignored */
    float max_acceleration;    /* how fast its velocity may turn toward the desired one */
    float impulse[3];          /* mass times change of velocity: a knock-back or jump, at the start */
    float floor_height;        /* read only with JOSTLE_AGENT_OWN_FLOOR */
} jostle_handoff;

enum {
    JOSTLE_RESULT_GROUNDED = 1 << 0,
    JOSTLE_RESULT_ON_STEEP = 1 << 1, /* sliding on ground steeper than its profile allows */
    JOSTLE_RESULT_TOUCHED_AGENT = 1 << 2,
    JOSTLE_RESULT_TOUCHED_WALL = 1 << 3,
    JOSTLE_RESULT_CRUSHED = 1 << 4,     /* obstacles leave it no room */
    JOSTLE_RESULT_OVERCROWDED = 1 << 5, /* more neighbours than the solver takes at once */
    JOSTLE_RESULT_REJECTED = 1 << 6     /* bad record or duplicate id: returned unchanged */
};

/* 64 bytes. */
typedef struct jostle_result {
    double position[3];
    float velocity[3];
    float ground_normal[3];
    float pressure;     /* summed force of other agents on it, averaged over the frame */
    uint32_t ground_id; /* the obstacle under it; 0 for the floor, an agent or nothing */
    uint32_t flags;     /* JOSTLE_RESULT_* */
    uint16_t contacts;  /* agents touching it at the end */
    uint16_t carry;
} jostle_result;

/* Copies each result's position, velocity and carry into its agent. */
void jostle_apply(jostle_agent *agents, const jostle_result *results, uint32_t count);

/* What a kind of agent has in common. Start from jostle_default_profile(). 64 bytes. */
typedef struct jostle_profile {
    uint32_t layer,
        mask;        /* agents collide when each one's layer is in the other's mask; layer 0 counts as 1 */
    float max_speed; /* default 100 m/s */
    float gravity_scale;   /* default 1 */
    float air_control;     /* share of max_acceleration that works in the air or on steep ground; default 0 */
    float friction;        /* against agents and walls; default 0 */
    float restitution;     /* against obstacles and ground; default 0 */
    float step_height;     /* climbed, and followed downward, without leaving the ground; default 0.35 m */
    float max_slope;       /* in radians; default 50 degrees */
    float push_resistance; /* multiplies its mass against agents, not against impulses; default 1 */
    float ally_softness;   /* 0, the default: allies are solid; 1: they pass through each other */
    uint32_t flags;        /* JOSTLE_PROFILE_* */
    float event_impulse; /* with JOSTLE_PROFILE_EVENTS: contacts up to this impulse are not reported; default 0 */
    uint32_t reserved[3];
} jostle_profile;

enum {
    JOSTLE_PROFILE_STACKS = 1 << 0, /* may stand on other agents; otherwise it slides off */
    JOSTLE_PROFILE_EVENTS = 1 << 1, /* its contacts are reported as events */
    /* Neither steering nor other agents take it down a drop deeper than its step height, or onto a slope that
     * it cannot walk on. Impulses still can. */
    JOSTLE_PROFILE_STAYS_ON_GROUND = 1 << 3
};

jostle_profile jostle_default_profile(float units_per_metre);

enum { JOSTLE_SHAPE_SPHERE = 1, JOSTLE_SHAPE_BOX = 2, JOSTLE_SHAPE_CYLINDER = 3 };

/* A solid that agents cannot move. 96 bytes. */
typedef struct jostle_obstacle {
    double position[3];        /* of the centre, at the start of the frame */
    float rotation[4];         /* quaternion x, y, z, w; all zero: none */
    float half_extents[3];     /* a sphere's or cylinder's radius is [0]; a cylinder lies along its up axis */
    float velocity[3];         /* it moves so during the frame, pushing and carrying agents */
    float angular_velocity[3]; /* radians a second */
    uint32_t id;
    uint32_t shape; /* JOSTLE_SHAPE_* */
    uint32_t layer; /* stops agents whose mask has it; 0 counts as 1 */
    uint32_t flags; /* none yet */
    uint32_t reserved;
} jostle_obstacle;

/* The flags of a frame's output. */
enum {
    JOSTLE_OUTPUT_PARTIAL = 1 << 0,         /* a member was late; its agents stood still as obstacles */
    JOSTLE_OUTPUT_EVENTS_TRUNCATED = 1 << 1 /* there were more events than it holds */
};

/* Values of a world's options. */
enum { JOSTLE_SOLVER_PBD = 1, JOSTLE_SOLVER_AVBD = 2 };
enum { JOSTLE_UP_Z = 0, JOSTLE_UP_Y = 1 };
enum { JOSTLE_WORLD_NO_FLOOR = 1 << 0, JOSTLE_WORLD_NO_GRAVITY = 1 << 1 };

/* As substeps, and the built-in default. Each frame takes the fewest substeps that are no longer than 1/240
 * s, allowing 1% for the rounding of dt: 4 at 60 Hz, 8 at 30 Hz. */
#define JOSTLE_SUBSTEPS_AUTO UINT32_MAX

#ifdef __cplusplus
}
#endif
#endif
