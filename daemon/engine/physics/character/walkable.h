/* Defines where a character can stand and walk. Movement and route planning must both use these
 * definitions.
 *
 * - Ground is anything that supports the shape with a normal within its slope limit.
 * - A step is anything steeper that has a tread behind it, at most the step height above the ground at its
 *   foot. A step supports the shape as ground does.
 * - A groove is several steep faces that together support the shape.
 * - A ledge is where ground ends, with no more ground within the step height beyond it.
 *
 * Each function starts from the body's present contacts, which character_collide sets. */
#pragma once
#include "daemon/engine/physics/character/character.h"
#include "daemon/engine/physics/character/constraints.h"

static inline bool is_walkable(const struct character_shape *shape, float normal_z) {
    return normal_z >= shape->slope_cosine;
}

/* The cone's side has exactly the limiting slope whatever it touches, so that says nothing. */
static inline bool is_ground_contact(const struct collider *collider, uint32_t index) {
    const uint32_t kind = collider->contacts.kind[index];
    return (kind == CONTACT_FEET) |
           ((kind != CONTACT_CONE) & is_walkable(&collider->shape, collider->contacts.normal[2][index]));
}

/* The ground that the shape would reach first if it were lowered. The score is about that distance. The seams
 * of a steep face are not ground, whatever their normals. */
struct contact_choice nearest_ground(const struct collider *collider);

/* Lists the contacts with less than the gap, deepest first, leaving out ground if asked. A contact is also
 * left out if its point is behind one that is already listed, as the seams of a flat wall are. */
uint32_t list_touching(const struct collider *collider, float max_gap, bool with_ground,
                       uint32_t indices[MAX_SOLVER_PLANES]);

enum support_kind {
    SUPPORT_NONE,
    SUPPORT_STEEP, /* it slides */
    SUPPORT_FACE,  /* its feet are on a walkable face */
    SUPPORT_EDGE,  /* it stands on an edge or a step */
    SUPPORT_GROOVE,
};

struct support {
    enum support_kind kind;
    float height; /* of the feet on it */
    struct surface_contact contact;
    vec3 normal; /* as results report it. On a step that is the tread's, not the contact's. */
};

static inline bool is_standing(const struct support *support) { return support->kind >= SUPPORT_FACE; }

/* For a ground contact that the shape touches at the given height of its feet. */
INLINE struct support support_on(const struct collider *collider, uint32_t index, float height) {
    const struct surface_contact contact = collider_contact(collider, index);
    return (struct support){contact.kind == CONTACT_FEET ? SUPPORT_FACE : SUPPORT_EDGE,
                            contact.is_floor ? collider->view->floor : height, contact, contact.normal};
}

/* Lowers the body by up to the drop, to the first thing that it rests on. Ground may also raise it. The
 * body's contacts are left at that place. */
struct support find_support(struct character *character, float drop);

/* The same for a walker that has been standing. A face just under its feet hides the edge that bore it, and
 * may leave it leaning on a steep face. It then still stands, or it would slide back onto that edge again and
 * again. */
struct support keep_support(struct character *character, float drop);

/* The same for a character that stood here at the end of the last frame. One that stays on the ground is held
 * at the very limit of its support, where rounding decides, so it stands if it would within the slop. */
struct support find_support_again(struct character *character, float drop);

struct tread {
    float height;
    vec3 normal;
};

/* Whether a contact is with a step. The gradient is the rise per unit of x and y of the face under the feet,
 * or zero. */
bool find_tread(struct character *character, uint32_t index, vec3 gradient, struct tread *tread);

/* The same for a character that stands on an edge, with its feet at the given height. The step is measured
 * from there, even if the body has since been lowered. */
bool find_tread_from_edge(struct character *character, uint32_t index, float height, struct tread *tread);

/* Follows the section of steep triangles upward for as long as each joins the last, and returns where they
 * end. There is no tread on the way. */
struct section_point follow_slope(const struct step_params *params, const struct slope_segment *segments,
                                  uint32_t count, struct section_point start);

/* A crease of exactly the steepest slope counts, however it is rounded. */
#define GROOVE_SINE_SLACK 1e-3f

/* The sine of the steepest crease in which a shape can stand. */
float max_groove_sine(const struct character_shape *shape);

/* Whether steep planes meet in a crease whose slope has up to the sine, and if so the plane in which they
 * bear a shape. */
bool find_groove(const struct half_space *planes, uint32_t count, float max_sine, struct half_space *groove);

/* Whether two faces, by their normals, form a groove in which the shape can stand. */
bool forms_groove(const struct character_shape *shape, vec3 a, vec3 b);

struct ledge {
    vec3 point;    /* on its boundary */
    vec3 outward;  /* level, and of length 1 */
    bool supports; /* the shape hangs on its boundary */
    bool touches;  /* the shape touches a part with a walkable face, be it this one or another */
};

/* Whether the feet have passed a ledge. The body was collided with a drop of at least the step height, and
 * its view needs ledges. */
bool find_ledge(struct character *character, struct ledge *ledge);

static inline vec3 gradient_of(vec3 normal) {
    return (vec3){-normal.x / normal.z, -normal.y / normal.z, 0.0f};
}
