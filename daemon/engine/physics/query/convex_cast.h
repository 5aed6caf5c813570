/* Casts a ray or a sphere against one convex part (see geometry/parts.h), by conservative advancement. A cast
 * without a direction is a distance query: its hit is the part's nearest point.
 *
 * Points are relative to the start of the cast, and `limit` is the greatest distance that is of interest. */
#pragma once
#include "daemon/engine/physics/query/overlap.h"

struct cast {
    dvec3 from;
    dvec3 direction, perpendicular[2]; /* an orthonormal basis */
    dvec3 per_direction;               /* 1 / direction, with HUGE_VALUE in place of infinity */
    double radius;
    double tolerance; /* a separation this small counts as contact */
    bool is_still;    /* it is a distance query, and `radius` is how far it still has to look */
};

struct cast_hit {
    double distance; /* 0 if the cast starts touching or inside the part */
    dvec3 point, normal;
};

/* An interval of distances along a cast. It is empty if enter > leave. */
struct cast_span {
    double enter, leave;
};

static inline struct cast_span cast_through_slab(struct cast_span span, double low, double high,
                                                 double per_direction) {
    const double a = low * per_direction, b = high * per_direction;
    return (struct cast_span){dmax(span.enter, dmin(a, b)), dmin(span.leave, dmax(a, b))};
}

/* The radius for tests against boxes. It is padded, so that rounding never culls a part that would be hit. */
static inline double cast_reach(const struct cast *cast) { return cast->radius + 4.0 * cast->tolerance; }

/* The slab test: returns an interval that includes every distance at which the cast can touch the box. */
static inline struct cast_span cast_through_box(const struct cast *cast, dvec3 low, dvec3 high,
                                                double limit) {
    const double reach = cast_reach(cast);
    struct cast_span span = {0.0, limit};
    span = cast_through_slab(span, low.x - reach, high.x + reach, cast->per_direction.x);
    span = cast_through_slab(span, low.y - reach, high.y + reach, cast->per_direction.y);
    return cast_through_slab(span, low.z - reach, high.z + reach, cast->per_direction.z);
}

/* Well below a float's precision at one metre, and well above a double's rounding error across the world. */
#define TOLERANCE_M 5e-8
#define HUGE_VALUE 1e200

/* A grazing cast halves its error in each iteration. Any other converges within a few. */
enum { MAX_ADVANCE_STEPS = 64 };

/* A point's signed distance from a shape, which is negative inside, and the gradient of that distance. */
struct gap {
    double distance;
    dvec3 normal;
};

struct aligned_box {
    dvec3 centre, half;
};

struct face {
    const dvec3 *corners;
    dvec3 normal;
};

static inline double inverse(double value) { return value == 0.0 ? HUGE_VALUE : 1.0 / value; }

static inline struct cast distance_query_begin(const double from[3], double limit, float metre) {
    return (struct cast){.from = dvec_at(from),
                         .per_direction = {HUGE_VALUE, HUGE_VALUE, HUGE_VALUE},
                         .radius = limit,
                         .tolerance = TOLERANCE_M * (double)metre,
                         .is_still = true};
}

static inline struct cast cast_begin(const double from[3], vec3 direction, float radius, float metre) {
    const dvec3 forward = dvec_unit(dvec_from(direction));
    const dvec3 other_axis = fabs(forward.z) < 0.5 ? (dvec3){0.0, 0.0, 1.0} : (dvec3){1.0, 0.0, 0.0};
    const dvec3 perpendicular = dvec_unit(dvec_cross(forward, other_axis));
    const double tolerance = TOLERANCE_M * (double)metre;
    return (struct cast){.from = dvec_at(from),
                         .direction = forward,
                         .perpendicular = {perpendicular, dvec_cross(forward, perpendicular)},
                         .per_direction = {inverse(forward.x), inverse(forward.y), inverse(forward.z)},
                         .radius = (double)radius > tolerance ? (double)radius : 0.0,
                         .tolerance = tolerance};
}

static inline bool nearest_point(struct gap gap, double limit, struct cast_hit *hit) {
    *hit = (struct cast_hit){dmax(gap.distance, 0.0), dvec_scale(gap.normal, -gap.distance), gap.normal};
    return hit->distance <= limit;
}

/* Newton's method on the separation s(t) at distance t: t += s / -(direction . normal). For a convex shape s
 * is convex, so no step passes the first contact, and once s stops decreasing the cast has missed. */
