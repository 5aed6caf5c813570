/* The SIMD kernels of one character's collider: the search of a part_grid, and the narrow phase against
 * triangles, with a part in each lane. Points are relative to the feet. collider.h defines the terms. */
#include "daemon/engine/physics/geometry/collider.h"
#include "daemon/engine/physics/geometry/part_search_simd.h"
#include "daemon/engine/physics/geometry/triangles_simd.h"

/* ---- Finding the nearby parts ---- */

/* A search overflows in a cell with more entries than this, because every agent there would read them all. */
enum { MAX_CELL_ENTRIES = 1 << 13 };

struct part_list {
    uint32_t *refs;
    uint32_t count, capacity; /* on overflow, the count exceeds the capacity by up to LANE_COUNT */
};

/* Appends one cell's matches in ascending order. If two cells of a part hash to the same bucket, the part's
 * entries are adjacent, and the duplicate is removed. */
INLINE void list_cell(const struct part_grid *grid, const struct part_tier *tier,
                      const struct part_search *search, int32_t column, int32_t row, struct part_list *list,
                      uint32_t *work) {
    const struct grid_bucket *bucket = &tier->buckets[bucket_index(tier, column, row)];
    const uint32_t starts[2] = {bucket[0].first + bucket->boundary_count, bucket[1].first};
    if (starts[0] == starts[1] || (bucket->tag && bucket->tag != CELL_TAG((uint32_t)column, (uint32_t)row)))
        return;
    if (starts[1] - starts[0] > MAX_CELL_ENTRIES) list->count = list->capacity + 1;
    struct cell_search in_cell = search_in_cell(search, tier, column, row);
    in_cell.key = key_of_search(&in_cell);
    const uint32_t found =
        list_matches(grid, &in_cell, starts[0], starts[1], list->refs, list->count, list->capacity);
    uint32_t count = tier->row_pitch == HASH_PITCH && found <= list->capacity ? list->count : found;
    for (uint32_t i = count, last = UINT32_MAX; i < found; i++) {
        const uint32_t ref = list->refs[i];
        list->refs[count] = ref;
        count += ref != last;
        last = ref;
    }
    list->count = count;
    *work += (starts[1] - starts[0]) / 16;
}

/* Merges `other` into the list from index `first` on, without duplicates. Both must be in ascending order. */
static void merge_parts(struct part_list *list, uint32_t first, const struct part_list *other) {
    uint32_t added = 0;
    for (uint32_t i = first, j = 0; j < other->count; j++) {
        while (i < list->count && list->refs[i] < other->refs[j]) i++;
        if (i == list->count || list->refs[i] != other->refs[j]) other->refs[added++] = other->refs[j];
    }
    uint32_t kept = list->count;
    list->count += added;
    if (list->count > list->capacity) return;
    while (added > 0) {
        const bool from_list = kept > first && list->refs[kept - 1] > other->refs[added - 1];
        const uint32_t index = kept + added - 1;
        list->refs[index] = from_list ? list->refs[--kept] : other->refs[--added];
    }
}

/* Searches several cells, for a cylinder whose radius exceeds the cell margin. */
NEVER_INLINE static void list_cells(const struct part_grid *grid, const struct part_tier *tier,
                                    const struct part_search *search, struct part_list *list,
                                    uint32_t *work) {
    const int64_t beyond = search->radius - PART_CELL_MARGIN;
    const uint32_t first = list->count;
    uint32_t refs[MAX_NEARBY_PARTS + GROUP_SLOTS];
    for (int32_t row = part_cell(tier, search->y - beyond); row <= part_cell(tier, search->y + beyond);
         row++) {
        for (int32_t column = part_cell(tier, search->x - beyond);
             column <= part_cell(tier, search->x + beyond); column++) {
            struct part_list in_cell = {.refs = refs, .capacity = list->capacity};
            list_cell(grid, tier, search, column, row, &in_cell, work);
            if (in_cell.count > in_cell.capacity) list->count = list->capacity + 1;
            if (list->count > list->capacity) return;
            merge_parts(list, first, &in_cell);
            *work += list->count / 16;
        }
    }
}

uint32_t LANES_NAME(find_parts)(const struct part_grid *grid, const struct part_search *search,
                                uint32_t *refs, uint32_t capacity, uint32_t *work) {
    struct part_list list = {refs, 0, capacity};
    for (const struct part_tier *tier = grid->tiers; tier < grid->tiers + grid->tier_count; tier++) {
        if (search->radius > PART_CELL_MARGIN)
            list_cells(grid, tier, search, &list, work);
        else
            list_cell(grid, tier, search, part_cell(tier, search->x), part_cell(tier, search->y), &list,
                      work);
    }
    return list.count > capacity ? capacity + 1 : list.count;
}

