/* The narrow phase of one character against its nearby triangles, with a triangle in each lane. Points are
 * measured from the character's feet. geometry/collider.h describes the shape. */
#include "daemon/physics/dvec.h"
#include "daemon/physics/geometry/collider.h"
#include "daemon/physics/kernels/block.h"

#define FAR_CORNER_M 64.0f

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
    return (struct triangle_contacts){
        lanes_select(mask, yes->gap, no->gap), select3(mask, yes->normal, no->normal),
        select3(mask, yes->point, no->point), words_select(mask, yes->kind, no->kind)};
}

/* Twice that of the feet and an edge, seen from above. */
INLINE lanes level_area(lanes3 from, lanes3 to) { return from.x * to.y - from.y * to.x; }

INLINE lanes min3(lanes a, lanes b, lanes c) { return lanes_min(lanes_min(a, b), c); }
INLINE lanes max3(lanes a, lanes b, lanes c) { return lanes_max(lanes_max(a, b), c); }

/* Feet within a crack's width of a triangle count as over it. */
INLINE words lies_under_feet(const struct triangles *triangles, float crack) {
    const lanes3 *corners = triangles->corners;
    words outside = lanes_over(min3(corners[0].x, corners[1].x, corners[2].x), crack) |
                    lanes_under(max3(corners[0].x, corners[1].x, corners[2].x), -crack) |
                    lanes_over(min3(corners[0].y, corners[1].y, corners[2].y), crack) |
                    lanes_under(max3(corners[0].y, corners[1].y, corners[2].y), -crack);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = corners[i], to = corners[(i + 1) % 3];
        outside |= lanes_less(level_area(from, to),
                              -crack * lanes_max(lanes_abs(to.x - from.x), lanes_abs(to.y - from.y)));
    }
    return ~outside;
}

/* The square of the least distance from the feet to the rim, seen from above. */
INLINE lanes level_distance_squared(const struct triangles *triangles) {
    lanes least_squared = lanes_splat(FAR_GAP);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        const lanes share = clamp_up_to(-(edge.x * from.x + edge.y * from.y) /
                                            lanes_at_least(edge.x * edge.x + edge.y * edge.y, TINY_LENGTH),
                                        1.0f);
        const lanes x = from.x + edge.x * share, y = from.y + edge.y * share;
        least_squared = lanes_min(x * x + y * y, least_squared);
    }
    return least_squared;
}

/* ---- The capsule ---- */

struct nearest_points {
    lanes squared; /* of the distance */
    lanes3 point;  /* on the triangle */
    lanes height;  /* on the spine */
};

/* Takes the edge's nearest point to the spine, if it is nearer than the best so far. */
INLINE void try_edge(const struct character_shape *shape, lanes3 from, lanes3 to,
                     struct nearest_points *best) {
    const lanes3 edge = sub3(to, from);
    const lanes level_squared = edge.x * edge.x + edge.y * edge.y,
                along = -(edge.x * from.x + edge.y * from.y);
    const lanes from_above = clamp_up_to(along / lanes_at_least(level_squared, TINY_LENGTH), 1.0f);
    const lanes guess =
        shape->radius + clamp_up_to(from.z + edge.z * from_above - shape->radius, shape->spine);
    const lanes share = clamp_up_to(
        (along + edge.z * (guess - from.z)) / (level_squared + edge.z * edge.z + TINY_LENGTH), 1.0f);
    const lanes3 point = add3(from, scale3(edge, share));
    const lanes height = shape->radius + clamp_up_to(point.z - shape->radius, shape->spine);
    const lanes squared = point.x * point.x + point.y * point.y + (height - point.z) * (height - point.z);
    const words nearer = lanes_less(squared, best->squared);
    *best = (struct nearest_points){lanes_min(squared, best->squared), select3(nearer, point, best->point),
                                    lanes_select(nearer, height, best->height)};
}

