/* Walks along flow fields. Every choice is by true costs, with ties broken by index, so it is the same
 * however much of a field has been searched. */
#include "daemon/engine/navigation/routing/route.h"

#include <string.h>

#include "daemon/engine/navigation/routing/approach.h"

/* Straightening considers this many points at most, and at least the second number whatever
 * their distance. */
enum { MAX_LOOKAHEAD = 32, MIN_LOOKAHEAD = 3 };

/* A turn is measured over this distance. */
#define TURN_CELLS 4.0
#define SHARP_TURN_COSINE 0.85

enum { SHORT_ROUTE_CELLS = 2 * TILE_CELLS, SEEDS_TRIED = 3 };

#define CORNER_TOLERANCE_CELLS 0.5

/* A search goes this much farther than seems necessary, so that one is usually enough. */
#define SEARCH_GROWTH 1.08
enum { SEARCH_EXTRA_COST = TILE_CELLS * COST_PER_CELL };

/* ---- Waiting for the field */

bool route_exists(struct router *router, const struct destination *destination, const struct region *from,
                  dvec3 target, dvec3 *nearest) {
    /* A field that has reached the region spares a test of each of many seeds. */
    const struct page *page = destination->seed_count > 1 ? field_page(&destination->field, from) : NULL;
    if ((page && (page->seed_count > 0 || page->costs[0] != UNREACHED)) || is_connected(destination, from))
        return true;
    router->reader.is_blocked |= !approach_find(router->cache, destination, from, target, nearest);
    return false;
}

/* Whether a cost that was found in the page is the true one. If not, asks for a search unless none could
 * help. */
static bool confirm_cost(struct router *router, struct destination *destination, const struct region *region,
                         const struct page *page, uint32_t cost) {
    if (page && cost < field_tile(&destination->field, region)->exact_below) return true;
    const struct flow_field *field = &destination->field;
    if (field->heap_count == 0) return cost < UNREACHED - 1;

    const struct cell_box *box = &region->tile->box, overlap = box_intersection(box, &field->focus);
    double estimate = cost;
    if (cost >= UNREACHED) {
        double squared = INFINITY;
        for (uint32_t i = 0; i < destination->seed_count; i += destination->seed_count / 64 + 1)
            squared = dmin(squared, box_distance_squared(box, destination->seeds[i].anchor.x,
                                                         destination->seeds[i].anchor.y));
        estimate = sqrt(squared) * 0.5 * destination->mesh->walker.profile.min_cost;
        if (memcmp(&overlap, box, sizeof overlap) == 0) estimate = dmax(estimate, field_frontier(field));
    }
    destination_want(router->cache, destination, region->tile,
                     (uint32_t)dmin(estimate * SEARCH_GROWTH + SEARCH_EXTRA_COST, UNREACHED));
    router->reader.is_blocked = true;
    return false;
}

/* ---- Cursors */

/* Chooses the best way on from the cursor's point, and returns its cost. A node is not its own exit if the
 * route has just come in by it. */
static uint32_t choose_exit(struct route_cursor *cursor, uint32_t excluded) {
    const struct page *page = cursor->page;
    const uint32_t count = page->region->node_count, *between = page->region->costs + cursor->point * count;
    uint64_t best = (uint64_t)(page->seed_costs ? page->seed_costs[cursor->point] : UNREACHED) << 32;
    for (uint32_t node = 0; node < count; node++) {
        const uint64_t choice = (uint64_t)(between[node] + page->costs[node]) << 32 | (node + 1);
        best = choice < best && node != excluded ? choice : best;
    }
    cursor->exit = (uint16_t)(best - 1);
    return (uint32_t)(best >> 32);
}

/* Sets the cursor's seed to the nearest in either rectangle, if there is one. */
static void choose_seed(struct route_cursor *cursor, dvec3 from, const struct rectangle *first,
                        const struct rectangle *second) {
    const struct seed *seeds = cursor->destination->seeds + cursor->page->first_seed;
    double nearest = INFINITY;
    for (const struct seed *seed = seeds; seed < seeds + cursor->page->seed_count; seed++) {
        if (seed->rectangle != first && seed->rectangle != second) continue;
        const double weighted = planar_distance(from, seed->position) * seed->rectangle->cost;
        if (weighted >= nearest) continue;
        nearest = weighted;
        cursor->seed = seed;
    }
}

static void end_at_seed(struct route_cursor *cursor) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a route ends only in a rectangle with a seed. */
    cursor->position = cursor->seed->position;
    cursor->exit = EXIT_AT_SEED;
}

/* At an exit, the route either crosses to the twin, or goes on to another exit that is just as good. */
static void pass_exit(struct route_cursor *cursor) {
    const struct node *link = &cursor->page->region->nodes[cursor->point];
    if (link->twin_region) prefetch_tables(link->twin_region);
    const struct page *beyond =
        link->twin_region ? field_page(&cursor->destination->field, link->twin_region) : NULL;
    if (beyond) prefetch_rectangles(link->twin_region->tile); /* for the rays that straighten the route */
    if (beyond && beyond->costs[link->twin] < cursor->page->costs[cursor->point]) {
        cursor->page = beyond;
        cursor->point = link->twin;
    }
    (void)choose_exit(cursor, cursor->point);
}

