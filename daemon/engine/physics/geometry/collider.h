/* Collides one character's shape with all the geometry near it: heightfields, meshes, primitives and
 * planes.
 *
 * The shape is the intersection of an upright capsule with a cone, whose tip is at the feet and whose side
 * has the steepest walkable slope. Steep faces collide with the whole capsule. Walkable faces collide only
 * with what is inside the cone, so the feet stand exactly on any walkable surface, however it is
 * triangulated.
 *
 * Positions are those of the feet, as floats relative to the view's origin. No result depends on the order
 * in which parts are found, or on parts that are out of reach.
 *
 * Ownership: a collider is working memory for one thread. It borrows its view, and never allocates. */
#pragma once
#include <stdalign.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { MAX_NEARBY_PARTS = 2048, NO_CONTACT = UINT32_MAX };

/* The gap of a contact that is out of reach, or hidden under the ground. */
#define FAR_GAP 1e30f

/* A contact with less of a gap is always among the near ones. */
#define NEAR_GAP_RADII 0.05f

/* A wall whose normal has less of an upward part does not lean. */
#define UPRIGHT_NORMAL 1e-4f

struct character_shape {
    float radius, spine;               /* the spine runs between the centres of the capsule's spheres */
    float slope_cosine, slope_tangent; /* of the steepest walkable slope */
};

static inline float slope_sine(const struct character_shape *shape) {
    return shape->slope_tangent * shape->slope_cosine;
}

/* How far the feet can be over a walkable plane while the capsule still dips into it. */
static inline float slope_penetration(const struct character_shape *shape) {
    return shape->radius * (1.0f / maxf(shape->slope_cosine, MIN_FOLLOWED_COSINE) - 1.0f);
}

/* A vector may be read or written from any part on. */
enum { PART_CAPACITY = MAX_NEARBY_PARTS + GROUP_SLOTS };

/* Normals point upward or are level, and corners run anticlockwise around them. */
struct nearby_triangles {
    alignas(64) float corners[3][3][PART_CAPACITY];
    float normal[3][PART_CAPACITY];
    float offset[PART_CAPACITY]; /* a point's height over the plane is normal . point + offset */
    uint32_t id[PART_CAPACITY];
};

enum contact_kind {
    CONTACT_FEET,   /* the feet, straight over a walkable face */
    CONTACT_CONE,   /* the cone's side, against the boundary of a walkable face */
    CONTACT_FACE,   /* the capsule, against a face */
    CONTACT_EDGE,   /* the capsule, against an edge, a corner or a curved surface */
    CONTACT_INSIDE, /* the spine is inside a primitive, so the normal and the point mean nothing */
};

/* Each part is convex, so the shape is clear of it while gap + normal . movement >= 0. */
struct part_contacts {
    alignas(64) float gap[PART_CAPACITY];
    float normal[3][PART_CAPACITY];
    float point[3][PART_CAPACITY];
    uint32_t kind[PART_CAPACITY];
};

/* Where an upright plane cuts a triangle. Each end is a distance along the plane and a height. */
struct slope_segment {
    struct section_point {
        float along, z;
    } low, high;
};

enum { MAX_SLOPE_SEGMENTS = 32 };

struct collider;

/* The steps of colliding that run on lanes, with a part in each. */
struct collider_kernels {
    part_grid_find_function *find_parts;
    /* Copies triangles of one mesh of the level to a place among the collider's. */
    void (*load_triangles)(struct collider *collider, uint32_t place, const uint32_t *refs, uint32_t count,
                           const struct mesh *mesh);
    /* Sets the contacts of the triangles that are under the feet, and adds them to the near ones. */
    void (*find_faces)(struct collider *collider);
    /* Sets the contacts of the other triangles. With a plane, those that lie wholly behind it get none. */
    void (*collide_triangles)(struct collider *collider, const struct half_space *cull_plane);
    /* Removes the contacts of triangles that lie wholly behind a plane. Returns whether there were any. */
    bool (*hide_triangles)(struct collider *collider, const struct half_space *cull_plane);
    /* Lists the contacts with up to the gap as the near ones. Returns the least gap of the rest. */
    float (*list_near)(struct collider *collider, float max_gap);
    /* Cuts the triangles that are too steep to walk on with an upright plane, through a point and along a
     * level direction. Returns how many segments there are, or 0 if they are too many. */
    uint32_t (*cut_slopes)(const struct collider *collider, vec3 point, vec3 direction,
                           struct slope_segment segments[MAX_SLOPE_SEGMENTS]);
};