/* Whether a point of the spine lies over the triangle, along its normal. */
INLINE words lies_over(const struct triangles *triangles, lanes height) {
    words outside = words_splat(0);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        outside |= lanes_over(
            dot3(cross3(edge, (lanes3){from.x, from.y, from.z - height}), triangles->normal), 0.0f);
    }
    return ~outside;
}

INLINE struct nearest_points nearest_on_edges(const struct character_shape *shape,
                                              const struct triangles *triangles) {
    struct nearest_points best = {.squared = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_edge(shape, triangles->corners[i], triangles->corners[(i + 1) % 3], &best);
    return best;
}

INLINE struct triangle_contacts edge_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles, struct nearest_points best) {
    const lanes distance = lanes_sqrt(best.squared);
    const lanes3 offset = {-best.point.x, -best.point.y, best.height - best.point.z};
    const lanes3 normal =
        select3(lanes_over(distance, 1e-4f * shape->radius),
                scale3(offset, 1.0f / lanes_at_least(distance, TINY_LENGTH)), triangles->normal);
    const words is_face = lanes_over(lanes_abs(dot3(normal, triangles->normal)), 0.99999f);
    return (struct triangle_contacts){
        distance - shape->radius, normal, best.point,
        words_select(is_face, words_splat(CONTACT_FACE), words_splat(CONTACT_EDGE))};
}

/* A spine that passes through a triangle belongs on the side that has its middle. */
INLINE struct triangle_contacts capsule_contacts(const struct character_shape *shape,
                                                 const struct triangles *triangles,
                                                 struct nearest_points best) {
    const lanes3 normal = triangles->normal;
    const lanes low = triangles->height + normal.z * shape->radius, high = low + normal.z * shape->spine;
    /* An upright face is met at the top of the spine, which shows that it is too tall to be a step. */
    const lanes nearest =
        shape->radius + lanes_select(lanes_under(normal.z, 1e-5f), lanes_splat(shape->spine),
                                     clamp_up_to(-low / lanes_at_least(normal.z, TINY_LENGTH), shape->spine));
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
    const lanes level_squared = edge.x * edge.x + edge.y * edge.y,
                along = -(edge.x * from.x + edge.y * from.y);
    const lanes root =
        lanes_sqrt(lanes_at_least(slope * slope * level_squared - edge.z * edge.z, TINY_LENGTH));
    const lanes share = clamp_up_to((along * root + lanes_abs(level_area(from, to)) * edge.z) /
                                        lanes_at_least(root * level_squared, 1e-36f),
                                    1.0f);
    const lanes3 point = add3(from, scale3(edge, share));
    const lanes clearance = slope * length_of(true, point) - point.z;
    const words lower = lanes_less(clearance, best->clearance);
    *best = (struct cone_support){lanes_min(clearance, best->clearance), select3(lower, point, best->point)};
}

INLINE struct triangle_contacts cone_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles) {
    struct cone_support best = {.clearance = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_rim(shape->slope_tangent, triangles->corners[i], triangles->corners[(i + 1) % 3], &best);
    const lanes distance = length_of(true, best.point);
    const lanes outward = -shape->slope_tangent * shape->slope_cosine / lanes_at_least(distance, TINY_LENGTH);
    return (struct triangle_contacts){
        best.clearance * shape->slope_cosine,
        {best.point.x * outward, best.point.y * outward, lanes_splat(shape->slope_cosine)},
        best.point,
        words_splat(CONTACT_CONE)};
}

INLINE struct triangle_contacts feet_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles) {
    const lanes under = -triangles->height / lanes_at_least(triangles->normal.z, shape->slope_cosine);
    return (struct triangle_contacts){
        triangles->height, triangles->normal, {lanes_zero(), lanes_zero(), under}, words_splat(CONTACT_FEET)};
}

/* ---- A vector of triangles ---- */

INLINE lanes3 load_vectors(const float (*parts)[PART_CAPACITY], uint32_t first) {
    return (lanes3){lanes_load(&parts[0][first]), lanes_load(&parts[1][first]), lanes_load(&parts[2][first])};
}

