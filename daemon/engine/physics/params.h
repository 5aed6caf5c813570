/* The tuning constants of the simulation, and the parameters derived from them for one frame and for one
 * profile. Changing a constant changes result bits, and so must raise SIMULATION_VERSION. The manual's
 * internals section explains the contact model. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/base/mix.h"
#include "shm/validate/settings.h"

/* A contact undoes these shares of its present depth, and of the depth that it is about to gain, in each
 * substep. Among six neighbours, Jacobi is stable while STIFFNESS + 2 * DAMPING is under 4 / 3. */
#define STIFFNESS 0.85f
#define DAMPING 0.2f

/* Beyond cancelling closing speed and effort, contacts may accelerate an agent by RELEASE_ACCELERATION, and
 * by JAM_SHARE of the pushes that cancel out, up to JAM_ACCELERATION: that is how a jam bears its load. This
 * fades out as the deepest contact nears DEEP_OVERLAP, and as an agent with several contacts nears
 * RELEASE_SPEED. The rest of a push only moves the agent, at SEPARATION_SPEED. */
#define RELEASE_ACCELERATION 20.0f
#define JAM_ACCELERATION 120.0f
#define JAM_SHARE 0.25f
#define RELEASE_SPEED 3.0f
#define DEEP_OVERLAP 0.6f /* of its radius */
#define SEPARATION_SPEED 1.2f

/* Several contacts together make an agent no faster than the fastest agent that it touches, or than this
 * speed at right angles to its desired velocity. */
#define PINCH_SPEED 3.0f

/* Under AVBD, the share of its unbalanced force that an agent loses while a jam springs back. */
#define LOCAL_DAMPING 0.75f

/* In a pile each agent has a pace of its own, up to this many times SEPARATION_SPEED. At one pace, agents
 * from one spot would spread as a ring. */
#define PILE_SPEED_FACTOR 1.6f

/* Soft allies undo ALLY_STIFFNESS of their overlap in a substep, at up to SEPARATION_SPEED each. This fades
 * out as an agent's contact forces near ALLY_YIELD_ACCELERATION, and in the direction against its movement or
 * its desired velocity as those near ALLY_YIELD_SPEED. */
#define ALLY_STIFFNESS 0.3f
#define ALLY_YIELD_ACCELERATION 20.0f
#define ALLY_YIELD_SPEED 0.05f

/* An agent that falls on another and may not stand there slides off, as on a slope of at least 45 degrees.
 * Between several it sinks, losing its speed at this rate. */
#define SLIDE_NORMAL 0.7f
#define SLIDE_RATE_HZ 24.0f

/* The most that an agent steers while it touches others. Without it, agents that turn at once would press a
 * crowd flat. */
#define CONTACT_STEERING_ACCELERATION 40.0f

/* A pressed agent slowly gives way by this share of its overlap, and slowly recovers. The lag drains the long
 * pressure waves that would otherwise ring through a jam for many seconds. */
#define COMPRESSION_SHARE 0.25f
#define COMPRESSION_TIME_S 0.2f
#define COMPRESSION_STEP (1.0f / 262144.0f) /* of the radius, per count in carry */

/* A pair that moves over CCD_STEP of its radii in a substep is swept. Two agents that each stay under
 * SLOW_STEP never are. Neighbours see steering a substep late, so it moves an agent by STEER_STEP at most. */
#define CCD_STEP 0.25f
#define SLOW_STEP 0.12f
#define STEER_STEP 0.1f

#define TOUCH_DISTANCE_M 0.001f
#define BOUNCE_SPEED 1.0f          /* a slower landing does not bounce */
#define TAKEOFF_SPEED 0.25f        /* an agent that leaves its ground more slowly stays on it */
#define DEPENETRATION_SPEED 1.4f   /* out of geometry that it finds itself in */
#define MIN_SLOPE_NORMAL 0.05f     /* a surface whose normal has less of an upward part is a wall */
#define MAX_FOLLOWED_TANGENT 3.0f  /* steeper ground is followed as steps are */
#define MIN_FOLLOWED_COSINE 0.316f /* of that slope */
#define MAX_STEP_SHARE 0.45f       /* of its height: no agent takes a higher step */
#define FLUSH_SHARE 0.1f   /* of the touching distance: surfaces whose heights differ by less are flush */
#define TINY_LENGTH 1e-18f /* stands in for 0 as a divisor */
#define KINEMATIC_MASS 1e34f
#define NO_FLOOR (-1e30f)

/* Neighbours are compared in wrapping fixed point, so that place cannot cost precision. A fixed unit is a
 * power of two of the world's units, from 1 to 2 micrometres. The grid uses coarse units, which span the
 * world unwrapped. */
enum { COARSE_SHIFT = 10 };

/* Pushes are summed as integers, in parts of a fixed unit, so that the order of neighbours cannot matter. */
#define PUSH_UNITS_PER_FIXED 16.0f
#define MAX_PUSH_UNITS 33554432.0f  /* of one contact: 64 such fit a sum */
#define SUPPORT_VELOCITY_UNIT 64.0f /* the unit, per second, in which supporters' velocities are summed */

enum {
    CARRY_ON_FLOOR = 1 << 0,
    CARRY_ON_GROUND = 1 << 1 /* on geometry */,
    CARRY_GROUNDED = CARRY_ON_FLOOR | CARRY_ON_GROUND,
    CARRY_KNOCKED_BACK = 1 << 2, /* an impulse still carries it, so ledges may not hold it */
    CARRY_COMPRESSION_SHIFT = 4,
    MAX_COMPRESSION = 0xfff
};

/* Lengths are in the world's units, and `_step` marks one per substep. */
struct step_params {
    uint32_t substeps;
    uint32_t y_axis, z_axis; /* which of the game's axes are the solver's y and z */
    bool has_floor;
    float metre, dt, h, per_h;
    float fixed_unit, per_fixed, per_coarse;
    float push_unit, per_push_unit;
    float touch_distance, bounce_speed, takeoff_speed, depenetration_speed, top_speed;
    float release_step, jam_step, per_release_speed, separation_step, contact_steering_speed;
    float compression_rate, slide_rate;
    float pressure_scale; /* from pushes summed over the frame to a mean acceleration */
};

/* A checked profile, as rows that lanes can load. */
struct profile_params {
    struct {
        float max_speed, fall_speed /* gained in a substep */, air_control, restitution;
    } motion;
    struct {
        float friction, ally_softness, slope_cosine;
        uint32_t flags;
    } surface;
    struct {
        uint32_t layer, mask;
        float push_resistance, step_height;
    } body;
    float walkable_cosine, walkable_tangent; /* of the steepest ground; these start a row too */
    float event_impulse, unused;
};

struct step_params params_for_frame(const struct world_settings *settings, float dt);

struct profile_params params_for_profile(const struct world_settings *settings,
                                         const struct step_params *params, const jostle_profile *profile);

/* From 0 to 65535. */
static inline uint32_t pile_hash(uint64_t id) { return (uint32_t)(mix64(id) >> 48); }

/* Which way the first of two agents on exactly one spot is pushed; the second goes the opposite way. */
void separation_direction(uint64_t id, uint64_t other_id, float direction[2]);
