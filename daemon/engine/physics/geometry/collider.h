/* Collides one character with the parts near it (see parts.h): heightfields, triangles, primitives and
 * planes.
 *
 * A character's position is its feet, the lowest point of its vertical capsule. Its shape is the intersection
 * of that capsule with a cone, whose tip is at the feet and whose side has the steepest walkable slope. Steep
 * faces collide with the whole capsule. Walkable faces collide only with what is inside the cone, so the feet
 * stand exactly on any walkable surface, however it is triangulated.
 *
 * collider_gather finds the nearby parts, and collider_collide computes one contact for each. A contact's gap
 * is its signed separation along the normal. A drop is a distance below the feet within which to look for
 * ground. Positions are floats relative to the view's origin. No result depends on the order in which parts
 * are found, or on parts that are too far away to touch.
 *
 * Ownership: a collider is working memory for one thread. It borrows its view, and never allocates. */
#pragma once
#include <stdalign.h>

#include "daemon/engine/physics/broadphase/hash_grid.h"
#include "daemon/engine/physics/geometry/static_geometry.h"

enum { MAX_NEARBY_PARTS = 2048, NO_CONTACT = UINT32_MAX };

/* The gap of a part that has no contact, because it is too far away or hidden under the ground. */
#define FAR_GAP 1e30f

/* A contact whose gap is under this fraction of the radius is always in the collider's `near` list. */
#define NEAR_GAP_RADII 0.05f

/* A wall whose normal has a smaller z component than this counts as vertical. */
#define VERTICAL_WALL_NORMAL_Z 1e-4f

struct character_shape {
    float radius, spine; /* the spine is the segment between the centres of the capsule's spheres */
    float slope_cosine, slope_tangent; /* of the steepest walkable slope */
};

static inline float slope_sine(const struct character_shape *shape) {
    return shape->slope_tangent * shape->slope_cosine;
}

/* Returns how deep, vertically, the capsule sinks into the steepest slope under its feet: r (1 / cos - 1). */
static inline float slope_penetration(const struct character_shape *shape) {
    return shape->radius * (1.0f / maxf(shape->slope_cosine, MIN_FOLLOWED_COSINE) - 1.0f);
}

/* The arrays are padded, so that a SIMD load or store may start at any part. */
enum { PART_CAPACITY = MAX_NEARBY_PARTS + GROUP_SLOTS };

/* Every normal has z >= 0, and the corners run anticlockwise around it. */
struct nearby_triangles {
    alignas(64) float corners[3][3][PART_CAPACITY];
    float normal[3][PART_CAPACITY];
    float offset[PART_CAPACITY]; /* a point's signed distance from the plane is normal . point + offset */
    uint32_t id[PART_CAPACITY];
};

enum contact_kind {
    CONTACT_FEET,      /* the feet, directly above a walkable face */
    CONTACT_FOOT_CONE, /* the cone's side, against an edge of a walkable face */
    CONTACT_FACE,      /* the capsule, against a face */
    CONTACT_EDGE,      /* the capsule, against an edge, a corner or a curved surface */
    CONTACT_INSIDE,    /* the spine is inside a primitive, so the normal and the point are undefined */
};

/* Each part is convex, so the shape stays clear of it while gap + normal . movement >= 0. */
struct part_contacts {
    alignas(64) float gap[PART_CAPACITY];
    float normal[3][PART_CAPACITY];
    float point[3][PART_CAPACITY];
    uint32_t kind[PART_CAPACITY];
};

/* The intersection of a triangle with a vertical plane. `along` is horizontal, within the plane. */
struct slope_segment {
    struct cross_section_point {
        float along, z;
    } low, high;
};

enum { MAX_SLOPE_SEGMENTS = 32 };

struct collider;

/* The collider's SIMD kernels, which process one part in each lane. collider_simd.c defines them. */
struct collider_kernels {
    part_grid_find_function *find_parts;
    /* Copies triangles of one mesh into collider->triangles, starting at index `first`. */
    void (*load_triangles)(struct collider *collider, uint32_t first, const uint32_t *refs, uint32_t count,
                           const struct mesh_triangle *triangles, const struct mesh *mesh);
    /* Computes the contacts of the walkable triangles under the feet, and appends them to `near`. */
    void (*find_faces)(struct collider *collider);
    /* Computes the other triangles' contacts, except those wholly behind cull_plane (or NULL). */
    void (*collide_triangles)(struct collider *collider, const struct half_space *cull_plane);
    /* Removes the contacts of triangles that are wholly behind the plane. Returns whether it removed any. */
    bool (*hide_triangles)(struct collider *collider, const struct half_space *cull_plane);
    /* Rebuilds `near` for triangles with gaps under max_gap. Returns the smallest gap of the rest. */
    float (*list_near)(struct collider *collider, float max_gap);
    /* Intersects the unwalkable triangles with the vertical plane through `point` along `direction`. Returns
     * the number of segments that rise above `point`, or 0 if there are too many. */
    uint32_t (*cut_slopes)(const struct collider *collider, vec3 point, vec3 direction,
                           struct slope_segment segments[MAX_SLOPE_SEGMENTS]);
};

/* The geometry as one character sees it: relative to a nearby origin, and filtered by its layer mask. */
struct geometry_view {
    const struct static_geometry *geometry;
    const struct step_params *params;
    const struct collider_kernels *kernels;
    double origin[3];
    uint32_t mask;
    float floor;       /* the height of the world's infinite floor or the agent's own, or NO_FLOOR */
    bool needs_ledges; /* the character must not walk off ledges, so it needs every walkable edge */
};

/* The vertical cylinder of feet positions for which the gathered parts are sufficient. */
struct collider_range {
    vec3 centre;
    float radius, below, above;
};

