/* Finds the seeds of a destination, and keeps its flow field up to date. */
#include "daemon/engine/navigation/routing/destination.h"

#include <string.h>

#include "daemon/engine/navigation/navmesh/part_lookup.h"
#include "daemon/engine/physics/math/sort.h"
#include "daemon/engine/physics/math/state_hash.h"

_Static_assert(sizeof(struct destination) <= MAX_ENTRY_BYTES, "an entry must fit in a request");

enum { ANCHOR_CELLS = 8 };

/* A goal inside a solid has a ring of seeds, which is thinner when many goals share an id. */
enum { MAX_RING_SEEDS = 64, MIN_RING_SEEDS = 8, ALL_RING_SEEDS = 4096, MAX_SOLIDS_CROSSED = 32 };

/* Of a long wall, only the stretch within about this distance of the goal counts. */
#define RING_SPREAD_CELLS 48.0

/* ---- Finding a destination */

static uint64_t inputs_hash(const struct route_cache *cache, const struct goal_group *group) {
    return hash_word(cache->geometry_hash, group ? group->hash : 0) | 1;
}

static struct destination *find_or_request(struct route_cache *cache, const struct navmesh *mesh,
                                           const struct goal_group *group, dvec3 point,
                                           enum in_solid in_solid) {
    const uint64_t mesh_key = entry_key(cache, ENTRY_DESTINATION, (uintptr_t)mesh + in_solid);
    const uint64_t key = group ? hash_word(mesh_key, group->key) : hash_bytes(mesh_key, &point, sizeof point);
    struct destination *found = route_cache_find(cache, key);
    if (found && found->seeded_for == inputs_hash(cache, group)) return found;
    if (found) {
        route_cache_schedule(cache, &found->entry);
        return NULL;
    }
    const struct destination wanted = {{.key = key, .kind = ENTRY_DESTINATION},
                                       mesh,
                                       group ? group->key : 0,
                                       in_solid,
                                       point,
                                       .wanted_low = {INT32_MAX, INT32_MAX},
                                       .wanted_high = {INT32_MIN, INT32_MIN}};
    route_cache_request(cache, &wanted.entry, sizeof wanted);
    return NULL;
}

struct destination *destination_of_group(struct route_cache *cache, const struct navmesh *mesh,
                                         const struct goal_group *group) {
    return find_or_request(cache, mesh, group, (dvec3){0.0, 0.0, 0.0}, AROUND_THE_SOLID);
}

struct destination *destination_of_point(struct route_cache *cache, const struct navmesh *mesh, dvec3 point,
                                         enum in_solid in_solid) {
    return find_or_request(cache, mesh, NULL,
                           (dvec3){cell_of(point.x) + 0.5, cell_of(point.y) + 0.5, cell_of(point.z) + 0.5},
                           in_solid);
}

/* ---- Seeds */

struct seeding {
    struct route_cache *cache;
    struct navmesh_reader *reader;
    enum in_solid in_solid;
    struct seed *seeds;
    uint32_t count, capacity, ring_count;
};

static void add_seed(struct seeding *seeding, const struct location *location, dvec3 goal, double radius) {
    if (seeding->count == seeding->capacity) {
        struct seed *seeds = cache_alloc(&seeding->cache->memory, (2 * seeding->count + 1) * sizeof *seeds);
        if (!seeds) return;
        if (seeding->seeds) memcpy(seeds, seeding->seeds, seeding->count * sizeof *seeds);
        cache_free(&seeding->cache->memory, seeding->seeds);
        seeding->seeds = seeds;
        seeding->capacity = 2 * seeding->count + 1;
    }
    const dvec3 at = location->position;
    const dvec3 rounded = {(cell_of(at.x) & -ANCHOR_CELLS) + 0.5 * ANCHOR_CELLS,
                           (cell_of(at.y) & -ANCHOR_CELLS) + 0.5 * ANCHOR_CELLS, 0.0};
    seeding->seeds[seeding->count++] =
        (struct seed){at, rectangle_nearest(location->rectangle, rounded), goal, radius, location->rectangle};
}

static const struct primitive *solid_at(const struct seeding *seeding, dvec3 at) {
    const struct walker_class *walker = &seeding->reader->mesh->walker;
    return find_solid_at(walker, seeding->cache->geometry, seeding->cache->params, to_world(walker, at));
}

/* Returns a horizontal unit vector. Equal steps of `turn`, from 0 to 4, spread evenly along the sides of a
 * box. */
static dvec3 ring_direction(const struct walker_class *walker, const struct primitive *solid, double turn) {
    const uint32_t side = (uint32_t)turn;
    const double along = 2.0 * (turn - side) - 1.0, sign = side < 2 ? 1.0 : -1.0;
    const dvec3 whole = solid->upright ? dvec_from(solid->half) : primitive_half_box(solid);
    const double limit = dmin(whole.x, whole.y) + RING_SPREAD_CELLS * walker->cell;
    const dvec3 half = {dmin(whole.x, limit), dmin(whole.y, limit), 0.0};
    const dvec3 axis = solid->upright ? dvec_from(solid->axes[0]) : (dvec3){1.0, 0.0, 0.0};
    const double u = sign * half.x * (side & 1 ? -along : 1.0), v = sign * half.y * (side & 1 ? 1.0 : along);
    return dvec_unit((dvec3){axis.x * u - axis.y * v, axis.y * u + axis.x * v, 0.0});
}

