/* Follows a destination's flow field from one place, and straightens the route by line of sight. Lengths are
 * in cells, and navmesh/tile.h defines the terms.
 *
 * Threads: any number of routers may read the cache at once. */
#pragma once
#include "daemon/engine/navigation/routing/destination.h"

struct router {
    struct route_cache *cache;
    struct navmesh_reader reader; /* once it is blocked, work has been requested and every result is void */
};

enum { EXIT_AT_SEED = UINT16_MAX };

/* A place on a route. The route runs from point to point, and ends at a seed. */
struct route_cursor {
    const struct destination *destination;
    const struct page *page;
    const struct seed *seed; /* NULL until the cursor is at the end */
    uint16_t point;
    uint16_t exit; /* the node by which the route leaves this region, or EXIT_AT_SEED */
    dvec3 position;
};

/* Whether a route may lead from a region to the destination. If not, `nearest` receives the reachable place
 * that is nearest to `target`. */
bool route_exists(struct router *router, const struct destination *destination, const struct region *from,
                  dvec3 target, dvec3 *nearest);

struct route {
    struct location from;
    uint32_t cost;            /* from there to the end */
    struct route_cursor next; /* the first place to walk to, in a straight line */
};

/* For a location from which a route exists. Returns false if the router is blocked, or the route costs too
 * much to be represented. */
bool route_begin(struct router *router, struct destination *destination, const struct location *from,
                 struct route *route);

/* Moves route->next along the route, as far as it stays in sight. Once it is past `range`, it stops soon. */
void route_straighten(struct router *router, struct route *route, double range);

/* Whether the route turns sharply at route->next, and there is a drop beside that place. */
bool route_turns_by_ledge(const struct route *route);

/* Moves the start of the route to its next corner, and straightens it from there. route->next must not be its
 * end. */
void route_continue(struct router *router, struct route *route);

/* Returns the seed at which the route ends. */
const struct seed *route_end(struct router *router, const struct route *route);
