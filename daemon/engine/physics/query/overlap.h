/* Tests whether two convex shapes overlap, with the Gilbert-Johnson-Keerthi (GJK) algorithm. Both must be
 * given relative to the same point, which should be near them. */
#pragma once
#include "daemon/engine/physics/geometry/parts.h"

enum { SHAPE_TRIANGLE = JOSTLE_SHAPE_CYLINDER + 1 };

/* A box may have half extents of 0, which make it a segment or a point. */
struct convex {
    uint32_t shape; /* JOSTLE_SHAPE_* or SHAPE_TRIANGLE */
    dvec3 centre, half;
    union {
        dvec3 axes[3];    /* as in struct primitive */
        dvec3 corners[3]; /* of a triangle, which has no centre and no half extents */
    };
};

/* Returns the primitive in its pose at `time` into the frame. */
static inline struct convex convex_of_primitive(const struct primitive *primitive, float time, dvec3 origin) {
    vec3 axes[3];
    const vec3 shift = primitive_pose_after(primitive, time, axes);
    return (struct convex){.shape = primitive->shape,
                           .centre = dvec_add(dvec_sub(dvec_at(primitive->centre), origin), dvec_from(shift)),
                           .half = dvec_from(primitive->half),
                           .axes = {dvec_from(axes[0]), dvec_from(axes[1]), dvec_from(axes[2])}};
}

/* The support function: returns the shape's farthest point along a direction, which must not be zero. */
dvec3 convex_support(const struct convex *convex, dvec3 direction);

/* Whether the shapes are at most `margin` apart. */
bool convexes_overlap(const struct convex *a, const struct convex *b, double margin);
