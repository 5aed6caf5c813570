/* A level: the game's fixed geometry, validated, converted to the solver's axes and indexed for searching.
 * parts.h describes the parts that it consists of.
 *
 * Threads: a built level never changes, so any number of worlds and threads may share it. */
#pragma once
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

struct level {
    uint32_t primitive_count, plane_count, heightfield_count, mesh_count, triangle_count;
    uint32_t first_gentle;  /* triangles before this index are steep, and the rest are gentle */
    uint32_t skipped_count; /* degenerate triangles, which are left out */
    size_t size_bytes;
    uint64_t serial; /* never 0, and different for every level that this process builds */
    uint64_t hash;   /* of the parts, by which cached routes know their level */
    const struct primitive *primitives;
    const struct plane *planes;
    const struct heightfield *heightfields;
    const struct mesh *meshes;
    const struct mesh_triangle *triangles;
    const struct bvh *bvh;   /* primitives, heightfields and triangles: for casts and very large agents */
    struct part_grid parts;  /* boundaries, primitives and triangles: for all other agents */
    struct part_grid ground; /* the gentle triangles again, to find those above and below a point */
    struct part_grid heightfield_parts;
    struct bounds heightfield_bounds; /* the union over all heightfields */
};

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

void level_free(struct level *level);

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
