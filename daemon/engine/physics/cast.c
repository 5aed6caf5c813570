#include "daemon/engine/physics/cast.h"

/* Well under what a float shows of a metre, and well over what a double loses across the world. */
#define TOLERANCE_M 5e-8
#define NEARLY_ENDLESS 1e200

/* A graze halves its error in each step; any other approach ends within a few. */
enum { MOST_STEPS = 64 };

/* From a shape's surface to a point: negative inside. */
struct gap {
    double distance;
    dvec3 normal;
};

struct posed_solid {
    dvec3 centre, axes[3], half;
    uint32_t shape;
};

struct aligned_box {
    dvec3 centre, half;
};

struct face {
    const dvec3 *corners;
    dvec3 normal;
};

static double inverse(double value) { return value == 0.0 ? NEARLY_ENDLESS : 1.0 / value; }

struct cast cast_begin(const double from[3], vec3 direction, float radius, float metre) {
    const dvec3 ahead = dvec_unit(dvec_from(direction));
    const dvec3 aside = fabs(ahead.z) < 0.5 ? (dvec3){0.0, 0.0, 1.0} : (dvec3){1.0, 0.0, 0.0};
    const dvec3 across = dvec_unit(dvec_cross(ahead, aside));
    const double tolerance = TOLERANCE_M * (double)metre;
    return (struct cast){.from = dvec_at(from),
                         .direction = ahead,
                         .across = {across, dvec_cross(ahead, across)},
                         .per_direction = {inverse(ahead.x), inverse(ahead.y), inverse(ahead.z)},
                         .radius = (double)radius > tolerance ? (double)radius : 0.0,
                         .tolerance = tolerance};
}

/* Newton's method on the gap. The gap to a convex shape is a convex function of the distance gone, so no step
 * can pass the first touch, and once the gap stops closing it never will again. */
static inline bool advance(const struct cast *cast, struct gap (*gap_to)(const void *shape, dvec3 point),
                           const void *shape, double limit, struct cast_touch *touch) {
    double gone = 0.0;
    dvec3 centre = {0};
    struct gap gap = gap_to(shape, centre);
    dvec3 facing = gap.normal;
    for (int step = 0; step < MOST_STEPS && gap.distance - cast->radius > cast->tolerance; step++) {
        const double closing = -dvec_dot(cast->direction, gap.normal);
        if (!(closing > 0.0)) return false;
        gone += (gap.distance - cast->radius) / closing;
        if (gone > limit) return false;
        facing = gap.normal;
        centre = dvec_scale(cast->direction, gone);
        gap = gap_to(shape, centre);
    }
    /* A ray that ends exactly on an edge may be given the face that it only runs along. */
    if (dvec_dot(cast->direction, gap.normal) < 0.0) facing = gap.normal;
    *touch = (struct cast_touch){gone, dvec_add_scaled(centre, gap.normal, -gap.distance), facing};
    return true;
}

/* ---- Solids ---- */

static double sign_of(double value) { return value < 0.0 ? -1.0 : 1.0; }

/* From how far a point is beyond each of a box's three positive faces. */
static struct gap gap_to_corner(dvec3 beyond) {
    const dvec3 outside = {dmost(beyond.x, 0.0), dmost(beyond.y, 0.0), dmost(beyond.z, 0.0)};
    const double distance = dvec_length(outside);
    if (distance > 0.0) return (struct gap){distance, dvec_scale(outside, 1.0 / distance)};
    if (beyond.z >= dmost(beyond.x, beyond.y)) return (struct gap){beyond.z, {0.0, 0.0, 1.0}};
    if (beyond.x >= beyond.y) return (struct gap){beyond.x, {1.0, 0.0, 0.0}};
    return (struct gap){beyond.y, {0.0, 1.0, 0.0}};
}

static struct gap gap_to_box(dvec3 half, dvec3 point) {
    const struct gap gap =
        gap_to_corner(dvec_sub((dvec3){fabs(point.x), fabs(point.y), fabs(point.z)}, half));
    return (struct gap){
        gap.distance,
        {gap.normal.x * sign_of(point.x), gap.normal.y * sign_of(point.y), gap.normal.z * sign_of(point.z)}};
}

static struct gap gap_to_cylinder(dvec3 half, dvec3 point) {
    const double out = sqrt(point.x * point.x + point.y * point.y);
    const double x = out > 0.0 ? point.x / out : 1.0, y = out > 0.0 ? point.y / out : 0.0;
    const struct gap gap = gap_to_corner((dvec3){out - half.x, -NEARLY_ENDLESS, fabs(point.z) - half.z});
    return (struct gap){gap.distance, {gap.normal.x * x, gap.normal.x * y, gap.normal.z * sign_of(point.z)}};
}

static struct gap gap_to_sphere(double radius, dvec3 point) {
    const double out = dvec_length(point);
    return (struct gap){out - radius, out > 0.0 ? dvec_scale(point, 1.0 / out) : (dvec3){0.0, 0.0, 1.0}};
}

static struct gap gap_to_solid(const void *shape, dvec3 point) {
    const struct posed_solid *solid = shape;
    const dvec3 offset = dvec_sub(point, solid->centre), *axes = solid->axes;
    if (solid->shape == JOSTLE_SHAPE_SPHERE) return gap_to_sphere(solid->half.x, offset);

    const dvec3 own = {dvec_dot(offset, axes[0]), dvec_dot(offset, axes[1]), dvec_dot(offset, axes[2])};
    const struct gap gap =
        solid->shape == JOSTLE_SHAPE_BOX ? gap_to_box(solid->half, own) : gap_to_cylinder(solid->half, own);
    const dvec3 across = dvec_add_scaled(dvec_scale(axes[0], gap.normal.x), axes[1], gap.normal.y);
    return (struct gap){gap.distance, dvec_add_scaled(across, axes[2], gap.normal.z)};
}

