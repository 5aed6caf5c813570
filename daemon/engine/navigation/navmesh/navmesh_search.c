/* Implements point location and ray casts in a navigation mesh. */
#include "daemon/engine/navigation/navmesh/navmesh_search.h"

/* A ray that crosses more rectangles counts as stopped. One that meets a missing tile asks for those beyond
 * it. */
enum { MAX_RAY_STEPS = 1024, READ_AHEAD_TILES = 16 };

/* In the walker's height: how far a position may be from its own storey's plane, and two adjacent planes from
 * each other. Storeys are at least one height apart. */
#define STOREY_TOLERANCE 0.5
#define CROSSING_TOLERANCE 0.72

/* Beside a drop, the ground at the position's own height is the better choice, even if it is farther. */
#define STEP_WEIGHT 2.0

void reader_request(struct navmesh_reader *reader, int32_t x, int32_t y) {
    reader->is_blocked = true;
    reader->requests.add(reader->requests.context, reader->mesh, x, y);
}

/* A small walker's cells are coarse beside its height, so a slope alone can account for a difference. */
static double height_tolerance(const struct walker_class *walker, double share) {
    return dmax(share * walker->height, 2.0);
}

static bool has_one_storey(const struct walker_class *walker, const struct rectangle *rectangle) {
    return rectangle->region->tile->is_open || walker->has_own_floor;
}

bool is_on_storey(const struct walker_class *walker, const struct rectangle *rectangle, dvec3 position) {
    return fabs(position.z - rectangle_height(rectangle, position.x, position.y)) <=
               height_tolerance(walker, STOREY_TOLERANCE) ||
           has_one_storey(walker, rectangle);
}

/* Returns the tile's rectangle that holds a cell and is nearest to a height, if any is within
 * the tolerance. */
static const struct rectangle *rectangle_at(const struct tile *tile, int32_t x, int32_t y, double height,
                                            double tolerance) {
    if (tile->is_open) return tile->rectangle_count > 0 ? tile->rectangles : NULL;
    const uint32_t *starts = tile->bucket_starts ? tile->bucket_starts + bucket_at(x, y)
                                                 : (const uint32_t[2]){0, tile->rectangle_count};
    const struct rectangle *nearest = NULL;
    for (uint32_t i = starts[0]; i < starts[1]; i++) {
        const struct rectangle *rectangle =
            &tile->rectangles[tile->bucket_starts ? tile->bucket_rectangles[i] : 0];
        if (!box_has_cell(&rectangle->box, x, y)) continue;
        const double gap = fabs(rectangle_height(rectangle, x + 0.5, y + 0.5) - height);
        if (gap > tolerance) continue;
        if (gap <= 1.0) return rectangle;
        nearest = rectangle;
        tolerance = gap;
    }
    return nearest;
}

/* ---- Point location */

struct nearest_search {
    struct navmesh_reader *reader;
    dvec3 position;
    double range, best_score;
    struct location best;
};

/* Ties keep the earlier rectangle. Tiles and buckets are visited in an order that depends only on the
 * position. */
static void try_rectangle(struct nearest_search *search, const struct rectangle *rectangle) {
    const dvec3 at = search->position;
    const double squared = box_distance_squared(&rectangle->box, at.x, at.y);
    if (squared > search->range * search->range) return;
    const dvec3 nearest = rectangle_nearest(rectangle, at);
    const struct walker_class *walker = &search->reader->mesh->walker;
    const double distance = sqrt(squared), above = at.z - nearest.z;
    const double steepness = (double)(fabsf(rectangle->gradient[0]) + fabsf(rectangle->gradient[1]));
    const double step =
        has_one_storey(walker, rectangle)
            ? 0.0
            : dmax(fabs(above) - rectangle->plane_error / 16.0 - steepness * (distance + 0.5), 0.0);
    const bool is_level = is_on_storey(walker, rectangle, (dvec3){nearest.x, nearest.y, at.z});
    const double score = distance + (is_level      ? STEP_WEIGHT * step
                                     : above > 0.0 ? search->range + above
                                                   : 1e12 - above);
    if (score >= search->best_score) return;
    search->best_score = score;
    search->best = (struct location){rectangle, squared > 0.0 ? nearest : (dvec3){at.x, at.y, nearest.z},
                                     distance, is_level && step <= walker->step + 0.01};
}

static void try_tile(struct nearest_search *search, const struct tile *tile, const struct cell_box *near) {
    if (!tile->bucket_starts) {
        if (tile->rectangle_count > 0) try_rectangle(search, tile->rectangles);
        return;
    }
    const struct cell_box box = box_intersection(&tile->box, near);
    for (int32_t y = box.low[1]; y < box.high[1]; y = (y | ((1 << BUCKET_SHIFT) - 1)) + 1) {
        const uint32_t first = tile->bucket_starts[bucket_at(box.low[0], y)],
                       end = tile->bucket_starts[bucket_at(box.high[0] - 1, y) + 1];
        for (uint32_t i = first; i < end; i++)
            try_rectangle(search, &tile->rectangles[tile->bucket_rectangles[i]]);
        search->reader->work += end - first;
    }
}