INLINE void store_vectors(float (*parts)[PART_CAPACITY], uint32_t first, lanes3 vectors) {
    lanes_store(&parts[0][first], vectors.x);
    lanes_store(&parts[1][first], vectors.y);
    lanes_store(&parts[2][first], vectors.z);
}

INLINE words lanes_before(uint32_t first, uint32_t end) {
    return words_less(words_counting() + first, words_splat(end));
}

/* Lanes past the last triangle hold anything. */
INLINE struct triangles triangles_at(const struct collider *collider, uint32_t first) {
    const struct nearby_triangles *all = &collider->triangles;
    const lanes3 feet = splat3(collider->feet), normal = load_vectors(all->normal, first);
    return (struct triangles){{sub3(load_vectors(all->corners[0], first), feet),
                               sub3(load_vectors(all->corners[1], first), feet),
                               sub3(load_vectors(all->corners[2], first), feet)},
                              normal,
                              lanes_load(&all->offset[first]) + dot3(normal, feet)};
}

INLINE void store_contacts(struct collider *collider, uint32_t first,
                           const struct triangle_contacts *contacts) {
    struct part_contacts *out = &collider->contacts;
    first += collider->first_triangle;
    lanes_store(&out->gap[first], contacts->gap);
    store_vectors(out->normal, first, contacts->normal);
    store_vectors(out->point, first, add3(contacts->point, splat3(collider->feet)));
    words_store(&out->kind[first], contacts->kind);
}

INLINE words is_walkable_face(const struct collider *collider, const struct triangles *triangles) {
    return ~lanes_under(triangles->normal.z, collider->shape.slope_cosine);
}

INLINE float crack_width(const struct collider *collider) {
    return FLUSH_SHARE * collider->view->rules->touch_distance;
}

INLINE words lies_behind(const struct collider *collider, uint32_t first, const struct half_space *screen) {
    const lanes3 normal = splat3(screen->normal);
    const float(*corners)[3][PART_CAPACITY] = collider->triangles.corners;
    return ~lanes_over(max3(dot3(normal, load_vectors(corners[0], first)),
                            dot3(normal, load_vectors(corners[1], first)),
                            dot3(normal, load_vectors(corners[2], first))),
                       screen->offset);
}

/* The gap from the capsule to each triangle's whole plane, which no part of the triangle is nearer than. */
INLINE lanes gap_to_planes(const struct character_shape *shape, const struct triangles *triangles) {
    const lanes low = triangles->height + triangles->normal.z * shape->radius;
    return lanes_max(low, -(low + triangles->normal.z * shape->spine)) - shape->radius;
}

/* Each contact's plane separates the shape from its triangle, so the one with the larger gap is the better.
 * Where the cone is well clear, its own will do. Only the wanted lanes are set. */
INLINE struct triangle_contacts collide_lanes(const struct collider *collider,
                                              const struct triangles *triangles, words wanted) {
    const struct character_shape *shape = &collider->shape;
    words walkable = wanted & is_walkable_face(collider, triangles), is_over = walkable;
    /* A capsule's gap leaves out what is out of reach by itself, unless the shape is to be lowered. */
    if (mask_any(walkable) || collider->max_gap > collider->room) {
        const words is_around =
            lies_under_feet(triangles, crack_width(collider)) & lanes_over(triangles->normal.z, 0.0f);
        wanted &= is_around | ~lanes_over(level_distance_squared(triangles),
                                          collider->level_limit * collider->level_limit);
        walkable &= wanted;
        is_over &= is_around;
    }
    struct triangle_contacts contacts = {.gap = lanes_splat(FAR_GAP), .kind = words_splat(CONTACT_EDGE)};
    if (mask_any(walkable)) {
        const struct triangle_contacts rims = cone_contacts(shape, triangles);
        contacts = select_contacts(walkable, &rims, &contacts);
    }
    if (RARELY(mask_any(is_over))) {
        const struct triangle_contacts feet = feet_contacts(shape, triangles);
        contacts = select_contacts(is_over, &feet, &contacts);
    }
    wanted &= ~(walkable & lanes_over(contacts.gap, NEAR_GAP_RADII * shape->radius));
    if (!mask_any(wanted)) return contacts;
    struct triangle_contacts capsules =
        capsule_contacts(shape, triangles, nearest_on_edges(shape, triangles));
    capsules.gap =
        lanes_select(lanes_under(capsules.gap, collider->max_gap), capsules.gap, lanes_splat(FAR_GAP));

    return select_contacts(wanted & (~walkable | ~lanes_less(capsules.gap, contacts.gap)), &capsules,
                           &contacts);
}