/* The geometry as one character sees it. */
struct geometry_view {
    const struct static_geometry *geometry;
    const struct step_params *params;
    const struct collider_kernels *kernels;
    double origin[3];
    uint32_t mask;
    float floor;       /* the height of the endless floor or its own, or NO_FLOOR */
    bool needs_ledges; /* a heightfield's walkable triangles are wanted wherever they end */
};

/* Where the feet may be for the gathered parts to suffice. */
struct collider_range {
    vec3 centre;
    float radius, below, above;
};

/* What a part other than a triangle is, beside its contact. */
struct nearby_part {
    uint32_t ref; /* or FLOOR_REF */
    uint32_t id;
    const struct primitive *primitive; /* or NULL */
    float inset; /* for CONTACT_FEET: how far the face is known to go on, on every side */
};

#define FLOOR_REF UINT32_MAX

struct collider {
    const struct geometry_view *view;
    struct character_shape shape;
    uint32_t work; /* a running count of parts found and tested, which only the owner resets */

    struct collider_range range;
    uint32_t gather_count;          /* contacts keep their indices while this stays the same */
    uint32_t first_triangle, count; /* the other parts come first */
    bool overflows;                 /* the parts were too many, so it has none */
    bool omits_terrain; /* it has steep triangles of a heightfield, without the walkable ones beyond them */
    float top_speed;    /* of any point of a gathered part */

    /* Of the present contacts. */
    vec3 feet;
    float time;         /* within the frame */
    float reach;        /* only the near contacts can be touched within this distance */
    float rest_gap;     /* the least gap of the other contacts */
    float slack;        /* within this distance, no part is missing */
    float max_gap;      /* triangles whose planes are farther have no contact */
    float planar_limit; /* seen from above, parts that are farther from the feet have no contact */
    uint32_t face;      /* the highest CONTACT_FEET, or NO_CONTACT */
    bool hides_parts;   /* some lie under that face's plane */

    /* The contacts that may touch the shape or bear it within the drop. The others only limit the reach. */
    uint32_t near_count;
    uint32_t near[PART_CAPACITY];
    struct part_contacts contacts;
    struct nearby_part parts[MAX_NEARBY_PARTS];
    struct nearby_triangles triangles;
};

/* For feet within the margin of a place, sideways and up, or lower by a drop as well. */
static inline struct collider_range range_around(const struct collider *collider, vec3 feet, float margin,
                                                 float vertical_margin, float drop) {
    return (struct collider_range){
        feet, margin, vertical_margin + maxf(drop, slope_penetration(&collider->shape)), vertical_margin};
}

/* Finds the parts that the shape could touch from within the range. False if they are too many. */
bool collider_gather(struct collider *collider, const struct collider_range *range);

/* Finds the gathered parts' contacts with the shape, in their poses at a time in the frame. If the feet, or
 * the drop below them, are out of the range, it first gathers around them. False if that fails. */
bool collider_collide(struct collider *collider, vec3 feet, float drop, float time);

/* Removes the contacts of still parts that lie wholly behind a plane. The faces under the feet stay. Returns
 * whether there were any. */
bool collider_hide_behind(struct collider *collider, vec3 normal, vec3 point);

/* Chooses the near contacts anew, as those with up to the gap. */
void collider_list_near(struct collider *collider, float max_gap);

/* Moves the feet without colliding again. The near contacts' gaps stay lower bounds. */
void collider_shift(struct collider *collider, vec3 feet);

/* How far the feet lie under a heightfield on which they belong, or a negative number. */
float collider_terrain_depth(const struct collider *collider, vec3 feet);

/* One contact, with all that is known of it. */
struct surface_contact {
    float gap;
    vec3 normal, point, velocity;
    enum contact_kind kind;
    uint32_t id;
    uint32_t index; /* in the collider, or NO_CONTACT */
    bool moves, is_floor;
};

/* Of a point on a moving part. */
vec3 collider_velocity(const struct collider *collider, uint32_t index);

/* Whether a contact with one score comes before another. Ties go by content, never by index. */
bool collider_breaks_tie(const struct collider *collider, uint32_t index, uint32_t other);

