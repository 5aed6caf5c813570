/* Closest-point tests between a vertical capsule and a triangle, with one pair in each SIMD lane. Points are
 * relative to the capsule's lowest point, the feet. Its spine is the segment between its spheres' centres. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/kernels_simd.h"

#define FAR_CORNER_M 64.0f

struct triangles {
    lanes3 corners[3], normal;
    lanes height; /* the signed distance of the feet from the triangle's plane */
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

INLINE lanes clamp_up_to(lanes value, lanes max) { return lanes_min(lanes_max_zero(value), max); }
INLINE lanes clamp01(lanes value) { return clamp_up_to(value, lanes_one()); }

INLINE struct triangle_contacts select_contacts(words mask, const struct triangle_contacts *yes,
                                                const struct triangle_contacts *no) {
    return (struct triangle_contacts){
        lanes_select(mask, yes->gap, no->gap), select3(mask, yes->normal, no->normal),
        select3(mask, yes->point, no->point), words_select(mask, yes->kind, no->kind)};
}

/* Returns twice the signed area of the triangle (feet, from, to), as seen from above. */
INLINE lanes planar_cross(lanes3 from, lanes3 to) { return from.x * to.y - from.y * to.x; }

INLINE lanes min3(lanes a, lanes b, lanes c) { return lanes_min(lanes_min(a, b), c); }
INLINE lanes max3(lanes a, lanes b, lanes c) { return lanes_max(lanes_max(a, b), c); }

INLINE float crack_width(const struct step_params *params) {
    return COPLANAR_TOUCH_DISTANCES * params->touch_distance;
}

/* Whether the feet are within the triangle as seen from above, give or take `crack` to bridge seams. */
INLINE words contains_feet_from_above(const struct triangles *triangles, float crack) {
    const lanes3 *corners = triangles->corners;
    words outside = lanes_over(min3(corners[0].x, corners[1].x, corners[2].x), crack) |
                    lanes_under(max3(corners[0].x, corners[1].x, corners[2].x), -crack) |
                    lanes_over(min3(corners[0].y, corners[1].y, corners[2].y), crack) |
                    lanes_under(max3(corners[0].y, corners[1].y, corners[2].y), -crack);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = corners[i], to = corners[(i + 1) % 3];
        outside |= lanes_less(planar_cross(from, to),
                              -crack * lanes_max(lanes_abs(to.x - from.x), lanes_abs(to.y - from.y)));
    }
    return ~outside;
}

/* ---- The capsule ---- */

struct capsule_sizes {
    lanes radius, spine;
};

struct nearest_points {
    lanes squared; /* the squared distance between the two points */
    lanes3 point;  /* the point on the triangle */
    lanes height;  /* the z of the point on the spine */
};

/* For each edge, the parameter t in [0, 1] of its horizontally closest point to the feet. */
struct edge_parameters {
    lanes t[3];
};

INLINE struct edge_parameters nearest_from_above(const struct triangles *triangles) {
    struct edge_parameters closest;
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        closest.t[i] = clamp01(-(edge.x * from.x + edge.y * from.y) /
                               lanes_at_least(edge.x * edge.x + edge.y * edge.y, TINY_LENGTH));
    }
    return closest;
}

/* Finds the closest points of an edge and the spine, by clamping to each segment in turn (as in Real-Time
 * Collision Detection, 5.1.9). Updates `best` in the chosen lanes where they are closer. */
INLINE void try_edge(const struct capsule_sizes *capsule, lanes3 from, lanes3 to, lanes from_above,
                     words chosen, struct nearest_points *best) {
    const lanes3 edge = sub3(to, from);
    const lanes planar_squared = edge.x * edge.x + edge.y * edge.y,
                along = -(edge.x * from.x + edge.y * from.y);
    const lanes guess =
        capsule->radius + clamp_up_to(from.z + edge.z * from_above - capsule->radius, capsule->spine);
    const lanes t =
        clamp01((along + edge.z * (guess - from.z)) / (planar_squared + edge.z * edge.z + TINY_LENGTH));
    const lanes3 point = add3(from, scale3(edge, t));
    const lanes height = capsule->radius + clamp_up_to(point.z - capsule->radius, capsule->spine);
    const lanes squared = point.x * point.x + point.y * point.y + (height - point.z) * (height - point.z);
    const words nearer = chosen & lanes_less(squared, best->squared);
    *best = (struct nearest_points){lanes_select(nearer, squared, best->squared),
                                    select3(nearer, point, best->point),
                                    lanes_select(nearer, height, best->height)};
}

