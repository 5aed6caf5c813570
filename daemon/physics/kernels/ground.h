/* Takes a block through the scenery and onto the floor. They come last in a substep, so that no crowd can
 * press an agent through them. */
#pragma once
#include "daemon/physics/ground/stride.h"
#include "daemon/physics/kernels/motion.h"
#include "daemon/physics/kernels/touches.h"

/* What the blocks of one task share. */
struct stepper {
    struct crowd *crowd;
    struct batch *batch;
    const struct rules *rules;
    struct surroundings *scratch;
};

/* Keeps agents on open terrain to its surface. Returns which stayed on it. */
INLINE words follow_terrain(const struct stepper *stepper, uint32_t slot, words open, struct motion *motion) {
    struct crowd *crowd = stepper->crowd;
    open &= ~lanes_over(motion->velocity.z, stepper->rules->takeoff_speed);
    if (!mask_any(open)) return open;
    const struct terrain_lanes terrain = sample_terrain(crowd, slot, open, motion->moved);
    motion->moved.z = lanes_select(open, terrain.height, motion->moved.z);
    motion->velocity.z = lanes_where(~open, motion->velocity.z);
    if (crowd->has_events || crowd->substep + 1 == stepper->rules->substeps)
        store_terrain_normal(crowd, slot, open, &terrain);
    return open;
}

/* Takes the chosen lanes through the scenery, one at a time. */
INLINE void walk_among_parts(const struct stepper *stepper, uint32_t slot, words which, bool sliding,
                             lanes3 before, struct motion *motion) {
    const uint32_t chosen = mask_bits(which);
    if (chosen == 0) return;
    float from[3][GROUP_SLOTS], to[3][GROUP_SLOTS], velocity[3][GROUP_SLOTS];
    store3(from[0], before);
    store3(to[0], motion->moved);
    store3(velocity[0], motion->velocity);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        if (!(chosen >> lane & 1U)) continue;
        struct footwork footwork = {lane_of(from, lane), lane_of(to, lane), lane_of(velocity, lane)};
        if (sliding)
            footing_slide(stepper->crowd, slot + lane, &footwork);
        else
            footing_resolve(stepper->crowd, slot + lane, &footwork, stepper->scratch);
        set_lane(to, lane, footwork.to);
        set_lane(velocity, lane, footwork.velocity);
    }
    motion->moved = load3(to[0]);
    motion->velocity = load3(velocity[0]);
}

/* Returns which lanes had any to meet: those near geometry, and those past the range of their list of it. */
INLINE words meet_scenery(const struct stepper *stepper, const struct pair_source *source, words free,
                          lanes3 before, struct motion *motion) {
    const uint32_t slot = source->slot;
    walk_among_parts(stepper, slot, words_have(words_load(OWN(stepper->crowd, slot, status)), STATUS_SLIDING),
                     true, before, motion);
    const lanes3 moved = motion->moved;
    const lanes range = lanes_load(FOOTING(stepper->crowd, slot, range)), rising = motion->velocity.z;
    const words status = words_load(OWN(stepper->crowd, slot, status));
    const words open = words_have(status, STATUS_OPEN_TERRAIN);
    const lanes fallen = lanes_where(words_lack(status, STATUS_OPEN_TERRAIN | STATUS_SLIDING), moved.z);
    const words beyond = lanes_less(range * range, moved.x * moved.x + moved.y * moved.y + fallen * fallen);
    const words followed = follow_terrain(stepper, slot, open & ~beyond, motion);
    if (stepper->crowd->has_events) note_ground(source, motion->moved, lanes_where(followed, -rising), true);

    const words among = free & ~followed & (beyond | open | words_have(status, STATUS_AMONG_PARTS));
    walk_among_parts(stepper, slot, among, false, before, motion);
    return followed | among;
}

/* Returns which lanes stand on the floor. */
INLINE words meet_ground(const struct stepper *stepper, const struct pair_source *source, lanes3 before,
                         struct motion *motion) {
    struct crowd *crowd = stepper->crowd;
    const struct mobility mobility = load_mobility(crowd, source->own.traits, false);
    const words free = words_lack(source->own.traits, TRAIT_KINEMATIC);
    const words among =
        crowd->has_scenery ? meet_scenery(stepper, source, free, before, motion) : words_splat(0);
    const lanes rising = motion->velocity.z;
    const words on_floor =
        land(source->rules, &mobility, free & ~among, lanes_load(OWN(crowd, source->slot, floor)), motion);
    if (crowd->has_events) note_ground(source, motion->moved, motion->velocity.z - rising, false);
    return on_floor & ~among;
}
