/* The character controller, which moves one agent through any geometry. It has three layers:
 *
 * - A move (controller.c) is made in a substep. It is split into segments, and corrects the velocity.
 * - A segment (move_segment.c) is a movement of under half a radius that either ends clear of every part or
 *   is not made. No push can therefore tunnel a character through a part, and it can always go back.
 * - A slide (collide_and_slide.c) is one attempt at a segment.
 *
 * The controller is scalar and slow, so it also reports how far the SIMD fast path (move_simd.h) may move the
 * agent without it. Positions are relative to the origin of the character's geometry_view. character.h and
 * walkable.h define the terms. */
#pragma once
#include "daemon/engine/physics/character/walkable.h"

/* ---- Segments (move_segment.c) ---- */

#define SEGMENT_RADII 0.45f

/* Whether ledges stop the character. After a knock-back it passes a ledge if it is moving outward faster than
 * its desired velocity would take it. */
struct ledge_rule {
    bool is_enforced, is_knocked_back;
    vec3 velocity, desired_velocity;
};

struct move_segment {
    vec3 from, movement;
    vec3 coasting;        /* the movement without this substep's steering and pushes */
    float time, duration; /* when in the frame the segment ends, and how long it lasts */
    enum motion_mode mode;
    const struct support *support; /* at the segment's start, as are the next two */
    vec3 gradient;                 /* of the ground, for walking */
    bool may_overlap;
    struct ledge_rule ledges;
    uint32_t known_count; /* of the planar normals of walls that are known not to be steps */
    vec3 known_walls[2];
};

static inline bool starts_on_face(const struct move_segment *segment) {
    return segment->support->kind == SUPPORT_FACE;
}

struct segment_result {
    vec3 feet;
    struct support support;
    struct constraints touching; /* the walls that the character ends against */
    bool is_stopped;             /* the character could not move horizontally at all */
    bool has_climbed;            /* if not standing: it has moved up onto something that cannot support it */
    bool is_embedded, is_crushed;
    bool may_overlap;
};

/* Moves the character by one segment. The caller has gathered the body's parts around the segment's end.
 * Returns false if there were too many parts. Otherwise the body's contacts are left at the result's feet,
 * unless the character has stopped on the edge where it started. */
bool move_by_segment(struct character *character, const struct move_segment *segment,
                     struct segment_result *result);

/* How far below its start a walking segment may find ground. */
static inline float segment_drop(const struct character *character, vec3 movement) {
    return maxf(character->step_height, vec_planar_length(movement) * character->body.shape.slope_tangent) +
           touch_distance(character);
}

/* ---- Collide and slide (collide_and_slide.c) ---- */

enum { MAX_STEPS = 8 };

/* The character is pinched if walls would squeeze it out at more than this multiple of their own speed. */
#define MAX_PUSH_RATIO 2.0f

enum slide_outcome {
    OUTCOME_CLEAR,
    OUTCOME_AGAIN,    /* the position has changed, and must be collided again */
    OUTCOME_BLOCKED,  /* static walls keep the character from getting nearer to its target */
    OUTCOME_NO_SPACE, /* no clear position was found */
    OUTCOME_PINCHED,  /* reaching the clear position would exceed MAX_PUSH_RATIO */
    OUTCOME_OVERFLOW, /* there are too many parts */
};

struct step {
    uint32_t index;
    vec3 point;
    struct tread tread;
};

/* The state of one attempt at a segment. */
struct slide {
    struct character *character;
    const struct move_segment *segment;
    vec3 wanted; /* the movement to attempt */
    vec3 feet;
    struct constraints constraints;
    uint32_t ground;       /* the contact that supports the character, or NO_CONTACT */
    uint32_t lifting_edge; /* the contact that raised the character in the last iteration, or NO_CONTACT */
    /* A steep groove has a curved side, and a crease that is too steep to stand in but within the slope
     * limit. The caller chooses whether to follow such grooves, and the slide reports whether it met one. */
    bool follows_steep_grooves, meets_steep_groove;
    bool has_groove;
    struct half_space groove; /* relative to the segment's start */
    uint32_t step_count, steps_gather_count;
    struct step steps[MAX_STEPS];
    float push_ratio;
};

