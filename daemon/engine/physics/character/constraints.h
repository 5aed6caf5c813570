/* The planes that block a character, and the projection of a movement or a velocity onto the space that
 * they allow. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/geometry/parts.h"

/* ---- The plane solver ---- */

enum { MAX_SOLVER_PLANES = 8 };

struct plane_solution {
    vec3 point;
    uint32_t active_count; /* the planes that the point was moved onto */
    uint32_t active[3];
};

/* A plane that is broken by no more than the tolerance counts as kept. False if no point keeps them all. */
bool solve_planes(const struct half_space *planes, uint32_t count, vec3 target, float tolerance,
                  struct plane_solution *solution);

/* The weights w with point - target = sum of w[i] * normal of active[i]. */
void plane_weights(const struct half_space *planes, vec3 target, const struct plane_solution *solution,
                   float weights[3]);

/* ---- Walls ---- */

/* A wall, a ceiling or a ledge. For a flyer, ground is one too. */
struct wall {
    struct surface_contact contact;
    float offset; /* a movement from the segment's start keeps clear while normal . movement >= offset */
    /* For walking: the same limit on level movement, over the ground where it was met. A wall that leans has
     * another line on each side of a crease, so it may be listed once for each. */
    struct half_space line;
    float line_speed; /* at which that line advances */
    bool pushes;      /* it moves, or the character is inside it */
    bool is_ledge;
};

enum motion_mode {
    MOTION_FREE,    /* in three dimensions */
    MOTION_FALLING, /* the same, but slopes that are too steep give no lift */
    MOTION_WALKING, /* level, with the height following the ground */
};

struct constraints {
    enum motion_mode mode;
    uint32_t count;
    struct wall walls[MAX_SOLVER_PLANES];
    /* For walking: the ground's height over the segment's start is height + gradient . movement. */
    float height;
    vec3 gradient;
};

/* A wall, as it limits level movement over ground with the gradient and height. The normal is zero where the
 * two are parallel. */
struct half_space wall_along_ground(vec3 normal, float offset, vec3 gradient, float height);

/* For the constraints' present ground. */
void set_wall_line(struct wall *wall, const struct constraints *constraints);

/* The allowed movement that is nearest to the wanted one. `coasting` is the movement without this substep's
 * steering and pushes. False if the walls leave no room. */
bool constrain_movement(const struct constraints *constraints, const struct character_shape *shape,
                        vec3 wanted, vec3 coasting, float slop, struct plane_solution *solution);

struct velocity_change {
    vec3 velocity;
    uint32_t count; /* the walls that acted, and the speed that each gave along its normal */
    uint32_t walls[3];
    vec3 normals[3];
    float speeds[3];
};

/* The same for a velocity, against walls that all touch the character. A walking one's upward part is kept.
 */
struct velocity_change constrain_velocity(const struct constraints *constraints,
                                          const struct character_shape *shape, vec3 wanted, vec3 coasting,
                                          float tolerance);