/* For CONTACT_FEET: how far the feet can move level without leaving the face. */
float collider_inset(const struct collider *collider, uint32_t index);

/* The point of a contact's part that is nearest to the feet, among its walkable faces. False if it has none.
 */
bool collider_walkable_point(const struct collider *collider, uint32_t index, vec3 *point);

/* Keeps the contact with the least score. */
struct contact_choice {
    uint32_t index;
    float score;
};

static inline void choose_min(const struct collider *collider, struct contact_choice *choice, uint32_t index,
                              float score) {
    if (score < choice->score || (RARELY(score == choice->score) && choice->index != NO_CONTACT &&
                                  collider_breaks_tie(collider, index, choice->index)))
        *choice = (struct contact_choice){index, score};
}

static inline vec3 contact_normal(const struct collider *collider, uint32_t index) {
    const struct part_contacts *contacts = &collider->contacts;
    return (vec3){contacts->normal[0][index], contacts->normal[1][index], contacts->normal[2][index]};
}

static inline vec3 contact_point(const struct collider *collider, uint32_t index) {
    const struct part_contacts *contacts = &collider->contacts;
    return (vec3){contacts->point[0][index], contacts->point[1][index], contacts->point[2][index]};
}

static inline const struct primitive *contact_primitive(const struct collider *collider, uint32_t index) {
    return index < collider->first_triangle ? collider->parts[index].primitive : NULL;
}

static inline bool contact_moves(const struct collider *collider, uint32_t index) {
    const struct primitive *primitive = contact_primitive(collider, index);
    return primitive && primitive->moving;
}

/* Whether a contact is with this part, which is no triangle. */
static inline bool contact_is_part(const struct collider *collider, uint32_t index, uint32_t ref) {
    return index < collider->first_triangle && collider->parts[index].ref == ref;
}

static inline bool contact_is_floor(const struct collider *collider, uint32_t index) {
    return contact_is_part(collider, index, FLOOR_REF);
}

static inline bool contact_is_heightfield(const struct collider *collider, uint32_t index) {
    return index < collider->first_triangle &&
           collider->parts[index].ref >> PART_KIND_SHIFT == PART_HEIGHTFIELD;
}

INLINE struct surface_contact collider_contact(const struct collider *collider, uint32_t index) {
    const bool is_triangle = index >= collider->first_triangle, moves = contact_moves(collider, index);
    return (struct surface_contact){.gap = collider->contacts.gap[index],
                                    .normal = contact_normal(collider, index),
                                    .point = contact_point(collider, index),
                                    .velocity = moves ? collider_velocity(collider, index) : VEC_ZERO,
                                    .kind = (enum contact_kind)collider->contacts.kind[index],
                                    .id = is_triangle
                                              ? collider->triangles.id[index - collider->first_triangle]
                                              : collider->parts[index].id,
                                    .index = index,
                                    .moves = moves,
                                    .is_floor = contact_is_floor(collider, index)};
}

/* ---- Contacts with primitives ---- */

/* A primitive at some time in the frame, from a view's origin. */
struct posed_primitive {
    const struct primitive *primitive;
    vec3 centre, axes[3];
};

void pose_primitive(struct posed_primitive *posed, const struct primitive *primitive, const double origin[3],
                    float time);

/* The mean velocity of a point on it over the coming time, which follows a turn without spiralling out. */
vec3 primitive_point_velocity(const struct posed_primitive *posed, vec3 point, float time);

struct part_contact {
    float gap;
    vec3 normal, point;
    enum contact_kind kind;
    float inset; /* see struct nearby_part */
};

struct part_contact primitive_contact(const struct posed_primitive *posed,
                                      const struct character_shape *shape, vec3 feet);

/* The contact of the feet with the plane of the primitive's walkable face that lies under them, or is nearest
 * to doing so. The point is on that face. Its gap is -FAR_GAP if the primitive has no such face. */
struct part_contact primitive_walkable_face(const struct posed_primitive *posed,
                                            const struct character_shape *shape, vec3 feet);

/* Seen from above. It may be a little too large. */
float primitive_planar_distance(const struct posed_primitive *posed, vec3 point);

/* From the primitive's nearest point to another, or zero inside. */
vec3 offset_from_primitive(const struct posed_primitive *posed, vec3 point);
