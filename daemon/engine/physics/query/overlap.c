#include "daemon/engine/physics/query/overlap.h"

/* Flat shapes need a few iterations. Curved ones that reach this many are too close to tell apart. */
enum { MAX_ITERATIONS = 64 };

dvec3 convex_support(const struct convex *convex, dvec3 direction) {
    const dvec3 *axes = convex->axes, half = convex->half;
    if (convex->shape == JOSTLE_SHAPE_SPHERE)
        return dvec_add_scaled(convex->centre, dvec_unit(direction), half.x);
    const double x = dvec_dot(direction, axes[0]), y = dvec_dot(direction, axes[1]),
                 z = dvec_dot(direction, axes[2]);
    if (convex->shape == SHAPE_TRIANGLE) return convex->corners[x >= dmax(y, z) ? 0 : y >= z ? 1 : 2];

    dvec3 local = {x < 0.0 ? -half.x : half.x, y < 0.0 ? -half.y : half.y, z < 0.0 ? -half.z : half.z};
    if (convex->shape == JOSTLE_SHAPE_CYLINDER) {
        const double radial = sqrt(x * x + y * y), scale = radial > 0.0 ? half.x / radial : 0.0;
        local = (dvec3){x * scale, y * scale, local.z};
    }
    return dvec_add_scaled(
        dvec_add_scaled(dvec_add_scaled(convex->centre, axes[0], local.x), axes[1], local.y), axes[2],
        local.z);
}

/* Points of the Minkowski difference, the newest first. */
struct simplex {
    uint32_t count;
    dvec3 points[4];
};

static bool contains_origin(const dvec3 points[4]) {
    const dvec3 ab = dvec_cross(points[0], points[1]), cd = dvec_cross(points[2], points[3]);
    const double volumes[4] = {dvec_dot(points[1], cd), -dvec_dot(points[0], cd), dvec_dot(ab, points[3]),
                               -dvec_dot(ab, points[2])};
    return dmin(dmin(volumes[0], volumes[1]), dmin(volumes[2], volumes[3])) > 0.0 ||
           dmax(dmax(volumes[0], volumes[1]), dmax(volumes[2], volumes[3])) < 0.0;
}

/* Projects the origin onto the simplex's line or plane. Returns false unless that is within the simplex. */
static bool project_origin(const struct simplex *simplex, dvec3 *projection) {
    const dvec3 *points = simplex->points;
    *projection = simplex->count == 4 ? (dvec3){0.0, 0.0, 0.0} : points[0];
    if (simplex->count == 1) return true;
    if (simplex->count == 4) return contains_origin(points);
    const dvec3 edge = dvec_sub(points[1], points[0]);
    if (simplex->count == 2) {
        if (!(dvec_dot(points[0], edge) < 0.0 && dvec_dot(points[1], edge) > 0.0)) return false;
        /* Cross products keep the result perpendicular to a long edge that passes near the origin. */
        *projection = dvec_scale(dvec_cross(edge, dvec_cross(points[0], edge)), 1.0 / dvec_dot(edge, edge));
        return true;
    }
    const dvec3 normal = dvec_cross(edge, dvec_sub(points[2], points[0]));
    for (uint32_t i = 0; i < 3; i++)
        if (!(dvec_dot(dvec_cross(points[i], points[(i + 1) % 3]), normal) > 0.0)) return false;
    *projection = dvec_scale(normal, dvec_dot(points[0], normal) / dvec_dot(normal, normal));
    return true;
}

/* Adds a point, keeps only the face that is nearest the origin, and returns that face's nearest point. */
static dvec3 add_point(struct simplex *simplex, dvec3 point) {
    const struct simplex old = *simplex;
    dvec3 nearest = point;
    *simplex = (struct simplex){1, {point}};
    for (uint32_t subset = 1; subset < 1U << old.count; subset++) {
        struct simplex face = {1, {point}};
        for (uint32_t i = 0; i < old.count; i++)
            if (subset >> i & 1U) face.points[face.count++] = old.points[i];
        dvec3 projection;
        if (!project_origin(&face, &projection) ||
            dvec_dot(projection, projection) >= dvec_dot(nearest, nearest))
            continue;
        nearest = projection;
        *simplex = face;
    }
    return nearest;
}

bool convexes_overlap(const struct convex *a, const struct convex *b, double margin) {
    struct simplex simplex = {.count = 0};
    dvec3 nearest = {0.0, 0.0, 1.0};
    for (uint32_t i = 0; i < MAX_ITERATIONS; i++) {
        const dvec3 point =
            dvec_sub(convex_support(a, dvec_scale(nearest, -1.0)), convex_support(b, nearest));
        if (dvec_dot(point, nearest) > margin * dvec_length(nearest)) return false;
        nearest = add_point(&simplex, point);
        if (dvec_dot(nearest, nearest) <= margin * margin) return true;
    }
    return true;
}
