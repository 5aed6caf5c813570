/* Chooses how an agent gets to its goal: straight there, along the shared flow field, by a route of its own
 * to its place in a formation, or to the nearest place that it can reach. Lengths here are in cells. */
#include "daemon/engine/navigation/plan.h"

#include "daemon/engine/physics/math/state_hash.h"

/* An agent that is off the mesh, say on rubble or in barred water, looks this far for a way back. */
#define RECOVERY_CELLS 32.0
#define GATHERING_CELLS 64.0 /* from the end of its route, within which it may stay off the mesh */

/* After a change of geometry, an agent within this distance of its goal always plans again. For the others,
 * that would make one frame several times as long as the rest. */
#define PROMPT_REPLAN_CELLS 320.0

#define STRAIGHT_COSINE 0.985
#define LOOKAHEAD_CELLS 128.0

#define CONFINED_CELLS 32.0 /* how far ahead walls count for avoidance */

#define DETOUR_RADII 4.0
enum { DETOUR_TRIES = 8 };

/* An agent leaves the shared route within this distance of the goal, plus one and a half times its offset. */
#define FORMATION_CELLS 32.0
#define MAX_FORMATION_RANGES 6.0 /* the longest route to its place, in multiples of that distance */

struct planner {
    struct router router;
    const struct walker_class *walker;
    const struct traveller *traveller;
    dvec3 position, offset;
    struct location from;
    union order_memory memory;
    double to_end;
};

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

/* ---- Ways of getting there */

struct leg {
    double radius; /* replaces the seeds' own, unless it is negative */
    bool was_at_end;
    double max_cost;
};

/* Among areas a straight line may not be the cheapest way, so only the flow field can tell. */
static bool is_in_sight(struct planner *planner, dvec3 place) {
    if (planner->walker->profile.area_layers != 0) return false;
    const struct ray ray = navmesh_cast(&planner->router.reader, &planner->from, place);
    return ray.remaining == 0.0 && is_on_storey(planner->walker, ray.rectangle, place);
}