/* A gathered part other than a triangle. */
struct non_triangle_part {
    uint32_t ref; /* or FLOOR_REF */
    uint32_t id;
    const struct primitive *primitive; /* or NULL */
    float inset; /* for CONTACT_FEET: a lower bound on the horizontal distance to the face's edge */
};

#define FLOOR_REF UINT32_MAX

struct collider {
    const struct geometry_view *view;
    struct character_shape shape;
    uint32_t work; /* a running count of parts found and tested, which only the owner resets */

    struct collider_range range;
    uint32_t gather_count;          /* contact indices stay valid until this changes */
    uint32_t first_triangle, count; /* contact indices: `parts` come first, then `triangles` */
    bool overflows;                 /* there were too many parts, so none were kept */
    bool has_steep_terrain_only; /* it holds a heightfield's steep triangles without the walkable ones around
                                    them */
    float top_speed;             /* the highest speed of any point of a gathered part */

    /* The rest describes the latest collider_collide. */
    vec3 feet;
    float time;             /* since the start of the frame */
    float reach;            /* within this distance of the feet, only the contacts in `near` can be touched */
    float min_unlisted_gap; /* the smallest gap of the contacts that are not in `near` */
    float slack;            /* how far the feet can move before they leave `range` */
    float max_gap;          /* a triangle whose plane is farther than this has no contact */
    float planar_limit;     /* a part horizontally farther than this from the feet has no contact */
    uint32_t face;          /* the highest CONTACT_FEET, or NO_CONTACT */
    bool hides_parts;       /* contacts under that face's plane may have been removed */

    /* The contacts that may touch the shape, or support it within the drop. The others only limit `reach`. */
    uint32_t near_count;
    uint32_t near[PART_CAPACITY];
    struct part_contacts contacts;
    struct non_triangle_part parts[MAX_NEARBY_PARTS];
    struct nearby_triangles triangles;
};

/* Returns the range that lets the feet move by the margins, and look for ground `drop` below that. */
static inline struct collider_range range_around(const struct collider *collider, vec3 feet, float margin,
                                                 float vertical_margin, float drop) {
    return (struct collider_range){
        feet, margin, vertical_margin + maxf(drop, slope_penetration(&collider->shape)), vertical_margin};
}

/* Gathers the parts that the shape could touch from within the range. Returns false if there are too many. */
bool collider_gather(struct collider *collider, const struct collider_range *range);

/* Computes the contacts with the gathered parts, posed at `time` into the frame. If the feet or the drop
 * below them are outside the range, it gathers again first, and returns false if that fails. */
bool collider_collide(struct collider *collider, vec3 feet, float drop, float time);

/* Removes the contacts of motionless parts that are wholly behind a plane, other than the faces under the
 * feet. Returns whether it removed any. */
bool collider_hide_behind(struct collider *collider, vec3 normal, vec3 point);

/* Rebuilds the `near` list, with the triangles whose gaps are under max_gap. */
void collider_list_near(struct collider *collider, float max_gap);

/* Moves the feet without colliding again. Near gaps are updated linearly, so they remain lower bounds. */
void collider_shift(struct collider *collider, vec3 feet);

/* Returns how far the feet are below a heightfield that they belong on top of, or a negative number. */
float collider_terrain_depth(const struct collider *collider, vec3 feet);

/* A copy of one contact, with its part's id and velocity. */
struct surface_contact {
    float gap;
    vec3 normal, point, velocity;
    enum contact_kind kind;
    uint32_t id;
    uint32_t index; /* in the collider, or NO_CONTACT */
    bool moves, is_floor;
};

/* Returns the velocity of the contact point on a moving part. */
vec3 collider_velocity(const struct collider *collider, uint32_t index);

/* Whether contact `index` wins a tie with `other`. It compares contents, so gathering order cannot matter. */
bool collider_breaks_tie(const struct collider *collider, uint32_t index, uint32_t other);

/* For CONTACT_FEET: returns how far the feet can move horizontally without leaving the face. */
float collider_inset(const struct collider *collider, uint32_t index);

/* Finds the closest walkable point to the feet on a contact's part. Returns false if there is none. */
bool collider_walkable_point(const struct collider *collider, uint32_t index, vec3 *point);

/* The contact with the lowest score so far. */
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

/* Whether a contact is with the part `ref`, which must not be a triangle. */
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

/* A primitive's pose at some time in the frame, relative to a view's origin. */
struct posed_primitive {
    const struct primitive *primitive;
    vec3 centre, axes[3];
};

void pose_primitive(struct posed_primitive *posed, const struct primitive *primitive, const double origin[3],
                    float time);

/* Returns the mean velocity of a point on the primitive over the next `time`: v + w x r + (time / 2) w x (w x
 * r). The centripetal term keeps a character on a rotating platform from spiralling outward. */
vec3 primitive_point_velocity(const struct posed_primitive *posed, vec3 point, float time);

struct part_contact {
    float gap;
    vec3 normal, point;
    enum contact_kind kind;
    float inset; /* see struct non_triangle_part */
};

struct part_contact primitive_contact(const struct posed_primitive *posed,
                                      const struct character_shape *shape, vec3 feet);

/* Returns the contact of the feet with the plane of the primitive's walkable face that is under them, or
 * closest to being so. The contact point is on that face. The gap is -FAR_GAP if no face is walkable. */
struct part_contact primitive_walkable_face(const struct posed_primitive *posed,
                                            const struct character_shape *shape, vec3 feet);

/* Returns the horizontal distance from the point to the primitive. It may slightly overestimate. */
float primitive_planar_distance(const struct posed_primitive *posed, vec3 point);

/* Returns the vector from the primitive's closest point to `point`, which is zero inside. */
vec3 offset_from_primitive(const struct posed_primitive *posed, vec3 point);
