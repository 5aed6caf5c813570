#include "daemon/engine/physics/sweep.h"

#include "daemon/engine/physics/bvh.h"
#include "daemon/engine/physics/obstacle_grid.h"
#include "daemon/engine/physics/sweep_field.h"

struct sweeper {
    struct sweep_tally tally;
    const struct scenery *scenery;
    uint32_t mask;
    float dt;
    double coarse_tick;
};

/* From the sweep's start. */
static dvec3 corner_at(const struct sweeper *sweeper, int32_t x, int32_t y, int32_t z) {
    return dvec_sub(dvec_scale((dvec3){x, y, z}, sweeper->coarse_tick), sweeper->tally.cast.from);
}

static struct cast_span through_bounds(const struct sweeper *sweeper, const struct bounds *bounds) {
    const int32_t *low = bounds->low, *high = bounds->high;
    return cast_through_box(&sweeper->tally.cast, corner_at(sweeper, low[0], low[1], low[2]),
                            corner_at(sweeper, high[0], high[1], high[2]), sweeper->tally.limit);
}

/* ---- Pieces ---- */

static void try_plane(struct sweeper *sweeper, const struct plane *plane) {
    struct cast_touch touch;
    if (plane->layer & sweeper->mask &&
        cast_at_plane(&sweeper->tally.cast, plane, sweeper->tally.limit, &touch))
        tally_add(&sweeper->tally, &touch, plane->id);
}

static void try_solid(struct sweeper *sweeper, const struct solid *solid) {
    struct cast_touch touch;
    if (cast_at_solid(&sweeper->tally.cast, solid, sweeper->dt, sweeper->tally.limit, &touch))
        tally_add(&sweeper->tally, &touch, solid->id);
}

static void try_triangle(struct sweeper *sweeper, const struct mesh_triangle *triangle) {
    const struct mesh *mesh = &sweeper->scenery->level->meshes[triangle->mesh];
    const double limit = tally_limit_for(&sweeper->tally, mesh->id);
    if (limit < 0.0) return;

    const dvec3 origin = dvec_sub(dvec_at(mesh->origin), sweeper->tally.cast.from);
    dvec3 corners[3];
    for (int i = 0; i < 3; i++) corners[i] = dvec_add(origin, dvec_from(triangle->triangle.corners[i]));
    struct cast_touch touch;
    if (cast_at_triangle(&sweeper->tally.cast, corners, limit, &touch))
        tally_add(&sweeper->tally, &touch, mesh->id);
}

static bool may_touch(const struct sweeper *sweeper, const struct found_piece *piece) {
    if (!(piece->layer & sweeper->mask)) return false;
    const struct cast_span span = through_bounds(sweeper, &piece->bounds);
    return span.enter <= span.leave;
}

/* ---- The level ---- */

static void visit_leaf(struct sweeper *sweeper, const struct found_piece *pieces, uint32_t count) {
    const struct level *level = sweeper->scenery->level;
    for (uint32_t i = 0; i < count && tally_spend(&sweeper->tally, 1); i++) {
        if (!may_touch(sweeper, &pieces[i])) continue;
        const uint32_t kind = pieces[i].piece >> PIECE_KIND_SHIFT, index = pieces[i].piece & PIECE_INDEX;
        if (kind == PIECE_SOLID) try_solid(sweeper, &level->solids[index]);
        if (kind == PIECE_FIELD) sweep_field(&sweeper->tally, &level->fields[index]);
        if (kind == PIECE_TRIANGLE) try_triangle(sweeper, &level->triangles[index]);
    }
}

/* It recurs to BVH_MAX_DEPTH at most. */
static void visit_node(struct sweeper *sweeper, const struct bvh *bvh, const struct bvh_node *node) {
    if (!tally_spend(&sweeper->tally, BVH_WIDTH)) return;
    struct entered entered = {.count = 0};
    for (int i = 0; i < BVH_WIDTH; i++) {
        if (!(node->layers[i] & sweeper->mask)) continue;
        const dvec3 low = corner_at(sweeper, node->low[0][i], node->low[1][i], node->low[2][i]);
        const dvec3 high = corner_at(sweeper, node->high[0][i], node->high[1][i], node->high[2][i]);
        entered_add(&entered, cast_into_box(&sweeper->tally.cast, low, high, sweeper->tally.limit),
                    node->children[i]);
    }
    for (uint32_t i = 0; i < entered.count && entered.distances[i] <= sweeper->tally.limit; i++) {
        const uint32_t child = entered.boxes[i];
        if (child > BVH_INDEX)
            visit_leaf(sweeper, bvh->pieces + (child & BVH_INDEX), child >> BVH_COUNT_SHIFT);
        else
            visit_node(sweeper, bvh, &bvh->nodes[child]);
    }
}

static void visit_level(struct sweeper *sweeper, const struct level *level) {
    for (uint32_t i = 0; i < level->plane_count; i++) try_plane(sweeper, &level->planes[i]);
    visit_node(sweeper, level->bvh, &level->bvh->nodes[0]);
}

/* ---- The frame's obstacles ---- */