/* ---- The cone ---- */

struct cone_support {
    lanes clearance; /* the vertical distance from the point up to the cone's surface */
    lanes3 point;
    lanes distance; /* the point's horizontal distance from the feet */
};

/* Finds the point of an edge that the cone would touch first if lowered, which minimises k r - z. Here k is
 * the cone's slope and r the horizontal distance from the feet. If the edge has slope m and its line passes
 * at horizontal distance d, that point is d m / sqrt(k^2 - m^2) uphill of the closest approach. */
INLINE void try_cone_edge(float slope, lanes3 from, lanes3 to, struct cone_support *best) {
    const lanes3 edge = sub3(to, from);
    const lanes planar_squared = edge.x * edge.x + edge.y * edge.y,
                along = -(edge.x * from.x + edge.y * from.y);
    const lanes root =
        lanes_sqrt(lanes_at_least(slope * slope * planar_squared - edge.z * edge.z, TINY_LENGTH));
    const lanes t = clamp01((along * root + lanes_abs(planar_cross(from, to)) * edge.z) /
                            lanes_at_least(root * planar_squared, 1e-36f));
    const lanes3 point = add3(from, scale3(edge, t));
    const lanes distance = length_of(true, point), clearance = slope * distance - point.z;
    const words lower = lanes_less(clearance, best->clearance);
    *best = (struct cone_support){lanes_min(clearance, best->clearance), select3(lower, point, best->point),
                                  lanes_select(lower, distance, best->distance)};
}

INLINE struct triangle_contacts cone_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles) {
    struct cone_support best = {.clearance = lanes_splat(FAR_GAP)};
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++)
        try_cone_edge(shape->slope_tangent, triangles->corners[i], triangles->corners[(i + 1) % 3], &best);
    const lanes outward =
        -shape->slope_tangent * shape->slope_cosine / lanes_at_least(best.distance, TINY_LENGTH);
    return (struct triangle_contacts){
        best.clearance * shape->slope_cosine,
        {best.point.x * outward, best.point.y * outward, lanes_splat(shape->slope_cosine)},
        best.point,
        words_splat(CONTACT_FOOT_CONE)};
}

INLINE struct triangle_contacts feet_contacts(const struct character_shape *shape,
                                              const struct triangles *triangles) {
    const lanes under = -triangles->height / lanes_at_least(triangles->normal.z, shape->slope_cosine);
    return (struct triangle_contacts){
        triangles->height, triangles->normal, {lanes_zero(), lanes_zero(), under}, words_splat(CONTACT_FEET)};
}

/* ---- A vector of triangles ---- */

INLINE lanes3 load_vectors(const float (*components)[PART_CAPACITY], uint32_t first) {
    return (lanes3){lanes_load(&components[0][first]), lanes_load(&components[1][first]),
                    lanes_load(&components[2][first])};
}

INLINE void store_vectors(float (*components)[PART_CAPACITY], uint32_t first, lanes3 vectors) {
    lanes_store(&components[0][first], vectors.x);
    lanes_store(&components[1][first], vectors.y);
    lanes_store(&components[2][first], vectors.z);
}

INLINE words lanes_before(uint32_t first, uint32_t end) {
    return words_less(words_counting() + first, words_splat(end));
}

/* Loads LANE_COUNT triangles relative to `position`. Lanes past the last triangle are undefined. */
INLINE struct triangles triangles_from(const struct collider *collider, uint32_t first, vec3 position) {
    const struct nearby_triangles *all = &collider->triangles;
    const lanes3 feet = splat3(position), normal = load_vectors(all->normal, first);
    return (struct triangles){{sub3(load_vectors(all->corners[0], first), feet),
                               sub3(load_vectors(all->corners[1], first), feet),
                               sub3(load_vectors(all->corners[2], first), feet)},
                              normal,
                              lanes_load(&all->offset[first]) + dot3(normal, feet)};
}

