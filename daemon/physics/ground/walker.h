/* One agent among the scenery. Its places are those of its feet, from where they began the frame. */
#pragma once
#include "daemon/physics/ground/part.h"

enum {
    MOST_PARTS = 2048, /* around one agent at once; among more it is held still, and flagged overcrowded */
    MOST_WALLS = 4,    /* that act on its velocity in one stride */
};

struct walker {
    const struct scenery *scenery;
    const struct rules *rules;
    const struct profile_rules *profile;
    const double *origin;
    float radius, spine;
    float step;  /* that it climbs and follows down: its profile's, but under half its height */
    float floor; /* the endless one or its own; NO_FLOOR if neither */
    bool flying;
};

static inline struct spine spine_at(const struct walker *walker, vec3 feet) {
    return (struct spine){{feet.x, feet.y, feet.z + walker->radius}, walker->spine};
}

static inline bool is_walkable(const struct walker *walker, vec3 normal) {
    return normal.z >= walker->profile->surface.slope_cosine && normal.z > LEAST_GROUND_NORMAL;
}

/* Of the touching distance: surfaces whose heights differ by less are flush. */
#define FLUSH_SHARE 0.1f

/* For a part that is the agent's open ground, or under it. */
static inline struct fence no_fence(const struct walker *walker) {
    return (struct fence){.offset = walker->radius};
}

static inline bool is_no_fence(const struct fence *fence) {
    return fence->offset > 0.0f && vec_dot(fence->normal, fence->normal) == 0.0f;
}

/* An upright cylinder of places for the feet. */
struct range {
    vec3 centre;
    float across, up; /* its radius, and half its height */
};

/* Holds every place of the range, with the agent's body. */
struct bounds range_bounds(const struct walker *walker, const struct range *range);

struct part_list {
    struct part_ref *refs;
    uint32_t room;
    struct fence *fences; /* NULL, or one for each part as it stands, from the centre of the range */
};

/* Lists the parts that the agent could touch from within the range, given pieces that include them all.
 * Returns how many, or room + 1 if there are more. */
uint32_t parts_among(const struct walker *walker, const struct range *range, const struct found_piece *pieces,
                     uint32_t piece_count, struct part_list list);

/* The same, searching the scenery itself. */
uint32_t parts_near(const struct walker *walker, const struct range *range, struct part_list list);

/* Something that holds the agent up or back. */
struct surface_contact {
    vec3 normal, point, velocity;
    uint32_t id;
};

struct support {
    float z; /* of the feet on it; NO_FLOOR if there is none */
    bool is_floor;
    bool walkable; /* only a field can hold an agent up without being so */
    struct surface_contact contact;
};

/* The highest ground on which the agent could stand at a place, with its feet from `lowest` to `highest`.
 * Floors and fields count however high they are. `sole` is the height from which it would step up. */
struct support find_support(const struct walker *walker, const struct part *parts, uint32_t part_count,
                            vec3 place, float sole, float lowest, float highest);

enum { MOST_BURIALS = 4 }; /* parts whose sides are tried */

struct escape {
    vec3 direction;
    bool open;     /* nothing else is in the way there */
    uint32_t work; /* that finding it took, in tests of a part */
};

/* The nearest open way out of parts that the agent's spine is inside, or failing that the nearest. */
struct escape find_escape(const struct walker *walker, const struct part *const *parts, uint32_t count,
                          vec3 feet);
