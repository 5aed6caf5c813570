/* Casts a ray or a sphere against convex parts (see geometry/parts.h) by conservative advancement, and
 * traverses the heightfields, the level's BVH and the obstacle grid to find those parts. */
#include "daemon/engine/physics/query/shape_cast.h"

#include "daemon/engine/physics/geometry/bvh.h"

/* ---- One convex part ----
 * Points are relative to the start of the cast, and `limit` is the greatest distance that is of interest. */

struct cast {
    dvec3 from;
    dvec3 direction, perpendicular[2]; /* an orthonormal basis */
    dvec3 per_direction;               /* 1 / direction, with HUGE_VALUE in place of infinity */
    double radius;
    double tolerance; /* a separation this small counts as contact */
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

struct posed_primitive {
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

static double inverse(double value) { return value == 0.0 ? HUGE_VALUE : 1.0 / value; }

static struct cast cast_begin(const double from[3], vec3 direction, float radius, float metre) {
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

/* Newton's method on the separation s(t) at distance t: t += s / -(direction . normal). For a convex shape s
 * is convex, so no step passes the first contact, and once s stops decreasing the cast has missed. */
static inline bool conservative_advance(const struct cast *cast,
                                        struct gap (*gap_to)(const void *shape, dvec3 point),
                                        const void *shape, double limit, struct cast_hit *hit) {
    double travelled = 0.0;
    dvec3 centre = {0};
    struct gap gap = gap_to(shape, centre);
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

static double sign_of(double value) { return value < 0.0 ? -1.0 : 1.0; }

/* The signed distance to a box, given the point's signed distances from its +x, +y and +z faces. */
static struct gap gap_to_corner(dvec3 beyond) {
    const dvec3 outside = {dmax(beyond.x, 0.0), dmax(beyond.y, 0.0), dmax(beyond.z, 0.0)};
    const double distance = dvec_length(outside);
    if (distance > 0.0) return (struct gap){distance, dvec_scale(outside, 1.0 / distance)};
    if (beyond.z >= dmax(beyond.x, beyond.y)) return (struct gap){beyond.z, {0.0, 0.0, 1.0}};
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
    const double radial = sqrt(point.x * point.x + point.y * point.y);
    const double x = radial > 0.0 ? point.x / radial : 1.0, y = radial > 0.0 ? point.y / radial : 0.0;
    const struct gap gap = gap_to_corner((dvec3){radial - half.x, -HUGE_VALUE, fabs(point.z) - half.z});
    return (struct gap){gap.distance, {gap.normal.x * x, gap.normal.x * y, gap.normal.z * sign_of(point.z)}};
}

static struct gap gap_to_sphere(double radius, dvec3 point) {
    const double radial = dvec_length(point);
    return (struct gap){radial - radius,
                        radial > 0.0 ? dvec_scale(point, 1.0 / radial) : (dvec3){0.0, 0.0, 1.0}};
}

static struct gap gap_to_primitive(const void *shape, dvec3 point) {
    const struct posed_primitive *primitive = shape;
    const dvec3 offset = dvec_sub(point, primitive->centre), *axes = primitive->axes;
    if (primitive->shape == JOSTLE_SHAPE_SPHERE) return gap_to_sphere(primitive->half.x, offset);

    const dvec3 local = {dvec_dot(offset, axes[0]), dvec_dot(offset, axes[1]), dvec_dot(offset, axes[2])};
    const struct gap gap = primitive->shape == JOSTLE_SHAPE_BOX ? gap_to_box(primitive->half, local)
                                                                : gap_to_cylinder(primitive->half, local);
    const dvec3 in_xy = dvec_add_scaled(dvec_scale(axes[0], gap.normal.x), axes[1], gap.normal.y);
    return (struct gap){gap.distance, dvec_add_scaled(in_xy, axes[2], gap.normal.z)};
}

/* Each cast_at function returns false if there is no hit within `limit`. This one uses the pose at `time`. */
static bool cast_at_primitive(const struct cast *cast, const struct primitive *primitive, float time,
                              double limit, struct cast_hit *hit) {
    vec3 axes[3];
    const vec3 shift = primitive_pose_after(primitive, time, axes);
    const struct posed_primitive posed = {
        .centre = dvec_add(dvec_sub(dvec_at(primitive->centre), cast->from), dvec_from(shift)),
        .axes = {dvec_from(axes[0]), dvec_from(axes[1]), dvec_from(axes[2])},
        .half = dvec_from(primitive->half),
        .shape = primitive->shape};
    return conservative_advance(cast, gap_to_primitive, &posed, limit, hit);
}

static struct gap gap_to_aligned_box(const void *shape, dvec3 point) {
    const struct aligned_box *box = shape;
    return gap_to_box(box->half, dvec_sub(point, box->centre));
}

/* Returns a lower bound on the distance of any hit within the box, or infinity if it exceeds `limit`. */
static double cast_into_box(const struct cast *cast, dvec3 low, dvec3 high, double limit) {
    const struct cast_span span = cast_through_box(cast, low, high, limit);
    if (span.enter > span.leave) return (double)INFINITY;
    if (cast->radius < dmax(high.x - low.x, high.y - low.y)) return span.enter;

    /* The slab test treats the sphere as a cube, so a large sphere would enter many small boxes at once. */
    const double margin = 4.0 * cast->tolerance;
    const dvec3 half = dvec_add_scaled((dvec3){margin, margin, margin}, dvec_sub(high, low), 0.5);
    const struct aligned_box box = {dvec_scale(dvec_add(low, high), 0.5), half};
    struct cast_hit hit;
    return conservative_advance(cast, gap_to_aligned_box, &box, span.leave, &hit) ? hit.distance
                                                                                  : (double)INFINITY;
}

/* ---- Planes ---- */

static bool cast_at_plane(const struct cast *cast, const struct plane *plane, double limit,
                          struct cast_hit *hit) {
    const dvec3 normal = dvec_unit(dvec_from(plane->normal));
    const double height = dvec_dot(dvec_sub(cast->from, dvec_at(plane->point)), normal);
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
static bool ray_hits_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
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
static bool cast_at_triangle(const struct cast *cast, const dvec3 corners[3], double limit,
                             struct cast_hit *hit) {
    if (cast->radius == 0.0) return ray_hits_triangle(cast, corners, limit, hit);
    const struct face face = {corners, normal_of(corners)};
    return conservative_advance(cast, gap_to_face, &face, limit, hit);
}

/* ---- Collecting hits ----
 * A collector holds the nearest hits of one cast so far, one for each id, and the cast's work budget. */

struct cast_collector {
    struct cast cast;
    float distance;
    double limit; /* a hit beyond this distance cannot be kept */
    struct shape_cast_hit *hits;
    uint32_t count, capacity;
    int64_t steps_left; /* negative once the cast has been truncated */
};

/* Returns false once the budget is exhausted. */
static inline bool collector_spend(struct cast_collector *collector, uint32_t steps) {
    collector->steps_left -= steps;
    return collector->steps_left >= 0;
}

/* Up to four child boxes that a cast enters, sorted nearest first. */
struct box_queue {
    double distances[4];
    uint32_t boxes[4];
    uint32_t count;
};

/* `distance` is the result of cast_into_box. */
static inline void box_queue_add(struct box_queue *queue, double distance, uint32_t box) {
    if (distance == (double)INFINITY) return;
    uint32_t at = queue->count++;
    for (; at > 0 && queue->distances[at - 1] > distance; at--) {
        queue->distances[at] = queue->distances[at - 1];
        queue->boxes[at] = queue->boxes[at - 1];
    }
    queue->distances[at] = distance;
    queue->boxes[at] = box;
}

/* One step of work tests one box or part, or compares the ids of HITS_PER_STEP hits. */
enum { MAX_CAST_STEPS = 1 << 17, HITS_PER_STEP = 32 };

/* Hits are ordered by their float distances, so a limit must admit doubles that round to the same float. */
static double just_beyond(float distance) { return (double)distance * (1.0 + 1e-7); }

/* `capacity` must be at least 1. */
static struct cast_collector collector_begin(const struct shape_cast *input, float metre,
                                             struct shape_cast_hit *hits, uint32_t capacity) {
    return (struct cast_collector){.cast = cast_begin(input->from, input->direction, input->radius, metre),
                                   .distance = input->distance,
                                   .limit = just_beyond(input->distance),
                                   .hits = hits,
                                   .capacity = capacity,
                                   .steps_left = MAX_CAST_STEPS};
}

/* Returns the index of the hit with this id, or collector->count if there is none. */
static uint32_t index_of_id(struct cast_collector *collector, uint32_t id) {
    uint32_t index = 0;
    while (index < collector->count && collector->hits[index].id != id) index++;
    collector->steps_left -= collector->count / HITS_PER_STEP;
    return index;
}

/* Returns the limit for parts with this id, given any hit on it so far. It is -1 after a hit at 0. */
static double collector_limit_for(struct cast_collector *collector, uint32_t id) {
    const uint32_t index = index_of_id(collector, id);
    if (index == collector->count) return collector->limit;
    return collector->hits[index].distance > 0.0f ? (double)collector->hits[index].distance : -1.0;
}

static bool precedes(const struct shape_cast_hit *a, const struct shape_cast_hit *b) {
    return a->distance != b->distance ? a->distance < b->distance : a->id < b->id;
}

static void collector_add(struct cast_collector *collector, const struct cast_hit *found, uint32_t id) {
    const dvec3 point = dvec_add(collector->cast.from, found->point);
    const struct shape_cast_hit hit = {
        {point.x, point.y, point.z}, dvec_rounded(found->normal), (float)found->distance, id};
    if (!(hit.distance <= collector->distance)) return;

    /* The hit replaces the one with its id, or else is appended, or else replaces the furthest. */
    uint32_t index = index_of_id(collector, id);
    if (index == collector->capacity) index--;
    if (index == collector->count)
        collector->count++;
    else if (!precedes(&hit, &collector->hits[index]))
        return;

    for (; index > 0 && precedes(&hit, &collector->hits[index - 1]); index--)
        collector->hits[index] = collector->hits[index - 1];
    collector->hits[index] = hit;
    if (collector->count == collector->capacity)
        collector->limit = just_beyond(collector->hits[collector->capacity - 1].distance);
}

/* ---- Heightfields ---- */

/* A descent of the min-max pyramid, nearest block first. It visits only terrain that the cast passes near. */

struct heightfield_walk {
    struct cast_collector *collector;
    const struct heightfield *field;
    dvec3 origin; /* relative to the start of the cast */
    double limit; /* for this heightfield's id */
};

/* An inclusive rectangle of blocks in one mip. */
struct blocks {
    uint32_t first[2], last[2];
};

static dvec3 point_at(const struct heightfield_walk *walk, uint32_t column, uint32_t row, float height) {
    const float *spacing = walk->field->spacing;
    return dvec_add(walk->origin, (dvec3){(double)spacing[0] * column, (double)spacing[1] * row, height});
}

static void try_cell_triangle(struct heightfield_walk *walk, uint32_t column, uint32_t row, bool is_north) {
    const uint8_t(*offsets)[2] = heightfield_triangle_corners(walk->field, is_north);
    const struct cell_heights heights = heightfield_corners(walk->field, column, row);
    dvec3 corners[3];
    for (uint32_t i = 0; i < 3; i++)
        corners[i] =
            point_at(walk, column + offsets[i][0], row + offsets[i][1], corner_height(heights, offsets[i]));
    struct cast_hit hit;
    if (walk->limit < 0.0 || !cast_at_triangle(&walk->collector->cast, corners, walk->limit, &hit)) return;
    collector_add(walk->collector, &hit, walk->field->id);
    walk->limit = collector_limit_for(walk->collector, walk->field->id);
}

static void try_cell(struct heightfield_walk *walk, uint32_t column, uint32_t row) {
    if (heightfield_flatness(walk->field, column, row) == 0) return;
    try_cell_triangle(walk, column, row, false);
    try_cell_triangle(walk, column, row, true);
}

static struct height_range heights_of(const struct heightfield *field, uint32_t mip, uint32_t column,
                                      uint32_t row) {
    if (mip >= FIRST_MIP) return heightfield_block_heights(field, mip, column, row);
    const uint32_t up = FIRST_MIP - mip;
    if (mip > 0) return heightfield_block_heights(field, FIRST_MIP, column >> up, row >> up);
    const struct cell_heights corners = heightfield_corners(field, column, row);
    const float *south = corners.south, *north = corners.north;
    return (struct height_range){minf(minf(south[0], south[1]), minf(north[0], north[1])),
                                 maxf(maxf(south[0], south[1]), maxf(north[0], north[1]))};
}

static double enter_block(const struct heightfield_walk *walk, uint32_t mip, uint32_t column, uint32_t row) {
    const struct heightfield *field = walk->field;
    const struct height_range heights = heights_of(field, mip, column, row);
    const dvec3 low = point_at(walk, column << mip, row << mip, heights.low);
    const dvec3 high = point_at(walk, min_u32((column + 1) << mip, field->columns - 1),
                                min_u32((row + 1) << mip, field->rows - 1), heights.high);
    return cast_into_box(&walk->collector->cast, low, high, walk->limit);
}

static struct blocks children_of(const struct heightfield *field, uint32_t mip, uint32_t column,
                                 uint32_t row) {
    return (struct blocks){{2 * column, 2 * row},
                           {min_u32(2 * column + 1, heightfield_blocks(field->columns, mip - 1) - 1),
                            min_u32(2 * row + 1, heightfield_blocks(field->rows, mip - 1) - 1)}};
}

/* Visits at most 2 by 2 blocks, and recurses once for each mip. */
static void visit_blocks(struct heightfield_walk *walk, uint32_t mip, struct blocks blocks) {
    if (!collector_spend(walk->collector, 4)) return;
    struct box_queue queue = {.count = 0};
    for (uint32_t row = blocks.first[1]; row <= blocks.last[1]; row++)
        for (uint32_t column = blocks.first[0]; column <= blocks.last[0]; column++)
            box_queue_add(&queue, enter_block(walk, mip, column, row), row << 16 | column);

    for (uint32_t i = 0; i < queue.count && queue.distances[i] <= walk->limit; i++) {
        const uint32_t column = queue.boxes[i] & 0xffff, row = queue.boxes[i] >> 16;
        if (mip == 0)
            try_cell(walk, column, row);
        else
            visit_blocks(walk, mip - 1, children_of(walk->field, mip, column, row));
    }
}

static struct blocks cells_under(const struct heightfield_walk *walk, struct cast_span span) {
    const struct cast *cast = &walk->collector->cast;
    const double direction[2] = {cast->direction.x, cast->direction.y};
    const double origin[2] = {walk->origin.x, walk->origin.y}, reach = cast_reach(cast);
    const uint32_t last_cell[2] = {walk->field->columns - 2, walk->field->rows - 2};
    struct blocks cells;
    for (int i = 0; i < 2; i++) {
        const double a = direction[i] * span.enter - origin[i], b = direction[i] * span.leave - origin[i];
        const double spacing = walk->field->spacing[i];
        cells.first[i] = (uint32_t)dclamp((dmin(a, b) - reach) / spacing, 0.0, last_cell[i]);
        cells.last[i] = (uint32_t)dclamp((dmax(a, b) + reach) / spacing, 0.0, last_cell[i]);
    }
    return cells;
}

static void cast_against_heightfield(struct cast_collector *collector, const struct heightfield *field) {
    struct heightfield_walk walk = {collector, field, dvec_sub(dvec_at(field->origin), collector->cast.from),
                                    collector_limit_for(collector, field->id)};
    const struct height_range heights = heightfield_heights(field);
    const struct cast_span span =
        cast_through_box(&collector->cast, point_at(&walk, 0, 0, heights.low),
                         point_at(&walk, field->columns - 1, field->rows - 1, heights.high), walk.limit);
    if (span.enter > span.leave) return;

    /* Start at the finest mip in which 2 by 2 blocks cover the cast. */
    struct blocks blocks = cells_under(&walk, span);
    uint32_t mip = 0;
    for (; blocks.last[0] - blocks.first[0] > 1 || blocks.last[1] - blocks.first[1] > 1; mip++)
        blocks = (struct blocks){{blocks.first[0] / 2, blocks.first[1] / 2},
                                 {blocks.last[0] / 2, blocks.last[1] / 2}};
    visit_blocks(&walk, mip, blocks);
}

/* ---- Traversal ---- */

struct cast_context {
    struct cast_collector collector;
    const struct static_geometry *geometry;
    uint32_t mask;
    float dt;
    double coarse_unit;
};

/* Converts a point in coarse units to world units, relative to the start of the cast. */
static dvec3 corner_at(const struct cast_context *context, int32_t x, int32_t y, int32_t z) {
    return dvec_sub(dvec_scale((dvec3){x, y, z}, context->coarse_unit), context->collector.cast.from);
}

static struct cast_span through_bounds(const struct cast_context *context, const struct bounds *bounds) {
    const int32_t *low = bounds->low, *high = bounds->high;
    return cast_through_box(&context->collector.cast, corner_at(context, low[0], low[1], low[2]),
                            corner_at(context, high[0], high[1], high[2]), context->collector.limit);
}

/* ---- Parts ---- */

static void try_plane(struct cast_context *context, const struct plane *plane) {
    struct cast_hit hit;
    if (plane->layer & context->mask &&
        cast_at_plane(&context->collector.cast, plane, context->collector.limit, &hit))
        collector_add(&context->collector, &hit, plane->id);
}

static void try_primitive(struct cast_context *context, const struct primitive *primitive) {
    struct cast_hit hit;
    if (cast_at_primitive(&context->collector.cast, primitive, context->dt, context->collector.limit, &hit))
        collector_add(&context->collector, &hit, primitive->id);
}

static void try_triangle(struct cast_context *context, const struct level *level,
                         const struct mesh_triangle *triangle) {
    const struct mesh *mesh = &level->meshes[triangle->mesh];
    const double limit = collector_limit_for(&context->collector, mesh->id);
    if (limit < 0.0) return;

    const dvec3 origin = dvec_sub(dvec_at(mesh->origin), context->collector.cast.from);
    dvec3 corners[3];
    for (int i = 0; i < 3; i++) corners[i] = dvec_add(origin, dvec_from(triangle->triangle.corners[i]));
    struct cast_hit hit;
    if (cast_at_triangle(&context->collector.cast, corners, limit, &hit))
        collector_add(&context->collector, &hit, mesh->id);
}

static bool may_touch(const struct cast_context *context, const struct part_proxy *proxy) {
    if (!(proxy->layer & context->mask)) return false;
    const struct cast_span span = through_bounds(context, &proxy->bounds);
    return span.enter <= span.leave;
}

/* ---- The levels. `level` is that of a BVH of parts, and NULL for the BVH of heightfields. ---- */

static void visit_leaf(struct cast_context *context, const struct level *level,
                       const struct part_proxy *proxies, uint32_t count) {
    for (uint32_t i = 0; i < count && collector_spend(&context->collector, 1); i++) {
        if (!may_touch(context, &proxies[i])) continue;
        const uint32_t kind = proxies[i].ref >> PART_KIND_SHIFT, index = proxies[i].ref & PART_INDEX_MASK;
        if (!level)
            cast_against_heightfield(&context->collector, &context->geometry->levels->heightfields[index]);
        else if (kind == PART_PRIMITIVE)
            try_primitive(context, &level->primitives[index]);
        else
            try_triangle(context, level, &level->triangles[index]);
    }
}

/* The recursion is at most BVH_MAX_DEPTH deep. */
static void visit_node(struct cast_context *context, const struct level *level, const struct bvh *bvh,
                       const struct bvh_node *node) {
    if (!collector_spend(&context->collector, BVH_WIDTH)) return;
    struct box_queue queue = {.count = 0};
    for (int i = 0; i < BVH_WIDTH; i++) {
        if (!(node->layers[i] & context->mask)) continue;
        const dvec3 low = corner_at(context, node->low[0][i], node->low[1][i], node->low[2][i]);
        const dvec3 high = corner_at(context, node->high[0][i], node->high[1][i], node->high[2][i]);
        box_queue_add(&queue, cast_into_box(&context->collector.cast, low, high, context->collector.limit),
                      node->children[i]);
    }
    for (uint32_t i = 0; i < queue.count && queue.distances[i] <= context->collector.limit; i++) {
        const uint32_t child = queue.boxes[i];
        if (child > BVH_INDEX_MASK)
            visit_leaf(context, level, bvh->proxies + (child & BVH_INDEX_MASK), child >> BVH_COUNT_SHIFT);
        else
            visit_node(context, level, bvh, &bvh->nodes[child]);
    }
}

/* Returns a box around the rest of the cast. */
static struct bounds bounds_of_cast(const struct cast_context *context, const struct step_params *params) {
    const struct cast *cast = &context->collector.cast;
    const dvec3 from = cast->from, to = dvec_add_scaled(from, cast->direction, context->collector.limit);
    const double reach = cast_reach(cast);
    return bounds_around(
        params,
        (double[3]){dmin(from.x, to.x) - reach, dmin(from.y, to.y) - reach, dmin(from.z, to.z) - reach},
        (double[3]){dmax(from.x, to.x) + reach, dmax(from.y, to.y) + reach, dmax(from.z, to.z) + reach});
}

static void visit_levels(struct cast_context *context, const struct level_set *levels,
                         const struct step_params *params) {
    for (uint32_t i = 0; i < levels->plane_count; i++) try_plane(context, &levels->planes[i]);
    const struct bounds box = bounds_of_cast(context, params);
    FOR_EACH_PART_LEVEL (owner, levels, &box)
        visit_node(context, owner->level, owner->level->bvh, owner->level->bvh->nodes);
    if (levels->heightfield_count > 0)
        visit_node(context, NULL, levels->heightfield_bvh, levels->heightfield_bvh->nodes);
}

/* ---- The frame's obstacles ---- */

static void try_obstacle(struct cast_context *context, uint32_t index) {
    const struct obstacle_grid *grid = context->geometry->grid;
    if (may_touch(context, &grid->proxies[index])) try_primitive(context, &grid->primitives[index]);
}

/* Returns the columns (axis 0) or rows (axis 1) of the obstacles that the cast can touch in `span`. */
static struct cell_span cells_along(const struct cast_context *context, const struct obstacle_tier *tier,
                                    int axis, struct cast_span span) {
    const struct cast *cast = &context->collector.cast;
    const double from = axis == 0 ? cast->from.x : cast->from.y;
    const double direction = axis == 0 ? cast->direction.x : cast->direction.y;
    const double a = from + direction * span.enter, b = from + direction * span.leave;
    const double low = (dmin(a, b) - cast->radius) / context->coarse_unit - 2.0;
    const double high = (dmax(a, b) + cast->radius) / context->coarse_unit + 2.0;
    return obstacle_cells(tier, axis, (int64_t)dclamp(low, INT32_MIN, INT32_MAX),
                          (int64_t)dclamp(high, INT32_MIN, INT32_MAX));
}

static struct cast_span through_row(const struct cast_context *context, const struct obstacle_tier *tier,
                                    int64_t row, struct cast_span span) {
    const struct cast *cast = &context->collector.cast;
    const int64_t cell = INT64_C(1) << tier->shift;
    const double low = (double)(row * cell) * context->coarse_unit - cast->from.y;
    const double high = low + (double)(cell + tier->max_size[1]) * context->coarse_unit;
    span.leave = dmin(span.leave, context->collector.limit);
    return cast_through_slab(span, low - cast_reach(cast), high + cast_reach(cast), cast->per_direction.y);
}

static void visit_row(struct cast_context *context, const struct obstacle_tier *tier, int64_t row,
                      struct cast_span span) {
    const struct obstacle_grid *grid = context->geometry->grid;
    struct obstacle_run runs[2];
    obstacle_runs(grid, tier, row, cells_along(context, tier, 0, span), runs);
    for (const struct obstacle_run *run = runs; run < runs + 2; run++)
        for (uint32_t i = run->first; i < run->end && collector_spend(&context->collector, 1); i++)
            if (obstacle_cell(tier, grid->proxies[i].bounds.low[1]) == row) try_obstacle(context, i);
}

/* Estimates how many cells a row-by-row traversal would read. */
static double cells_passed(const struct cast_context *context, const struct obstacle_tier *tier,
                           struct cell_span columns, struct cell_span rows) {
    const double cell = (double)(INT64_C(1) << tier->shift) * context->coarse_unit;
    const double crossed = (double)(columns.last - columns.first + rows.last - rows.first + 1);
    return crossed * (2.0 + 2.0 * context->collector.cast.radius / cell);
}

static void visit_tier(struct cast_context *context, const struct obstacle_tier *tier) {
    const struct cast_span span = through_bounds(context, &tier->bounds);
    if (span.enter > span.leave) return;
    const struct cell_span rows = cells_along(context, tier, 1, span);
    if (cells_passed(context, tier, cells_along(context, tier, 0, span), rows) > tier->bucket_mask) {
        for (uint32_t i = 0; i < tier->count && collector_spend(&context->collector, 1); i++)
            try_obstacle(context, tier->first + i);
        return;
    }
    const bool backward = context->collector.cast.direction.y < 0.0;
    for (int64_t i = 0; i <= rows.last - rows.first && collector_spend(&context->collector, 1); i++) {
        const int64_t row = backward ? rows.last - i : rows.first + i;
        const struct cast_span part = through_row(context, tier, row, span);
        if (part.enter <= part.leave) visit_row(context, tier, row, part);
        if (context->collector.cast.direction.y != 0.0 && part.enter > context->collector.limit) return;
    }
}

uint32_t cast_against_geometry(const struct static_geometry *geometry, const struct step_params *params,
                               const struct shape_cast *input, struct shape_cast_hit *hits, uint32_t capacity,
                               bool *truncated) {
    static const struct plane endless_floor = {.normal = {0.0f, 0.0f, 1.0f}, .id = 0, .layer = 1};
    *truncated = false;
    if (capacity == 0) return 0;

    struct cast_context context = {.collector = collector_begin(input, params->metre, hits, capacity),
                                   .geometry = geometry,
                                   .mask = input->mask,
                                   .dt = params->dt,
                                   .coarse_unit = (double)params->fixed_unit * (1 << COARSE_SHIFT)};
    const int64_t steps = context.collector.steps_left;
    if (params->has_floor) try_plane(&context, &endless_floor);
    if (geometry->levels) visit_levels(&context, geometry->levels, params);
    for (uint32_t i = 0; geometry->grid && i < geometry->grid->tier_count; i++)
        visit_tier(&context, &geometry->grid->tiers[i]);
    if (input->steps_taken) *input->steps_taken = (uint64_t)(steps - context.collector.steps_left);
    *truncated = context.collector.steps_left < 0;
    return context.collector.count;
}