INLINE struct triangles triangles_at(const struct collider *collider, uint32_t first) {
    return triangles_from(collider, first, collider->feet);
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

INLINE words is_behind_plane(const struct collider *collider, uint32_t first,
                             const struct half_space *cull_plane) {
    const lanes3 normal = splat3(cull_plane->normal);
    const float(*corners)[3][PART_CAPACITY] = collider->triangles.corners;
    return ~lanes_over(max3(dot3(normal, load_vectors(corners[0], first)),
                            dot3(normal, load_vectors(corners[1], first)),
                            dot3(normal, load_vectors(corners[2], first))),
                       cull_plane->offset);
}

/* Returns the squared horizontal distance from the feet to the triangle's closest edge. */
INLINE lanes planar_distance_squared(const struct triangles *triangles,
                                     const struct edge_parameters *closest) {
    lanes min_squared = lanes_splat(FAR_GAP);
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; i++) {
        const lanes3 from = triangles->corners[i], edge = sub3(triangles->corners[(i + 1) % 3], from);
        const lanes x = from.x + edge.x * closest->t[i], y = from.y + edge.y * closest->t[i];
        min_squared = lanes_min(x * x + y * y, min_squared);
    }
    return min_squared;
}

INLINE struct capsule_sizes capsule_of(const struct collider *collider) {
    return (struct capsule_sizes){lanes_splat(collider->shape.radius), lanes_splat(collider->shape.spine)};
}

/* Computes the contacts of the `wanted` lanes. The cone and the capsule each give a separating plane for a
 * walkable triangle, and the larger gap wins. The capsule test is skipped if the cone is well clear. */
INLINE struct triangle_contacts collide_lanes(const struct collider *collider,
                                              const struct triangles *triangles, words wanted) {
    const struct character_shape *shape = &collider->shape;
    const struct edge_parameters closest = nearest_from_above(triangles);
    words walkable = wanted & is_walkable_face(collider, triangles), is_over = walkable;
    /* Applies planar_limit. For capsule contacts max_gap implies it, unless a drop enlarged max_gap. */
    if (mask_any(walkable) || collider->max_gap > collider->slack) {
        const words is_under_feet = contains_feet_from_above(triangles, crack_width(collider->view->params)) &
                                    lanes_over(triangles->normal.z, 0.0f);
        wanted &= is_under_feet | ~lanes_over(planar_distance_squared(triangles, &closest),
                                              collider->planar_limit * collider->planar_limit);
        walkable &= wanted;
        is_over &= is_under_feet;
    }
    struct triangle_contacts contacts = {.gap = lanes_splat(FAR_GAP), .kind = words_splat(CONTACT_EDGE)};
    if (mask_any(walkable)) {
        const struct triangle_contacts boundaries = cone_contacts(shape, triangles);
        contacts = select_contacts(walkable, &boundaries, &contacts);
    }
    if (RARELY(mask_any(is_over))) {
        const struct triangle_contacts feet = feet_contacts(shape, triangles);
        contacts = select_contacts(is_over, &feet, &contacts);
    }
    wanted &= ~(walkable & lanes_over(contacts.gap, NEAR_GAP_RADII * shape->radius));
    if (!mask_any(wanted)) return contacts;
    const struct capsule_sizes capsule = capsule_of(collider);
    const words all = words_splat(UINT32_MAX);
    struct triangle_contacts capsules =
        capsule_contacts(&capsule, triangles, nearest_on_edges(&capsule, triangles, &closest, all), all);
    capsules.gap =
        lanes_select(lanes_under(capsules.gap, collider->max_gap), capsules.gap, lanes_splat(FAR_GAP));

    return select_contacts(wanted & (~walkable | ~lanes_less(capsules.gap, contacts.gap)), &capsules,
                           &contacts);
}

/* ---- The kernels ---- */

/* Doubles as sums of two floats. Adding `high` to a nearby corner cancels exactly, so precision is kept. */
struct split_vector {
    lanes3 high, low;
};

INLINE struct split_vector split(const double vector[3]) {
    const vec3 high = {(float)vector[0], (float)vector[1], (float)vector[2]};
    const vec3 low = {(float)(vector[0] - (double)high.x), (float)(vector[1] - (double)high.y),
                      (float)(vector[2] - (double)high.z)};
    return (struct split_vector){splat3(high), splat3(low)};
}

NEVER_INLINE static void refine_offsets(struct collider *collider, uint32_t first, struct rows triangles,
                                        uint32_t chosen, const double shift[3]) {
    FOR_EACH_BIT (lane, chosen)
        collider->triangles.offset[first + lane] = height_over_triangle(row(triangles, lane), dvec_at(shift));
}

