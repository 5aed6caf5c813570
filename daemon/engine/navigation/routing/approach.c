/* Explores the components of a navigation mesh, to prove that there is no route and to find the nearest
 * place. */
#include "daemon/engine/navigation/routing/approach.h"

#include <string.h>

#include "daemon/engine/physics/math/state_hash.h"

_Static_assert(sizeof(struct approach) <= MAX_ENTRY_BYTES, "an entry must fit in a request");

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_IN_COMPONENT(name, root)          \
    for (const struct region *name = (root); name; \
         name = name->component.next == (root) ? NULL : name->component.next)
/* NOLINTEND(bugprone-macro-parentheses) */

bool is_connected(const struct destination *destination, const struct region *region) {
    const struct region *root = component_root(region);
    for (uint32_t i = 0; i < destination->seed_count; i++)
        if (component_root(destination->seeds[i].rectangle->region) == root) return true;
    return false;
}

bool approach_find(struct route_cache *cache, const struct destination *destination,
                   const struct region *from, dvec3 target, dvec3 *nearest) {
    const struct region *root = component_root(from);
    target = (dvec3){cell_of(target.x) + 0.5, cell_of(target.y) + 0.5, cell_of(target.z) + 0.5};
    uint64_t key =
        hash_word(entry_key(cache, ENTRY_APPROACH, destination->entry.key), destination->anchors_hash);
    key = hash_bytes(hash_word(key, (uintptr_t)root), &target, sizeof target);
    struct approach *found = route_cache_find(cache, key);
    if (found && found->state == APPROACH_SEPARATE) {
        *nearest = found->nearest;
        return true;
    }
    const struct approach wanted = {{.key = key, .kind = ENTRY_APPROACH},
                                    destination->mesh,
                                    root,
                                    destination->entry.key,
                                    destination->anchors_hash,
                                    .target = target};
    if (found)
        route_cache_schedule(cache, &found->entry);
    else
        route_cache_request(cache, &wanted.entry, sizeof wanted);
    return false;
}

/* ---- Exploring */

struct exploration {
    struct navmesh_reader reader;
    const struct approach *approach;
    dvec3 nearest;
    double squared_distance; /* from the target to `nearest` */
};

static bool is_explored(const struct region *root) { return root->component.unexplored_count == 0; }

/* Returns the horizontal distance from a point to the component's nearest unexplored node. Requests the tiles
 * beyond the unexplored nodes that are within `range`. */
static double scan_frontier(struct exploration *exploration, const struct region *root, dvec3 toward,
                            double range) {
    double nearest = INFINITY;
    FOR_EACH_IN_COMPONENT (region, root) {
        exploration->reader.work++;
        for (uint32_t node = 0; node < region->node_count; node++) {
            if (!region->nodes[node].is_unexplored) continue;
            const double distance = planar_distance(region->points[node].position, toward);
            int32_t cell[2];
            cell_beyond(region, node, cell);
            if (distance <= range) reader_request(&exploration->reader, cell[0], cell[1]);
            nearest = dmin(nearest, distance);
        }
    }
    return nearest;
}

/* A greedy best-first step. Its front widens with each round, so that a long detour takes few rounds. */
static void explore_toward(struct exploration *exploration, const struct region *root, dvec3 toward) {
    const double width = TILE_CELLS * (1.0 + 0.125 * exploration->approach->round_count);
    if (!is_explored(root))
        (void)scan_frontier(exploration, root, toward,
                            scan_frontier(exploration, root, toward, -1.0) + width);
}

static dvec3 middle_of(const struct region *region) {
    const struct cell_box *box = &region->tile->box;
    return (dvec3){0.5 * box->low[0] + 0.5 * box->high[0], 0.5 * box->low[1] + 0.5 * box->high[1], 0.0};
}

/* Returns false if one end has been explored completely. */
static bool explore_both_ends(struct exploration *exploration, const struct destination *destination) {
    enum { MAX_ENDS = 4 };
    const struct approach *approach = exploration->approach;
    const struct region *ends[MAX_ENDS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < destination->seed_count && count < MAX_ENDS; i++) {
        ends[count] = component_root(destination->seeds[i].rectangle->region);
        count += !is_explored(ends[count]) && (count == 0 || ends[count] != ends[count - 1]);
    }
    if (count == 0 || is_explored(approach->root)) return false;
    explore_toward(exploration, approach->root, approach->target);
    while (count > 0) explore_toward(exploration, ends[--count], middle_of(approach->root));
    return true;
}

