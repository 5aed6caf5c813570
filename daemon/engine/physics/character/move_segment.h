/* Moves a character by one segment: a movement of under half its radius, which either ends clear of every
 * part or does not happen. No push can therefore tunnel a character through a part, and it can always go
 * back the way it came. */
#pragma once
#include "daemon/engine/physics/character/constraints.h"
#include "daemon/engine/physics/character/walkable.h"

#define SEGMENT_RADII 0.45f

/* When ledges hold a character. One that was knocked passes a ledge toward which it flies faster than it
 * wants to. */
struct ledge_rule {
    bool holds, is_knocked_back;
    vec3 velocity, desired_velocity;
};

struct move_segment {
    vec3 from, movement;
    vec3 coasting;        /* the movement without this substep's steering and pushes */
    float time, duration; /* its end within the frame, and its length */
    enum motion_mode mode;
    const struct support *support; /* at the start, as are the next two */
    vec3 gradient;                 /* for walking */
    bool may_overlap;
    struct ledge_rule ledges;
    uint32_t known_count; /* the level normals of walls that are known not to be steps */
    vec3 known_walls[2];
};

static inline bool starts_on_face(const struct move_segment *segment) {
    return segment->support->kind == SUPPORT_FACE;
}

struct segment_result {
    vec3 feet;
    struct support support;
    struct constraints touching; /* the walls that it ends against */
    bool is_stopped;             /* it found no way to move level at all */
    bool has_climbed;            /* if it does not stand: it has gone up onto what does not bear it */
    bool is_embedded, is_crushed;
    bool may_overlap;
};

/* The body's parts have been gathered around the segment's end, and with a margin of a radius if it may
 * overlap. False if it met too many parts. Otherwise the body's contacts are left at the result's feet,
 * unless it has stopped on the edge that it started on. */
bool move_by_segment(struct character *character, const struct move_segment *segment,
                     struct segment_result *result);

/* How far below its start a walking segment may find ground. */
static inline float segment_drop(const struct character *character, vec3 movement) {
    return maxf(character->step_height, vec_planar_length(movement) * character->body.shape.slope_tangent) +
           touch_distance(character);
}

/* ---- Collide and slide ----
 *
 * One try at a segment. It collides the character where it wants to be, adds the planes that it has gone
 * behind to a small set, and moves it to the nearest place that the set allows. That repeats until a place is
 * clear. */

enum { MAX_STEPS = 8 };

/* Walls may move a character so many times as fast as they come at it. Faster than that, they pinch it. */
#define MAX_PUSH_RATIO 2.0f

enum slide_outcome {
    OUTCOME_CLEAR,
    OUTCOME_AGAIN,    /* the place has changed, and must be collided */
    OUTCOME_BLOCKED,  /* still walls let it get no nearer to its goal */
    OUTCOME_NO_SPACE, /* it found no clear place */
    OUTCOME_PINCHED,  /* the clear place is too far for the speed of the walls that push it */
    OUTCOME_OVERFLOW, /* too many parts */
};

struct step {
    uint32_t index;
    vec3 point;
    struct tread tread;
};

struct slide {
    struct character *character;
    const struct move_segment *segment;
    vec3 wanted; /* the movement */
    vec3 feet;
    struct constraints constraints;
    uint32_t ground;       /* the contact that bears it, or NO_CONTACT */
    uint32_t lifting_edge; /* the contact that raised it in the last iteration, or NO_CONTACT */
    /* A steep groove curves, and is too steep to stand in, but no steeper than ground. The caller says
     * whether to follow one. */
    bool follows_steep_grooves, meets_steep_groove;
    bool has_groove;
    struct half_space groove; /* for movements */
    uint32_t step_count, steps_gather_count;
    struct step steps[MAX_STEPS];
    float push_ratio;
};

/* The caller has set the character, the segment and follows_steep_grooves. */
enum slide_outcome collide_and_slide(struct slide *slide, vec3 wanted);

/* Whether a wall that moves, or an overlap, moves the character. */
bool is_pushed(const struct slide *slide);

/* How far below a height the segment may still find ground. */
float drop_from(const struct slide *slide, float height);