/* `refs` must be readable for one SIMD vector past its end. */
static void load_triangles(struct collider *collider, uint32_t first, const uint32_t *refs, uint32_t count,
                           const struct mesh_triangle *sources, const struct mesh *mesh) {
    const double *origin = collider->view->origin;
    const double shift[3] = {mesh->origin[0] - origin[0], mesh->origin[1] - origin[1],
                             mesh->origin[2] - origin[2]};
    const struct split_vector by = split(shift);
    struct nearby_triangles *out = &collider->triangles;
    for (uint32_t i = 0; i < count; i += LANE_COUNT, first += LANE_COUNT) {
        uint32_t indices[LANE_COUNT];
        store_indices(indices,
                      words_select(lanes_before(i, count), words_load(&refs[i]), words_splat(refs[i])) &
                          PART_INDEX_MASK);
        struct triangles triangles;
        const struct rows rows = rows_at(sources, indices, sizeof *sources);
        load_shifted_triangles(rows, by.high, by.low, &triangles);
#pragma GCC unroll 3
        for (size_t k = 0; k < 3; k++) store_vectors(out->corners[k], first, triangles.corners[k]);
        store_vectors(out->normal, first, triangles.normal);
        lanes_store(&out->offset[first], triangles.height);
        words_store(&out->id[first], words_splat(mesh->id));
        const uint32_t large = mask_bits(has_far_corner(collider->view->params, &triangles));
        if (RARELY(large)) refine_offsets(collider, first, rows, large, shift);
    }
}

/* A face counts as under the feet only if it is below the centre of the capsule's lower sphere. */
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
            walkable & contains_feet_from_above(&triangles, crack_width(collider->view->params)) &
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

static void collide_triangles(struct collider *collider, const struct half_space *cull_plane) {
    const uint32_t count = collider->count - collider->first_triangle;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        const words underfoot = is_underfoot(collider, i);
        words wanted = lanes_before(i, count) & ~underfoot;
        if (cull_plane) wanted &= ~is_behind_plane(collider, i, cull_plane);
        if (!mask_any(wanted)) continue;
        const struct triangles triangles = triangles_at(collider, i);
        const struct capsule_sizes capsule = capsule_of(collider);
        wanted &= lanes_under(gap_to_planes(&capsule, &triangles), collider->max_gap);
        if (!mask_any(wanted)) continue;
        struct triangle_contacts contacts = collide_lanes(collider, &triangles, wanted);
        if (mask_any(underfoot)) {
            const struct triangle_contacts feet = feet_contacts(&collider->shape, &triangles);
            contacts = select_contacts(underfoot, &feet, &contacts);
        }
        store_contacts(collider, i, &contacts);
    }
}

static bool hide_triangles(struct collider *collider, const struct half_space *cull_plane) {
    const uint32_t count = collider->count - collider->first_triangle;
    bool hides = false;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        float *gaps = &collider->contacts.gap[collider->first_triangle + i];
        const words hidden = lanes_before(i, count) & lanes_under(lanes_load(gaps), FAR_GAP) &
                             ~is_underfoot(collider, i) & is_behind_plane(collider, i, cull_plane);
        lanes_store(gaps, lanes_select(hidden, lanes_splat(FAR_GAP), lanes_load(gaps)));
        hides |= mask_any(hidden);
    }
    return hides;
}

/* Parts other than triangles may move or be curved, so they are listed whenever they have a contact. */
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
    return lanes_reduce_min(rest);
}

static uint32_t cut_slopes(const struct collider *collider, vec3 point, vec3 direction,
                           struct slope_segment segments[MAX_SLOPE_SEGMENTS]) {
    const uint32_t count = collider->count - collider->first_triangle;
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i += LANE_COUNT) {
        const struct triangles triangles = triangles_from(collider, i, point);
        const words steep = lanes_before(i, count) & ~is_walkable_face(collider, &triangles);
        if (!mask_any(steep)) continue;
        const struct slope_segments cut = cut_triangles(triangles.corners, splat3(direction));
        FOR_EACH_BIT (lane, mask_bits(steep & lanes_over(cut.high.z, 0.0f))) {
            if (found == MAX_SLOPE_SEGMENTS) return 0;
            segments[found++] = segment_in(&cut, lane);
        }
    }
    return found;
}

const struct collider_kernels LANES_NAME(collider_kernels) = {
    LANES_NAME(find_parts), load_triangles, find_faces, collide_triangles,
    hide_triangles,         list_near,      cut_slopes};