static inline bool conservative_advance(const struct cast *cast,
                                        struct gap (*gap_to)(const void *shape, dvec3 point),
                                        const void *shape, double limit, struct cast_hit *hit) {
    double travelled = 0.0;
    dvec3 centre = {0};
    struct gap gap = gap_to(shape, centre);
    if (cast->is_still) return nearest_point(gap, limit, hit);
    dvec3 last_normal = gap.normal;
    for (int step = 0; step < MAX_ADVANCE_STEPS && gap.distance - cast->radius > cast->tolerance; step++) {
        const double closing = -dvec_dot(cast->direction, gap.normal);
        if (!(closing > 0.0)) return false;
        travelled += (gap.distance - cast->radius) / closing;
        if (travelled > limit) return false;
        last_normal = gap.normal;
        centre = dvec_scale(cast->direction, travelled);
        gap = gap_to(shape, centre);
    }
    /* A ray that ends exactly on an edge may get a parallel face's normal. If so, keep the last one. */
    if (dvec_dot(cast->direction, gap.normal) < 0.0) last_normal = gap.normal;
    *hit = (struct cast_hit){travelled, dvec_add_scaled(centre, gap.normal, -gap.distance), last_normal};
    return true;
}

/* ---- Primitives ---- */

static inline double sign_of(double value) { return value < 0.0 ? -1.0 : 1.0; }

/* The signed distance to a box, given the point's signed distances from its +x, +y and +z faces. */
static inline struct gap gap_to_corner(dvec3 beyond) {
    const dvec3 outside = {dmax(beyond.x, 0.0), dmax(beyond.y, 0.0), dmax(beyond.z, 0.0)};
    const double distance = dvec_length(outside);
    if (distance > 0.0) return (struct gap){distance, dvec_scale(outside, 1.0 / distance)};
    if (beyond.z >= dmax(beyond.x, beyond.y)) return (struct gap){beyond.z, {0.0, 0.0, 1.0}};
    if (beyond.x >= beyond.y) return (struct gap){beyond.x, {1.0, 0.0, 0.0}};
    return (struct gap){beyond.y, {0.0, 1.0, 0.0}};
}

static inline struct gap gap_to_box(dvec3 half, dvec3 point) {
    const struct gap gap =
        gap_to_corner(dvec_sub((dvec3){fabs(point.x), fabs(point.y), fabs(point.z)}, half));
    return (struct gap){
        gap.distance,
        {gap.normal.x * sign_of(point.x), gap.normal.y * sign_of(point.y), gap.normal.z * sign_of(point.z)}};
}

static inline struct gap gap_to_cylinder(dvec3 half, dvec3 point) {
    const double radial = sqrt(point.x * point.x + point.y * point.y);
    const double x = radial > 0.0 ? point.x / radial : 1.0, y = radial > 0.0 ? point.y / radial : 0.0;
    const struct gap gap = gap_to_corner((dvec3){radial - half.x, -HUGE_VALUE, fabs(point.z) - half.z});
    return (struct gap){gap.distance, {gap.normal.x * x, gap.normal.x * y, gap.normal.z * sign_of(point.z)}};
}

static inline struct gap gap_to_sphere(double radius, dvec3 point) {
    const double radial = dvec_length(point);
    return (struct gap){radial - radius,
                        radial > 0.0 ? dvec_scale(point, 1.0 / radial) : (dvec3){0.0, 0.0, 1.0}};
}

static inline struct gap gap_to_primitive(const void *shape, dvec3 point) {
    const struct convex *primitive = shape;
    const dvec3 offset = dvec_sub(point, primitive->centre), *axes = primitive->axes;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) return gap_to_sphere(primitive->half.x, offset);

    const dvec3 local = {dvec_dot(offset, axes[0]), dvec_dot(offset, axes[1]), dvec_dot(offset, axes[2])};
    const struct gap gap = primitive->shape == JOSTLE_SHAPE_BOX ? gap_to_box(primitive->half, local)
                                                                : gap_to_cylinder(primitive->half, local);
    const dvec3 in_xy = dvec_add_scaled(dvec_scale(axes[0], gap.normal.x), axes[1], gap.normal.y);
    return (struct gap){gap.distance, dvec_add_scaled(in_xy, axes[2], gap.normal.z)};
}

/* Each cast_at function returns false if there is no hit within `limit`. */
static inline bool cast_at_primitive(const struct cast *cast, const struct convex *primitive, double limit,
                                     struct cast_hit *hit) {
    return conservative_advance(cast, gap_to_primitive, primitive, limit, hit);
}

static inline struct gap gap_to_aligned_box(const void *shape, dvec3 point) {
    const struct aligned_box *box = shape;
    return gap_to_box(box->half, dvec_sub(point, box->centre));
}