bool cast_at_solid(const struct cast *cast, const struct solid *solid, float time, double limit,
                   struct cast_touch *touch) {
    vec3 axes[3];
    const vec3 shift = solid_pose_after(solid, time, axes);
    const struct posed_solid posed = {
        .centre = dvec_add(dvec_sub(dvec_at(solid->centre), cast->from), dvec_from(shift)),
        .axes = {dvec_from(axes[0]), dvec_from(axes[1]), dvec_from(axes[2])},
        .half = dvec_from(solid->half),
        .shape = solid->shape};
    return advance(cast, gap_to_solid, &posed, limit, touch);
}

static struct gap gap_to_aligned_box(const void *shape, dvec3 point) {
    const struct aligned_box *box = shape;
    return gap_to_box(box->half, dvec_sub(point, box->centre));
}

double cast_into_box(const struct cast *cast, dvec3 low, dvec3 high, double limit) {
    const struct cast_span span = cast_through_box(cast, low, high, limit);
    if (span.enter > span.leave) return (double)INFINITY;
    if (cast->radius < dmost(high.x - low.x, high.y - low.y)) return span.enter;

    /* Slabs take the sphere for a cube, which would let a large one meet very many small boxes at once. */
    const double margin = 4.0 * cast->tolerance;
    const dvec3 half = dvec_add_scaled((dvec3){margin, margin, margin}, dvec_sub(high, low), 0.5);
    const struct aligned_box box = {dvec_scale(dvec_add(low, high), 0.5), half};
    struct cast_touch touch;
    return advance(cast, gap_to_aligned_box, &box, span.leave, &touch) ? touch.distance : (double)INFINITY;
}

/* ---- Planes ---- */

bool cast_at_plane(const struct cast *cast, const struct plane *plane, double limit,
                   struct cast_touch *touch) {
    const dvec3 normal = dvec_unit(dvec_from(plane->normal));
    const double height = dvec_dot(dvec_sub(cast->from, dvec_at(plane->point)), normal);
    if (height - cast->radius <= cast->tolerance) {
        *touch = (struct cast_touch){0.0, dvec_scale(normal, -height), normal};
        return true;
    }
    const double closing = -dvec_dot(cast->direction, normal);
    if (!(closing > 0.0)) return false;
    const double gone = (height - cast->radius) / closing;
    *touch = (struct cast_touch){
        gone, dvec_add_scaled(dvec_scale(cast->direction, gone), normal, -cast->radius), normal};
    return gone <= limit;
}

/* ---- Triangles ---- */

static dvec3 normal_of(const dvec3 corners[3]) {
    return dvec_unit(dvec_cross(dvec_sub(corners[1], corners[0]), dvec_sub(corners[2], corners[0])));
}

static struct gap gap_to_face(const void *shape, dvec3 point) {
    const struct face *face = shape;
    dvec3 nearest = {0};
    double nearest_squared = (double)INFINITY;
    for (int i = 0; i < 3; i++) {
        const dvec3 edge = dvec_sub(face->corners[(i + 1) % 3], face->corners[i]);
        const dvec3 offset = dvec_sub(point, face->corners[i]);
        if (dvec_dot(dvec_cross(edge, offset), face->normal) >= 0.0) continue;
        const double share = dclamp(dvec_dot(offset, edge) / dvec_dot(edge, edge), 0.0, 1.0);
        const dvec3 away = dvec_add_scaled(offset, edge, -share);
        if (dvec_dot(away, away) >= nearest_squared) continue;
        nearest = away;
        nearest_squared = dvec_dot(away, away);
    }
    if (nearest_squared > 0.0 && nearest_squared < (double)INFINITY)
        return (struct gap){sqrt(nearest_squared), dvec_unit(nearest)};
    const double height = dvec_dot(dvec_sub(point, face->corners[0]), face->normal);
    return (struct gap){fabs(height), dvec_scale(face->normal, sign_of(height))};
}

/* Each corner is seen along the ray by itself, so neighbours agree on which side of their edge the ray is. */
static bool pierce(const struct cast *cast, const dvec3 corners[3], double limit, struct cast_touch *touch) {
    double x[3], y[3];
    for (int i = 0; i < 3; i++) {
        x[i] = dvec_dot(corners[i], cast->across[0]);
        y[i] = dvec_dot(corners[i], cast->across[1]);
    }
    const dvec3 weights = {x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]};
    const bool any_negative = dleast(dleast(weights.x, weights.y), weights.z) < 0.0;
    const bool any_positive = dmost(dmost(weights.x, weights.y), weights.z) > 0.0;
    if (any_negative == any_positive) return false;

    const dvec3 depths = {dvec_dot(corners[0], cast->direction), dvec_dot(corners[1], cast->direction),
                          dvec_dot(corners[2], cast->direction)};
    const double gone = dvec_dot(weights, depths) / (weights.x + weights.y + weights.z);
    if (gone < -cast->tolerance || gone > limit) return false;
    const dvec3 normal = normal_of(corners);
    *touch = (struct cast_touch){gone > cast->tolerance ? gone : 0.0, dvec_scale(cast->direction, gone),
                                 dvec_scale(normal, -sign_of(dvec_dot(normal, cast->direction)))};
    return true;
}

bool cast_at_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
                      struct cast_touch *touch) {
    if (cast->radius == 0.0) return pierce(cast, corners, limit, touch);
    const struct face face = {corners, normal_of(corners)};
    return advance(cast, gap_to_face, &face, limit, touch);
}
