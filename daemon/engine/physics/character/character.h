/* The working state of the character controller for one agent, and the plane constraints on its movement.
 * collider.h defines the shape (a capsule whose foot is cut to a cone), parts, contacts and hidden parts.
 *
 * - The feet are the shape's lowest point, and its position. "Planar" means horizontal.
 * - A gap is the signed distance to a part. It is negative in a penetration.
 * - The touch distance (1 mm) is the largest gap that counts as touching. The slop is a fraction of it.
 * - A drop is how far below the feet to look for ground. A gradient is the ground's (dz/dx, dz/dy).
 * - A walker is a character that falls under gravity, as opposed to a flyer.
 * - A segment is a movement of under half a radius. controller.h describes how a move is split into them.
 * - A constant named *_RADII is a length in multiples of the character's radius.
 *
 * Ownership: one thread's scratch memory, set up again for each agent. It is too large for a small stack. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"

/* The slop, which is the penetration that is left uncorrected, as a fraction of the touch distance. */
#define SLOP_SHARE 0.05f

/* A part that the character starts inside. For one segment it is replaced by a plane that pushes it out. */
struct overlap {
    uint32_t index; /* of the part's contact in the body's collider */
    vec3 normal;
    float depth;
    float push;    /* how far the character must move along the normal in this segment */
    bool embedded; /* the part gives no usable normal, so `normal` is a chosen way out */
    bool is_face;  /* the contact is with a face, through `point` */
    bool is_cone;  /* the contact is with the shape's cone, so the part is not ground */
    vec3 point;
};

enum { MAX_CULL_PLANES = 3 };

struct overlaps {
    uint32_t count;
    uint32_t gather_count; /* the indices are valid while this equals the body's gather_count */
    vec3 feet;             /* where the overlaps were found */
    /* The deepest faces that the character penetrates. Parts behind them are ignored. Otherwise a character
     * with its head through a ceiling would catch on the ceiling's internal edges. */
    uint32_t cull_plane_count;
    struct {
        vec3 normal, point;
    } cull_planes[MAX_CULL_PLANES];
    float scale; /* multiplies every push */
    struct overlap list[MAX_NEARBY_PARTS];
};

struct character {
    struct geometry_view view;
    float step_height;
    bool flies;
    /* The body holds the character's own contacts. The probe makes test queries without overwriting them. */
    struct collider body;
    struct collider probe;
    struct overlaps overlaps;
};

/* Call once, with the view's geometry, params and kernels set. */
static inline void character_init(struct character *character, const struct geometry_view *view) {
    character->view = *view;
    character->body.view = character->probe.view = &character->view;
    character->body.work = character->probe.work = 0;
    character->body.gather_count = character->probe.gather_count = 0;
}

/* Gives the character an agent's shape and profile. The caller sets the view's origin and floor. */
static inline void character_set_agent(struct character *character, const struct profile_params *profile,
                                       float radius, float spine, bool flies, bool is_ledge_bound) {
    character->view.mask = profile->body.mask;
    character->view.needs_ledges = !flies && is_ledge_bound;
    character->step_height = minf(profile->body.step_height, MAX_STEP_SHARE * (spine + 2.0f * radius));
    character->flies = flies;
    character->body.shape =
        (struct character_shape){radius, spine, profile->walkable_cosine, profile->walkable_tangent};
    character->overlaps.count = 0;
}

/* A running count of parts found and tested, by which callers bound their time. */
static inline uint32_t character_work(const struct character *character) {
    return character->body.work + character->probe.work;
}

static inline float touch_distance(const struct character *character) {
    return character->view.params->touch_distance;
}

static inline float character_slop(const struct character *character) {
    return SLOP_SHARE * touch_distance(character);
}

/* Returns the overlap that replaces the body's contact `index`, or NULL. */
static inline const struct overlap *overlap_of(const struct character *character, uint32_t index) {
    const struct overlaps *overlaps = &character->overlaps;
    for (const struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count;
         overlap++)
        if (overlap->index == index) return overlap;
    return NULL;
}