/* Whether the point (0, 0, height) projects into the triangle along the triangle's normal. */
INLINE words projects_inside(const struct triangles *triangles, lanes height) {
    words outside = words_splat(0);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        outside |= lanes_over(
            dot3(cross3(edge, (lanes3){from.x, from.y, from.z - height}), triangles->normal), 0.0f);
    }
    return ~outside;
}

/* Tests the edge from corner n to the next, for each bit n that is set in `edges`. */
INLINE struct nearest_points nearest_on_edges(const struct capsule_sizes *capsule,
                                              const struct triangles *triangles,
                                              const struct edge_parameters *closest, words edges) {
    struct nearest_points best = {.squared = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_edge(capsule, triangles->corners[i], triangles->corners[(i + 1) % 3], closest->t[i],
                 words_have(edges, 1U << i), &best);
    return best;
}

INLINE struct triangle_contacts edge_contacts(const struct capsule_sizes *capsule,
                                              const struct triangles *triangles, struct nearest_points best) {
    const lanes distance = lanes_sqrt(best.squared);
    const lanes3 offset = {-best.point.x, -best.point.y, best.height - best.point.z};
    const lanes3 normal =
        select3(lanes_less(1e-4f * capsule->radius, distance),
                scale3(offset, 1.0f / lanes_at_least(distance, TINY_LENGTH)), triangles->normal);
    const words is_face = lanes_over(lanes_abs(dot3(normal, triangles->normal)), 0.99999f);
    return (struct triangle_contacts){
        distance - capsule->radius, normal, best.point,
        words_select(is_face, words_splat(CONTACT_FACE), words_splat(CONTACT_EDGE))};
}

/* Returns a face contact in the `with_face` lanes where the spine projects into the triangle, and otherwise
 * the edge contact `best`. A spine that crosses the plane is pushed to the side that has its midpoint. */
INLINE struct triangle_contacts capsule_contacts(const struct capsule_sizes *capsule,
                                                 const struct triangles *triangles,
                                                 struct nearest_points best, words with_face) {
    const lanes3 normal = triangles->normal;
    const lanes low = triangles->height + normal.z * capsule->radius, high = low + normal.z * capsule->spine;
    /* For a vertical face, use the top of the spine: a high contact point shows that it is not a step. */
    const lanes nearest =
        capsule->radius +
        lanes_select(lanes_under(normal.z, 1e-5f), capsule->spine,
                     clamp_up_to(-low / lanes_at_least(normal.z, TINY_LENGTH), capsule->spine));
    const lanes side = lanes_select(lanes_under(low + high, 0.0f), -lanes_one(), lanes_one());
    const lanes off_plane = triangles->height + normal.z * nearest;
    const struct triangle_contacts faces = {
        lanes_min(low * side, high * side) - capsule->radius,
        scale3(normal, side),
        {-normal.x * off_plane, -normal.y * off_plane, nearest - normal.z * off_plane},
        words_splat(CONTACT_FACE)};
    const struct triangle_contacts edges = edge_contacts(capsule, triangles, best);
    return select_contacts(with_face & projects_inside(triangles, nearest), &faces, &edges);
}

/* Returns the gap from the capsule to each triangle's plane, a lower bound on the gap to the triangle. */
INLINE lanes gap_to_planes(const struct capsule_sizes *capsule, const struct triangles *triangles) {
    const lanes low = triangles->height + triangles->normal.z * capsule->radius;
    return lanes_max(low, -(low + triangles->normal.z * capsule->spine)) - capsule->radius;
}

/* ---- Cross-sections ---- */

/* A struct slope_segment in each lane, with x along the plane. high.z is -FAR_GAP if there is no segment. */
struct slope_segments {
    lanes3 low, high;
};

/* Extends the segment to the point where an edge crosses the plane y = 0, if it does. */
INLINE void cut_edge(lanes3 from, lanes3 to, struct slope_segments *cut) {
    const words crosses = lanes_over(from.y, 0.0f) ^ lanes_over(to.y, 0.0f);
    const lanes3 point =
        add3(from, scale3(sub3(to, from), from.y / lanes_select(crosses, from.y - to.y, lanes_one())));
    cut->low = select3(crosses & lanes_less(point.z, cut->low.z), point, cut->low);
    cut->high = select3(crosses & lanes_less(cut->high.z, point.z), point, cut->high);
}

/* Intersects the triangles with the vertical plane through (0, 0) along the horizontal `direction`. */
INLINE struct slope_segments cut_triangles(const lanes3 corners[3], lanes3 direction) {
    lanes3 rotated[3];
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        rotated[i] =
            (lanes3){dot_of(true, corners[i], direction), planar_cross(direction, corners[i]), corners[i].z};
    struct slope_segments cut = {.low.z = lanes_splat(FAR_GAP), .high.z = lanes_splat(-FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) cut_edge(rotated[i], rotated[(i + 1) % 3], &cut);
    return cut;
}

INLINE struct slope_segment segment_in(const struct slope_segments *cut, uint32_t lane) {
    return (struct slope_segment){{float_in(&cut->low.x, lane), float_in(&cut->low.z, lane)},
                                  {float_in(&cut->high.x, lane), float_in(&cut->high.z, lane)}};
}

/* ---- A level's triangles ---- */

/* Loads triangles and translates them by high + low. Adding `high` first keeps nearby corners exact. */
INLINE void load_shifted_triangles(struct rows sources, lanes3 high, lanes3 low,
                                   struct triangles *triangles) {
    lanes floats[12];
#pragma GCC unroll 3
    for (size_t i = 0; i < 3; i++) rows_load4(rows_plus(sources, i * sizeof(float[4])), &floats[4 * i]);
#pragma GCC unroll 3
    for (size_t k = 0; k < 3; k++)
        triangles->corners[k] =
            add3(add3((lanes3){floats[3 * k], floats[3 * k + 1], floats[3 * k + 2]}, high), low);
    triangles->normal = (lanes3){floats[9], floats[10], floats[11]};
    triangles->height = -dot3(triangles->corners[0], triangles->normal);
}

/* Whether a triangle's first corner is too far from the feet for floats to give an accurate `height`. */
INLINE words has_far_corner(const struct step_params *params, const struct triangles *triangles) {
    const float far = FAR_CORNER_M * params->metre;
    return lanes_over(dot3(triangles->corners[0], triangles->corners[0]), far * far);
}

/* Computes `height` in doubles for such a triangle. `shift` is the mesh's origin relative to the feet. */
INLINE float height_over_triangle(const struct triangle *triangle, dvec3 shift) {
    return (float)-dvec_dot(dvec_add(dvec_from(triangle->corners[0]), shift), dvec_from(triangle->normal));
}

/* ---- A triangle for each agent ---- */

/* Positions as whole + rest, as in struct mesh. The difference of two `whole` values is exact. */
struct split_positions {
    lanes3 whole, rest;
};

/* The loops are written so that the compiler vectorises them. */
INLINE void split_coordinates(const struct step_params *params, const double *coordinates, lanes *whole,
                              lanes *rest) {
    const double cell = (double)part_cell_length(params), per_cell = 1.0 / cell;
    int32_t cells[LANE_COUNT];
    float rests[LANE_COUNT];
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) cells[lane] = (int32_t)(coordinates[lane] * per_cell);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        rests[lane] = (float)(coordinates[lane] - cells[lane] * cell);
    *whole = words_int_to_float(words_load(cells)) * part_cell_length(params);
    *rest = lanes_load(rests);
}

INLINE struct split_positions split_positions(const struct step_params *params,
                                              const double feet[3][GROUP_SLOTS], uint32_t first) {
    struct split_positions positions;
    split_coordinates(params, &feet[0][first], &positions.whole.x, &positions.rest.x);
    split_coordinates(params, &feet[1][first], &positions.whole.y, &positions.rest.y);
    split_coordinates(params, &feet[2][first], &positions.whole.z, &positions.rest.z);
    return positions;
}

struct level_triangles {
    struct triangles triangles;
    words id, layer;
};

/* The addresses of a triangle for each lane, and of its mesh. */
struct triangle_sources {
    const void *triangles[LANE_COUNT], *meshes[LANE_COUNT];
    bool has_one_mesh; /* only the first lane's mesh is set */
};

/* Lanes that are not chosen get the triangle of one that is. */
INLINE void find_sources(const struct level_set *levels, words index, words chosen,
                         struct triangle_sources *sources) {
    uint32_t indices[LANE_COUNT];
    store_indices(indices,
                  words_select(chosen, index, words_splat(word_in(&index, lowest_bit(mask_bits(chosen))))));
    const struct part_level *owner = part_level_of(levels, indices[0]);
    const struct level *level = owner->level;
    const bool has_one_level = !mask_any(
        chosen & ~words_less_unsigned(index - owner->first_index, words_splat(level->triangle_count)));
    sources->has_one_mesh = has_one_level && level->mesh_count == 1;
    sources->meshes[0] = level->meshes;
    for (uint32_t lane = 0; lane < LANE_COUNT && sources->has_one_mesh; lane++)
        sources->triangles[lane] = &level->triangles[indices[lane] - owner->first_index];
    for (uint32_t lane = 0; lane < LANE_COUNT && !sources->has_one_mesh; lane++) {
        const struct level_triangle found = level_triangle(levels, indices[lane]);
        sources->triangles[lane] = found.triangle;
        sources->meshes[lane] = found.mesh;
    }
}

/* Loads (whole, id) and (rest, layer) from each triangle's struct mesh. */
INLINE void load_mesh_rows(const struct triangle_sources *sources, lanes whole[4], lanes rest[4]) {
    if (sources->has_one_mesh) {
        splat_row(&((const struct mesh *)sources->meshes[0])->whole, whole);
        splat_row(&((const struct mesh *)sources->meshes[0])->rest, rest);
        return;
    }
    rows_load4(rows_plus(rows_through(sources->meshes), offsetof(struct mesh, whole)), whole);
    rows_load4(rows_plus(rows_through(sources->meshes), offsetof(struct mesh, rest)), rest);
}

NEVER_INLINE static lanes refine_heights(const struct triangle_sources *sources,
                                         const struct split_positions *feet, uint32_t chosen, lanes heights) {
    FOR_EACH_BIT (lane, chosen) {
        const struct mesh *mesh = sources->meshes[sources->has_one_mesh ? 0 : lane];
        const dvec3 position =
            dvec_add(dvec_from(vector_in(&feet->whole, lane)), dvec_from(vector_in(&feet->rest, lane)));
        set_float_in(
            &heights, lane,
            height_over_triangle(sources->triangles[lane], dvec_sub(dvec_at(mesh->origin), position)));
    }
    return heights;
}

/* Loads a triangle for each chosen agent, relative to its feet. At least one must be chosen. */
INLINE struct level_triangles load_level_triangles(const struct crowd *crowd, words index,
                                                   const struct split_positions *feet, words chosen) {
    struct triangle_sources sources;
    find_sources(crowd->geometry.levels, index, chosen, &sources);
    lanes whole[4], rest[4];
    load_mesh_rows(&sources, whole, rest);
    struct level_triangles loaded = {.id = lanes_bits(whole[3]), .layer = lanes_bits(rest[3])};
    struct triangles *triangles = &loaded.triangles;
    load_shifted_triangles(rows_through(sources.triangles),
                           sub3((lanes3){whole[0], whole[1], whole[2]}, feet->whole),
                           sub3((lanes3){rest[0], rest[1], rest[2]}, feet->rest), triangles);
    const uint32_t large = mask_bits(chosen & has_far_corner(&crowd->params, triangles));
    if (RARELY(large)) triangles->height = refine_heights(&sources, feet, large, triangles->height);
    return loaded;
}
