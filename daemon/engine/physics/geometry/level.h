/* A level: the game's fixed geometry, validated, converted to the solver's axes and indexed for searching.
 * parts.h describes the parts that it consists of. A base level is built from geometry. A version is a level
 * with patched heightfields, and shares all else with its base. Frames see levels through level_set.h.
 *
 * Threads: a built level never changes, so any number of worlds and threads may share it. */
#pragma once
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/geometry/part_grid.h"
#include "jostle/geometry.h"
#include "shm/base/error.h"

/* A triangle is gentle if normal.z >= GENTLE_COSINE, and otherwise steep. The default slope limit is a little
 * stricter, so walkable triangles are usually gentle. */
#define GENTLE_COSINE 0.65f
#define GENTLE_TANGENT 1.17f

/* SIMD code has no doubles, so the origin is also stored as two floats: origin = whole + rest, where `whole`
 * is a multiple of part_cell_length. `whole` and `id` are one 16-byte load, as are `rest` and `layer`. */
struct mesh {
    double origin[3];
    vec3 whole;
    uint32_t id;
    vec3 rest;
    uint32_t layer;
};

struct mesh_triangle {
    struct triangle triangle;
    uint32_t mesh;
};

/* One rectangle that a patch has changed. */
struct patch_record {
    uint64_t
        hash_before; /* of the level without this record and the newer ones; 0 if there was no such level */
    uint32_t heightfield;
    struct field_range cells;
};

enum { MAX_HISTORY = 64 };

struct level {
    uint32_t primitive_count, plane_count, heightfield_count, mesh_count, triangle_count;
    uint32_t first_gentle;  /* triangles before this index are steep, and the rest are gentle */
    uint32_t skipped_count; /* degenerate triangles, which are left out */
    size_t size_bytes;      /* of a version: only what was allocated to make it */
    uint64_t serial;        /* never 0, and different for every level that this process makes */
    uint64_t hash;          /* as in jostle_level_info; it does not depend on how the heights came about */
    uint64_t shape_hash;    /* of all but the heights */
    const struct primitive *primitives;
    const struct plane *planes;
    const struct heightfield *heightfields; /* the base's; see level_root */
    const struct mesh *meshes;
    const struct mesh_triangle *triangles;
    const struct bvh *bvh;   /* primitives and triangles: for casts and very large agents */
    struct part_grid parts;  /* boundaries, primitives and triangles: for all other agents */
    struct part_grid ground; /* the gentle triangles again, to find those above and below a point */
    struct bounds bounds;    /* of all but the planes, at any height */
    struct step_params params;

    const struct level *base;        /* itself, unless it is a version */
    struct field_link *const *roots; /* of a version's heightfields; NULL in a base */
    /* The latest patches, newest first. They tell caches where two related versions differ. */
    const struct patch_record *history;
    uint32_t history_count;
};

static inline struct field_link *level_root(const struct level *level, uint32_t heightfield) {
    return level->roots ? level->roots[heightfield] : level->heightfields[heightfield].root;
}

static inline bool level_has_parts(const struct level *level) {
    return level->primitive_count + level->triangle_count > 0;
}

/* Validates the geometry. The error names the first invalid element. Degenerate triangles are valid. */
bool check_level_geometry(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error);

/* Validates the geometry and builds a level, which can take seconds. The geometry must not change during the
 * call, and is not needed afterwards. Returns NULL and sets the error if it is invalid or memory runs out. */
struct level *level_build(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                          struct error *error);

/* `allows` is called before a level grows, with the new total size. It sets the error if it returns false. */
struct level_budget {
    bool (*allows)(void *context, uint64_t size_bytes, struct error *error);
    void *context;
};

/* As level_build, but also fails as soon as the budget refuses an allocation. */
struct level *level_build_within(const jostle_geometry *geometry, float units_per_metre, uint32_t up_axis,
                                 const struct level_budget *budget, struct error *error);

/* Makes a version from a level and some untrusted edits. Its base must outlive it, but a parent that is a
 * version need not. Returns NULL and sets the error if an edit is invalid or memory runs out. */
struct level *level_patch(const struct level *parent, const struct edit_tile *edits, size_t count,
                          struct error *error);

/* Accepts NULL. Returns how many bytes it freed. */
size_t level_free(struct level *level);

/* Estimates, from the counts alone, a lower bound on the built level's memory. */
uint64_t level_build_estimate(const jostle_geometry *geometry);

/* A boundary is an edge at which a gentle surface ends: an edge of a gentle triangle that is shared neither
 * with a steep triangle nor with a gentle one that continues the surface, in the same layers. A character
 * that is clear of all boundaries and steep triangles need not be tested against the gentle triangles,
 * because each gentle surface is then wholly above or wholly below the character.
 *
 * The index in a PART_BOUNDARY ref is triangle << BOUNDARY_TRIANGLE_SHIFT | edges. Bit n of `edges` is set if
 * the edge from corner n to the next corner is a boundary. */
enum { BOUNDARY_TRIANGLE_SHIFT = 3, ALL_EDGES = (1 << BOUNDARY_TRIANGLE_SHIFT) - 1 };

struct boundary_list {
    uint32_t count;
    uint32_t *refs; /* in ascending order; the caller frees them */
};

/* The level must already have its meshes and triangles. Returns false if out of memory. */
bool find_boundary_edges(const struct level *level, struct boundary_list *boundaries);