/* Returns how far a ray goes before it has left a solid and those that adjoin it, by bisection. */
static double distance_out(const struct seeding *seeding, const struct primitive *solid, dvec3 from,
                           dvec3 direction) {
    const struct walker_class *walker = &seeding->reader->mesh->walker;
    double inside = 0.0;
    for (uint32_t i = 0; i < MAX_SOLIDS_CROSSED && solid; i++) {
        double step = 2.0 * (double)vec_length(solid->half) * walker->per_cell;
        while (step > 0.125) {
            if (primitive_contains(solid, to_world(walker, dvec_add_scaled(from, direction, inside + step))))
                inside += step;
            step *= 0.5;
        }
        inside += 0.25;
        solid = solid_at(seeding, dvec_add_scaled(from, direction, inside));
    }
    return inside;
}

/* Seeds the ground around a solid. A ray that runs along an adjoining wall comes out too far away
 * to count. */
static void seed_ring(struct seeding *seeding, const struct primitive *solid, dvec3 goal, dvec3 inside,
                      double radius) {
    const struct walker_class *walker = &seeding->reader->mesh->walker;
    const dvec3 half = dvec_scale(primitive_half_box(solid), walker->per_cell),
                centre = to_cells(walker, dvec_at(solid->centre));
    struct location ring[MAX_RING_SEEDS];
    double nearest = INFINITY;
    for (uint32_t i = 0; i < seeding->ring_count; i++) {
        const dvec3 direction = ring_direction(walker, solid, 4.0 * i / seeding->ring_count);
        dvec3 outside = dvec_add_scaled(inside, direction,
                                        distance_out(seeding, solid, inside, direction) + walker->radius);
        outside.z = dmin(goal.z, centre.z - half.z + walker->step);
        const bool is_in_world = fabs(outside.x) < seeding->reader->mesh->world.high[0] &&
                                 fabs(outside.y) < seeding->reader->mesh->world.high[1];
        ring[i] = is_in_world ? navmesh_locate(seeding->reader, outside, snap_distance(walker))
                              : (struct location){0};
        if (!walker->has_own_floor && ring[i].position.z > centre.z + half.z - walker->step)
            ring[i].rectangle = NULL;
        if (ring[i].rectangle) nearest = dmin(nearest, planar_distance(ring[i].position, goal));
    }
    const double limit =
        dmax(2.0 * nearest, dmin(planar_distance(goal, centre) + half.x + half.y + 4.0 * walker->radius,
                                 nearest + RING_SPREAD_CELLS));
    for (uint32_t i = 0; i < seeding->ring_count; i++)
        if (ring[i].rectangle && planar_distance(ring[i].position, goal) <= limit)
            add_seed(seeding, &ring[i], goal, radius);
}

/* A goal is inside a solid if it could not be stepped out of. */
static void seed_goal(struct seeding *seeding, dvec3 goal, double radius) {
    const struct walker_class *walker = &seeding->reader->mesh->walker;
    const dvec3 raised = {goal.x, goal.y, goal.z + walker->step + 0.01};
    const struct primitive *solid = seeding->in_solid == AROUND_THE_SOLID ? solid_at(seeding, raised) : NULL;
    const uint32_t count_before = seeding->count;
    if (solid) seed_ring(seeding, solid, goal, raised, radius);
    if (seeding->count > count_before) return;
    const struct location location = navmesh_locate(seeding->reader, goal, snap_distance(walker) + 1.0);
    if (!location.rectangle) return;
    /* A goal in the air stands for the ground below it, but one on a ledge that is too narrow cannot be
     * reached. */
    if (is_on_storey(walker, location.rectangle, goal) ||
        !rests_on_part(walker, seeding->cache->geometry, seeding->cache->params, goal))
        add_seed(seeding, &location, goal, radius);
}

#define RETURN_IF_ORDERED(a, b) \
    if ((a) != (b)) return (a) < (b)

/* Groups the seeds by region and by rectangle, in an order that depends on no address. */
static bool seed_precedes(const void *first, const void *second, const void *unused) {
    const struct seed *a = first, *b = second;
    const int32_t *tile_a = a->rectangle->region->tile->box.low,
                  *tile_b = b->rectangle->region->tile->box.low;
    (void)unused;
    RETURN_IF_ORDERED(tile_a[0], tile_b[0]);
    RETURN_IF_ORDERED(tile_a[1], tile_b[1]);
    RETURN_IF_ORDERED(a->rectangle, b->rectangle);
    return memcmp(a, b, offsetof(struct seed, rectangle)) < 0;
}

