/* Where one class of walker is going: the goals that share an id, or a single point. It holds the seeds that
 * stand for those goals, and the flow field that leads to them. All agents with the same destination share
 * it. */
#pragma once
#include "daemon/engine/navigation/routing/flow_field.h"
#include "daemon/engine/navigation/routing/route_cache.h"

/* What a goal or a point means if it is inside a solid. */
enum in_solid { AROUND_THE_SOLID, NO_WAY_IN };

struct destination {
    struct cache_entry entry;
    const struct navmesh *mesh;
    uint64_t group_key; /* 0 for a point */
    enum in_solid in_solid;
    dvec3 point; /* in cells */

    uint64_t seeded_for; /* a hash of the goals and the geometry from which the seeds were found */
    uint64_t anchors_hash;
    struct seed *seeds;
    uint32_t seed_count;
    struct flow_field field;

    /* How far the readers want the field to be searched. The limit is 0 if they do not. */
    _Atomic uint32_t wanted_limit;
    _Atomic int32_t wanted_low[2], wanted_high[2];
    uint32_t searched_limit; /* of the last search */
};

/* These return NULL, after scheduling the work, unless the destination exists and its seeds are up to date. A
 * point is rounded to the centre of its cell. */
struct destination *destination_of_group(struct route_cache *cache, const struct navmesh *mesh,
                                         const struct goal_group *group);
struct destination *destination_of_point(struct route_cache *cache, const struct navmesh *mesh, dvec3 point,
                                         enum in_solid in_solid);

/* Schedules a search that makes the routes from a tile exact up to a cost. Many threads may call it
 * at once. */
void destination_want(struct route_cache *cache, struct destination *destination, const struct tile *from,
                      uint32_t limit);

/* Does the scheduled work. Returns false if it must be called again once the requested tiles are built. */
bool destination_update(struct route_cache *cache, struct destination *destination, uint64_t *work);

/* Follows the removal of tiles from its mesh, and precedes their freeing. */
void destination_repair(struct route_cache *cache, struct destination *destination);

/* Frees what it holds, but not the destination itself. */
void destination_clear(struct route_cache *cache, struct destination *destination);
