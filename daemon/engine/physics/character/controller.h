/* The character controller: moves one agent through any geometry, and reports its clearance, which is how
 * far it can then move before it must be collided again. Lengths are relative to the origin of the
 * character's view. */
#pragma once
#include "daemon/engine/physics/character/move_segment.h"

enum { CACHED_WALLS = 2, MAX_IMPACTS = 16 };

/* A wall so near is kept as a line. Sliding along a curved wall's line ends about so far off it. */
#define LINE_GAP_RADII 0.01f

/* A part that travels no farther in a frame need only be met at its end, unless friction makes it drag the
 * walker along. */
#define SLOW_PART_RADII 0.05f

/* A wall that draws away gets no line, which would stop a walker that follows it. */
static inline bool is_receding(vec3 normal, vec3 velocity) {
    return vec_dot(normal, velocity) < -1e-3f * vec_length(velocity);
}

/* A wall that the character touches, as a line that limits its level position. */
struct wall_line {
    struct half_space line; /* its normal is level; zero if unused */
    /* Where it must be checked: the gap that each unit of height over the plane of the ground adds. */
    float lean;
    vec3 point, normal; /* of the contact */
    uint32_t id;
    bool is_ledge;
};

/* How the character's next substeps may be taken. */
enum contact_mode {
    CONTACT_MODE_AIRBORNE, /* freely, within its clearance */
    CONTACT_MODE_GROUNDED, /* along its ground and its wall lines */
    CONTACT_MODE_EXACT,    /* only by the controller */
};

struct character_state {
    vec3 feet;
    struct support support;
    vec3 gradient; /* of its ground */
    bool may_overlap;
    bool takes_off; /* it stood until an impulse at the start of the frame */
    uint32_t wall_count;
    struct wall_line walls[CACHED_WALLS];

    enum contact_mode mode;
    /* Within this distance nothing else can touch it, and its ground is one plane. On the ground the distance
     * is level. The floor does not count for one in the air. It is negative near a part that moves. */
    float clearance;
};

struct character_start {
    const struct profile_params *profile;
    float rising; /* its upward speed */
    float range;  /* the most clearance that is worth finding */
    bool stood;   /* at the end of the last frame */
    /* A heightfield or level plane that it is known to stand on, walkable throughout the range, or
     * FLOOR_REF. */
    uint32_t base_ground;
};

/* Finds the state of a character at the origin, at the start of a frame. False, with no state, if nothing is
 * near but the floor and the base ground. If its support is the base ground, the clearance allows for that.
 *  */
bool character_begin(struct character *character, const struct character_start *start,
                     struct character_state *state);

/* A change of speed that geometry gave, along its normal. */
struct impact {
    uint32_t id;
    vec3 point, normal;
    float speed;
};

struct character_move {
    const struct profile_params *profile;
    vec3 target;
    vec3 velocity;          /* it is corrected */
    vec3 coasting_velocity; /* before this substep's steering and pushes */
    float end_time;         /* of the substep, within the frame */
    float range;            /* as at the start; 0 if no substep follows */
    struct ledge_rule ledges;

    /* These are set. */
    uint32_t result_flags; /* JOSTLE_RESULT_TOUCHED_WALL, _CRUSHED and _OVERCROWDED */
    uint32_t impact_count;
    struct impact impacts[MAX_IMPACTS];
};

/* Of the state it reads the feet, the gradient, the flags and the walls. Of the support it reads the kind and
 * the velocity, and the rest too if that is an edge. */
void character_move(struct character *character, struct character_move *move, struct character_state *state);
