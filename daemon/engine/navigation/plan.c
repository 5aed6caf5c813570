/* Chooses how an agent gets to its goal: straight there, along the shared flow field, by a route of its own
 * to its place in a formation, or to the nearest place that it can reach. Lengths here are in cells. */
#include "daemon/engine/navigation/plan.h"

#include "daemon/engine/physics/math/state_hash.h"

/* An agent that is off the mesh, say on rubble or in barred water, looks this far for a way back. */
#define RECOVERY_CELLS 32.0

/* A small change in a route's cost seldom needs a new plan at once. Costs are compared in steps of this much,
 * or of between 1.5 and 3 percent if that is more. */
enum { EXIT_COST_STEP = 8 * COST_PER_CELL, EXIT_COST_BITS = 6 };

#define DETOUR_RADII 4.0
enum { DETOUR_TRIES = 8 };

/* An agent leaves the shared route within this distance of the goal, plus one and a half times its offset. */
#define FORMATION_CELLS 32.0

struct planner {
    struct router router;
    const struct walker_class *walker;
    const struct traveller *traveller;
    dvec3 position, offset;
    struct location from;
    union order_memory memory;
    double to_end;
};

static dvec3 in_cells(const struct planner *planner, dvec3 position) {
    return dvec_scale(position, planner->walker->per_cell);
}

static bool is_blocked(const struct planner *planner) { return planner->router.reader.is_blocked; }

/* ---- Recording the plan */

static void head_for(struct planner *planner, dvec3 waypoint, enum order_mode mode) {
    const double distance = planar_distance(planner->from.position, waypoint);
    if (distance > MAX_WAYPOINT_CELLS && mode != ORDER_TO_GOAL) {
        waypoint = dvec_add_scaled(planner->from.position, dvec_sub(waypoint, planner->from.position),
                                   MAX_WAYPOINT_CELLS / distance);
        mode = ORDER_TO_CORNER;
    }
    planner->memory.mode = mode & 3U;
    planner->memory.waypoint_x = (uint32_t)cell_of(2.0 * waypoint.x + 0.5) & WAYPOINT_MASK;
    planner->memory.waypoint_y = (uint32_t)cell_of(2.0 * waypoint.y + 0.5) & WAYPOINT_MASK;
}

/* `radius` is the goal's, or 0 for the agent's own. */
static void measure_arrival(struct planner *planner, double remaining, double radius, bool was_at_end) {
    const double own = planner->traveller->radius * planner->walker->per_cell;
    planner->to_end = remaining - arrival_radius(radius, own, 1.0);
    planner->memory.is_at_end = planner->to_end <= (was_at_end ? ARRIVAL_HYSTERESIS * own : 0.0);
}

static uint32_t exit_stamp(const struct tile *tile, uint32_t cost) {
    uint32_t steps = cost / EXIT_COST_STEP, rank = 0;
    for (; steps >> EXIT_COST_BITS != 0; steps /= 2) rank += 1 << (EXIT_COST_BITS - 1);
    return (uint32_t)(mix64(tile->hash) + rank + steps) & EXIT_STAMP_MASK;
}

static void remember_exit(struct planner *planner, const struct route *route) {
    const struct region *region = route->from.rectangle->region;
    uint32_t exit = route->next.exit;
    for (const struct region *earlier = region->tile->regions; earlier < region; earlier++)
        exit += earlier->node_count;
    if (exit >= OFF_MESH) return;
    const int32_t x = cell_of(route->from.position.x) >> TILE_SHIFT,
                  y = cell_of(route->from.position.y) >> TILE_SHIFT;
    planner->memory.exit = exit & NO_EXIT;
    planner->memory.exit_stamp =
        exit_stamp(region->tile, route->next.page->costs[route->next.exit]) & EXIT_STAMP_MASK;
    planner->memory.exit_parity = (uint32_t)((x & 1) | (y & 1) << 1) & 3U;
}

/* ---- Ways of getting there */

struct leg {
    double radius; /* replaces the seeds' own, unless it is negative */
    bool was_at_end;
};

/* Among areas a straight line may not be the cheapest way, so only the flow field can tell. */
static bool is_in_sight(struct planner *planner, dvec3 place) {
    if (planner->walker->profile.area_layers != 0) return false;
    const struct ray ray = navmesh_cast(&planner->router.reader, &planner->from, place);
    return ray.remaining == 0.0 && is_on_storey(planner->walker, ray.rectangle, place);
}

static void follow_route(struct planner *planner, struct route *route, struct leg leg) {
    route_straighten(&planner->router, route, MAX_WAYPOINT_CELLS);
    const struct seed *seed = route->next.seed;
    head_for(planner, route->next.position,
             seed                          ? ORDER_TO_END
             : route_turns_by_ledge(route) ? ORDER_TO_TURN
                                           : ORDER_TO_CORNER);
    const double length = seed ? 0.0 : (double)route->cost / COST_PER_CELL;
    if (!seed && length <= (double)planner->traveller->goals->max_radius * planner->walker->per_cell)
        seed = route_end(&planner->router, route);
    if (seed)
        measure_arrival(planner, dmax(length, planar_distance(planner->position, seed->position)),
                        leg.radius < 0.0 ? seed->radius : leg.radius, leg.was_at_end);
}

