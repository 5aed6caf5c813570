/* One try at a stride. It collides the character where it wants to be, adds the planes that it has gone
 * behind to a small set, and moves it to the nearest place that the set allows. That repeats until a place is
 * clear. */
#pragma once
#include "daemon/engine/physics/character/stride.h"

enum { MAX_STEPS = 8 };

/* Walls may move a character so many times as fast as they come at it. Faster than that, they pinch it. */
#define MAX_PUSH_RATIO 2.0f

enum outcome {
    OUTCOME_CLEAR,
    OUTCOME_AGAIN,    /* the place has changed, and must be collided */
    OUTCOME_BLOCKED,  /* still walls let it get no nearer to its goal */
    OUTCOME_NO_ROOM,  /* it found no clear place */
    OUTCOME_PINCHED,  /* the clear place is too far for the speed of the walls that push it */
    OUTCOME_OVERFLOW, /* too many parts */
};

struct step {
    uint32_t index;
    vec3 point;
    struct tread tread;
};

struct attempt {
    struct character *character;
    const struct stride *stride;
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

/* The caller has set the character, the stride and follows_steep_grooves. */
enum outcome run_attempt(struct attempt *attempt, vec3 wanted);

/* Whether a wall that moves, or an overlap, moves the character. */
bool is_pushed(const struct attempt *attempt);

/* How far below a height the stride may still find ground. */
float drop_from(const struct attempt *attempt, float height);