static void follow_route(struct planner *planner, struct route *route, struct leg leg) {
    route_straighten(&planner->router, route, LOOKAHEAD_CELLS);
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

enum way { WAY_TAKEN, WAY_TOO_LONG, NO_WAY /* or the router is blocked */ };

/* Sets `nearest` if there is no way. */
static enum way go_to_point(struct planner *planner, dvec3 point, struct leg leg, dvec3 *nearest) {
    if (is_in_sight(planner, point)) {
        head_for(planner, point, ORDER_TO_END);
        measure_arrival(planner, planar_distance(planner->position, point), leg.radius, leg.was_at_end);
        return WAY_TAKEN;
    }
    struct route route;
    if (is_blocked(planner) ||
        !begin_route(
            planner,
            destination_of_point(planner->router.cache, planner->router.reader.mesh, point, NO_WAY_IN), point,
            &route, nearest))
        return NO_WAY;
    if (route.cost > leg.max_cost) return WAY_TOO_LONG;
    follow_route(planner, &route, leg);
    return WAY_TAKEN;
}

/* The nearest place may be within the goal's radius, as below a tower for an archer, and then it will do. */
static enum way go_as_near_as_possible(struct planner *planner, dvec3 nearest, dvec3 place, struct leg leg) {
    const double spare = leg.radius - dvec_length(dvec_sub(nearest, place));
    planner->memory.has_no_route = spare <= 0.0;
    leg.radius = dmax(spare, 0.0);
    dvec3 unused;
    const enum way way = is_blocked(planner) ? NO_WAY : go_to_point(planner, nearest, leg, &unused);
    if (way == NO_WAY) head_for(planner, nearest, ORDER_TO_END);
    return way;
}

static double formation_range(const struct planner *planner) {
    return FORMATION_CELLS + 1.5 * dvec_length(planner->offset);
}

/* An agent rejoins the shared route only if it is farther away than its own route could have taken it. */
static bool is_near_formation(const struct planner *planner, const struct route *route, dvec3 place) {
    const double range = formation_range(planner);
    const double farthest =
        (MAX_FORMATION_RANGES + 2.0) * range * PLAIN_COST / planner->walker->profile.min_cost;
    return planner->memory.is_in_formation ? planar_distance(planner->position, place) < farthest
                                           : route->cost < range * COST_PER_CELL;
}

/* `goal_seed` is NULL if the goal is out of reach. Otherwise a place that is a long way round, such as beyond
 * a city wall, gives way to the last point that is in sight of the goal. */
static void go_to_formation(struct planner *planner, dvec3 place, const struct seed *goal_seed,
                            struct leg leg) {
    if (goal_seed) leg.max_cost = MAX_FORMATION_RANGES * formation_range(planner) * COST_PER_CELL;
    dvec3 nearest = planner->from.position;
    enum way way = go_to_point(planner, place, leg, &nearest);
    if (way == NO_WAY) way = go_as_near_as_possible(planner, nearest, place, leg);
    if (!goal_seed) return;
    if (way == WAY_TOO_LONG) {
        const struct location goal = {goal_seed->rectangle, goal_seed->position, 0.0, true};
        const struct ray ray = navmesh_cast(&planner->router.reader, &goal, place);
        const dvec3 end = dvec_add_scaled(place, dvec_sub(goal.position, place),
                                          ray.remaining / dmax(planar_distance(goal.position, place), 1e-9));
        leg.max_cost = INFINITY;
        (void)go_as_near_as_possible(planner, rectangle_nearest(ray.rectangle, end), place, leg);
    }
    planner->memory.has_no_route = false;
}

static void go_to_goals(struct planner *planner, const struct goal *closest, struct leg leg) {
    const struct goal_group *goals = planner->traveller->goals;
    const bool has_offset = planner->offset.x != 0.0 || planner->offset.y != 0.0;
    dvec3 goal = to_cells(planner->walker, closest->position), nearest;
    struct route route;
    const bool has_route =
        begin_route(planner, destination_of_group(planner->router.cache, planner->router.reader.mesh, goals),
                    goal, &route, &nearest);
    if (is_blocked(planner)) return;
    planner->memory.is_in_formation =
        has_offset && (!has_route || is_near_formation(planner, &route, dvec_add(goal, planner->offset)));
    if (has_route && !planner->memory.is_in_formation) {
        follow_route(planner, &route, (struct leg){has_offset ? 0.0 : -1.0, leg.was_at_end, INFINITY});
        return;
    }
    const struct seed *seed = has_route ? route_end(&planner->router, &route) : NULL;
    if (seed && goals->count > 1) {
        goal = seed->goal;
        leg.radius = seed->radius;
    }
    if (has_offset)
        go_to_formation(planner, dvec_add(goal, planner->offset), seed, leg);
    else
        (void)go_as_near_as_possible(planner, nearest, goal, leg);
}

/* An agent that a gathering crowd has pushed off the mesh keeps its plan. If it turned back, it would circle
 * between the two and never come to rest. */
static bool keeps_nearby_end(struct planner *planner, const struct location *ground,
                             union order_memory before) {
    const struct traveller *traveller = planner->traveller;
    if (!ground->rectangle || !ground->is_on_storey || !sees_end(before) || !traveller->has_same_goal ||
        !traveller->is_grounded || traveller->is_stuck)
        return false;
    const dvec3 way = waypoint_offset(before, planner->position.x, planner->position.y);
    return dvec_length(way) < GATHERING_CELLS &&
           navmesh_cast(&planner->router.reader, ground, dvec_add(planner->position, way)).remaining < 1.0;
}

/* Heads for the nearest walkable ground, or failing that for the goal. A crowd can push an agent off the
 * mesh, so one that had a route keeps it unless it is stuck. It steps off whatever it is on only for a short
 * drop onto that ground. */
static void return_to_mesh(struct planner *planner, dvec3 place, union order_memory before) {
    const struct location found = navmesh_locate(&planner->router.reader, planner->position, RECOVERY_CELLS);
    const double drop = planner->position.z - found.position.z;
    planner->from.position = planner->position;
    if (!keeps_nearby_end(planner, &found, before))
        head_for(planner, found.distance > 0.0 ? found.position : place, ORDER_TO_CORNER);
    planner->memory.may_drop =
        found.rectangle && drop > planner->walker->step && drop < planner->walker->height;
    planner->memory.has_no_route = before.bits == 0 || before.has_no_route || planner->traveller->is_stuck ||
                                   (!found.rectangle && planner->traveller->is_grounded);
}

/* The mesh can miss a snag that is smaller than a cell. An agent that is caught on one walks to a random
 * place nearby, from which its route is likely to pass it. Half of the time it keeps to its route instead, in
 * case the snag is a step that the controller takes for a ledge. */
static bool try_detour(struct planner *planner) {
    const double reach = DETOUR_RADII * planner->walker->radius;
    uint64_t random = hash_bytes(planner->memory.bits, &planner->position, sizeof planner->position);
    if (mix64(random) & 1) return false;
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

/* Spares most agents a long ray. One that is on a route to a distant place looks for it only once it is
 * walking nearly straight toward it. */
static bool may_see_place(const struct planner *planner, union order_memory before, dvec3 place) {
    const dvec3 to_place = dvec_sub(place, planner->position),
                way = waypoint_offset(before, planner->position.x, planner->position.y);
    const double distance = planar_distance(place, planner->position);
    return !planner->traveller->has_same_goal || before.mode != ORDER_TO_CORNER ||
           distance < MAX_WAYPOINT_CELLS ||
           way.x * to_place.x + way.y * to_place.y >= STRAIGHT_COSINE * distance * dvec_length(way);
}

static bool sees_place(struct planner *planner, dvec3 place) {
    bool *is_hidden = planner->traveller->is_place_hidden;
    if (!*is_hidden && is_in_sight(planner, place)) return true;
    *is_hidden = !is_blocked(planner);
    return false;
}

static void plan(struct planner *planner) {
    const struct traveller *traveller = planner->traveller;
    const union order_memory before = planner->memory;
    const struct goal *closest = nearest_goal(traveller->goals, traveller->position);
    const dvec3 place = dvec_add(to_cells(planner->walker, closest->position), planner->offset);
    const struct leg leg = {(double)closest->radius * planner->walker->per_cell, before.is_at_end, INFINITY};
    planner->router.reader.work += traveller->goals->count;
    planner->memory.has_no_route = planner->memory.is_at_end = false;
    planner->memory.may_drop &= traveller->is_stuck;
    planner->from =
        navmesh_locate(&planner->router.reader, planner->position, snap_distance(planner->walker));
    if (is_blocked(planner)) return;

    if (!planner->from.rectangle || (traveller->is_grounded && !planner->from.is_on_storey)) {
        return_to_mesh(planner, place, before);
    } else if (traveller->is_stuck && try_detour(planner)) {
        planner->memory.has_no_route = before.has_no_route;
    } else if (traveller->goals->count == 1 && may_see_place(planner, before, place) &&
               sees_place(planner, place)) {
        head_for(planner, place, ORDER_TO_GOAL);
        measure_arrival(planner, planar_distance(planner->position, place), leg.radius, leg.was_at_end);
    } else if (!is_blocked(planner)) {
        go_to_goals(planner, closest, leg);
    }
}

static bool is_confined(struct planner *planner) {
    if (!planner->from.rectangle || planner->from.rectangle->region->tile->has_walls) return true;
    const dvec3 way = waypoint_offset(planner->memory, planner->position.x, planner->position.y);
    const dvec3 ahead =
        dvec_add_scaled(planner->position, way, CONFINED_CELLS / dmax(dvec_length(way), CONFINED_CELLS));
    const struct tile *tile = navmesh_tile(planner->router.reader.mesh, cell_of(ahead.x), cell_of(ahead.y));
    if (!tile) reader_request(&planner->router.reader, cell_of(ahead.x), cell_of(ahead.y));
    return tile && tile->has_walls;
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
    planner.position = to_cells(&mesh->walker, traveller->position);
    planner.offset = dvec_scale(traveller->offset, mesh->walker.per_cell);
    plan(&planner);
    if (!is_blocked(&planner)) planner.memory.is_confined = is_confined(&planner);
    *work += planner.router.reader.work;
    if (is_blocked(&planner)) return false;
    *memory = planner.memory;
    *to_end = planner.to_end * mesh->walker.cell;
    return true;
}

/* ---- Checking a plan */

/* The agent must still have a route, and a clear way for as far as it will walk on this plan. */
static bool plan_holds(struct router *router, const struct traveller *traveller, union order_memory memory,
                       double ahead) {
    const struct walker_class *walker = &router->reader.mesh->walker;
    const dvec3 position = to_cells(walker, traveller->position),
                goal = to_cells(walker, nearest_goal(traveller->goals, traveller->position)->position);
    router->reader.work += traveller->goals->count;
    const dvec3 to_place = dvec_add_scaled(dvec_sub(goal, position), traveller->offset, walker->per_cell);
    if (dvec_dot(to_place, to_place) < PROMPT_REPLAN_CELLS * PROMPT_REPLAN_CELLS) return false;
    const struct location from = navmesh_locate(&router->reader, position, snap_distance(walker));
    if (!from.rectangle || router->reader.is_blocked) return false;

    const dvec3 way =
        memory.mode == ORDER_TO_GOAL ? to_place : waypoint_offset(memory, position.x, position.y);
    const double share = dmin(ahead * walker->per_cell / dmax(dvec_length(way), 1.0), 1.0);
    if (navmesh_cast(&router->reader, &from, dvec_add_scaled(from.position, way, share)).remaining > 0.0)
        return false;
    const struct destination *destination =
        destination_of_group(router->cache, router->reader.mesh, traveller->goals);
    router->reader.is_blocked |= !destination;
    dvec3 unused;
    return destination && route_exists(router, destination, from.rectangle->region, goal, &unused);
}

enum plan_check check_plan(struct route_cache *cache, const struct traveller *traveller,
                           union order_memory memory, double ahead, uint64_t *work) {
    if (memory.has_no_route || memory.may_drop || memory.is_settled) return PLAN_OUTDATED;
    const struct navmesh *mesh = route_cache_mesh(cache, traveller->profile, traveller->size);
    if (!mesh) return PLAN_UNKNOWN;
    struct router router = {cache, route_cache_reader(cache, mesh)};
    const bool holds = plan_holds(&router, traveller, memory, ahead);
    *work += router.reader.work;
    return router.reader.is_blocked ? PLAN_UNKNOWN : holds ? PLAN_HOLDS : PLAN_OUTDATED;
}
