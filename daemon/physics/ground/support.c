/* What an agent can stand on. Its lower sphere is dropped onto each part from a step's height, which finds
 * slopes, stairs and the far side of a seam alike. */
#include "daemon/physics/ground/terrain.h"
#include "daemon/physics/ground/walker.h"

enum { MOST_DROPS = 16 };

/* Newton's method, which cannot overshoot on a convex part. False if the sphere starts inside the part,
 * misses it or falls too far. */
static bool drop_sphere(const struct walker *walker, const struct part *part, vec3 *centre, float lowest,
                        struct gap *gap) {
    const float close = 0.02f * walker->rules->touch_distance;
    for (uint32_t drop = 0; drop < MOST_DROPS; drop++) {
        *gap = part_gap_to_point(part, *centre);
        const float clear = gap->distance - walker->radius;
        if (gap->normal.z < 0.01f || (drop == 0 && clear < -walker->rules->touch_distance)) return false;
        if (clear < close) return true;
        centre->z -= clear / gap->normal.z;
        if (centre->z < lowest) return false;
    }
    return gap->distance - walker->radius < walker->rules->touch_distance;
}

/* A steep contact still carries the agent if it is the edge of a step, or a solid small enough to step over.
 */
static bool find_tread(const struct walker *walker, const struct part *part, const struct gap *gap,
                       float sole, vec3 *normal) {
    const vec3 up = {0.0f, 0.0f, 1.0f};
    const float reach = sole + walker->step + walker->rules->touch_distance;
    const vec3 face = part_face_at(part, gap);
    if (gap->point.z <= reach && is_walkable(walker, face)) {
        *normal = face;
        return true;
    }
    *normal = is_walkable(walker, gap->normal) ? gap->normal : up;
    return is_walkable(walker, gap->normal) ||
           (part->kind == PART_SOLID && part->centre.z + part_reach(part, up) <= reach);
}

/* The inner edges of a steep mesh are no treads. */
static bool may_support(const struct walker *walker, const struct part *part) {
    if (walker->flying) return false;
    if (part->kind == PART_SOLID) return true;
    return is_walkable(walker, part_face_at(part, NULL));
}

static void try_field(const struct walker *walker, const struct part *part, vec3 place,
                      struct support *best) {
    const struct terrain_sample sample = terrain_at(part->field, walker->origin, place.x, place.y);
    if (!sample.solid || sample.height <= best->z) return;
    const vec3 normal = terrain_normal(&sample);
    *best = (struct support){
        .z = sample.height,
        .walkable = is_walkable(walker, normal),
        .contact = {.normal = normal, .point = {place.x, place.y, sample.height}, .id = part->id}};
}

struct support find_support(const struct walker *walker, const struct part *parts, uint32_t part_count,
                            vec3 place, float sole, float lowest, float highest) {
    struct support best = {
        .z = walker->floor,
        .is_floor = true,
        .walkable = true,
        .contact = {.normal = {0.0f, 0.0f, 1.0f}, .point = {place.x, place.y, walker->floor}}};
    /* Geometry that is flush with the floor wins, so that a platform there carries. */
    const float flush = FLUSH_SHARE * walker->rules->touch_distance;
    for (const struct part *part = parts; part < parts + part_count; part++) {
        if (part->kind == PART_FIELD) try_field(walker, part, place, &best);
        if (part->kind == PART_FIELD || !may_support(walker, part)) continue;

        const float to_beat = best.is_floor || part_moves(part) ? best.z - flush : best.z;
        vec3 centre = {place.x, place.y, highest + walker->radius}, normal;
        struct gap gap;
        if (!drop_sphere(walker, part, &centre, most(lowest, to_beat) + walker->radius, &gap)) continue;
        const float z = centre.z - walker->radius;
        if (z <= to_beat || !find_tread(walker, part, &gap, sole, &normal)) continue;
        const vec3 under = {place.x, place.y, gap.point.z};
        best = (struct support){
            .z = most(z, best.z),
            .walkable = true,
            .contact = {normal, gap.point, part_velocity(part, under, walker->rules->h), part->id}};
    }
    return best;
}