/* ---- The nearest place */

/* Returns the squared distance from the target to the region, if that is at most `limit`, and otherwise
 * infinity. Of equally near places it takes the first by their bytes, starting from the one in `place`. */
static double region_distance(const struct region *region, dvec3 target, double limit, dvec3 *place) {
    double least = INFINITY;
    if (box_distance_squared(&region->tile->box, target.x, target.y) > limit) return least;
    for (uint32_t i = 0; i < region->rectangle_count; i++) {
        const dvec3 candidate = rectangle_nearest(&region->rectangles[i], target),
                    offset = dvec_sub(candidate, target);
        const double squared =
            offset.x * offset.x + offset.y * offset.y + (region->tile->is_open ? 0.0 : offset.z * offset.z);
        if (squared > limit) continue;
        if (squared < limit || memcmp(&candidate, place, sizeof candidate) < 0) *place = candidate;
        least = limit = squared;
    }
    return least;
}

static void find_nearest_known(struct exploration *exploration) {
    const struct approach *approach = exploration->approach;
    FOR_EACH_IN_COMPONENT (region, approach->root) {
        exploration->reader.work++;
        exploration->squared_distance = dmin(
            exploration->squared_distance,
            region_distance(region, approach->target, exploration->squared_distance, &exploration->nearest));
    }
}

struct rival_search {
    struct exploration *exploration;
    const struct region *rival;
};

/* A rival is a nearer region that may yet turn out to be connected. */
static void look_for_rival(void *context, struct tile *tile, const int32_t cell[2]) {
    struct rival_search *search = context;
    struct exploration *exploration = search->exploration;
    if (!tile) {
        reader_request(&exploration->reader, cell[0], cell[1]);
        return;
    }
    for (const struct region *region = tile->regions; region < tile->regions + tile->region_count; region++) {
        const struct region *root = component_root(region);
        dvec3 unused = {0.0, 0.0, 0.0};
        if (root != exploration->approach->root && !is_explored(root) &&
            (!search->rival || root->component.size < search->rival->component.size) &&
            region_distance(region, exploration->approach->target, exploration->squared_distance, &unused) <
                INFINITY)
            search->rival = root;
    }
}

/* Requests tiles until no place that is not yet known to be reachable could be nearer. */
static void explore_around_target(struct exploration *exploration) {
    const struct approach *approach = exploration->approach;
    const dvec3 target = approach->target;
    const double distance = sqrt(exploration->squared_distance);
    if (scan_frontier(exploration, approach->root, target, -1.0) < distance + TILE_CELLS) {
        explore_toward(exploration, approach->root, target);
        return;
    }
    const struct cell_box cell = {{cell_of(target.x), cell_of(target.y)},
                                  {cell_of(target.x) + 1, cell_of(target.y) + 1}};
    struct rival_search search = {exploration, NULL};
    navmesh_visit(approach->mesh, box_widened(&cell, (int32_t)dmin(distance + 2.0, 1 << 30)), look_for_rival,
                  &search);
    if (!search.rival) return;
    explore_toward(exploration, search.rival, exploration->nearest);
    explore_toward(exploration, approach->root, target);
}

bool approach_update(struct route_cache *cache, struct approach *approach, uint64_t *work) {
    const struct destination *destination = table_find(&cache->entries, approach->destination_key);
    approach->state = APPROACH_JOINED;
    if (!destination || destination->anchors_hash != approach->anchors_hash ||
        approach->root->component.parent || is_connected(destination, approach->root))
        return true;

    struct exploration exploration = {route_cache_reader(cache, approach->mesh), approach,
                                      .squared_distance = INFINITY};
    if (!explore_both_ends(&exploration, destination)) {
        find_nearest_known(&exploration);
        if (!is_explored(approach->root)) explore_around_target(&exploration);
    }
    approach->round_count++;
    approach->nearest = exploration.nearest;
    approach->state = exploration.reader.is_blocked ? APPROACH_PENDING : APPROACH_SEPARATE;
    *work += exploration.reader.work;
    return !exploration.reader.is_blocked;
}
