/* The tuning constants of the simulation, and the parameters derived from them for one frame and for one
 * profile. Changing a constant changes result bits, and so must raise SIMULATION_VERSION.
 *
 * Constants are in metres and seconds. A push is a contact's position correction in one substep of length h.
 * docs/internals/contact-model.md gives the equations in full. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "jostle/records.h"
#include "shm/base/integer_hash.h"
#include "shm/validate/settings.h"

/* In each substep, push = STIFFNESS * penetration depth + DAMPING * (depth about to be gained). Among six
 * neighbours, Jacobi iteration is stable while STIFFNESS + 2 * DAMPING < 4 / 3. */
#define STIFFNESS 0.85f
#define DAMPING 0.2f

/* Friction damps slip with the same gain, which would exceed that bound among six neighbours. So an agent's
 * gains are scaled down until they sum to at most 1 / FRICTION_WEIGHT. */
#define FRICTION_WEIGHT 3.0f

/* These limit how much of a push becomes velocity, so that overlapping agents do not explode apart. Contacts
 * may always cancel closing speed, steering and gravity. On top of that they may accelerate an agent by
 * REBOUND_ACCELERATION + JAM_SHARE * (the pushes that cancel out), up to JAM_ACCELERATION, which lets a jam
 * carry its load. This "rebound" fades to zero as the depth nears DEEP_OVERLAP, and as an agent with several
 * contacts nears REBOUND_SPEED. The rest of the push corrects only the position, at up to
 * SEPARATION_SPEED. */
#define REBOUND_ACCELERATION 20.0f
#define JAM_ACCELERATION 120.0f
#define JAM_SHARE 0.25f
#define REBOUND_SPEED 3.0f
#define DEEP_OVERLAP 0.6f /* as a fraction of the agent's radius */
#define SEPARATION_SPEED 1.2f

/* Several contacts cannot speed an agent up beyond the fastest agent that it touches, or beyond sqrt(desired
 * speed^2 + PINCH_SPEED^2), whichever is greater. */
#define PINCH_SPEED 3.0f

/* AVBD only: the fraction of the unbalanced force that is removed while a compressed jam expands. */
#define LOCAL_DAMPING 0.75f

/* In a deep pile, each agent separates at its own speed, up to this multiple of SEPARATION_SPEED. With equal
 * speeds, agents spawned at one point would spread as a ring. */
#define PILE_SPEED_FACTOR 1.6f

/* Soft allies are teammates that may partly overlap. A substep removes ALLY_STIFFNESS of that overlap, at up
 * to SEPARATION_SPEED. The correction fades out as contact forces near ALLY_YIELD_ACCELERATION. Its component
 * against the agent's actual or desired velocity fades out as that velocity nears ALLY_YIELD_SPEED. An
 * overlap under ALLY_SLOP of the two radii is left alone, so that allies come to rest. */
#define ALLY_STIFFNESS 0.3f
#define ALLY_SLOP 0.01f
#define ALLY_YIELD_ACCELERATION 20.0f
#define ALLY_YIELD_SPEED 0.05f
#define SOFTNESS_STEP 0x1p-15f /* ally_softness is rounded to a multiple of this, to fit 16 bits */

/* An agent that lands on another and may not stand there slides off, as if the normal's z were at most
 * SLIDE_NORMAL (a 45 degree slope). Between several agents it sinks, and its fall is damped at
 * SLIDE_RATE_HZ. */
#define SLIDE_NORMAL 0.7f
#define SLIDE_RATE_HZ 24.0f

/* Caps steering during contact. Otherwise agents with very high acceleration would crush a crowd. */
#define CONTACT_STEERING_ACCELERATION 40.0f

/* Under pressure, an agent's radius shrinks by this fraction of its half of the overlap, with a time constant
 * of COMPRESSION_TIME_S. The lag damps long pressure waves, which would otherwise ring in a jam for
 * seconds. An idle agent that stands in contact takes up its whole half instead, and keeps it. A stopped jam
 * thus comes to rest, where pushes alone would let it creep for minutes. */
#define COMPRESSION_SHARE 0.25f
#define COMPRESSION_TIME_S 0.2f
#define COMPRESSION_STEP (1.0f / 262144.0f) /* the fraction of the radius per count in `carry` */

/* Distances per substep, in radii. A pair whose relative motion exceeds CCD_STEP * (r1 + r2), for any
 * softness, gets continuous collision detection, which two "slow" agents, each under SLOW_STEP, never need.
 * Neighbours see an agent's steering one substep late, so new steering moves the agent by at most STEER_STEP.
 */