/* Returns false if the router is blocked, or if there is no route, in which case it sets `nearest`. */
static bool begin_route(struct planner *planner, struct destination *destination, dvec3 target,
                        struct route *route, dvec3 *nearest) {
    planner->router.reader.is_blocked |= !destination;
    *nearest = planner->from.position;
    return !is_blocked(planner) &&
           route_exists(&planner->router, destination, planner->from.rectangle->region, target, nearest) &&
           route_begin(&planner->router, destination, &planner->from, route);
}

/* Returns false if there is no route, in which case it sets `nearest`. */
static bool go_to_point(struct planner *planner, dvec3 point, struct leg leg, dvec3 *nearest) {
    if (is_in_sight(planner, point)) {
        head_for(planner, point, ORDER_TO_END);
        measure_arrival(planner, planar_distance(planner->position, point), leg.radius, leg.was_at_end);
        return true;
    }
    struct route route;
    if (is_blocked(planner) ||
        !begin_route(planner, destination_of_point(planner->router.cache, planner->router.reader.mesh, point),
                     point, &route, nearest))
        return false;
    follow_route(planner, &route, leg);
    return true;
}

/* The nearest place may be within the goal's radius, as below a tower for an archer, and then it will do. */
static void go_as_near_as_possible(struct planner *planner, dvec3 nearest, dvec3 place, struct leg leg) {
    const double spare = leg.radius - dvec_length(dvec_sub(nearest, place));
    planner->memory.has_no_route = spare <= 0.0;
    leg.radius = dmax(spare, 0.0);
    dvec3 unused;
    if (!is_blocked(planner) && !go_to_point(planner, nearest, leg, &unused))
        head_for(planner, nearest, ORDER_TO_END);
}

static bool is_near_formation(const struct planner *planner, const struct route *route, dvec3 place) {
    const double range = FORMATION_CELLS + 1.5 * dvec_length(planner->offset);
    return planner->memory.is_in_formation ? planar_distance(planner->position, place) < 8.0 * range
                                           : route->cost < range * COST_PER_CELL;
}

static void go_to_goals(struct planner *planner, const struct goal *closest, struct leg leg) {
    const struct goal_group *goals = planner->traveller->goals;
    const bool has_offset = planner->offset.x != 0.0 || planner->offset.y != 0.0;
    dvec3 goal = in_cells(planner, closest->position), nearest;
    struct route route;
    const bool has_route =
        begin_route(planner, destination_of_group(planner->router.cache, planner->router.reader.mesh, goals),
                    goal, &route, &nearest);
    if (is_blocked(planner)) return;
    planner->memory.is_in_formation =
        has_offset && (!has_route || is_near_formation(planner, &route, dvec_add(goal, planner->offset)));
    if (has_route && !planner->memory.is_in_formation) {
        remember_exit(planner, &route);
        follow_route(planner, &route, (struct leg){has_offset ? 0.0 : -1.0, leg.was_at_end});
        return;
    }
    if (has_route && goals->count > 1) {
        const struct seed *seed = route_end(&planner->router, &route);
        goal = seed->goal;
        leg.radius = seed->radius;
    }
    const dvec3 place = dvec_add(goal, planner->offset);
    if (has_offset && go_to_point(planner, place, leg, &nearest)) return;
    go_as_near_as_possible(planner, nearest, place, leg);
    /* A formation's place may be taken by scenery, and its goal can still be reached. */
    if (has_route) planner->memory.has_no_route = false;
}

/* Heads for the nearest walkable ground, or failing that for the goal. A crowd can push an agent off the mesh
 * for a moment, so one that had a route keeps it until it is held up. */
static void return_to_mesh(struct planner *planner, dvec3 place, union order_memory before) {
    struct location found = navmesh_locate(&planner->router.reader, planner->position, RECOVERY_CELLS);
    planner->from.position = planner->position;
    planner->memory.exit = OFF_MESH;
    head_for(planner, found.distance > 0.0 ? found.position : place, ORDER_TO_CORNER);
    planner->memory.has_no_route = before.bits == 0 || before.has_no_route || before.stall > MAX_STALL / 2;
}

/* The mesh can miss a snag that is smaller than a cell. An agent that is caught on one walks to a random
 * place nearby, from which its route is likely to pass it. */