static void advance(struct route_cursor *cursor) {
    if (cursor->point == cursor->exit) pass_exit(cursor);
    const struct region *region = cursor->page->region;
    const uint16_t *next = cursor->exit == EXIT_AT_SEED
                               ? cursor->page->seed_next
                               : region->next_points + cursor->exit * region->point_count;
    if (next[cursor->point] == NO_POINT) {
        const uint16_t *pair = region->points[cursor->point].rectangles;
        choose_seed(cursor, cursor->position, &region->rectangles[pair[0]], &region->rectangles[pair[1]]);
        end_at_seed(cursor);
        return;
    }
    cursor->point = next[cursor->point];
    cursor->position = region->points[cursor->point].position;
}

/* Moves to the next exit, or to the end. It reads far less memory than advancing there. */
static void advance_to_exit(struct route_cursor *cursor) {
    if (cursor->point == cursor->exit) pass_exit(cursor);
    while (cursor->exit == EXIT_AT_SEED && !cursor->seed) advance(cursor);
    if (cursor->seed) return;
    cursor->point = cursor->exit;
    cursor->position = cursor->page->region->points[cursor->point].position;
}

static uint32_t remaining_cost(const struct route_cursor *cursor) {
    const struct page *page = cursor->page;
    if (cursor->seed) return 0;
    if (cursor->exit == EXIT_AT_SEED) return page->seed_costs[cursor->point];
    return page->region->costs[cursor->point * page->region->node_count + cursor->exit] +
           page->costs[cursor->exit];
}

/* ---- Routes */

static void choose_first_point(struct route *route, const struct page *page) {
    const struct rectangle *rectangle = route->from.rectangle;
    struct route_cursor cursor = route->next;
    cursor.page = route->next.page = page;
    if (page->seed_count > 0) choose_seed(&route->next, route->from.position, rectangle, NULL);
    if (route->next.seed) {
        route->cost = segment_cost(route->from.position, route->next.seed->anchor, rectangle->cost);
        end_at_seed(&route->next);
    }
    for (const uint16_t *point = points_of(rectangle), *end = point + rectangle->point_count; point < end;
         point++) {
        cursor.point = *point;
        cursor.position = page->region->points[*point].position;
        const uint32_t cost = choose_exit(&cursor, NO_POINT) +
                              segment_cost(route->from.position, cursor.position, rectangle->cost);
        if (cost >= route->cost) continue;
        route->cost = cost;
        route->next = cursor;
    }
}

bool route_begin(struct router *router, struct destination *destination, const struct location *from,
                 struct route *route) {
    const struct region *region = from->rectangle->region;
    prefetch_tables(region);
    prefetch_block(&destination->field, region);
    const struct page *page = field_page(&destination->field, region);
    *route = (struct route){*from, UNREACHED, {.destination = destination}};
    if (page) choose_first_point(route, page);
    router->reader.work += from->rectangle->point_count;
    return confirm_cost(router, destination, region, page, route->cost);
}

/* Among areas, a straight line may also cost more than the way around. */
static bool is_shortcut(struct router *router, const struct route *route, const struct route_cursor *to) {
    const struct walker_class *walker = &router->reader.mesh->walker;
    const struct ray ray = navmesh_cast(&router->reader, &route->from, to->position);
    if (ray.remaining > 0.0 || !is_on_storey(walker, ray.rectangle, to->position)) return false;
    if (walker->profile.area_layers == 0) return true;
    const double slack =
        to->seed ? segment_cost(to->seed->position, to->seed->anchor, ray.rectangle->cost) : 1.0;
    return ray.cost <= route->cost - remaining_cost(to) + slack;
}

/* Returns the index of a place that is in sight, given that the first is. Sight along a route is not
 * monotonic, so the bisection finds a far one, but not always the farthest. */
static uint32_t find_in_sight(struct router *router, const struct route *route,
                              const struct route_cursor *places, uint32_t count) {
    uint32_t visible = 0, hidden = count;
    for (uint32_t tried = count - 1; visible + 1 < hidden; tried = (visible + hidden) / 2)
        *(is_shortcut(router, route, &places[tried]) ? &visible : &hidden) = tried;
    router->reader.work += count;
    return visible;
}

static bool is_same_place(const struct route_cursor *a, const struct route_cursor *b) {
    return a->page == b->page && a->point == b->point && a->seed == b->seed;
}

/* The graph can make a short route seem several metres longer than it is, and so choose the wrong seed. This
 * tries the straight lines to the few nearest seeds. */
