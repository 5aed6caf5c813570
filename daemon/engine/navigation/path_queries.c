/* Finds the corners of the route that an agent would take between two points. */
#include "daemon/engine/navigation/path_queries.h"

#include "daemon/engine/navigation/navigation.h"
#include "daemon/engine/navigation/navmesh/open_ground.h"
#include "daemon/engine/navigation/routing/route.h"

enum { TASK_PATHS = 8 };

void path_queries_add(const struct crowd *crowd, const struct path_query *path) {
    struct navigation *navigation = crowd->navigation;
    navigation->paths[atomic_fetch_add_explicit(&navigation->path_count, 1, memory_order_relaxed)] = *path;
}

/* ---- One query */

struct path_writer {
    const struct crowd *crowd;
    const struct path_query *path;
    const struct walker_class *walker;
    dvec3 last; /* in cells, as is the length */
    double length;
    uint32_t count; /* of the corners, including any that do not fit */
};

/* An open tile's rectangle has only approximate heights, so this samples its ground. */
static dvec3 on_ground(const struct path_writer *writer, const struct rectangle *rectangle, dvec3 place) {
    const struct crowd *crowd = writer->crowd;
    const int32_t cell[2] = {cell_of(rectangle_nearest(rectangle, place).x),
                             cell_of(rectangle_nearest(rectangle, place).y)};
    struct open_ground ground;
    const bool is_open =
        rectangle->region->tile->is_open &&
        find_open_level(writer->walker, &crowd->geometry, &crowd->params, cell, &ground) != NOT_OPEN;
    const double height = is_open ? open_ground_height(writer->walker, &ground, place.x, place.y)
                                  : rectangle_height(rectangle, place.x, place.y);
    /* A place that is about on the ground keeps its own height, which is the more exact. */
    if (!writer->walker->has_own_floor &&
        fabs(place.z - height) > (is_open ? 0.01 : 0.25 * writer->walker->height))
        place.z = height;
    return place;
}

/* Once the hits are full, each corner replaces the last one, so that the route's end is always there. */
static void add_corner(struct path_writer *writer, dvec3 corner) {
    const struct step_params *params = &writer->crowd->params;
    writer->length += dvec_length(dvec_sub(corner, writer->last));
    writer->last = corner;
    const dvec3 point = to_world(writer->walker, corner);
    jostle_hit hit = {.point = {point.x},
                      .distance = (float)(writer->length * writer->walker->cell),
                      .kind = JOSTLE_KIND_CORNER,
                      .index = UINT32_MAX};
    hit.point[params->y_axis] = point.y;
    hit.point[params->z_axis] = point.z;
    const uint32_t count = min_u32(++writer->count, writer->path->hit_capacity);
    if (count > 0) writer->crowd->queries.request.hits[writer->path->first_hit + count - 1] = hit;
}

/* Returns false if there is no route, or if the router is blocked. */
static bool trace_route(struct router *router, struct path_writer *writer, dvec3 start, dvec3 end) {
    const struct navmesh *mesh = router->reader.mesh;
    const struct location from = navmesh_locate(&router->reader, start, snap_distance(&mesh->walker));
    if (router->reader.is_blocked || !from.rectangle) return false;
    struct destination *destination = destination_of_point(router->cache, mesh, end, AROUND_THE_SOLID);
    router->reader.is_blocked = !destination;
    struct route route;
    dvec3 unused;
    if (!destination || !route_exists(router, destination, from.rectangle->region, end, &unused) ||
        !route_begin(router, destination, &from, &route))
        return false;

    writer->last = on_ground(writer, from.rectangle, start);
    for (route_straighten(router, &route, INFINITY); !route.next.seed;
         add_corner(writer, on_ground(writer, route.from.rectangle, route.from.position)))
        route_continue(router, &route);
    /* The destination is only the cell that the end is in. */
    const struct seed *seed = route.next.seed;
    add_corner(writer, on_ground(writer, seed->rectangle,
                                 planar_distance(seed->position, end) < 1.0 ? end : seed->position));
    return true;
}

static const struct navmesh *mesh_for(const struct crowd *crowd, const struct path_query *path) {
    struct navigation *navigation = crowd->navigation;
    struct route_cache *cache = &navigation->scheduler.cache;
    if (path->query.filter.ignore_id == 0)
        return route_cache_mesh(
            cache, &navigation->profiles[crowd->profile_count],
            walker_size_of(path->query.radius, path->query.distance, false, crowd->params.metre));
    const jostle_agent *agent = &crowd->input.staged[path->agent].agent;
    return route_cache_mesh(cache, &navigation->profiles[agent->profile], size_class_of(crowd, agent));
}

static bool answer_path(void *context, uint32_t item, uint64_t *work) {
    const struct crowd *crowd = context;
    const struct path_query *path = &crowd->navigation->paths[item];
    jostle_answer *answer = &crowd->queries.request.answers[path->index];
    const struct navmesh *mesh = mesh_for(crowd, path);
    if (!mesh) return false;

    double position[3];
    position_from_game(&crowd->params, path->query.position, position);
    const dvec3 start = dvec_at(position),
                end = dvec_add(start, dvec_from(vec_from_game(&crowd->params, path->query.direction)));
    struct route_cache *cache = &crowd->navigation->scheduler.cache;
    struct router router = {cache, route_cache_reader(cache, mesh)};
    struct path_writer writer = {crowd, path, .walker = &mesh->walker};
    const bool has_route =
        trace_route(&router, &writer, to_cells(&mesh->walker, start), to_cells(&mesh->walker, end));
    *work += router.reader.work;
    if (router.reader.is_blocked) return false;
    const uint32_t flags = !has_route                          ? JOSTLE_ANSWER_NO_ROUTE
                           : writer.count > path->hit_capacity ? JOSTLE_ANSWER_TRUNCATED
                                                               : 0;
    *answer = (jostle_answer){path->first_hit, min_u32(writer.count, path->hit_capacity), flags, 0};
    return true;
}

uint32_t path_queries_plan_stage(struct crowd *crowd) {
    struct navigation *navigation = crowd->navigation;
    const uint32_t count = navigation ? atomic_load(&navigation->path_count) : 0;
    if (count == 0) return 0;
    if (crowd->stage == 0) navigation_read_goals(crowd);
    const uint32_t task_count =
        crowd->failed
            ? 0
            : navigation_plan_stage(crowd, (struct route_items){count, TASK_PATHS, answer_path, crowd});
    if (task_count == 0) atomic_store(&navigation->path_count, 0);
    return task_count;
}
