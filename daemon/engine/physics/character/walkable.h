/* Defines where a character can stand and walk. Movement and route planning must both use these definitions.
 *
 * - Ground is anything that supports the shape with a normal within its slope limit.
 * - A step is a steeper surface (the riser) with a place to stand behind it (the tread), at most the step
 *   height above the ground at its base. A step supports the shape as ground does.
 * - A groove is a V of steep faces that together support the shape. They meet in its crease.
 * - A boundary is an edge where a walkable face ends.
 * - A ledge is a boundary with no ground beyond it within the step height. It stops a ledge-bound character:
 * one whose profile has JOSTLE_PROFILE_STAYS_ON_GROUND, or that follows a route, or that avoids and is idle.
 *
 * Each function starts from the contacts that character_collide last found. See also character.h. */
#pragma once
#include "daemon/engine/physics/character/character.h"

static inline bool is_walkable(const struct character_shape *shape, float normal_z) {
    return normal_z >= shape->slope_cosine;
}

/* A cone contact's normal is always at the slope limit, whatever the part, so it is no evidence of ground. */
static inline bool is_ground_contact(const struct collider *collider, uint32_t index) {
    const uint32_t kind = collider->contacts.kind[index];
    return (kind == CONTACT_FEET) |
           ((kind != CONTACT_FOOT_CONE) & is_walkable(&collider->shape, collider->contacts.normal[2][index]));
}

/* Returns the ground that the shape would reach first if it were lowered, scored by roughly that distance.
 * The internal edges of a steep surface are not ground, whatever their normals. */
struct contact_choice nearest_ground(const struct collider *collider);

/* Lists the contacts with a gap under `max_gap`, deepest first, and returns their count. It skips a contact
 * whose point is behind the plane of a listed one, which removes the internal edges of a flat wall. */
uint32_t list_touching(const struct collider *collider, float max_gap, bool with_ground,
                       uint32_t indices[MAX_SOLVER_PLANES]);

enum support_kind {
    SUPPORT_NONE,
    SUPPORT_STEEP, /* the character slides down a slope */
    SUPPORT_FACE,  /* the feet are on a walkable face */
    SUPPORT_EDGE,  /* the character stands on an edge or a step */
    SUPPORT_GROOVE,
};

struct support {
    enum support_kind kind;
    float height; /* of the feet, when they rest on the support */
    struct surface_contact contact;
    vec3 normal; /* reported to the game; on a step it is the tread's normal, not the contact's */
};

static inline bool is_standing(const struct support *support) { return support->kind >= SUPPORT_FACE; }

/* The support given by contact `index`, which the shape touches with its feet at `height`. */
INLINE struct support support_on(const struct collider *collider, uint32_t index, float height) {
    const struct surface_contact contact = collider_contact(collider, index);
    return (struct support){contact.kind == CONTACT_FEET ? SUPPORT_FACE : SUPPORT_EDGE,
                            contact.is_floor ? collider->view->floor : height, contact, contact.normal};
}

/* Lowers the body by up to `drop` onto its first support, or lifts it out of ground, and leaves it there. */
struct support find_support(struct character *character, float drop);

/* find_support for a walker that was standing. A face just under the feet hides the edge that supported the
 * walker, which may leave it touching only a steep face. That still counts as standing, or the walker would
 * slide back onto the edge over and over. */
struct support keep_support(struct character *character, float drop);

/* keep_support for a character that stood here at the end of the last frame. A ledge-bound one stops at the
 * very limit of its support, where rounding decides, so it stands if it would anywhere within the slop. */
struct support find_support_again(struct character *character, float drop);

struct tread {
    float height;
    vec3 normal;
};

/* Returns whether contact `index` is with a step. `gradient` is that of the face under the feet, or zero. */
bool find_tread(struct character *character, uint32_t index, vec3 gradient, struct tread *tread);

/* find_tread for a character on an edge. It measures from `height`, even if the body is now lower. */
bool find_tread_from_edge(struct character *character, uint32_t index, float height, struct tread *tread);

/* Walks up a vertical cross-section of steep triangles from `start`, for as long as each segment joins the
 * previous one, and returns the point where the slope ends. There can be no tread below that point. */
struct cross_section_point follow_slope(const struct step_params *params,
                                        const struct slope_segment *segments, uint32_t count,
                                        struct cross_section_point start);

/* Makes a crease at exactly the limiting slope count as a groove, however it is rounded. */
#define GROOVE_SINE_SLACK 1e-3f

/* The sine of the steepest crease in which a shape can stand. */
float max_groove_sine(const struct character_shape *shape);

/* Returns whether steep planes meet in a crease whose slope has a sine of at most `max_sine`. If so, `groove`
 * is the single plane that is equivalent to their combined support. */
bool find_groove(const struct half_space *planes, uint32_t count, float max_sine, struct half_space *groove);

/* Returns whether faces with the normals `a` and `b` form a groove in which the shape can stand. */
bool forms_groove(const struct character_shape *shape, vec3 a, vec3 b);

struct ledge {
    vec3 point;    /* on the boundary */
    vec3 outward;  /* a horizontal unit vector */
    bool supports; /* the shape rests on this boundary */
    bool touches;  /* the shape touches some part with a walkable face, not necessarily this one */
};

/* Returns whether the feet have passed a ledge. The body must have been collided with a drop of at least the
 * step height, and with needs_ledges set in its view. */
bool find_ledge(struct character *character, struct ledge *ledge);

static inline vec3 gradient_of(vec3 normal) {
    return (vec3){-normal.x / normal.z, -normal.y / normal.z, 0.0f};
}
