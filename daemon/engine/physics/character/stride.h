/* Moves a character by one stride: a movement of under half its radius, which ends clear of every part or
 * does not happen. So nothing that pushes a character can take it through a part, and it can always go back
 * the way it came. */
#pragma once
#include "daemon/engine/physics/character/constraints.h"

#define STRIDE_RADII 0.45f

/* When ledges hold a character. One that was knocked passes a ledge toward which it flies faster than it
 * wants to. */
struct ledge_rule {
    bool holds, is_knocked;
    vec3 velocity, desired_velocity;
};

struct stride {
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

static inline bool starts_on_face(const struct stride *stride) {
    return stride->support->kind == SUPPORT_FACE;
}

struct stride_result {
    vec3 feet;
    struct support support;
    struct constraints touching; /* the walls that it ends against */
    bool is_stopped;             /* it found no way to move level at all */
    bool has_climbed;            /* if it does not stand: it has gone up onto what does not bear it */
    bool is_buried, is_crushed;
    bool may_overlap;
};

/* The body's parts have been gathered around the stride's end, and with a margin of a radius if it may
 * overlap. False if it met too many parts. Otherwise the body's contacts are left at the result's feet,
 * unless it has stopped on the edge that it started on. */
bool take_stride(struct character *character, const struct stride *stride, struct stride_result *result);

/* How far below its start a walking stride may find ground. */
static inline float stride_drop(const struct character *character, vec3 movement) {
    return most(character->step_height, vec_level_length(movement) * character->body.shape.slope_tangent) +
           character_touch(character);
}