#define CCD_STEP 0.25f
#define SLOW_STEP 0.12f
#define STEER_STEP 0.1f

#define TOUCH_DISTANCE_M 0.001f    /* surfaces closer than this count as touching */
#define BOUNCE_SPEED 1.0f          /* a slower landing does not bounce */
#define TAKEOFF_SPEED 0.25f        /* an agent that rises more slowly stays on the ground */
#define DEPENETRATION_SPEED 1.4f   /* the speed at which an embedded agent leaves geometry */
#define MIN_SLOPE_NORMAL 0.05f     /* a surface with a smaller normal.z is a wall */
#define MAX_FOLLOWED_TANGENT 3.0f  /* steeper ground is handled like a step */
#define MIN_FOLLOWED_COSINE 0.316f /* the cosine of the same slope */
#define MAX_STEP_SHARE 0.45f       /* caps the step height, as a fraction of the agent's height */
#define COPLANAR_TOUCH_DISTANCES \
    0.1f                   /* surfaces within this fraction of the touch distance in height are flush */
#define TINY_LENGTH 1e-18f /* replaces 0 as a divisor */
#define KINEMATIC_MASS 1e34f
#define NO_FLOOR (-1e30f)

/* Agents' positions are 32-bit fixed point and wrap around, so precision does not depend on the distance from
 * the origin. A fixed unit is the power of two of world units that is 1 to 2 micrometres long. The grids use
 * coarse units, of 2^COARSE_SHIFT fixed units, which cover the world without wrapping. */
enum { COARSE_SHIFT = 10 };

/* Pushes are summed as integers ("push units"), so the order of the neighbours cannot change the sum. */
#define PUSH_UNITS_PER_FIXED 16.0f
#define MAX_PUSH_UNITS 33554432.0f  /* the limit for one contact: 2^31 / 64 */
#define SUPPORT_VELOCITY_UNIT 64.0f /* fixed units per second, in sums of supporting agents' velocities */

/* The bits of `carry`, the state that the game copies from an agent's result to its next input. */
enum {
    CARRY_ON_FLOOR = 1 << 0,
    CARRY_ON_GROUND = 1 << 1, /* standing on geometry */
    CARRY_GROUNDED = CARRY_ON_FLOOR | CARRY_ON_GROUND,
    CARRY_KNOCKED_BACK = 1 << 2, /* still moving from an impulse, so it may be thrown off a ledge */
    CARRY_COMPRESSION_SHIFT = 4,
    MAX_COMPRESSION = 0xfff
};

/* In world units. h is the substep's duration, per_x is 1 / x, and x_step is a length per substep. */
struct step_params {
    uint32_t substeps;
    uint32_t y_axis, z_axis; /* the indices of the game's axes that are the solver's y and z (up) */
    bool has_floor;
    float metre, dt, h, per_h;
    float fixed_unit, per_fixed, coarse_per_unit;
    float push_unit, per_push_unit;
    float touch_distance, bounce_speed, takeoff_speed, depenetration_speed, top_speed;
    float rebound_step, jam_step, per_rebound_speed, separation_step, contact_steering_speed;
    float compression_rate, slide_rate;
    float pressure_scale; /* converts the frame's summed pushes to a mean acceleration */
};

/* A validated profile, arranged in rows of four words for SIMD loads. */
struct profile_params {
    struct {
        float max_speed, gravity_per_substep /* gravity * h */, air_control, restitution;
    } motion;
    struct {
        float friction, ally_softness, slope_cosine;
        uint32_t flags;
    } surface;
    struct {
        uint32_t layer, mask;
        float push_resistance, step_height;
    } body;
    float walkable_cosine, walkable_tangent; /* of the steepest walkable slope; these begin a row */
    float event_impulse;
    float max_steering_speed;        /* infinite if there is no limit */
    float ground_braking, unused[3]; /* the speed that ground friction removes in a substep */
};

struct step_params params_for_frame(const struct world_settings *settings, float dt);

struct profile_params params_for_profile(const struct world_settings *settings,
                                         const struct step_params *params, const jostle_profile *profile);

/* Returns a hash from 0 to 65535, which sets an agent's separation speed in a pile. */
static inline uint32_t pile_hash(uint64_t id) { return (uint32_t)(mix64(id) >> 48); }

/* Picks a horizontal unit normal for two coincident agents. Swapping the ids reverses it. */
void separation_direction(uint64_t id, uint64_t other_id, float direction[2]);
