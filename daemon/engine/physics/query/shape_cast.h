/* Ray casts, sphere casts, distance queries and lines of sight against a frame's geometry. Everything is in
 * the solver's axes, where z is up. */
#pragma once
#include "daemon/engine/physics/geometry/static_geometry.h"
#include "daemon/engine/physics/query/overlap.h"

struct shape_cast_hit {
    double point[3];
    vec3 normal;
    float distance; /* 0 if the cast starts touching or inside the part */
    uint32_t id;
};

/* A sphere cast, or a ray cast if the radius is 0. If the direction is zero, it finds the nearest points
 * within `distance` instead. The geometry is in its pose at the end of the frame. */
struct shape_cast {
    double from[3];
    vec3 direction; /* unit length, or zero */
    float distance, radius;
    uint32_t mask;

    /* The rest are optional. */
    uint64_t *steps_taken; /* receives the work done */
    bool skips_enclosing;  /* a solid that it starts well inside is not hit */
    const struct convex
        *within; /* only parts that overlap this shape, which is relative to `from`, are hit */
    bool (*accepts)(void *context, const struct shape_cast_hit *hit);
    void *context;
};

/* Finds the first hit on each id, keeps the nearest `capacity` of them sorted by distance and then id, and
 * returns their count. The world's infinite floor, if it has one, has id 0 and layer 1. `truncated` is set if
 * the cast ran out of its work budget, and so may have missed a hit. */
uint32_t cast_against_geometry(const struct static_geometry *geometry, const struct step_params *params,
                               const struct shape_cast *input, struct shape_cast_hit *hits, uint32_t capacity,
                               bool *truncated);

/* ---- Lines of sight ---- */

/* A primitive, a plane, or else a triangle whose corners are relative to `origin`. */
struct cast_part {
    const struct primitive *primitive;
    const struct plane *plane;
    const double *origin;
    dvec3 corners[3];
    uint32_t id;
};

/* What a series of lines have in common. Set the first four members, and zero the rest. */
struct sight {
    const struct static_geometry *geometry;
    const struct step_params *params;
    float time; /* into the frame, for the obstacles' poses */
    uint32_t mask;
    uint64_t steps;    /* the work done so far */
    bool is_truncated; /* some line has run out of its work budget, and was taken to be blocked */
    /* What blocked the last line. It is tested first, since it is likely to block the next one too. */
    bool has_occluder;
    struct cast_part occluder;
};

#define SIGHT_SKIPS_NO_ID UINT64_MAX

/* Whether no geometry, other than that with `skipped_id`, is between two points. A line may start or end on a
 * surface. It is not blocked by a solid that it starts well inside, such as a tower, nor by the infinite
 * floor, since agents with a floor of their own may be under that. */
bool line_is_clear(struct sight *sight, dvec3 from, dvec3 to, uint64_t skipped_id);