static bool try_detour(struct planner *planner) {
    const double reach = DETOUR_RADII * planner->walker->radius;
    uint64_t random = hash_bytes(planner->memory.bits, &planner->position, sizeof planner->position);
    for (uint32_t i = 0; i < DETOUR_TRIES; i++) {
        random = mix64(random + GOLDEN_GAMMA);
        const dvec3 direction =
            dvec_unit((dvec3){(double)(random & 0xffff) - 32767.5, (double)(random >> 48) - 32767.5, 0.0});
        const struct ray ray = navmesh_cast(&planner->router.reader, &planner->from,
                                            dvec_add_scaled(planner->from.position, direction, reach));
        if (ray.remaining > 0.5 * reach) continue;
        head_for(planner, dvec_add_scaled(planner->from.position, direction, reach - ray.remaining - 0.5),
                 ORDER_TO_TURN);
        return true;
    }
    return false;
}

static void plan(struct planner *planner) {
    const struct traveller *traveller = planner->traveller;
    const union order_memory before = planner->memory;
    const struct goal *closest = nearest_goal(traveller->goals, traveller->position);
    const dvec3 place = dvec_add(in_cells(planner, closest->position), planner->offset);
    const struct leg leg = {(double)closest->radius * planner->walker->per_cell, before.is_at_end};
    planner->router.reader.work += traveller->goals->count;
    planner->memory.has_no_route = planner->memory.is_at_end = false;
    planner->memory.exit = NO_EXIT;
    planner->from =
        navmesh_locate(&planner->router.reader, planner->position, snap_distance(planner->walker));
    if (is_blocked(planner)) return;

    if (!planner->from.rectangle || (traveller->is_grounded && !planner->from.is_on_storey)) {
        return_to_mesh(planner, place, before);
    } else if (traveller->is_stuck && try_detour(planner)) {
        planner->memory.has_no_route = before.has_no_route;
    } else if (traveller->goals->count == 1 && is_in_sight(planner, place)) {
        head_for(planner, place, ORDER_TO_GOAL);
        measure_arrival(planner, planar_distance(planner->position, place), leg.radius, leg.was_at_end);
    } else if (!is_blocked(planner)) {
        go_to_goals(planner, closest, leg);
    }
}

bool plan_route(struct route_cache *cache, const struct traveller *traveller, union order_memory *memory,
                double *to_end, uint64_t *work) {
    const struct navmesh *mesh = route_cache_mesh(cache, traveller->profile, traveller->size);
    if (!mesh) return false;
    struct planner planner = {{cache, route_cache_reader(cache, mesh)},
                              &mesh->walker,
                              traveller,
                              .memory = *memory,
                              .to_end = INFINITY};
    planner.position = in_cells(&planner, traveller->position);
    planner.offset = in_cells(&planner, traveller->offset);
    plan(&planner);
    *work += planner.router.reader.work;
    if (is_blocked(&planner)) return false;
    *memory = planner.memory;
    *to_end = planner.to_end * mesh->walker.cell;
    return true;
}

/* ---- Checking a plan */

/* Returns a cell of the nearest column or row of tiles whose lowest bit is `parity`. */
static int32_t cell_with_parity(double coordinate, uint32_t parity) {
    const int32_t cell = cell_of(coordinate);
    if (((uint32_t)(cell >> TILE_SHIFT) & 1U) == parity) return cell;
    return cell & TILE_CELLS / 2 ? cell + TILE_CELLS / 2 : cell - TILE_CELLS / 2;
}

enum plan_check check_plan(struct route_cache *cache, const struct traveller *traveller,
                           union order_memory memory, uint64_t *work) {
    if (memory.exit >= OFF_MESH) return PLAN_OUTDATED;
    const struct navmesh *mesh = route_cache_mesh(cache, traveller->profile, traveller->size);
    struct destination *destination = mesh ? destination_of_group(cache, mesh, traveller->goals) : NULL;
    if (!destination) return PLAN_UNKNOWN;
    struct router router = {cache, route_cache_reader(cache, mesh)};
    const dvec3 position = dvec_scale(traveller->position, mesh->walker.per_cell);
    const int32_t x = cell_with_parity(position.x, memory.exit_parity & 1U),
                  y = cell_with_parity(position.y, memory.exit_parity >> 1);
    const struct tile *tile = navmesh_tile(mesh, x, y);
    if (!tile) {
        reader_request(&router.reader, x, y);
        return PLAN_UNKNOWN;
    }
    ++*work;
    const struct region *region = tile->regions, *end = region + tile->region_count;
    uint32_t node = memory.exit;
    for (; region < end && node >= region->node_count; region++) node -= region->node_count;
    dvec3 unused;
    const uint32_t cost =
        region < end && route_exists(&router, destination, region,
                                     dvec_scale(traveller->goals->centre, mesh->walker.per_cell), &unused)
            ? route_cost_from_node(&router, destination, region, node)
            : UNREACHED;
    if (router.reader.is_blocked) return PLAN_UNKNOWN;
    return cost != UNREACHED && exit_stamp(tile, cost) == memory.exit_stamp ? PLAN_HOLDS : PLAN_OUTDATED;
}