static void replace_seeds(struct route_cache *cache, struct destination *destination,
                          const struct seeding *seeding) {
    heap_sort(seeding->seeds, seeding->count, sizeof *seeding->seeds, seed_precedes, NULL);
    uint64_t hash = 1;
    for (uint32_t i = 0; i < seeding->count; i++) {
        const struct seed *seed = &seeding->seeds[i];
        hash += mix64(
            hash_bytes((uintptr_t)seed->rectangle + cache->hash_seed, &seed->anchor, sizeof seed->anchor));
    }
    cache_free(&cache->memory, destination->seeds);
    destination->seeds = seeding->seeds;
    destination->seed_count = seeding->count;
    if (hash == destination->anchors_hash) return;
    destination->anchors_hash = hash;
    field_clear(&destination->field, &cache->memory);
    field_add_seeds(&destination->field, &cache->memory, &destination->mesh->walker, seeding->seeds,
                    seeding->count);
}

static bool update_seeds(struct route_cache *cache, struct destination *destination,
                         struct navmesh_reader *reader, const struct goal_group *group) {
    const struct walker_class *walker = &destination->mesh->walker;
    struct seeding seeding = {
        cache, reader, destination->in_solid,
        .ring_count = group ? min_u32(max_u32(ALL_RING_SEEDS / group->count, MIN_RING_SEEDS), MAX_RING_SEEDS)
                            : MAX_RING_SEEDS};
    if (!group) seed_goal(&seeding, destination->point, 0.0);
    for (const struct goal *goal = group ? group->first : NULL; goal; goal = goal->next)
        seed_goal(&seeding, to_cells(walker, goal->position), (double)goal->radius * walker->per_cell);
    if (reader->is_blocked || cache_is_full(&cache->memory)) {
        cache_free(&cache->memory, seeding.seeds);
        return false;
    }
    replace_seeds(cache, destination, &seeding);
    destination->seeded_for = inputs_hash(cache, group);
    return true;
}

/* ---- Searching */

/* NOLINTBEGIN(bugprone-macro-parentheses): `order` is an operator. */
#define ATOMIC_EXTEND(type, bound, order, value)                                     \
    for (type seen = atomic_load_explicit(bound, memory_order_relaxed);              \
         (value)order seen && !atomic_compare_exchange_weak(bound, &seen, value);) { \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static void want_box(struct route_cache *cache, struct destination *destination, const struct cell_box *box,
                     uint32_t limit) {
    ATOMIC_EXTEND(uint32_t, &destination->wanted_limit, >, limit)
    for (uint32_t axis = 0; axis < 2; axis++) {
        ATOMIC_EXTEND(int32_t, &destination->wanted_low[axis], <, box->low[axis])
        ATOMIC_EXTEND(int32_t, &destination->wanted_high[axis], >, box->high[axis])
    }
    route_cache_schedule(cache, &destination->entry);
}

void destination_want(struct route_cache *cache, struct destination *destination, const struct tile *from,
                      uint32_t limit) {
    want_box(cache, destination, &from->box, limit);
}

static bool search_as_wanted(struct route_cache *cache, struct destination *destination,
                             struct navmesh_reader *reader) {
    const uint32_t limit = atomic_load(&destination->wanted_limit);
    if (limit == 0) return true;
    const struct cell_box focus = {{destination->wanted_low[0], destination->wanted_low[1]},
                                   {destination->wanted_high[0], destination->wanted_high[1]}};
    if (!field_search(&destination->field, &cache->memory, reader, focus, limit)) return false;
    destination->searched_limit = limit;
    destination->wanted_limit = 0;
    destination->wanted_low[0] = destination->wanted_low[1] = INT32_MAX;
    destination->wanted_high[0] = destination->wanted_high[1] = INT32_MIN;
    return true;
}

bool destination_update(struct route_cache *cache, struct destination *destination, uint64_t *work) {
    const struct goal_group *group =
        destination->group_key ? goal_group_find(cache->goals, destination->group_key) : NULL;
    if (destination->group_key && !group) return true;
    struct navmesh_reader reader = route_cache_reader(cache, destination->mesh);
    const bool is_done = (destination->seeded_for == inputs_hash(cache, group) ||
                          update_seeds(cache, destination, &reader, group)) &&
                         search_as_wanted(cache, destination, &reader);
    *work += reader.work;
    return is_done;
}

void destination_clear(struct route_cache *cache, struct destination *destination) {
    field_clear(&destination->field, &cache->memory);
    cache_free(&cache->memory, destination->seeds);
    destination->seeds = NULL;
    destination->seed_count = 0;
    destination->seeded_for = destination->anchors_hash = 0;
}

/* A group's field is searched again at once, as far as before. Its many agents would otherwise all find it
 * wanting, and have to be run twice. */
void destination_repair(struct route_cache *cache, struct destination *destination) {
    const struct cell_box focus = destination->field.focus;
    for (uint32_t i = 0; i < destination->seed_count; i++)
        if (destination->seeds[i].rectangle->region->tile->is_removed) destination_clear(cache, destination);
    if (destination->mesh->removed) field_repair(&destination->field, &cache->memory, destination->mesh);
    if (destination->group_key)
        want_box(cache, destination, &focus, focus.low[0] < focus.high[0] ? destination->searched_limit : 0);
}
