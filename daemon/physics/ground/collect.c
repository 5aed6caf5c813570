/* One slot's short list of parts, and what it stands and leans on. */
#include "daemon/physics/ground/slot_walker.h"

enum { MOST_LISTED = 256 };

static void find_walls(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                       const struct surroundings *around) {
    struct surface_contact walls[MOST_WALLS];
    uint32_t count = 0;
    for (const struct part *part = around->parts; part < around->parts + around->count; part++) {
        if (part->kind == PART_FIELD) continue;
        const struct gap gap = part_gap(part, spine_at(walker, (vec3){0.0f, 0.0f, 0.0f}));
        const float depth = walker->radius - gap.distance;
        if (depth > walker->rules->touch_distance)
            *OWN(crowd, slot, status) |= STATUS_TANGLED;
        else if (depth > -0.1f * walker->rules->touch_distance && count < MOST_WALLS &&
                 fabsf(gap.normal.z) < LEAST_GROUND_NORMAL)
            walls[count++].normal = gap.normal;
    }
    if (count > 0) lean_on(crowd, slot, walls, count);
}

/* An agent that is `blind`, among too many parts to list, stands if it stood. */
static void find_ground(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                        const struct surroundings *around, bool blind) {
    const float touch = walker->rules->touch_distance;
    const bool follows = (*START(crowd, slot, flags_and_carry) >> START_CARRY_SHIFT & CARRY_GROUNDED) &&
                         !walker->flying && walker->profile->motion.fall_speed > 0.0f;
    const float lowest = follows ? -walker->step - touch : -touch;
    const vec3 feet = {0.0f, 0.0f, 0.0f};
    struct support support =
        find_support(walker, around->parts, around->count, feet, 0.0f, lowest, walker->step + touch);
    if (follows && support.z < -touch) {
        /* It may be part way over an edge that it reached from the step below. */
        const struct support edge =
            find_support(walker, around->parts, around->count, feet, walker->radius, -touch, touch);
        if (edge.z >= -touch) support = edge;
    }
    if (blind && follows) support = (struct support){.walkable = true, .contact.normal = {0.0f, 0.0f, 1.0f}};
    const bool grounded = support.z >= lowest && keeps_to(walker, &support, crowd->slots.up[0][slot].vz);
    stand_on(crowd, slot, grounded ? &support : NULL);
}

static void set_among_parts(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                            const struct surroundings *around, bool blind) {
    *OWN(crowd, slot, status) |= STATUS_AMONG_PARTS;
    find_ground(crowd, slot, walker, around, blind);
    find_walls(crowd, slot, walker, around);
}

/* For a slot with too many parts to list. */
static void collect_underfoot(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                              struct surroundings *around) {
    struct part_ref refs[MOST_PARTS];
    const struct range range = listed_range(walker, 0.0f);
    const uint32_t count = parts_near(walker, &range, (struct part_list){refs, MOST_PARTS, NULL});
    *FOOTING(crowd, slot, part_count) = PARTS_UNLISTED;
    surround(walker, refs, count <= MOST_PARTS ? count : 0, around);
    set_among_parts(crowd, slot, walker, around, count > MOST_PARTS);
}

/* For a slot whose parts are listed: the cheapest way through them that will do. */
static void choose_way(struct crowd *crowd, const struct prospect *prospect, const struct walker *walker,
                       struct surroundings *around) {
    const uint32_t slot = prospect->slot, count = *FOOTING(crowd, slot, part_count);
    if (prospect->on_open_terrain && try_sliding(crowd, slot, walker, true)) return;
    surround(walker, listed_parts(crowd, slot), count, around);
    if (!prospect->on_open_terrain) {
        const uint32_t buried_count = find_flat_ground(crowd, slot, walker, around);
        if (buried_count == count) {
            *OWN(crowd, slot, status) |= STATUS_OPEN_TERRAIN | STATUS_ON_GROUND;
            crowd->batches[slot / TASK_SLOTS].part_count -= count;
            return;
        }
        if (try_sliding(crowd, slot, walker, buried_count > 0)) return;
    }
    set_among_parts(crowd, slot, walker, around, false);
}

uint32_t footing_collect(struct crowd *crowd, const struct prospect *prospect, struct surroundings *around) {
    const uint32_t slot = prospect->slot;
    struct batch *batch = &crowd->batches[slot / TASK_SLOTS];
    set_up_footing(crowd, slot);
    const struct walker walker = walker_of(crowd, slot);
    const struct range range = listed_range(&walker, *FOOTING(crowd, slot, range));
    const uint32_t spare = BATCH_PARTS - batch->part_count, room = spare < MOST_LISTED ? spare : MOST_LISTED;
    *FOOTING(crowd, slot, first_part) = (uint16_t)batch->part_count;
    struct part_ref *refs = listed_parts(crowd, slot);
    const struct part_list list = {refs, room, listed_fences(crowd, slot)};
    const uint32_t count = prospect->pieces
                               ? parts_among(&walker, &range, prospect->pieces, prospect->piece_count, list)
                               : parts_near(&walker, &range, list);
    if (count > room) {
        collect_underfoot(crowd, slot, &walker, around);
    } else if (count == 1 && refs[0].triangle == WHOLE_FIELD && prospect->on_open_terrain) {
        *OWN(crowd, slot, status) |= STATUS_OPEN_TERRAIN | STATUS_ON_GROUND;
    } else if (count > 0) {
        *FOOTING(crowd, slot, part_count) = (uint16_t)count;
        batch->part_count += count;
        choose_way(crowd, prospect, &walker, around);
    }
    return prospect->pieces && count <= room ? 8 * (prospect->piece_count + count) : 2 * MOST_PARTS;
}