/* ---- The kernels ---- */

/* A double as the sum of two floats. Adding the first to a nearby corner leaves a small and exact number. */
struct split_vector {
    lanes3 high, low;
};

INLINE struct split_vector split(const double vector[3]) {
    const vec3 high = {(float)vector[0], (float)vector[1], (float)vector[2]};
    const vec3 low = {(float)(vector[0] - (double)high.x), (float)(vector[1] - (double)high.y),
                      (float)(vector[2] - (double)high.z)};
    return (struct split_vector){splat3(high), splat3(low)};
}

/* For triangles so large that their corners, as floats from the origin, no longer fix their planes. */
NEVER_INLINE static void refine_offsets(struct collider *collider, uint32_t place, const uint32_t *indices,
                                        uint32_t chosen, const double shift[3]) {
    for (; chosen; chosen &= chosen - 1) {
        const struct triangle *triangle =
            &collider->view->scenery->level->triangles[indices[lowest_bit(chosen)]].triangle;
        collider->triangles.offset[place + lowest_bit(chosen)] = (float)-dvec_dot(
            dvec_add(dvec_from(triangle->corners[0]), dvec_at(shift)), dvec_from(triangle->normal));
    }
}

/* The pieces may be read a vector past their end. */
static void load_triangles(struct collider *collider, uint32_t place, const uint32_t *pieces, uint32_t count,
                           const struct mesh *mesh) {
    const double *origin = collider->view->origin;
    const double shift[3] = {mesh->origin[0] - origin[0], mesh->origin[1] - origin[1],
                             mesh->origin[2] - origin[2]};
    const struct split_vector by = split(shift);
    const char *source = (const char *)collider->view->scenery->level->triangles;
    struct nearby_triangles *out = &collider->triangles;
    for (uint32_t i = 0; i < count; i += LANE_COUNT, place += LANE_COUNT) {
        uint32_t indices[LANE_COUNT];
        words_store(indices,
                    words_select(lanes_before(i, count), words_load(&pieces[i]), words_splat(pieces[i])) &
                        PIECE_INDEX);
        lanes floats[12];
#pragma GCC unroll 3
        for (size_t row = 0; row < 3; row++)
            rows_load4(rows_at(source + row * sizeof(float[4]), indices, sizeof(struct mesh_triangle)),
                       &floats[4 * row]);
        lanes3 corner;
#pragma GCC unroll 3
        for (size_t k = 3; k-- > 0;) {
            corner =
                add3(add3((lanes3){floats[3 * k], floats[3 * k + 1], floats[3 * k + 2]}, by.high), by.low);
            store_vectors(out->corners[k], place, corner);
        }
        const lanes3 normal = {floats[9], floats[10], floats[11]};
        store_vectors(out->normal, place, normal);
        lanes_store(&out->offset[place], -dot3(corner, normal));
        words_store(&out->id[place], words_splat(mesh->id));
        const float far = FAR_CORNER_M * collider->view->rules->metre;
        const uint32_t large = mask_bits(lanes_over(dot3(corner, corner), far * far));
        if (RARELY(large)) refine_offsets(collider, place, indices, large, shift);
    }
}