/* The caller has set the slide's character, segment and follows_steep_grooves. */
enum slide_outcome collide_and_slide(struct slide *slide, vec3 wanted);

/* Returns whether a moving wall or an overlap pushes the character. */
bool is_pushed(const struct slide *slide);

/* How far below `height` the segment may still find ground. */
float drop_from(const struct slide *slide, float height);

/* ---- Moves (controller.c) ---- */

enum { CACHED_WALLS = 2, MAX_IMPACTS = 16 };

/* A wall within this gap is cached as a line. Sliding along a curved wall's tangent opens about this gap. */
#define LINE_GAP_RADII 0.01f

/* A part that travels at most this far in a frame is collided only at the end of the frame, unless friction
 * could make it drag the walker along. */
#define SLOW_PART_RADII 0.05f

/* A wall that moves away is not cached as a line, which would stop a walker that follows the wall. */
static inline bool is_receding(vec3 normal, vec3 velocity) {
    return vec_dot(normal, velocity) < -1e-3f * vec_length(velocity);
}

/* A wall that the character touches, as a half-plane that limits its planar position. */
struct wall_line {
    struct half_space line; /* the normal is horizontal, or zero if the line is unused */
    /* The gap gained per unit of height above the ground plane, or zero if that needs no check. */
    float gap_per_height;
    vec3 point, normal; /* of the contact */
    uint32_t id;
    bool is_ledge;
};

/* What may move the character in its next substeps. */
enum contact_mode {
    CONTACT_MODE_AIRBORNE,        /* the fast path, in any direction within the clearance */
    CONTACT_MODE_GROUNDED,        /* the fast path, along the ground and the wall lines */
    CONTACT_MODE_CONTROLLER_ONLY, /* only the controller */
};

struct character_state {
    vec3 feet;
    struct support support;
    vec3 gradient; /* of the ground */
    bool may_overlap;
    bool takes_off; /* the character stood until an impulse at the start of the frame */
    uint32_t wall_count;
    struct wall_line walls[CACHED_WALLS];

    enum contact_mode mode;
    /* How far the character can move with no new contact and with its ground still one plane. The distance is
     * planar on the ground, and ignores the floor in the air. It is negative near a moving part. */
    float clearance;
};

struct character_start {
    const struct profile_params *profile;
    float up_speed;
    float range; /* the largest clearance that is worth finding */
    bool stood;  /* at the end of the last frame */
    /* The heightfield or horizontal plane that the fast path found under the feet, or else FLOOR_REF. It is
     * walkable throughout the range. */
    uint32_t base_ground;
};

/* Finds the state of a character at the origin, at the start of a frame. Returns false, with no state, if
 * only the floor and the base ground are near. On the base ground, the clearance allows for its slopes. */
bool character_begin(struct character *character, const struct character_start *start,
                     struct character_state *state);

/* A change of the character's speed along a contact normal, which is reported as an event. */
struct impact {
    uint32_t id;
    vec3 point, normal;
    float speed;
};

struct character_move {
    const struct profile_params *profile;
    vec3 target;
    vec3 velocity;          /* input and output */
    vec3 coasting_velocity; /* before this substep's steering and pushes */
    float end_time;         /* the end of the substep, within the frame */
    float range;            /* as in character_start, or 0 if no substep follows */
    struct ledge_rule ledges;

    /* Outputs. */
    uint32_t result_flags; /* JOSTLE_RESULT_TOUCHED_WALL, _CRUSHED and _OVERCROWDED */
    uint32_t impact_count;
    struct impact impacts[MAX_IMPACTS];
};

/* Moves the character toward the target, and updates `state`. The caller must set the state's feet, gradient,
 * flags and walls, and the support's kind and velocity. A support on an edge must be complete. */
void character_move(struct character *character, struct character_move *move, struct character_state *state);