static void prefer_seed_in_sight(struct router *router, struct route *route) {
    const struct destination *destination = route->next.destination;
    const double length = planar_distance(route->from.position, route->next.position) +
                          (double)remaining_cost(&route->next) / COST_PER_CELL;
    if (destination->seed_count < 2 || length > SHORT_ROUTE_CELLS ||
        router->reader.mesh->walker.profile.area_layers != 0)
        return;
    double tried = -1.0;
    for (uint32_t i = 0; i < SEEDS_TRIED; i++) {
        struct route_cursor nearest = {.destination = destination};
        double least = length;
        for (const struct seed *seed = destination->seeds;
             seed < destination->seeds + destination->seed_count; seed++) {
            const double distance = planar_distance(route->from.position, seed->position);
            if (distance <= tried || distance >= least) continue;
            least = distance;
            nearest.seed = seed;
        }
        router->reader.work += destination->seed_count;
        if (!nearest.seed) return;
        end_at_seed(&nearest);
        if (is_shortcut(router, route, &nearest)) {
            route->next = nearest;
            return;
        }
        tried = least;
    }
}

/* Looks first among the route's exits from tiles, and then among the points after the last exit in sight. */
static void pull_taut(struct router *router, struct route *route, double range) {
    /* A point that the walker is already on gives no direction, and the next one shares a rectangle
     * with it. */
    while (!route->next.seed && planar_distance(route->from.position, route->next.position) < 0.5)
        advance(&route->next);
    struct route_cursor places[MAX_LOOKAHEAD];
    uint32_t count = 1;
    for (places[0] = route->next; count < MAX_LOOKAHEAD && !places[count - 1].seed; count++) {
        if (count >= MIN_LOOKAHEAD &&
            planar_distance(route->from.position, places[count - 1].position) > range)
            break;
        places[count] = places[count - 1];
        advance_to_exit(&places[count]);
    }
    const uint32_t visible = find_in_sight(router, route, places, count);
    route->next = places[visible];
    if (visible + 1 == count) return;

    const struct route_cursor hidden = places[visible + 1];
    for (places[0] = route->next, count = 1; count < MAX_LOOKAHEAD; count++) {
        places[count] = places[count - 1];
        advance(&places[count]);
        if (is_same_place(&places[count], &hidden)) break;
    }
    route->next = places[find_in_sight(router, route, places, count)];
}

void route_straighten(struct router *router, struct route *route, double range) {
    pull_taut(router, route, range);
    prefer_seed_in_sight(router, route);
}

bool route_turns_by_ledge(const struct route *route) {
    struct route_cursor after = route->next;
    bool is_by_ledge = false;
    while (!after.seed && planar_distance(after.position, route->next.position) < TURN_CELLS) {
        const struct region *region = after.page->region;
        const uint16_t *pair = region->points[after.point].rectangles;
        is_by_ledge |= region->rectangles[pair[0]].is_by_ledge || region->rectangles[pair[1]].is_by_ledge;
        advance(&after);
    }
    const dvec3 before = route->from.position, at = route->next.position;
    const double agreement =
        (at.x - before.x) * (after.position.x - at.x) + (at.y - before.y) * (after.position.y - at.y);
    return is_by_ledge &&
           agreement < SHARP_TURN_COSINE * planar_distance(before, at) * planar_distance(at, after.position);
}

/* Moves the start of a route to a place that is in sight, on the line to route->next. */
static struct route route_from(struct router *router, const struct route *route, dvec3 place) {
    const struct ray ray = navmesh_cast(&router->reader, &route->from, place);
    place.z = rectangle_height(ray.rectangle, place.x, place.y);
    return (struct route){
        {ray.rectangle, place, 0.0, true}, route->cost - (uint32_t)dmin(ray.cost, route->cost), route->next};
}

void route_continue(struct router *router, struct route *route) {
    const struct route before = *route;
    const struct region *region = route->next.page->region;
    route->from = (struct location){&region->rectangles[region->points[route->next.point].rectangles[0]],
                                    route->next.position, 0.0, true};
    route->cost = remaining_cost(&route->next);
    advance(&route->next);
    route_straighten(router, route, INFINITY);

    /* Bisects for the first place on the way to the old point from which the new one is in sight. */
    dvec3 hidden = before.from.position;
    while (planar_distance(hidden, route->from.position) > CORNER_TOLERANCE_CELLS &&
           !router->reader.is_blocked) {
        const dvec3 middle = dvec_scale(dvec_add(hidden, route->from.position), 0.5);
        const struct route early = route_from(router, &before, middle);
        if (box_distance_squared(&early.from.rectangle->box, middle.x, middle.y) == 0.0 &&
            is_shortcut(router, &early, &route->next))
            *route = (struct route){early.from, early.cost, route->next};
        else
            hidden = middle;
    }
    route_straighten(router, route, INFINITY);
}

const struct seed *route_end(struct router *router, const struct route *route) {
    struct route_cursor cursor = route->next;
    for (; !cursor.seed; router->reader.work++) advance_to_exit(&cursor);
    return cursor.seed;
}
