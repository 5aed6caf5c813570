/* The union of a frame's levels, which is all that the solver knows of them. It depends only on the levels'
 * contents, and not on their order, on duplicates or on how they were made.
 *
 * Each level keeps its own grids and BVH, so adding one costs nothing for each of its triangles. The set
 * numbers the parts of all its levels in one sequence, has its own copy of their planes and heightfields, and
 * logs its changes for the caches of routes and resting agents.
 *
 * Ownership: borrows the levels. They may be freed between frames, because an update reads only the new ones.
 *
 * Threads:   one updates it, and then any number may search it. */
#pragma once
#include "daemon/engine/physics/geometry/level.h"

enum {
    PART_PAGE_SHIFT = 12, /* each level's indices start on a page of this many */
    PART_LEVEL_GROUP = 16,
    LOGGED_CHANGES = 1024,
};

/* A level that has primitives or triangles. Their indices in the set are their own plus `first_index`. */
struct part_level {
    struct bounds bounds;
    uint32_t first_index;
    const struct level *level;
};

enum level_change_kind {
    LEVEL_ADDED,
    LEVEL_REMOVED,
    LEVEL_PATCHED, /* some heights have changed */
    LEVEL_RANGE,   /* a heightfield's lowest or highest sample has changed, to those in `bounds` */
};

struct level_change {
    enum level_change_kind kind;
    struct bounds bounds;
    int32_t margin; /* the flatness of squares may have changed this much farther out, in coarse units */
};

struct level_set {
    uint32_t level_count;
    uint64_t hash; /* of a single level, it is that level's */

    uint32_t part_level_count, plane_count, heightfield_count;
    bool has_gentle_triangles;
    struct part_level *part_levels; /* sorted by position */
    struct bounds *group_bounds;    /* of each PART_LEVEL_GROUP of those */
    uint16_t *page_levels;          /* for each page of indices, an index into part_levels */
    struct plane *planes;
    struct heightfield *heightfields;
    struct bounds heightfield_bounds; /* their union */
    /* The shape of these two ignores height, so that it does not depend on patches. */
    struct bvh *heightfield_bvh;
    struct part_grid heightfield_parts;

    uint64_t serial; /* never 0. It is new whenever the log cannot describe a change. */
    uint64_t change_count;
    struct level_change changes[LOGGED_CHANGES]; /* a ring buffer */
};

/* Returns NULL without memory. */
struct level_set *level_set_create(void);
void level_set_destroy(struct level_set *set);

/* Whether the last update had the same levels in the same order. */
bool level_set_is_current(const struct level_set *set, const struct level *const levels[], uint32_t count);

/* The levels must have the same units and up axis. After an error the set is empty. */
bool level_set_update(struct level_set *set, const struct level *const levels[], uint32_t count,
                      struct error *error);

/* For each of the set's levels, returns an index into the array of the last update. */
uint32_t level_set_source(const struct level_set *set, uint32_t index);

/* ---- Finding parts ---- */

/* Returns the first part level from `index` on that the box overlaps, or part_level_count. */
static inline uint32_t next_part_level(const struct level_set *set, const struct bounds *box,
                                       uint32_t index) {
    for (; index < set->part_level_count; index++) {
        if (index % PART_LEVEL_GROUP == 0 &&
            !bounds_overlap(&set->group_bounds[index / PART_LEVEL_GROUP], box))
            index += PART_LEVEL_GROUP - 1;
        else if (bounds_overlap(&set->part_levels[index].bounds, box))
            return index;
    }
    return set->part_level_count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_PART_LEVEL(name, set, box)                                                 \
    for (const struct part_level *name = &(set)->part_levels[next_part_level(set, box, 0)]; \
         name < (set)->part_levels + (set)->part_level_count;                               \
         name = &(set)->part_levels[next_part_level(set, box, (uint32_t)(name - (set)->part_levels) + 1)])
/* NOLINTEND(bugprone-macro-parentheses) */

/* Converts the refs that a level's own grid or BVH has given. */
static inline void offset_refs(uint32_t *refs, uint32_t count, uint32_t first_index) {
    for (uint32_t i = 0; i < count && first_index > 0; i++)
        refs[i] += first_index << (refs[i] >> PART_KIND_SHIFT == PART_BOUNDARY ? BOUNDARY_TRIANGLE_SHIFT : 0);
}

/* These take an index in the set. */

static inline const struct part_level *part_level_of(const struct level_set *set, uint32_t index) {
    return &set->part_levels[set->page_levels[index >> PART_PAGE_SHIFT]];
}

static inline const struct primitive *level_primitive(const struct level_set *set, uint32_t index) {
    const struct part_level *owner = part_level_of(set, index);
    return &owner->level->primitives[index - owner->first_index];
}

struct level_triangle {
    const struct triangle *triangle;
    const struct mesh *mesh;
};

static inline struct level_triangle level_triangle(const struct level_set *set, uint32_t index) {
    const struct part_level *owner = part_level_of(set, index);
    const struct mesh_triangle *found = &owner->level->triangles[index - owner->first_index];
    return (struct level_triangle){&found->triangle, &owner->level->meshes[found->mesh]};
}

/* ---- Following the changes ---- */

/* The state of a set that a cache has seen. It is all zero for a frame without levels. */
struct level_cursor {
    uint64_t serial, change_count;
};

/* Accepts NULL. */
static inline struct level_cursor level_cursor_at(const struct level_set *set) {
    return set ? (struct level_cursor){set->serial, set->change_count} : (struct level_cursor){0, 0};
}

/* Whether the log has every change since the cursor. Accepts NULL. */
static inline bool level_changes_are_known(const struct level_set *set, struct level_cursor cursor) {
    const struct level_cursor now = level_cursor_at(set);
    return cursor.serial == now.serial && now.change_count - cursor.change_count <= LOGGED_CHANGES;
}

/* Advances the cursor, or returns NULL at the end. The changes must be known. Accepts NULL. */
static inline const struct level_change *next_level_change(const struct level_set *set,
                                                           struct level_cursor *cursor) {
    if (!set || cursor->change_count == set->change_count) return NULL;
    return &set->changes[cursor->change_count++ % LOGGED_CHANGES];
}