/* Returns a lower bound on the distance of any hit within the box, or infinity if it exceeds `limit`. */
static inline double cast_into_box(const struct cast *cast, dvec3 low, dvec3 high, double limit) {
    const struct cast_span span = cast_through_box(cast, low, high, limit);
    if (span.enter > span.leave) return (double)INFINITY;
    if (!cast->is_still && cast->radius < dmax(high.x - low.x, high.y - low.y)) return span.enter;

    /* The slab test treats the sphere as a cube, so a large sphere would enter many small boxes at once. */
    const double margin = 4.0 * cast->tolerance;
    const dvec3 half = dvec_add_scaled((dvec3){margin, margin, margin}, dvec_sub(high, low), 0.5);
    const struct aligned_box box = {dvec_scale(dvec_add(low, high), 0.5), half};
    struct cast_hit hit;
    return conservative_advance(cast, gap_to_aligned_box, &box, span.leave, &hit) ? hit.distance
                                                                                  : (double)INFINITY;
}

/* ---- Planes ---- */

static inline bool cast_at_plane(const struct cast *cast, const struct plane *plane, double limit,
                                 struct cast_hit *hit) {
    const dvec3 normal = dvec_unit(dvec_from(plane->normal));
    const double height = dvec_dot(dvec_sub(cast->from, dvec_at(plane->point)), normal);
    if (cast->is_still) return nearest_point((struct gap){height, normal}, limit, hit);
    if (height - cast->radius <= cast->tolerance) {
        *hit = (struct cast_hit){0.0, dvec_scale(normal, -height), normal};
        return true;
    }
    const double closing = -dvec_dot(cast->direction, normal);
    if (!(closing > 0.0)) return false;
    const double travelled = (height - cast->radius) / closing;
    *hit = (struct cast_hit){
        travelled, dvec_add_scaled(dvec_scale(cast->direction, travelled), normal, -cast->radius), normal};
    return travelled <= limit;
}

/* ---- Triangles ---- */

static inline dvec3 normal_of(const dvec3 corners[3]) {
    return dvec_unit(dvec_cross(dvec_sub(corners[1], corners[0]), dvec_sub(corners[2], corners[0])));
}

static inline struct gap gap_to_face(const void *shape, dvec3 point) {
    const struct face *face = shape;
    dvec3 nearest = {0};
    double nearest_squared = (double)INFINITY;
    for (int i = 0; i < 3; i++) {
        const dvec3 edge = dvec_sub(face->corners[(i + 1) % 3], face->corners[i]);
        const dvec3 offset = dvec_sub(point, face->corners[i]);
        if (dvec_dot(dvec_cross(edge, offset), face->normal) >= 0.0) continue;
        const double t = dclamp(dvec_dot(offset, edge) / dvec_dot(edge, edge), 0.0, 1.0);
        const dvec3 away = dvec_add_scaled(offset, edge, -t);
        if (dvec_dot(away, away) >= nearest_squared) continue;
        nearest = away;
        nearest_squared = dvec_dot(away, away);
    }
    if (nearest_squared > 0.0 && nearest_squared < (double)INFINITY)
        return (struct gap){sqrt(nearest_squared), dvec_unit(nearest)};
    const double height = dvec_dot(dvec_sub(point, face->corners[0]), face->normal);
    return (struct gap){fabs(height), dvec_scale(face->normal, sign_of(height))};
}

/* A watertight test. Each corner is projected along the ray independently, so two triangles that share an
 * edge agree on which side of it the ray passes. The weights are barycentric, but not normalised. */
static inline bool ray_hits_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
                                     struct cast_hit *hit) {
    double x[3], y[3];
    for (int i = 0; i < 3; i++) {
        x[i] = dvec_dot(corners[i], cast->perpendicular[0]);
        y[i] = dvec_dot(corners[i], cast->perpendicular[1]);
    }
    const dvec3 weights = {x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]};
    const bool any_negative = dmin(dmin(weights.x, weights.y), weights.z) < 0.0;
    const bool any_positive = dmax(dmax(weights.x, weights.y), weights.z) > 0.0;
    if (any_negative == any_positive) return false;

    const dvec3 depths = {dvec_dot(corners[0], cast->direction), dvec_dot(corners[1], cast->direction),
                          dvec_dot(corners[2], cast->direction)};
    const double travelled = dvec_dot(weights, depths) / (weights.x + weights.y + weights.z);
    if (travelled < -cast->tolerance || travelled > limit) return false;
    const dvec3 normal = normal_of(corners);
    *hit = (struct cast_hit){travelled > cast->tolerance ? travelled : 0.0,
                             dvec_scale(cast->direction, travelled),
                             dvec_scale(normal, -sign_of(dvec_dot(normal, cast->direction)))};
    return true;
}

/* No ray slips between triangles whose shared corners are bitwise equal. */
static inline bool cast_at_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
                                    struct cast_hit *hit) {
    if (cast->radius == 0.0 && !cast->is_still) return ray_hits_triangle(cast, corners, limit, hit);
    const struct face face = {corners, normal_of(corners)};
    return conservative_advance(cast, gap_to_face, &face, limit, hit);
}
