/* Decides whether a destination can be reached from a region at all, and if not, finds the reachable place
 * that is nearest to it. The answer is shared by all regions of the same component.
 *
 * Components are known only as far as tiles are built. So it builds tiles from both ends, until the ends meet
 * or one of them has been explored completely. The cost then follows the smaller of the two. */
#pragma once
#include "daemon/engine/navigation/routing/destination.h"

enum approach_state { APPROACH_PENDING, APPROACH_JOINED, APPROACH_SEPARATE };

struct approach {
    struct cache_entry entry;
    const struct navmesh *mesh;
    const struct region *root;
    uint64_t destination_key, anchors_hash;
    dvec3 target;
    enum approach_state state; /* APPROACH_JOINED: the root has joined another component, so ask again */
    uint32_t round_count;
    dvec3 nearest; /* with APPROACH_SEPARATE */
};

/* Whether the built tiles connect the region to a seed. */
bool is_connected(const struct destination *destination, const struct region *region);

/* For a region that is not known to be connected. Returns false after scheduling the work. Otherwise there is
 * no route, and `nearest` receives the reachable place that is nearest to `target`. */
bool approach_find(struct route_cache *cache, const struct destination *destination,
                   const struct region *from, dvec3 target, dvec3 *nearest);

/* Does the scheduled work. Returns false if it must be called again once the requested tiles are built. */
bool approach_update(struct route_cache *cache, struct approach *approach, uint64_t *work);