/* collider_collide for the body, with each overlap's plane in place of its part. Returns false if there are
 * too many parts, or if there are overlaps and the feet have left the range that was gathered for them. */
bool character_collide(struct character *character, vec3 feet, float drop, float time);

/* ---- Depenetration (depenetration.c) ---- */

struct overlap_summary {
    float max_depth;
    bool is_embedded; /* the character is deep inside a primitive, and must walk out */
    bool is_trapped;  /* the character is embedded, and every way out is blocked */
};

/* Turns the body's contacts that are deeper than `min_depth` into overlaps, for a segment of `duration`.
 * Unless `with_ground` is set, ground within the step height is skipped: the character steps onto it. */
struct overlap_summary find_overlaps(struct character *character, float min_depth, bool with_ground,
                                     float duration);

/* ---- The plane solver (constraints.c) ---- */

enum { MAX_SOLVER_PLANES = 8 };

struct plane_solution {
    vec3 point;
    uint32_t active_count; /* the active planes are those that the point was projected onto */
    uint32_t active[3];
};

/* Finds the point nearest to `target` that is within `tolerance` of every half-space, or returns false. */
bool solve_planes(const struct half_space *planes, uint32_t count, vec3 target, float tolerance,
                  struct plane_solution *solution);

/* Finds the Lagrange multipliers w, for which point - target = sum of w[i] * normal of active[i]. */
void plane_weights(const struct half_space *planes, vec3 target, const struct plane_solution *solution,
                   float weights[3]);

/* ---- Walls (constraints.c) ---- */

/* A plane that blocks the character: a wall, a ceiling, a ledge or, for a flyer, the ground. */
struct wall {
    struct surface_contact contact;
    float offset; /* a movement from the segment's start is allowed while normal . movement >= offset */
    /* For walking: the wall's line, which is the same limit on planar movement along the ground. A sloping
     * wall has a different line on each side of a crease in the ground, so it may be listed once for each. */
    struct half_space line;
    float line_speed; /* of the line, along its normal */
    bool pushes;      /* the wall moves, or the character overlaps it */
    bool is_ledge;
};

enum motion_mode {
    MOTION_FREE,    /* in three dimensions */
    MOTION_FALLING, /* in three dimensions, but slopes that are too steep to walk on give no lift */
    MOTION_WALKING, /* planar, with the height following the ground */
};

struct constraints {
    enum motion_mode mode;
    uint32_t count;
    struct wall walls[MAX_SOLVER_PLANES];
    /* For walking: the ground's height above the segment's start is height + gradient . movement. */
    float height;
    vec3 gradient;
};

/* Substitutes z = height + gradient . (x, y) into a wall's half-space, which gives a limit on x and y alone.
 * The result's normal is zero if the wall is parallel to the ground. */
struct half_space wall_along_ground(vec3 normal, float offset, vec3 gradient, float height);

/* Sets the wall's line and line_speed for the constraints' current ground. */
void set_wall_line(struct wall *wall, const struct constraints *constraints);

/* Finds the allowed movement that is nearest to `wanted`. `coasting` is the movement without this substep's
 * steering and pushes. Returns false if the walls allow no movement. */
bool constrain_movement(const struct constraints *constraints, const struct character_shape *shape,
                        vec3 wanted, vec3 coasting, float slop, struct plane_solution *solution);

struct velocity_change {
    vec3 velocity;
    uint32_t count; /* of walls that acted; each added its speed along its normal */
    uint32_t walls[3];
    vec3 normals[3];
    float speeds[3];
};

/* The same for a velocity, against walls that all touch the character. Walking leaves its z unchanged. */
struct velocity_change constrain_velocity(const struct constraints *constraints,
                                          const struct character_shape *shape, vec3 wanted, vec3 coasting,
                                          float tolerance);
