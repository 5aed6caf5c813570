/* Register's share of the scenery: each slot's short list of parts, and what it stands and leans on. */
#include <string.h>

#include "daemon/physics/ground/slot_walker.h"

enum { MOST_LISTED = 256, GROUP_PIECES = 512 };

struct collector {
    struct crowd *crowd;
    uint32_t listed_count; /* in the batch */
    struct surroundings around;
    struct part_ref underfoot[MOST_PARTS];
};

static void set_up_footing(struct crowd *crowd, uint32_t slot) {
    const jostle_agent *agent = &crowd->staged[crowd->members[slot].index].agent;
    const float spine = crowd->slots[slot].spine;
    crowd->footings[slot] = (struct footing){
        .origin = {agent->position[0], agent->position[crowd->rules.y_axis],
                   agent->position[crowd->rules.z_axis]},
        .radius = agent->radius,
        .spine = spine,
        .step =
            least(crowd->profiles[agent->profile].body.step_height, 0.45f * (spine + 2.0f * agent->radius)),
    };
    FOOTING(crowd, slot, range) = *OWN(crowd, slot, travel);
    if (agent->carry & (CARRY_ON_FLOOR | CARRY_ON_GROUND)) *OWN(crowd, slot, status) |= STATUS_ON_GROUND;
}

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

static void find_ground(struct crowd *crowd, uint32_t slot, const struct walker *walker,
                        const struct surroundings *around) {
    const float touch = walker->rules->touch_distance;
    const bool follows = (*OWN(crowd, slot, status) & STATUS_ON_GROUND) && !walker->flying &&
                         walker->profile->motion.fall_speed > 0.0f;
    const float lowest = follows ? -walker->step - touch : -touch;
    const struct support support = find_support(walker, around->parts, around->count,
                                                (vec3){0.0f, 0.0f, 0.0f}, 0.0f, lowest, walker->step + touch);
    const bool grounded = support.z >= lowest && keeps_to(walker, &support, crowd->slots[slot].up[0].vz);
    stand_on(crowd, slot, grounded ? &support : NULL);
}

/* With no pieces given, it searches for itself. */
static void collect_slot(struct collector *collector, uint32_t slot, const struct found_piece *pieces,
                         uint32_t piece_count) {
    struct crowd *crowd = collector->crowd;
    const struct walker walker = walker_of(crowd, slot);
    struct range range = listed_range(&walker, FOOTING(crowd, slot, range));
    const uint32_t spare = BATCH_PARTS - collector->listed_count,
                   room = spare < MOST_LISTED ? spare : MOST_LISTED;
    FOOTING(crowd, slot, first_part) = (uint16_t)collector->listed_count;
    struct part_ref *refs = listed_parts(crowd, slot);
    uint32_t count = pieces ? parts_among(&walker, &range, pieces, piece_count, refs, room)
                            : parts_near(&walker, &range, refs, room);
    if (count == 0) {
        *OWN(crowd, slot, status) &= ~(uint32_t)STATUS_ON_GROUND;
        return;
    }
    *OWN(crowd, slot, status) |= STATUS_AMONG_PARTS;
    FOOTING(crowd, slot, part_count) = count <= room ? (uint16_t)count : PARTS_UNLISTED;
    if (count <= room) {
        collector->listed_count += count;
    } else {
        range = listed_range(&walker, 0.0f);
        count = parts_near(&walker, &range, refs = collector->underfoot, MOST_PARTS);
    }
    struct surroundings *around = &collector->around;
    surround(&walker, refs, count <= MOST_PARTS ? count : 0, around);
    if (refs != collector->underfoot && count == 1 && around->parts[0].kind == PART_FIELD)
        crowd->footings[slot].field = around->parts[0].field;
    find_ground(crowd, slot, &walker, around);
    find_walls(crowd, slot, &walker, around);
}

/* Neighbouring slots share one search of the scenery, unless they are so far apart that it finds too much. */
static void collect_group(struct collector *collector, uint32_t first, uint32_t end) {
    struct crowd *crowd = collector->crowd;
    struct bounds box = {{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}};
    uint32_t mask = 0;
    memset(&crowd->footing_groups[first / GROUP_SLOTS], 0, sizeof *crowd->footing_groups);
    for (uint32_t slot = first; slot < end; slot++) {
        set_up_footing(crowd, slot);
        const struct walker walker = walker_of(crowd, slot);
        const struct range range = listed_range(&walker, FOOTING(crowd, slot, range));
        const struct bounds own = range_bounds(&walker, &range);
        for (uint32_t axis = 0; axis < 3; axis++) {
            box.low[axis] = own.low[axis] < box.low[axis] ? own.low[axis] : box.low[axis];
            box.high[axis] = own.high[axis] > box.high[axis] ? own.high[axis] : box.high[axis];
        }
        mask |= walker.profile->body.mask;
    }
    struct found_piece pieces[GROUP_PIECES];
    const uint32_t count = scenery_find(&crowd->scenery, &crowd->rules, &box, mask, pieces, GROUP_PIECES);
    for (uint32_t slot = first; slot < end; slot++) {
        if (count == 0 || (crowd->slots[slot].traits & TRAIT_KINEMATIC))
            *OWN(crowd, slot, status) &= ~(uint32_t)STATUS_ON_GROUND;
        else
            collect_slot(collector, slot, count <= GROUP_PIECES ? pieces : NULL, count);
    }
}

void footing_collect(struct crowd *crowd, uint32_t batch) {
    struct collector collector;
    collector.crowd = crowd;
    collector.listed_count = 0;
    const uint32_t end = crowd->batches[batch].end_slot;
    for (uint32_t slot = crowd->batches[batch].first_slot; slot < end; slot += GROUP_SLOTS)
        collect_group(&collector, slot, slot + GROUP_SLOTS < end ? slot + GROUP_SLOTS : end);
}