/* A face that is over the middle of the lower sphere is not underfoot. */
static void find_faces(struct collider *collider) {
    const uint32_t count = collider->count - collider->first_triangle;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        const struct triangles triangles = triangles_at(collider, i);
        const words walkable = lanes_before(i, count) & is_walkable_face(collider, &triangles);
        if (!mask_any(walkable)) {
            lanes_store(&collider->contacts.gap[collider->first_triangle + i], lanes_splat(FAR_GAP));
            words_store(&collider->contacts.kind[collider->first_triangle + i], words_splat(CONTACT_EDGE));
            continue;
        }
        const words underfoot =
            walkable & lies_under_feet(&triangles, crack_width(collider)) &
            lanes_over(triangles.height + triangles.normal.z * collider->shape.radius, 0.0f);
        struct triangle_contacts contacts = feet_contacts(&collider->shape, &triangles);
        contacts.gap = lanes_select(underfoot, contacts.gap, lanes_splat(FAR_GAP));
        contacts.kind = words_select(underfoot, contacts.kind, words_splat(CONTACT_EDGE));
        store_contacts(collider, i, &contacts);
        collider->near_count += append_indices(&collider->near[collider->near_count],
                                               collider->first_triangle + i, mask_bits(underfoot));
    }
}

INLINE words is_underfoot(const struct collider *collider, uint32_t first) {
    return words_equal(words_load(&collider->contacts.kind[collider->first_triangle + first]),
                       words_splat(CONTACT_FEET));
}

static void collide_triangles(struct collider *collider, const struct half_space *screen) {
    const uint32_t count = collider->count - collider->first_triangle;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        const words underfoot = is_underfoot(collider, i);
        words wanted = lanes_before(i, count) & ~underfoot;
        if (screen) wanted &= ~lies_behind(collider, i, screen);
        if (!mask_any(wanted)) continue;
        const struct triangles triangles = triangles_at(collider, i);
        wanted &= lanes_under(gap_to_planes(&collider->shape, &triangles), collider->max_gap);
        if (!mask_any(wanted)) continue;
        struct triangle_contacts contacts = collide_lanes(collider, &triangles, wanted);
        if (mask_any(underfoot)) {
            const struct triangle_contacts feet = feet_contacts(&collider->shape, &triangles);
            contacts = select_contacts(underfoot, &feet, &contacts);
        }
        store_contacts(collider, i, &contacts);
    }
}

static bool hide_triangles(struct collider *collider, const struct half_space *screen) {
    const uint32_t count = collider->count - collider->first_triangle;
    bool hides = false;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        float *gaps = &collider->contacts.gap[collider->first_triangle + i];
        const words hidden = lanes_before(i, count) & lanes_under(lanes_load(gaps), FAR_GAP) &
                             ~is_underfoot(collider, i) & lies_behind(collider, i, screen);
        lanes_store(gaps, lanes_select(hidden, lanes_splat(FAR_GAP), lanes_load(gaps)));
        hides |= mask_any(hidden);
    }
    return hides;
}

/* Parts other than triangles may move or be uneven, so those are all listed. */
static float list_near(struct collider *collider, float max_gap) {
    uint32_t near_count = 0;
    for (uint32_t i = 0; i < collider->first_triangle; i++) {
        collider->near[near_count] = i;
        near_count += collider->contacts.gap[i] < FAR_GAP;
    }
    lanes rest = lanes_splat(FAR_GAP);
    for (uint32_t i = collider->first_triangle; i < collider->count; i += LANE_COUNT) {
        const lanes gaps = lanes_select(lanes_before(i, collider->count),
                                        lanes_load(&collider->contacts.gap[i]), lanes_splat(FAR_GAP));
        const words near = lanes_under(gaps, max_gap);
        near_count += append_indices(&collider->near[near_count], i, mask_bits(near));
        rest = lanes_min(rest, lanes_select(near, rest, gaps));
    }
    collider->near_count = near_count;
    float gaps[LANE_COUNT], least_gap = FAR_GAP;
    lanes_store(gaps, rest);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) least_gap = least(least_gap, gaps[lane]);
    return least_gap;
}

const struct collider_kernels LANES_NAME(collider_kernels) = {
    LANES_NAME(find_parts), load_triangles, find_faces, collide_triangles, hide_triangles, list_near};