static void try_obstacle(struct sweeper *sweeper, uint32_t index) {
    const struct obstacle_grid *grid = sweeper->scenery->grid;
    if (may_touch(sweeper, &grid->pieces[index])) try_solid(sweeper, &grid->solids[index]);
}

/* The columns, for axis 0, or rows of the obstacles that a part of the way can touch. */
static struct cell_span cells_along(const struct sweeper *sweeper, const struct obstacle_tier *tier, int axis,
                                    struct cast_span span) {
    const struct cast *cast = &sweeper->tally.cast;
    const double from = axis == 0 ? cast->from.x : cast->from.y;
    const double direction = axis == 0 ? cast->direction.x : cast->direction.y;
    const double a = from + direction * span.enter, b = from + direction * span.leave;
    const double low = (dleast(a, b) - cast->radius) / sweeper->coarse_tick - 2.0;
    const double high = (dmost(a, b) + cast->radius) / sweeper->coarse_tick + 2.0;
    return obstacle_cells(tier, axis, (int64_t)dclamp(low, INT32_MIN, INT32_MAX),
                          (int64_t)dclamp(high, INT32_MIN, INT32_MAX));
}

static struct cast_span through_row(const struct sweeper *sweeper, const struct obstacle_tier *tier,
                                    int64_t row, struct cast_span span) {
    const struct cast *cast = &sweeper->tally.cast;
    const int64_t cell = INT64_C(1) << tier->shift;
    const double low = (double)(row * cell) * sweeper->coarse_tick - cast->from.y;
    const double high = low + (double)(cell + tier->widest[1]) * sweeper->coarse_tick;
    span.leave = dleast(span.leave, sweeper->tally.limit);
    return cast_through_slab(span, low - cast_reach(cast), high + cast_reach(cast), cast->per_direction.y);
}

static void visit_row(struct sweeper *sweeper, const struct obstacle_tier *tier, int64_t row,
                      struct cast_span span) {
    const struct obstacle_grid *grid = sweeper->scenery->grid;
    struct obstacle_run runs[2];
    obstacle_runs(grid, tier, row, cells_along(sweeper, tier, 0, span), runs);
    for (const struct obstacle_run *run = runs; run < runs + 2; run++)
        for (uint32_t i = run->first; i < run->end && tally_spend(&sweeper->tally, 1); i++)
            if (obstacle_cell(tier, grid->pieces[i].bounds.low[1]) == row) try_obstacle(sweeper, i);
}

/* Roughly: the cells within its reach, along a line that crosses so many. */
static double cells_passed(const struct sweeper *sweeper, const struct obstacle_tier *tier,
                           struct cell_span columns, struct cell_span rows) {
    const double cell = (double)(INT64_C(1) << tier->shift) * sweeper->coarse_tick;
    const double crossed = (double)(columns.last - columns.first + rows.last - rows.first + 1);
    return crossed * (2.0 + 2.0 * sweeper->tally.cast.radius / cell);
}

static void visit_tier(struct sweeper *sweeper, const struct obstacle_tier *tier) {
    const struct cast_span span = through_bounds(sweeper, &tier->bounds);
    if (span.enter > span.leave) return;
    const struct cell_span rows = cells_along(sweeper, tier, 1, span);
    if (cells_passed(sweeper, tier, cells_along(sweeper, tier, 0, span), rows) > tier->bucket_mask) {
        for (uint32_t i = 0; i < tier->count && tally_spend(&sweeper->tally, 1); i++)
            try_obstacle(sweeper, tier->first + i);
        return;
    }
    const bool backward = sweeper->tally.cast.direction.y < 0.0;
    for (int64_t i = 0; i <= rows.last - rows.first && tally_spend(&sweeper->tally, 1); i++) {
        const int64_t row = backward ? rows.last - i : rows.first + i;
        const struct cast_span part = through_row(sweeper, tier, row, span);
        if (part.enter <= part.leave) visit_row(sweeper, tier, row, part);
        if (sweeper->tally.cast.direction.y != 0.0 && part.enter > sweeper->tally.limit) return;
    }
}

uint32_t sweep_scenery(const struct scenery *scenery, const struct rules *rules, const struct sweep *sweep,
                       struct sweep_hit *hits, uint32_t room, bool *cut_short) {
    static const struct plane endless_floor = {.normal = {0.0f, 0.0f, 1.0f}, .id = 0, .layer = 1};
    *cut_short = false;
    if (room == 0) return 0;

    struct sweeper sweeper = {.tally = tally_begin(sweep, rules->metre, hits, room),
                              .scenery = scenery,
                              .mask = sweep->mask,
                              .dt = rules->dt,
                              .coarse_tick = (double)rules->tick * (1 << COARSE_SHIFT)};
    const int64_t steps = sweeper.tally.steps_left;
    if (rules->has_floor) try_plane(&sweeper, &endless_floor);
    if (scenery->level) visit_level(&sweeper, scenery->level);
    for (uint32_t i = 0; scenery->grid && i < scenery->grid->tier_count; i++)
        visit_tier(&sweeper, &scenery->grid->tiers[i]);
    if (sweep->steps_taken) *sweep->steps_taken = (uint64_t)(steps - sweeper.tally.steps_left);
    *cut_short = sweeper.tally.steps_left < 0;
    return sweeper.tally.count;
}
