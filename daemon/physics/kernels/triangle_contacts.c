/* The narrow phase of one character against its nearby triangles, with a triangle in each lane. Points are
 * measured from the character's feet. geometry/collider.h describes the shape. */
#include "daemon/physics/geometry/collider.h"
#include "daemon/physics/kernels/block.h"

struct triangles {
    lanes3 corners[3], normal;
    lanes height; /* of the feet over the plane, along the normal */
};

struct triangle_contacts {
    lanes gap;
    lanes3 normal, point;
    words kind;
};

INLINE lanes3 splat3(vec3 vector) {
    return (lanes3){lanes_splat(vector.x), lanes_splat(vector.y), lanes_splat(vector.z)};
}

INLINE lanes3 cross3(lanes3 a, lanes3 b) {
    return (lanes3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

INLINE lanes clamp_up_to(lanes value, float max) { return lanes_at_most(lanes_positive(value), max); }

INLINE struct triangle_contacts select_contacts(words mask, const struct triangle_contacts *yes,
                                                const struct triangle_contacts *no) {
    return (struct triangle_contacts){lanes_select(mask, yes->gap, no->gap), select3(mask, yes->normal, no->normal),
                                      select3(mask, yes->point, no->point), words_select(mask, yes->kind, no->kind)};
}

/* Twice that of the feet and an edge, seen from above. Two triangles get exactly opposite areas from an edge
 * that they share. */
INLINE lanes level_area(lanes3 from, lanes3 to) { return from.x * to.y - from.y * to.x; }

INLINE words lies_under_feet(const struct triangles *triangles) {
    const lanes3 *corners = triangles->corners;
    const lanes least_area = lanes_min(lanes_min(level_area(corners[0], corners[1]), level_area(corners[1], corners[2])),
                                       level_area(corners[2], corners[0]));
    return ~lanes_under(least_area, 0.0f) & lanes_over(triangles->normal.z, 0.0f);
}

/* ---- The capsule ---- */

struct nearest_points {
    lanes squared; /* of the distance */
    lanes3 point;  /* on the triangle */
    lanes height;  /* on the spine */
    lanes level_squared; /* of the least distance, seen from above */
};

/* Takes the edge's nearest point to the spine, if it is nearer than the best so far. */
INLINE void try_edge(const struct character_shape *shape, lanes3 from, lanes3 to, struct nearest_points *best) {
    const lanes3 edge = sub3(to, from);
    const lanes level_squared = edge.x * edge.x + edge.y * edge.y, along = -(edge.x * from.x + edge.y * from.y);
    const lanes from_above = clamp_up_to(along / lanes_at_least(level_squared, TINY_LENGTH), 1.0f);
    const lanes guess = shape->radius + clamp_up_to(from.z + edge.z * from_above - shape->radius, shape->spine);
    const lanes share =
        clamp_up_to((along + edge.z * (guess - from.z)) / (level_squared + edge.z * edge.z + TINY_LENGTH), 1.0f);
    const lanes3 point = add3(from, scale3(edge, share));
    const lanes height = shape->radius + clamp_up_to(point.z - shape->radius, shape->spine);
    const lanes squared = point.x * point.x + point.y * point.y + (height - point.z) * (height - point.z);
    const lanes x = from.x + edge.x * from_above, y = from.y + edge.y * from_above;
    const words nearer = lanes_less(squared, best->squared);
    *best = (struct nearest_points){lanes_min(squared, best->squared), select3(nearer, point, best->point),
                                    lanes_select(nearer, height, best->height), lanes_min(x * x + y * y, best->level_squared)};
}

/* Whether a point of the spine lies over the triangle, along its normal. */
INLINE words lies_over(const struct triangles *triangles, lanes height) {
    words outside = words_splat(0);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        outside |= lanes_over(dot3(cross3(edge, (lanes3){from.x, from.y, from.z - height}), triangles->normal), 0.0f);
    }
    return ~outside;
}

INLINE struct nearest_points nearest_on_edges(const struct character_shape *shape, const struct triangles *triangles) {
    struct nearest_points best = {.squared = lanes_splat(FAR_GAP), .level_squared = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_edge(shape, triangles->corners[i], triangles->corners[(i + 1) % 3], &best);
    return best;
}

INLINE struct triangle_contacts edge_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles, struct nearest_points best) {
    const lanes distance = lanes_sqrt(best.squared);
    const lanes3 offset = {-best.point.x, -best.point.y, best.height - best.point.z};
    const lanes3 normal = select3(lanes_over(distance, 1e-4f * shape->radius),
                                  scale3(offset, 1.0f / lanes_at_least(distance, TINY_LENGTH)), triangles->normal);
    const words is_face = lanes_over(lanes_abs(dot3(normal, triangles->normal)), 0.99999f);
    return (struct triangle_contacts){distance - shape->radius, normal, best.point,
                                      words_select(is_face, words_splat(CONTACT_FACE), words_splat(CONTACT_EDGE))};
}

/* A spine that passes through a triangle belongs on the side that has its middle. */
INLINE struct triangle_contacts capsule_contacts(const struct character_shape *shape,
                                                 const struct triangles *triangles, struct nearest_points best) {
    const lanes3 normal = triangles->normal;
    const lanes low = triangles->height + normal.z * shape->radius, high = low + normal.z * shape->spine;
    const lanes nearest = shape->radius + clamp_up_to(-low / lanes_at_least(normal.z, TINY_LENGTH), shape->spine);
    const lanes side = lanes_select(lanes_under(low + high, 0.0f), -lanes_one(), lanes_one());
    const lanes off_plane = triangles->height + normal.z * nearest;
    const struct triangle_contacts faces = {
        lanes_min(low * side, high * side) - shape->radius,
        scale3(normal, side),
        {-normal.x * off_plane, -normal.y * off_plane, nearest - normal.z * off_plane},
        words_splat(CONTACT_FACE)};
    const struct triangle_contacts edges = edge_contacts(shape, triangles, best);
    return select_contacts(lies_over(triangles, nearest), &faces, &edges);
}

/* ---- The cone ---- */

struct cone_support {
    lanes clearance; /* of the cone over the point, straight up */
    lanes3 point;
};

/* Takes the edge's point that would first touch the cone if that were lowered. With the cone's slope k, the
 * edge's slope m and the edge's level distance d, it lies d m / sqrt(k^2 - m^2) past the nearest point. */
INLINE void try_rim(float slope, lanes3 from, lanes3 to, struct cone_support *best) {
    const lanes3 edge = sub3(to, from);
    const lanes level_squared = edge.x * edge.x + edge.y * edge.y, along = -(edge.x * from.x + edge.y * from.y);
    const lanes root = lanes_sqrt(lanes_at_least(slope * slope * level_squared - edge.z * edge.z, TINY_LENGTH));
    const lanes share = clamp_up_to(
        (along * root + lanes_abs(level_area(from, to)) * edge.z) / lanes_at_least(root * level_squared, 1e-36f), 1.0f);
    const lanes3 point = add3(from, scale3(edge, share));
    const lanes clearance = slope * length_of(true, point) - point.z;
    const words lower = lanes_less(clearance, best->clearance);
    *best = (struct cone_support){lanes_min(clearance, best->clearance), select3(lower, point, best->point)};
}

INLINE struct triangle_contacts cone_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles, words is_over) {
    struct cone_support best = {.clearance = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_rim(shape->slope_tangent, triangles->corners[i], triangles->corners[(i + 1) % 3], &best);
    const lanes distance = length_of(true, best.point);
    const lanes outward = -shape->slope_tangent * shape->slope_cosine / lanes_at_least(distance, TINY_LENGTH);
    const struct triangle_contacts rims = {
        best.clearance * shape->slope_cosine,
        {best.point.x * outward, best.point.y * outward, lanes_splat(shape->slope_cosine)},
        best.point,
        words_splat(CONTACT_CONE)};
    const lanes under = -triangles->height / lanes_at_least(triangles->normal.z, shape->slope_cosine);
    const struct triangle_contacts faces = {
        triangles->height, triangles->normal, {lanes_zero(), lanes_zero(), under}, words_splat(CONTACT_FEET)};
    return select_contacts(is_over, &faces, &rims);
}

/* ---- A packet ---- */

/* Lanes past the last triangle get a plain one, so that stale memory cannot make them slow. */
INLINE struct triangles load_triangles(const struct triangle_packet *packet, uint32_t lane, words used,
                                       lanes3 feet) {
    struct triangles triangles;
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        triangles.corners[i] = sub3(where3(used, load3(&packet->corners[i][0][lane])), feet);
    triangles.normal = where3(used, load3(&packet->normal[0][lane]));
    triangles.height = lanes_where(used, lanes_load(&packet->offset[lane])) + dot3(triangles.normal, feet);
    return triangles;
}

/* Each contact's plane separates the shape from its triangle, so the one with the larger gap is the better. */
INLINE struct triangle_contacts collide_packet(const struct collider *collider,
                                               const struct triangles *triangles) {
    const struct character_shape *shape = &collider->shape;
    const struct nearest_points nearest = nearest_on_edges(shape, triangles);
    struct triangle_contacts contacts = capsule_contacts(shape, triangles, nearest);
    const float crack = FLUSH_SHARE * collider->view->rules->touch_distance;
    const words is_over = lies_under_feet(triangles) | lanes_under(nearest.level_squared, crack * crack);
    const words beyond = ~is_over & lanes_over(nearest.level_squared, collider->level_limit * collider->level_limit);
    contacts.gap = lanes_select(beyond, lanes_splat(FAR_GAP), contacts.gap);

    const words walkable = ~lanes_under(triangles->normal.z, shape->slope_cosine);
    if (!mask_any(walkable)) return contacts;
    const struct triangle_contacts cones = cone_contacts(shape, triangles, is_over);
    const words underfoot = is_over & lanes_over(triangles->height + triangles->normal.z * shape->radius, 0.0f);
    return select_contacts(walkable & (underfoot | lanes_less(contacts.gap, cones.gap)), &cones, &contacts);
}

void LANES_NAME(collide_triangles)(struct collider *collider) {
    const uint32_t count = collider->count - collider->first_triangle;
    const lanes3 feet = splat3(collider->feet);
    struct part_contacts *out = &collider->contacts;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        const words used = words_less(words_counting() + i, words_splat(count));
        const struct triangles triangles =
            load_triangles(&collider->packets[i / GROUP_SLOTS], i % GROUP_SLOTS, used, feet);
        const struct triangle_contacts contacts = collide_packet(collider, &triangles);
        const lanes3 point = add3(contacts.point, feet);
        const uint32_t first = collider->first_triangle + i;
        lanes_store(&out->gap[first], contacts.gap);
        lanes_store(&out->normal[0][first], contacts.normal.x);
        lanes_store(&out->normal[1][first], contacts.normal.y);
        lanes_store(&out->normal[2][first], contacts.normal.z);
        lanes_store(&out->point[0][first], point.x);
        lanes_store(&out->point[1][first], point.y);
        lanes_store(&out->point[2][first], point.z);
        words_store(&out->kind[first], contacts.kind);
    }
}
