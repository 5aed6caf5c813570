/* Traverses the heightfields, the levels' BVHs and the obstacle grid, to find the convex parts that a cast
 * may hit. convex_cast.h tests each one. */
#include "daemon/engine/physics/query/shape_cast.h"

#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/query/convex_cast.h"

/* ---- Collecting hits ----
 * A collector holds the nearest hits of one cast so far, one for each id, and the cast's work budget. */

struct cast_collector {
    struct cast cast;
    const struct shape_cast *input;
    float time;
    double limit; /* a hit beyond this distance cannot be kept */
    struct shape_cast_hit *hits;
    uint32_t count, capacity;
    int64_t steps_left; /* negative once the cast has been truncated */
    /* A line of sight keeps no hits. It stores the first part that it hits here, and makes its limit
     * negative. */
    struct cast_part *occluder;
    uint64_t skipped_id;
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
enum { MAX_CAST_STEPS = 1 << 17, MAX_SIGHT_STEPS = 1 << 15, HITS_PER_STEP = 32, OVERLAP_STEPS = 4 };

/* A line of sight is shortened by this much at each end. A start that is twice as deep is well inside. */
#define SKIN_M 0.01
#define ENCLOSED_TOLERANCES (2.0 * SKIN_M / TOLERANCE_M)

/* Hits are ordered by their float distances, so a limit must admit doubles that round to the same float. */
static double just_beyond(float distance) { return (double)distance * (1.0 + 1e-7); }

static struct cast_collector collector_begin(const struct shape_cast *input,
                                             const struct step_params *params) {
    const double limit = just_beyond(input->distance);
    return (struct cast_collector){
        .cast = vec_dot(input->direction, input->direction) > 0.0f
                    ? cast_begin(input->from, input->direction, input->radius, params->metre)
                    : distance_query_begin(input->from, limit, params->metre),
        .input = input,
        .limit = limit,
        .skipped_id = SIGHT_SKIPS_NO_ID};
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
    if (!(hit.distance <= collector->input->distance)) return;

    /* The hit replaces the one with its id, or else is appended, or else replaces the furthest. */
    uint32_t index = index_of_id(collector, id);
    if (index == collector->capacity) index--;
    if (index < collector->count && !precedes(&hit, &collector->hits[index])) return;
    if (collector->input->accepts && !collector->input->accepts(collector->input->context, &hit)) return;
    collector->count += index == collector->count;

    for (; index > 0 && precedes(&hit, &collector->hits[index - 1]); index--)
        collector->hits[index] = collector->hits[index - 1];
    collector->hits[index] = hit;
    if (collector->count < collector->capacity) return;
    collector->limit = just_beyond(collector->hits[collector->capacity - 1].distance);
    if (collector->cast.is_still) collector->cast.radius = collector->limit;
}

/* ---- One part ---- */

static bool overlaps_plane(const struct cast *cast, const struct convex *shape, const struct plane *plane) {
    const dvec3 normal = dvec_from(plane->normal), deepest = convex_support(shape, dvec_scale(normal, -1.0));
    return dvec_dot(dvec_add(dvec_sub(cast->from, dvec_at(plane->point)), deepest), normal) <= 0.0;
}

INLINE bool hits_part(struct cast_collector *collector, const struct cast_part *part, double limit,
                      struct cast_hit *hit) {
    const struct cast *cast = &collector->cast;
    const struct convex *within = collector->input->within;
    if (part->plane)
        return cast_at_plane(cast, part->plane, limit, hit) &&
               (!within || overlaps_plane(cast, within, part->plane));
    struct convex convex;
    if (part->primitive) {
        convex = convex_of_primitive(part->primitive, collector->time, cast->from);
        if (!cast_at_primitive(cast, &convex, limit, hit)) return false;
    } else {
        const dvec3 origin = dvec_sub(dvec_at(part->origin), cast->from);
        convex.shape = SHAPE_TRIANGLE;
        for (uint32_t i = 0; i < 3; i++) convex.corners[i] = dvec_add(origin, part->corners[i]);
        if (!cast_at_triangle(cast, convex.corners, limit, hit)) return false;
    }
    return !within || (collector_spend(collector, OVERLAP_STEPS) && convexes_overlap(within, &convex, 0.0));
}

/* Returns whether the part was hit. */
static bool try_part(struct cast_collector *collector, const struct cast_part *part, double limit) {
    struct cast_hit hit;
    if (limit < 0.0 || part->id == collector->skipped_id || !hits_part(collector, part, limit, &hit))
        return false;
    if (collector->input->skips_enclosing && hit.distance == 0.0 &&
        dvec_length(hit.point) > ENCLOSED_TOLERANCES * collector->cast.tolerance)
        return false;
    if (collector->occluder) {
        *collector->occluder = *part;
        collector->limit = -1.0;
    } else {
        collector_add(collector, &hit, part->id);
    }
    return true;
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
    const float *spacing = walk->field->spacing;
    struct cast_part part = {.origin = walk->field->origin, .id = walk->field->id};
    for (uint32_t i = 0; i < 3; i++)
        part.corners[i] =
            (dvec3){(double)spacing[0] * (column + offsets[i][0]), (double)spacing[1] * (row + offsets[i][1]),
                    corner_height(heights, offsets[i])};
    if (try_part(walk->collector, &part, walk->limit))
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
    if (plane->layer & context->mask)
        (void)try_part(&context->collector, &(struct cast_part){.plane = plane, .id = plane->id},
                       context->collector.limit);
}

static void try_primitive(struct cast_context *context, const struct primitive *primitive) {
    (void)try_part(&context->collector, &(struct cast_part){.primitive = primitive, .id = primitive->id},
                   context->collector.limit);
}

static void try_triangle(struct cast_context *context, const struct level *level,
                         const struct mesh_triangle *triangle) {
    const struct mesh *mesh = &level->meshes[triangle->mesh];
    struct cast_part part = {.origin = mesh->origin, .id = mesh->id};
    for (int i = 0; i < 3; i++) part.corners[i] = dvec_from(triangle->triangle.corners[i]);
    (void)try_part(&context->collector, &part, collector_limit_for(&context->collector, mesh->id));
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

/* A shape that is wholly under a one-sided heightfield meets none of its triangles, but is inside the ground.
 * Such heightfields do not overlap, so only a few can reach one point. */
static void try_grounds_above(struct cast_context *context, const struct level_set *levels,
                              const struct step_params *params) {
    struct cast_collector *collector = &context->collector;
    const double *from = collector->input->from;
    struct part_proxy found[16];
    struct proxy_search search = {.box = bounds_at_any_height(bounds_around(params, from, from)),
                                  .mask = context->mask,
                                  .found = found,
                                  .capacity = sizeof found / sizeof *found,
                                  .steps_left = collector->steps_left};
    (void)bvh_find(levels->heightfield_bvh, &search);
    collector->steps_left = search.steps_left;
    for (uint32_t i = 0; i < search.count; i++) {
        const struct heightfield *field = &levels->heightfields[search.found[i].ref & PART_INDEX_MASK];
        const struct heightfield_sample sample = sample_heightfield(field, from, 0.0f, 0.0f);
        if (!field->is_two_sided && sample.has_surface && sample.height > 0.0f)
            collector_add(collector, &(struct cast_hit){0.0, {0.0, 0.0, sample.height}, {0.0, 0.0, 1.0}},
                          field->id);
    }
}

static void visit_levels(struct cast_context *context, const struct level_set *levels,
                         const struct step_params *params) {
    for (uint32_t i = 0; i < levels->plane_count; i++) try_plane(context, &levels->planes[i]);
    const struct bounds box = bounds_of_cast(context, params);
    FOR_EACH_PART_LEVEL (owner, levels, &box)
        visit_node(context, owner->level, owner->level->bvh, owner->level->bvh->nodes);
    if (levels->heightfield_count == 0) return;
    if (context->collector.input->within) try_grounds_above(context, levels, params);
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

/* ---- Whole casts ---- */

INLINE struct cast_context context_for(const struct static_geometry *geometry,
                                       const struct step_params *params, const struct shape_cast *input) {
    return (struct cast_context){.collector = collector_begin(input, params),
                                 .geometry = geometry,
                                 .mask = input->mask,
                                 .coarse_unit = (double)params->fixed_unit * (1 << COARSE_SHIFT)};
}

static void visit_geometry(struct cast_context *context, const struct step_params *params) {
    const struct static_geometry *geometry = context->geometry;
    if (geometry->levels) visit_levels(context, geometry->levels, params);
    for (uint32_t i = 0; geometry->grid && i < geometry->grid->tier_count; i++)
        visit_tier(context, &geometry->grid->tiers[i]);
}

uint32_t cast_against_geometry(const struct static_geometry *geometry, const struct step_params *params,
                               const struct shape_cast *input, struct shape_cast_hit *hits, uint32_t capacity,
                               bool *truncated) {
    static const struct plane endless_floor = {.normal = {0.0f, 0.0f, 1.0f}, .id = 0, .layer = 1};
    *truncated = false;
    if (capacity == 0) return 0;

    struct cast_context context = context_for(geometry, params, input);
    struct cast_collector *collector = &context.collector;
    collector->time = params->dt;
    collector->hits = hits;
    collector->capacity = capacity;
    collector->steps_left = MAX_CAST_STEPS;
    if (params->has_floor) try_plane(&context, &endless_floor);
    visit_geometry(&context, params);
    if (input->steps_taken) *input->steps_taken = (uint64_t)(MAX_CAST_STEPS - collector->steps_left);
    *truncated = collector->steps_left < 0;
    return collector->count;
}

bool line_is_clear(struct sight *sight, dvec3 from, dvec3 to, uint64_t skipped_id) {
    const dvec3 line = dvec_sub(to, from);
    const double length = dvec_length(line), skin = SKIN_M * (double)sight->params->metre;
    if (length <= 2.0 * skin || !(sight->geometry->levels || sight->geometry->grid)) return true;
    const dvec3 direction = dvec_scale(line, 1.0 / length), start = dvec_add_scaled(from, direction, skin);
    const struct shape_cast input = {.from = {start.x, start.y, start.z},
                                     .direction = dvec_rounded(direction),
                                     .distance = (float)(length - 2.0 * skin),
                                     .mask = sight->mask,
                                     .skips_enclosing = true};
    struct cast_context context = context_for(sight->geometry, sight->params, &input);
    struct cast_collector *collector = &context.collector;
    collector->time = sight->time;
    collector->occluder = &sight->occluder;
    collector->skipped_id = skipped_id;
    collector->steps_left = MAX_SIGHT_STEPS - 1;
    if (!(sight->has_occluder && try_part(collector, &sight->occluder, collector->limit)))
        visit_geometry(&context, sight->params);

    const bool is_blocked = collector->limit < 0.0;
    sight->has_occluder |= is_blocked;
    sight->is_truncated |= !is_blocked && collector->steps_left < 0;
    sight->steps += (uint64_t)(MAX_SIGHT_STEPS - collector->steps_left);
    return !is_blocked && collector->steps_left >= 0;
}