struct location navmesh_locate(struct navmesh_reader *reader, dvec3 position, double range) {
    const struct navmesh *mesh = reader->mesh;
    const int32_t x = cell_of(position.x), y = cell_of(position.y);
    const struct tile *own = navmesh_tile(mesh, x, y);
    if (own) prefetch_rectangles(own);
    const struct rectangle *under =
        own ? rectangle_at(own, x, y, position.z, height_tolerance(&mesh->walker, STOREY_TOLERANCE)) : NULL;
    reader->work++;
    if (under)
        return (struct location){
            under, {position.x, position.y, rectangle_height(under, position.x, position.y)}, 0.0, true};

    struct nearest_search search = {reader, position, range, .best_score = INFINITY};
    const struct cell_box near = box_widened(&(struct cell_box){{x, y}, {x + 1, y + 1}}, (int32_t)range + 1);
    for (int32_t tile_y = near.low[1]; tile_y < near.high[1]; tile_y = (tile_y | (TILE_CELLS - 1)) + 1)
        for (int32_t tile_x = near.low[0]; tile_x < near.high[0]; tile_x = (tile_x | (TILE_CELLS - 1)) + 1) {
            const struct tile *tile = navmesh_tile(mesh, tile_x, tile_y);
            if (tile)
                try_tile(&search, tile, &near);
            else
                reader_request(reader, tile_x, tile_y);
        }
    return search.best;
}

/* ---- Rays. A ray is from + t * step, for t from 0 to 1. */

static void request_along(struct navmesh_reader *reader, dvec3 from, dvec3 step, double length, double t) {
    for (uint32_t i = 0; i < READ_AHEAD_TILES && (t += 0.5 * TILE_CELLS / length) < 1.0; i++) {
        const int32_t x = cell_of(from.x + step.x * t), y = cell_of(from.y + step.y * t);
        if (!navmesh_tile(reader->mesh, x, y)) reader_request(reader, x, y);
    }
}

struct ray navmesh_cast(struct navmesh_reader *reader, const struct location *from, dvec3 to) {
    const struct walker_class *walker = &reader->mesh->walker;
    const dvec3 start = from->position, step = dvec_sub(to, start);
    const double length = planar_distance(start, to), per_x = 1.0 / step.x, per_y = 1.0 / step.y;
    struct ray ray = {from->rectangle, .remaining = length};
    const struct tile *tile = ray.rectangle->region->tile;
    double t = 0.0;
    for (uint32_t i = 0; i < MAX_RAY_STEPS; i++, reader->work++) {
        const struct cell_box *box = &ray.rectangle->box;
        const double exit_x =
            step.x == 0.0 ? INFINITY : ((step.x > 0.0 ? box->high[0] : box->low[0]) - start.x) * per_x;
        const double exit_y =
            step.y == 0.0 ? INFINITY : ((step.y > 0.0 ? box->high[1] : box->low[1]) - start.y) * per_y;
        const double exit = dmax(dmin(exit_x, exit_y), t);
        ray.cost += (dmin(exit, 1.0) - t) * length * 0.5 * ray.rectangle->cost;
        ray.remaining = exit >= 1.0 - 1e-9 ? 0.0 : (1.0 - exit) * length;
        if (ray.remaining == 0.0) break;

        t = exit;
        int32_t x = cell_of(dclamp(start.x + step.x * t, box->low[0], box->high[0] - 1)),
                y = cell_of(dclamp(start.y + step.y * t, box->low[1], box->high[1] - 1));
        const double height = rectangle_height(ray.rectangle, x + 0.5, y + 0.5),
                     tolerance = tile->is_open ? INFINITY : height_tolerance(walker, CROSSING_TOLERANCE);
        if (exit_x <= exit_y)
            x = step.x > 0.0 ? box->high[0] : box->low[0] - 1;
        else
            y = step.y > 0.0 ? box->high[1] : box->low[1] - 1;
        if (!box_has_cell(&tile->box, x, y) && (tile = navmesh_tile(reader->mesh, x, y)))
            prefetch_rectangles(tile);
        if (!tile) {
            reader_request(reader, x, y);
            request_along(reader, start, step, length, t);
            break;
        }
        const struct rectangle *next = rectangle_at(tile, x, y, height, tolerance);
        if (!next) break;
        ray.rectangle = next;
    }
    return ray;
}
